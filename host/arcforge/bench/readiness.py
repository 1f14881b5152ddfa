"""Whether a project's production image is fit to guard a circuit."""

from arcforge.errors import InputError
from arcforge.pipeline import stages
from arcforge.pipeline.summary import summarise
from arcforge.project import Project
from arcforge.training.trained import TrainedModel


def objections(project: Project, model: TrainedModel) -> list[str]:
    """Each reason against flashing `model`. Where no standard applies, there is no `verify` to ask for."""
    found = []
    if model.detector.grades and "trip_output" not in project.settings.board.model_fields_set:
        # With the wrong one, a trip would close the circuit.
        found.append("arcforge.toml does not say how the trip pin is wired; set board.trip_output")
    try:
        if stages.recordings_changed(project):
            found.append("data.manifests or their recordings have changed since training; run `arcforge run`")
    except InputError as error:
        found.append(f"the model cannot be compared with data.manifests: {error}")
    try:
        summary, _ = summarise(project, model)
    except InputError as error:
        return [*found, f"it cannot be checked: {error}"]
    if summary.can_be_verified and not summary.verification:
        found.append("this detector is not verified; run `arcforge verify`")
    elif summary.shortfall:
        found.append(f"{summary.shortfall}; run it without --trials and --soak-hours")
    return found + summary.failures
