"""Counting what a given model costs on the project's processor."""

from dataclasses import replace

from arcforge.evaluation.hil import HilResult
from arcforge.evaluation.profile import Profile, Timing
from arcforge.pipeline import firmware
from arcforge.progress import working
from arcforge.project import Project
from arcforge.project.own_model import own_model
from arcforge.store import Stamp, fingerprint
from arcforge.training.trained import TrainedModel
from arcforge_codegen.compilers import cross_tool, emulator, host_compiler, scratch_folder
from arcforge_codegen.description import Detector
from arcforge_codegen.firmware.cycles import estimate_cycles, trace_arguments
from arcforge_codegen.firmware.network_cost import (
    LayerCost,
    total_instructions,
)
from arcforge_codegen.library import Library
from arcforge_codegen.network import read_network
from arcforge_hil import connect

_TRACED_INSTRUCTIONS = 1_500_000


def profile_of(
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
        fingerprint(firmware.firmware_fingerprint(project), repr(processor)),
    )
    if stored := stamp.result(inputs):
        return float(stored)
    frames = max(1, _TRACED_INSTRUCTIONS // worst) * model.detector.front_end.window_frames
    with working("Estimating cycles"), scratch_folder() as folder:
        with connect(
            project.device_json, firmware.QEMU, qemu_options=trace_arguments(folder / "trace")
        ) as device:
            device.run(model.known_input[:frames])
        marks = ("board_stopwatch_start", "board_stopwatch_stop")
        estimate = estimate_cycles(device.build.image(firmware.QEMU), folder / "trace", processor, *marks)
    stamp.write(inputs, estimate.cycles_an_instruction)
    return estimate.cycles_an_instruction


def _with_stages(project: Project, costs: Profile, detector: Detector) -> Profile:
    """The firmware times a network's early stages with the features, so they are counted alone and moved."""
    if not detector.stages:
        return costs
    stamp, processor = Stamp(project.build / "stages.json"), project.settings.board.description().processor
    inputs = fingerprint(firmware.firmware_fingerprint(project), repr(processor))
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
    library = firmware.write_firmware(project, model)
    sizes = firmware.compile_firmware(project, library)
    emulated = firmware.check_device(project, model, library, firmware.QEMU)
    worst = emulated.worst_window_ticks
    cycles = _cycles_an_instruction(project, model, worst)
    costs = profile_of(project, sizes, worst, emulated.worst_stage_ticks, cycles, model.detector)
    return library, emulated, _with_stages(project, costs, model.detector)


def require_tools(project: Project) -> None:
    """A missing tool or a wrong pin should show before the minutes of training."""
    project.settings.check_wiring()
    host_compiler()
    cross_tool()
    emulator()
