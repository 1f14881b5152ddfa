"""The flash, RAM and stack that the library alone takes, from the cross-compiler's own output."""

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from arcforge_codegen.compilers import cross_tool, run_tool

# The compiler's call graph has no frames for memset, memcpy and libgcc. The deepest, a 64-bit division,
# takes 48 to 56 bytes.
_RUNTIME_STACK_BYTES = 64

_ENTRY_POINTS = ("init", "push", "window_ready", "extract", "classify")
_STATE = '#include "arcforge.h"\narcforge_t state;\n'


@dataclass(frozen=True)
class Footprint:
    flash_bytes: int
    ram_bytes: int
    """The state, and `stack_bytes`."""
    stack_bytes: int


def deepest_stack(call_graphs: str) -> int:
    """An upper bound on the stack of any call, from the files of GCC's `-fcallgraph-info=su`."""
    nodes = re.findall(r'title: "([^"]+)" label: "[^"]*\\n(\d+) bytes', call_graphs)
    frames = {function: int(size) for function, size in nodes}
    calls = re.findall(r'sourcename: "([^"]+)" targetname: "([^"]+)"', call_graphs)

    @cache
    def depth(function: str) -> int:
        if function == "__indirect_call":
            return sum(frames.values()) + _RUNTIME_STACK_BYTES
        if function not in frames:
            return _RUNTIME_STACK_BYTES
        return frames[function] + max((depth(to) for caller, to in calls if caller == function), default=0)

    return max(map(depth, frames))


def measure_library(objects: Path, include: Path) -> Footprint:
    """Link the library's objects, under `objects`, with one instance of its state and nothing else."""
    stack = deepest_stack("".join(path.read_text(errors="replace") for path in objects.rglob("*.ci")))
    (objects / "state.c").write_text(_STATE)
    command = [
        cross_tool(),
        *("-mcpu=cortex-m4", "-mthumb", "--specs=nano.specs", "-nostartfiles", f"-I{include}"),
        *("-Wl,--gc-sections", "-Wl,--entry=arcforge_init", "-Wl,--require-defined=state"),
        *(f"-Wl,--require-defined=arcforge_{name}" for name in _ENTRY_POINTS),
        *("state.c", *map(str, sorted(objects.rglob("*.o"))), "-o", "alone.elf"),
    ]
    run_tool(command, objects)
    table = run_tool([cross_tool("size"), "--format=berkeley", "alone.elf"], objects)
    text, data, bss = map(int, table.splitlines()[1].split()[:3])
    return Footprint(flash_bytes=text + data, ram_bytes=data + bss + stack, stack_bytes=stack)
