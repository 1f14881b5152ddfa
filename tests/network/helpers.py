"""Runs a network three ways: in TFLite-Micro, as C on the host, and as Cortex-M code in an emulator."""

import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from arcforge_codegen.firmware.network_cost import probing_inputs as random_inputs
from arcforge_codegen.network import Network, read_network

WARNINGS = ["-std=c99", "-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-pedantic", "-Werror"]
SANITIZERS = ["-O1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
CORTEX_M4 = ["-mcpu=cortex-m4", "-mthumb", "-O2"]
CORTEX_M0 = ["-mcpu=cortex-m0plus", "-mthumb", "-O2"]
# A move that does nothing and that no compiler emits.
MARKED, MARK_OPCODE = ['-DARCFORGE_PROFILE_MARK()=__asm__ volatile("mov r9, r9")'], 0x46C9
# More seeds make a longer run of the random tests.
SEEDS = int(os.environ.get("ARCFORGE_NETWORK_SEEDS", 12))
HOST_MAIN = Path(__file__).with_name("host_main.c")


def interpret(model: bytes, inputs: np.ndarray, arena_bytes: int = 2**20) -> np.ndarray:
    runtime = pytest.importorskip("tflite_micro.python.tflite_micro.runtime")
    interpreter = runtime.Interpreter.from_bytes(model, arena_size=arena_bytes)
    shape = interpreter.get_input_details(0)["shape"]
    outputs = []
    for values in inputs:
        interpreter.set_input(values.reshape(shape), 0)
        interpreter.invoke()
        outputs.append(interpreter.get_output(0).ravel().copy())
    return np.array(outputs)


def relative_error(model: bytes, windows: np.ndarray, expected: np.ndarray) -> float:
    """The interpreter's largest error on float `windows`, as a share of the range of `expected`."""
    network = read_network(model)
    inputs = (windows / network.input_scale).round().clip(-128, 127).astype(np.int8)
    outputs = (interpret(model, inputs).astype(int) - network.output_zero_point) * network.output_scale
    return np.abs(outputs - expected.reshape(outputs.shape)).max() / np.ptp(np.append(expected, 0))


def write_sources(network: Network, folder: Path) -> list[str]:
    """Returns the compiler arguments that build them."""
    for name, text in network.sources().items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return [f"-I{folder / 'include'}", *map(str, sorted(folder.glob("src/*.c")))]


def run_tool(*command: object, feed: bytes = b"") -> bytes:
    result = subprocess.run(
        [str(word) for word in command], input=feed, capture_output=True, check=False, timeout=300
    )
    assert result.returncode == 0, result.stderr.decode()[:4000]
    return result.stdout


class HostBuild:
    def __init__(self, network: Network, folder: Path, flags: list[str] = SANITIZERS):
        self.network, self.program = network, folder / "network"
        run_tool("gcc", *WARNINGS, *flags, *write_sources(network, folder), HOST_MAIN, "-o", self.program)

    def run(self, inputs: np.ndarray) -> np.ndarray:
        outputs = run_tool(self.program, feed=inputs.tobytes())
        return np.frombuffer(outputs, np.int8).reshape(len(inputs), self.network.outputs)

    def model(self) -> bytes:
        """The bytes of the compiled C array."""
        return run_tool(self.program, "model")


@dataclass(frozen=True)
class Cost:
    instructions: int
    by_mark: list[int]
    stack_bytes: int


class CortexBuild:
    """The network linked alone and run in unicorn, which faults on any access outside its own memory."""

    FLASH, SCRATCH_END, STACK, PAGE = 0x08000000, 0x20100000, 0x23001000, 4096
    # Odd, because callers need not align them.
    INPUT, OUTPUT = 0x21000001, 0x22000001

    def __init__(self, network: Network, folder: Path, flags: list[str] = CORTEX_M4):
        from elftools.elf.elffile import ELFFile

        self.network, self.elf = network, folder / "network.elf"
        self.is_m0 = CORTEX_M0[0] in flags
        link = f"-Wl,--gc-sections,-e,arcforge_network_run,-Ttext={self.FLASH:#x}"
        run_tool(
            *("arm-none-eabi-gcc", *WARNINGS, *flags, "-ffunction-sections", "-fdata-sections"),
            *(*write_sources(network, folder), "-nostartfiles", "--specs=nano.specs", link, "-o", self.elf),
        )
        with self.elf.open("rb") as file:
            image = ELFFile(file)
            self.entry = image.header.e_entry
            self.symbols = {s.name for s in image.get_section_by_name(".symtab").iter_symbols()}
            loaded = [s for s in image.iter_sections() if s["sh_flags"] & 2 and s["sh_size"]]
            self.sections = {s["sh_addr"]: s.data() for s in loaded}
            self.flash_bytes = sum(s["sh_size"] for s in loaded)
            self.writable_bytes = sum(s["sh_size"] for s in loaded if s["sh_flags"] & 1)

    def run(self, inputs: np.ndarray) -> np.ndarray:
        machine = self._machine()
        outputs = np.array([self._call(machine, values) for values in inputs])
        if not self.is_m0:
            self._check_alignment(inputs[0])
        return outputs

    def _check_alignment(self, values: np.ndarray) -> None:
        """A core faults on LDRD, STRD, LDM or STM off a word boundary. Unicorn does for an M0 alone."""
        import unicorn

        def check(machine, address, _, base):
            assert machine.reg_read(base) % 4 == 0, f"unaligned access at {address:#x}"

        machine = self._machine()
        listing = run_tool("arm-none-eabi-objdump", "-d", "--no-show-raw-insn", "-Mreg-names-raw", self.elf)
        pattern = r"(\w+):\t(?:(?:ldrd|strd)\S*\t.*\[|(?:ldm|stm)\S*\t)r(\d+)"
        for address, number in re.findall(pattern, listing.decode()):
            base = getattr(unicorn.arm_const, f"UC_ARM_REG_R{number}")
            machine.hook_add(unicorn.UC_HOOK_CODE, check, base, int(address, 16), int(address, 16))
        self._call(machine, values)

    def cost(self, values: np.ndarray) -> Cost:
        """Exact counts for one inference, split at the marks of a build with MARKED."""
        import unicorn

        machine = self._machine()
        machine.mem_write(self.STACK - self.PAGE, b"\xa5" * self.PAGE)
        blocks: list[tuple[int, int]] = []
        # Whole blocks, because a hook on each instruction misses those that an IT block skips.
        machine.hook_add(unicorn.UC_HOOK_BLOCK, lambda _, address, size, __: blocks.append((address, size)))
        self._call(machine, values)
        contents = {block: _instructions(machine.mem_read(*block)) for block in set(blocks)}
        trace = np.concatenate([contents[block] for block in blocks])
        marks = np.flatnonzero(trace == MARK_OPCODE)
        stack = machine.mem_read(self.STACK - self.PAGE, self.PAGE).lstrip(b"\xa5")
        return Cost(len(trace) - len(marks), (np.diff(marks, prepend=-1) - 1).tolist(), len(stack))

    def worst_cost(self) -> Cost:
        """The dearest of the three flat extremes and two noisy inputs. Few branches depend on the data."""
        return max(map(self.cost, random_inputs(self.network, 5)), key=lambda cost: cost.instructions)

    def ram_bytes(self, cost: Cost) -> int:
        return self.network.inputs + self.network.outputs + self.network.scratch_bytes + cost.stack_bytes

    def _machine(self):
        import unicorn

        # UC_MODE_MCLASS would make it a Cortex-M33 whatever the model.
        machine, arm = unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB), unicorn.arm_const
        machine.ctl_set_cpu_model(arm.UC_CPU_ARM_CORTEX_M0 if self.is_m0 else arm.UC_CPU_ARM_CORTEX_M4)
        machine.mem_map(self.FLASH, 2**20, unicorn.UC_PROT_READ | unicorn.UC_PROT_EXEC)
        for address, data in self.sections.items():
            machine.mem_write(address, data)
        data = unicorn.UC_PROT_READ | unicorn.UC_PROT_WRITE
        machine.mem_map(self.SCRATCH_END - 2**20, 2**20, data)
        machine.mem_map(self.INPUT - 1, 2**20, unicorn.UC_PROT_READ)
        machine.mem_map(self.OUTPUT - 1, 2**20, data)
        machine.mem_map(self.STACK - self.PAGE, self.PAGE, data)
        return machine

    def _call(self, machine, values: np.ndarray) -> np.ndarray:
        from unicorn import arm_const as arm

        scratch = self.SCRATCH_END - self.network.scratch_bytes
        machine.mem_write(scratch, np.random.default_rng(0).bytes(self.network.scratch_bytes))
        machine.mem_write(self.INPUT, values.tobytes())
        stop = self.FLASH + 2**20 - 4
        registers = {"R0": self.INPUT, "R1": self.OUTPUT, "R2": scratch, "SP": self.STACK, "LR": stop | 1}
        for name, value in registers.items():
            machine.reg_write(getattr(arm, f"UC_ARM_REG_{name}"), value)
        machine.emu_start(self.entry | 1, stop)
        return np.frombuffer(machine.mem_read(self.OUTPUT, self.network.outputs), np.int8)


def _instructions(code: bytes) -> np.ndarray:
    """The first halfword of each Thumb instruction."""
    halfwords, firsts = iter(np.frombuffer(code, "<u2").tolist()), []
    for halfword in halfwords:
        firsts.append(halfword)
        if halfword >= 0xE800:
            next(halfwords)
    return np.array(firsts, np.uint16)


def assert_bit_exact(model: bytes, folder: Path, count: int = 40, cores=(CORTEX_M4, CORTEX_M0)) -> np.ndarray:
    """The portable C under the sanitizers, and each core's code on fewer inputs, equal the interpreter."""
    network = read_network(model)
    inputs = random_inputs(network, count)
    host = HostBuild(network, folder)
    expected = interpret(host.model(), inputs, network.arena_bytes)
    np.testing.assert_array_equal(host.run(inputs), expected, "portable path")
    for flags in cores:
        outputs = CortexBuild(network, folder, flags).run(inputs[:12])
        np.testing.assert_array_equal(outputs, expected[:12], " ".join(flags))
    return expected
