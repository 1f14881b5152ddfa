"""What the generated networks cost: exact Cortex-M counts from an emulator, and time on this host.

python benchmarks/network.py [MODEL.tflite ...]
"""

import sys
import tempfile
import timeit
from pathlib import Path

from arcforge_codegen.host import host_flags
from arcforge_codegen.network import Network, read_network

# In place of this folder, where this file would hide the tests' `network` package.
sys.path[0] = str(Path(__file__).resolve().parents[1] / "tests")
from network.helpers import CORTEX_M0, CORTEX_M4, CortexBuild, HostBuild, random_inputs  # noqa: E402
from network.models import NAMED, named_tflite  # noqa: E402

BUILDS = {
    "M4, DSP, -O2": CORTEX_M4,
    "M4, DSP, -Os": [*CORTEX_M4, "-Os"],
    "M4, portable, -O2": [*CORTEX_M4, "-DARCFORGE_PORTABLE"],
    "M0+, -O2": CORTEX_M0,
}


def device_row(network: Network, folder: Path, flags: list[str]) -> str:
    build = CortexBuild(network, folder, flags)
    cost = build.worst_cost()
    figures = (cost.instructions, build.flash_bytes, build.ram_bytes(cost), cost.stack_bytes)
    return " | ".join(f"{figure:,}" for figure in figures)


def host_microseconds(network: Network, folder: Path) -> float:
    """For one inference of the portable path, with the pipe that feeds it."""
    build = HostBuild(network, folder, host_flags())
    inputs = random_inputs(network, min(20_000, 2**23 // network.inputs))
    return min(timeit.repeat(lambda: build.run(inputs), number=1, repeat=5)) / len(inputs) * 1e6


def main() -> None:
    models = {Path(name).stem: Path(name).read_bytes() for name in sys.argv[1:]}
    models = models or {name: named_tflite(name) for name in NAMED}
    networks = {name: read_network(model) for name, model in models.items()}
    with tempfile.TemporaryDirectory() as folder:
        print("| network | build | instructions | flash | RAM | of it stack |\n" + "| --- " * 6 + "|")
        for name, network in networks.items():
            for build, flags in BUILDS.items():
                print(f"| {name} | {build} | {device_row(network, Path(folder), flags)} |")
        print("\n| network | multiply-accumulates | host, microseconds |\n" + "| --- " * 3 + "|")
        for name, network in networks.items():
            microseconds = host_microseconds(network, Path(folder))
            print(f"| {name} | {network.multiply_accumulates:,} | {microseconds:.1f} |")


if __name__ == "__main__":
    main()
