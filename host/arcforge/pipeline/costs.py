"""What the library costs on a microcontroller, and whether that is within the project's budget."""

from dataclasses import asdict, dataclass, replace

from pydantic import TypeAdapter

from arcforge.errors import CheckFailed
from arcforge.evaluation.hil import HilResult
from arcforge.evaluation.profile import Profile, Timing
from arcforge.pipeline import checks, stages
from arcforge.progress import working
from arcforge.project import Project
from arcforge.project.generated import naming_edits
from arcforge.project.own_model import own_model
from arcforge.store import Stamp, fingerprint
from arcforge.training.trained import TrainedModel
from arcforge_codegen.compilers import cross_tool, emulator, host_compiler, run_tool, scratch_folder
from arcforge_codegen.description import Detector
from arcforge_codegen.firmware.cycles import estimate_cycles, trace_arguments
from arcforge_codegen.firmware.footprint import CORTEX_M0_PLUS, Footprint, measure_sources
from arcforge_codegen.firmware.network_cost import (
    LayerCost,
    NetworkCost,
    count_instructions,
    total_instructions,
)
from arcforge_codegen.library import Library
from arcforge_codegen.network import Network, read_network
from arcforge_codegen.rendering import Sources
from arcforge_hil import connect

_TRACED_INSTRUCTIONS = 1_500_000


def _profile(
    project: Project,
    sizes: dict[str, int],
    worst: int,
    by_stage: dict[str, int],
    cycles_an_instruction: float,
    detector: Detector | None,
) -> Profile:
    processor, own = project.settings.board.description().processor, own_model(project)
    instruction_s = cycles_an_instruction / processor.clock_hz
    busy_s = worst * instruction_s
    timing = (
        Timing.of(detector, worst, by_stage["network"], instruction_s, processor.core) if detector else None
    )
    return Profile(
        window_instructions=worst,
        network_instructions=by_stage["network"],
        stage_instructions=by_stage,
        core=processor.core.title,
        clock_hz=processor.clock_hz,
        flash_wait_states=processor.wait_states,
        estimated_window_cycles=round(worst * cycles_an_instruction),
        estimated_window_s=busy_s,
        estimated_load=busy_s / timing.window_s if timing else None,
        timing=timing,
        own_model=own.name if own else None,
        flash_bytes=sizes["flash_bytes"],
        ram_bytes=sizes["ram_bytes"],
        stack_bytes=sizes["stack_bytes"],
    )


def _cycles_an_instruction(project: Project, model: TrainedModel, worst: int) -> float:
    """From the instructions that the self-test's known input runs, or its first windows if those are many."""
    processor = project.settings.board.description().processor
    stamp, inputs = (
        Stamp(project.build / "cycles.json"),
        fingerprint(stages.firmware_fingerprint(project), repr(processor)),
    )
    if stored := stamp.result(inputs):
        return float(stored)
    frames = max(1, _TRACED_INSTRUCTIONS // worst) * model.detector.front_end.window_frames
    with working("Estimating cycles"), scratch_folder() as folder:
        with connect(
            project.device_json, checks.QEMU, qemu_options=trace_arguments(folder / "trace")
        ) as device:
            device.run(model.known_input[:frames])
        marks = ("board_stopwatch_start", "board_stopwatch_stop")
        estimate = estimate_cycles(device.build.image(checks.QEMU), folder / "trace", processor, *marks)
    stamp.write(inputs, estimate.cycles_an_instruction)
    return estimate.cycles_an_instruction


def _with_stages(project: Project, costs: Profile, detector: Detector) -> Profile:
    """The firmware times a network's early stages with the features, so they are counted alone and moved."""
    if not detector.stages:
        return costs
    stamp, processor = Stamp(project.build / "stages.json"), project.settings.board.description().processor
    inputs = fingerprint(stages.firmware_fingerprint(project), repr(processor))
    if not (layers := stamp.result(inputs)):
        networks = {stage.name: read_network(stage.model) for stage in detector.stages}
        with working("Counting the stages' instructions", announce=True):
            layers = [(name, total_instructions(each, processor)) for name, each in networks.items()]
        stamp.write(inputs, layers)
    moved, by_stage = sum(count for _, count in layers), costs.stage_instructions
    by_stage = by_stage | {"features": by_stage["features"] - moved, "network": by_stage["network"] + moved}
    return replace(
        costs,
        network_instructions=by_stage["network"],
        stage_instructions=by_stage,
        layer_instructions=[LayerCost(*layer) for layer in layers],
    )


def counted(project: Project, model: TrainedModel) -> tuple[Library, HilResult, Profile]:
    """Bring the images of `model` up to date, run them in QEMU, and count their cost."""
    library = stages.write_firmware(project, model)
    sizes = stages.compile_firmware(project, library)
    emulated = checks.check_device(project, model, library, checks.QEMU)
    worst = emulated.worst_window_ticks
    cycles = _cycles_an_instruction(project, model, worst)
    costs = _profile(project, sizes, worst, emulated.worst_stage_ticks, cycles, model.detector)
    return library, emulated, _with_stages(project, costs, model.detector)


def require_tools(project: Project) -> None:
    """A missing tool or a wrong pin should show before the minutes of training."""
    project.settings.check_wiring()
    host_compiler()
    cross_tool()
    emulator()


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
            details = _details(project, *stages.write_network(project), alone=True)
            assert details.own_core is not None
            count, cycles = details.network.instructions, details.network.cycles_an_instruction
            costs = _profile(project, asdict(details.own_core), count, {"network": count}, cycles, None)
        else:
            model = stages.train(project, workers)
            library, emulated, costs = counted(project, model)
            if not emulated.passed:
                raise CheckFailed("the firmware in QEMU differs from the host; `arcforge hil` shows where")
            sources = library.sources | stages.library_edits(project)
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
