"""What the library costs on a microcontroller, and whether that is within the project's budget."""

from dataclasses import asdict, dataclass, replace

from pydantic import TypeAdapter

from arcforge.errors import CheckFailed
from arcforge.evaluation.profile import Profile
from arcforge.pipeline import firmware, stages
from arcforge.pipeline.counting import counted, profile_of, require_tools
from arcforge.progress import working
from arcforge.project import Project
from arcforge.project.generated import naming_edits
from arcforge.store import Stamp, fingerprint
from arcforge_codegen.compilers import cross_tool, run_tool
from arcforge_codegen.firmware.footprint import CORTEX_M0_PLUS, Footprint, measure_sources
from arcforge_codegen.firmware.network_cost import (
    NetworkCost,
    count_instructions,
)
from arcforge_codegen.network import Network, read_network
from arcforge_codegen.rendering import Sources


@dataclass(frozen=True)
class _Details:
    network: NetworkCost
    own_core: Footprint | None
    cortex_m0plus: Footprint


def _details(project: Project, network: Network, sources: Sources, alone: bool) -> _Details:
    stamp = Stamp(project.build / "profile.json")
    processor = project.settings.board.description().processor
    inputs = fingerprint(sources, repr(processor), run_tool([cross_tool(), "--version"], project.build))
    if stored := stamp.result(inputs):
        return TypeAdapter(_Details).validate_python(stored)
    with naming_edits(project.build / ("network" if alone else "firmware")):
        with working("Counting the network's instructions", announce=True):
            cost = count_instructions(network, sources, processor)
        with working("Measuring flash and RAM", announce=True):
            own_core = measure_sources(sources, processor.core.name) if alone else None
            details = _Details(cost, own_core, measure_sources(sources, CORTEX_M0_PLUS))
    stamp.write(inputs, asdict(details))
    return details


def profile(project: Project, workers: int | None = None) -> Profile:
    """Raises `CheckFailed` if the code in QEMU differs from the host's."""
    with project.locked():
        if stages.is_network_only(project):
            details = _details(project, *firmware.write_network(project), alone=True)
            assert details.own_core is not None
            count, cycles = details.network.instructions, details.network.cycles_an_instruction
            costs = profile_of(project, asdict(details.own_core), count, {"network": count}, cycles, None)
        else:
            model = stages.train(project, workers)
            library, emulated, costs = counted(project, model)
            if not emulated.passed:
                raise CheckFailed("the firmware in QEMU differs from the host; `arcforge hil` shows where")
            sources = library.sources | firmware.library_edits(project)
            details = _details(project, read_network(model.tflite), sources, alone=False)
    layers = costs.layer_instructions + details.network.layers
    return replace(costs, layer_instructions=layers, cortex_m0plus=details.cortex_m0plus)


def build(project: Project, workers: int | None = None) -> Profile:
    """Build every image with PlatformIO, and return the library's costs if they are within budget."""
    if stages.is_network_only(project):
        return profile(project)
    require_tools(project)
    with project.locked():
        _, _, costs = counted(project, stages.train(project, workers))
    if problems := costs.over_budget(project.settings):
        raise CheckFailed("; ".join(problems))
    return costs
