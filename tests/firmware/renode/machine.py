"""A board's own image in Renode, run for chosen stretches of emulated time."""

import itertools
import os
import re
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path
from string import Template

import numpy as np
from elftools.elf.elffile import ELFFile

from arcforge_hil import Build, Device
from arcforge_hil.link import Link
from firmware.detectors import as_readings
from firmware.simulated_board import Event, Timeline

HERE = Path(__file__).parent
# Renode has no cycles. `profile` estimates from 1.5 to 1.8 for each of the detectors' instructions.
CYCLES_AN_INSTRUCTION = 1.7
FAMILIES = {
    "stm32f4": {"platform": "stm32f4", "reset_flags": 0x74},
    "stm32g0": {
        "platform": "stm32g",
        "reset_flags": 0x60,
        "cpu": "cortex-m0+",
        "g0": "true",
        "gpio": "50000",
        "adc": 0x40012400,
        "timer_clock": 0x4002103C,
    },
    "stm32g4": {
        "platform": "stm32g",
        "reset_flags": 0x94,
        "cpu": "cortex-m4",
        "g0": "false",
        "gpio": "48000",
        "adc": 0x50000000,
        "timer_clock": 0x40021058,
    },
}
POWER_ON, WATCHDOG, SOFTWARE = 0x0E000000, 0x24000000, 0x14000000


class Machine(Timeline):
    """It is also the `Port` of its serial line: reading lets emulated time pass."""

    name, baud, bytes_received = "Renode", 100, 0

    def __init__(self, process, folder, build, board, image):
        super().__init__()
        self._process, self._folder = process, folder
        self.build, self.board, self.image = build, board, build.image(image)
        self._unsent, self._marks = b"", itertools.count()
        self._usart = f"usart{board.hardware.serial.usart}"
        self._family = FAMILIES[board.hardware.family]

    def do(self, *commands):
        """Monitor commands. The log is asynchronous, so their end is marked in the log itself."""
        mark = f"done {next(self._marks)}."  # The log holds back a line that repeats the last.
        print(*commands, f'probe WarningLog "{mark}"', sep="\n", file=self._process.stdin, flush=True)
        for line in self._process.stdout:
            if f"probe: {mark}" in line:
                return self
            if event := re.search(r"event (\d+) (\w+) (\d)", line):
                self.events.append(Event(int(event[1]) / 1000, event[2], int(event[3])))
            assert not re.search(r"error executing|Error E\d|No such command|Fatal", line), line
        raise AssertionError("Renode has ended")

    def run(self, ms, *first):
        return self.do(*first, f'emulation RunFor "{ms / 1000:.6f}"')

    def feed(self, counts):
        readings = as_readings(counts, self.board, [each.bipolar for each in self.build.inputs])
        for pin, column in zip(self.board.sense_pins, readings.T, strict=False):
            column.tofile(self._folder / pin)
            self.do(f"adc Feed {self.board.hardware.chip.adc.channels[pin]} @{self._folder / pin}")
        return self

    def press(self, pressed):
        pin, level = self.board.hardware.button_pin, pressed == self.board.hardware.button_active_high
        return self.do(f"gpio{pin[1]} OnGPIO {pin[2:]} {level}")

    def next_reset_is(self, flags):
        """Renode's clock controller keeps no reset flags."""
        hook = f"if offset == {self._family['reset_flags']}: value = {flags}"
        return self.do(f'sysbus SetHookAfterPeripheralRead rcc "{hook}"')

    def peek(self, address):
        read = f"monitor.Machine.SystemBus.ReadDoubleWord({address})"
        self.do(f"python \"f = open('{self._folder}/word', 'w'); f.write(str({read})); f.close()\"")
        return int((self._folder / "word").read_text())

    def symbols(self):
        with self.image.open("rb") as file:
            return list(ELFFile(file).get_section_by_name(".symtab").iter_symbols())

    @property
    def flash_word(self):
        return next(each["st_value"] for each in self.symbols() if each.name == "flash_word")

    def write(self, data):
        self._unsent += data

    def read(self):
        self.run(10, *(f"{self._usart} WriteChar {byte}" for byte in self._unsent))
        self._unsent = b""
        data = (self._folder / "serial").read_bytes()[self.bytes_received :]
        self.bytes_received += len(data)
        return data

    def device(self, **options):
        return Device(Link(self, timeout_s=60), self.build, **options)

    def power_on(self):
        folder, hardware = self._folder, self.board.hardware
        shutil.copy(self.image, folder / "image.elf")
        (folder / "noise").write_bytes(np.random.default_rng(0).bytes(min(1024 * hardware.ram_kib, 0x1F000)))
        (folder / "erased").write_bytes(b"\xff" * 8)
        probed = [self.board.trip_pin, hardware.led_pin, self.board.test_winding_pin]
        ends = zip(probed, ("probe@0", "probe@1", "probe@2 | adc@1"), strict=True)
        wires = "".join(f"gpio{pin[1]}:\n    {pin[2:]} -> {end}\n" for pin, end in ends if pin)
        (folder / "wires.repl").write_text(wires)
        shutil.copy(HERE / "StandIns.cs", folder)
        platform = Template((HERE / f"{self._family['platform']}.repl").read_text())
        facts = {
            "clock_hz": hardware.clock_hz,
            "ram_bytes": 1024 * hardware.ram_kib,
            "usart_irq": hardware.serial.irq,
        }
        (folder / "machine.repl").write_text(platform.substitute(self._family | facts))
        self.do(
            f"include @{folder}/StandIns.cs",
            "mach create",
            f"machine LoadPlatformDescription @{folder}/machine.repl",
            f"machine LoadPlatformDescription @{folder}/wires.repl",
            "logLevel 3",
            "logLevel 2 probe",
            "logLevel 2 adc",
            f"sysbus LoadBinary @{folder}/erased {self.flash_word}",
            "adc WindingCounts 41",
            f"sysbus LoadELF @{folder}/image.elf",
            f"sysbus LoadBinary @{folder}/noise 0x20000000",
            f"{self._usart} CreateFileBackend @{folder}/serial true",
            f"cpu PerformanceInMips {round(hardware.clock_hz / 1e6 / CYCLES_AN_INSTRUCTION)}",
            'macro reset "cpu VectorTableOffset 0x08000000"',
            "runMacro $reset",
        )
        return self.press(False)


@contextmanager
def renode(folder, device_json, board, image="production"):
    program = shutil.which("renode")
    assert program, "renode is not on PATH; conda-forge has it as renode-cli"
    # At start, Renode deletes whatever in the temporary folder has a name like its own.
    environment = os.environ | {"TMPDIR": str(folder), "XDG_CONFIG_HOME": str(folder)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    command = [program, "--console", "--disable-gui", "--plain"]
    with subprocess.Popen(command, cwd=folder, env=environment, text=True, **pipes) as process:
        try:
            yield Machine(process, folder, Build.read(device_json), board, image).power_on()
        finally:
            process.kill()
