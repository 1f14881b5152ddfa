"""The stages `verify` and `tradeoff`: a standard's rows, the project's own recordings and a soak."""

from pathlib import Path
from typing import TYPE_CHECKING

from arcforge.errors import CheckFailed, InputError
from arcforge.evaluation.targets import HOST
from arcforge.evaluation.verification import Verification
from arcforge.files import write_file
from arcforge.parallel import on_cluster
from arcforge.pipeline import checks, counting, stages, summary
from arcforge.progress import console, working
from arcforge.project import Project
from arcforge.project.own_model import own_model
from arcforge.recipes.base import VerifyRequest
from arcforge_codegen.library import Library, generate_library

if TYPE_CHECKING:
    from arcforge.evaluation.tradeoff import Tradeoff


def trained_files(project: Project) -> set[Path]:
    """To tell them from the recordings to verify on. Without any of those, they need not be at hand."""
    manifests = project.settings.data.manifests if project.settings.verify_manifests else ()
    return {entry.file.resolve() for entry in stages.entries_of(project, manifests)}


def _require_standard(project: Project, command: str) -> None:
    if project.settings.standard_name is None:
        raise InputError(f"{command} is for arc detectors, not the recipe {project.settings.recipe}")


def _keep(project: Project, library: Library, result: Verification) -> None:
    """Fewer trials or a shorter soak may pass only by leaving out what failed, so that failure stands.

    Nor does a quick check undo a full one that passed.
    """
    earlier, shortfall = summary.last_verification(project, library), project.recipe.shortfall
    is_shorter = earlier and result.passed and not result.covers(earlier)
    if earlier and is_shorter and (not earlier.passed or (shortfall(result) and not shortfall(earlier))):
        outcome = "passed" if earlier.passed else "failed"
        console.print(
            f"The report and `flash` still go by a longer run, which {outcome}: {earlier.summary()}"
        )
        return
    stamp, inputs = summary.verification_stamp(project, library)
    stamp.write(inputs, result.model_dump(mode="json"))


def verify(
    project: Project,
    target: str = HOST,
    trials: int | None = None,
    soak_hours: float | None = None,
    workers: int | None = None,
) -> Verification:
    """Write build/verify.xml and the report. Raises `CheckFailed` if the firmware is slower than assumed."""
    if target != HOST and on_cluster():
        raise InputError(f"a cluster's workers cannot reach the target {target}; leave out the scheduler")
    settings, junit = project.settings, project.build / stages.JUNIT_FILE
    _require_standard(project, "verify")
    with project.locked(), working("Verifying"):
        # A run that stops half-way must not leave an earlier pass for CI to collect.
        junit.unlink(missing_ok=True)
        entries = stages.entries_of(project, settings.verify_manifests)
        trained_on = trained_files(project)
        counting.require_tools(project)
        model = stages.train(project, workers)
        library, _, profile = counting.counted(project, model)
        if profile.timing and (problems := profile.timing.problems(settings)):
            raise CheckFailed(f"no break time would hold on the board: {'; '.join(problems)}")
        with checks.open_target(project, model, target) as opened:
            request = VerifyRequest(target, opened, entries, trained_on, trials, soak_hours, workers)
            result = project.recipe.verify(model.detector, request)
        _keep(project, library, result)
        write_file(junit, result.junit_xml())
        summary.write_report(project, model)
    return result


def tradeoff(
    project: Project, trials: int | None = None, soak_hours: float | None = None, workers: int | None = None
) -> "Tradeoff":
    """Missed arcs against false trips at a range of `trip.sensitivity`. The report then shows it too."""
    _require_standard(project, "tradeoff")
    with project.locked(), working("Weighing missed arcs against false trips", announce=True):
        entries = stages.entries_of(project, project.settings.verify_manifests)
        model = stages.train(project, workers)
        with checks.open_target(project, model, HOST) as host:
            request = VerifyRequest(HOST, host, entries, trained_files(project), trials, soak_hours, workers)
            recipe = project.recipe.for_own_network if own_model(project) else project.recipe
            result = recipe.tradeoff(model, request)
        _, inputs = summary.verification_stamp(project, generate_library(model.detector, model.tflite))
        summary.tradeoff_stamp(project).write(inputs, result.table())
        if (project.build / stages.REPORT_FILE).exists():
            summary.write_report(project, model)
    return result
