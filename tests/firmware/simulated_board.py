"""The production application on the simulated chip, with its serial port on a pseudo-terminal."""

import os
import subprocess
import tty
from contextlib import contextmanager
from dataclasses import dataclass

from arcforge_hil import connect
from firmware.detectors import as_readings
from firmware.sanitized import LIBRARY, compile_sanitized

POWER_ON, WATCHDOG, OTHER_RESET = range(3)


@dataclass(frozen=True)
class Event:
    ms: float
    name: str
    value: int


def compile_production(firmware):
    patterns = [LIBRARY, "src/common/*.c", "src/production/*.c"]
    own = ["simulated/chip.c", "simulated/console.c"]
    return compile_sanitized(firmware.project, firmware.folder / "simulated", patterns, own)


class Timeline:
    def __init__(self):
        self.events = []

    def changes(self, name):
        return [(event.ms, event.value) for event in self.events if event.name == name]


class SimulatedBoard(Timeline):
    def __init__(self, firmware, process, port):
        super().__init__()
        self.firmware, self.port, self._process = firmware, port, process

    def do(self, command, value=1):
        """One of the commands of simulated/console.c."""
        print(command, int(value), file=self._process.stdin, flush=True)
        for line in self._process.stdout:
            microseconds, name, level = line.split()
            if name == "done":
                return self
            self.events.append(Event(int(microseconds) / 1000, name, int(level)))
        raise AssertionError(f"the firmware died with status {self._process.wait()}")

    def run(self, ms):
        return self.do("run", ms)

    def connect(self):
        return connect(self.firmware.device_json, self.port, timeout_s=60)

    def status(self):
        with self.connect() as device:
            return device.status()


@contextmanager
def power_on(firmware, counts, folder):
    """A board whose 12-bit ADC sees `counts`, round and round."""
    (folder / "world").write_bytes(bytes(65536))
    bipolar = [channel.bipolar for channel in firmware.library.detector.adc.channels]
    as_readings(counts, firmware.settings, bipolar).tofile(folder / "readings")
    line, terminal = os.openpty()
    tty.setraw(terminal)
    command = [firmware.folder / "simulated", folder / "world", folder / "readings", str(line)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, **pipes, text=True, pass_fds=[line]) as process:
        os.close(line)
        try:
            yield SimulatedBoard(firmware, process, os.ttyname(terminal))
        finally:
            process.kill()
            os.close(terminal)
