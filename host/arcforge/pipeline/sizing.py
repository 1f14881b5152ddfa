"""Choosing the best of a recipe's sizes that fits the project's budgets and processor."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from arcforge.errors import CheckFailed
from arcforge.pipeline.counting import counted, require_tools
from arcforge.progress import console, working
from arcforge.project import Project
from arcforge.recipes.base import Size
from arcforge.store import Stamp, fingerprint, source_digest
from arcforge.training.trained import TrainedModel
from arcforge_codegen.compilers import scratch_folder
from arcforge_codegen.errors import DoesNotFit

if TYPE_CHECKING:
    from arcforge.recordings import Entry

Chosen = dict[str, str]
"""For a model's origin: its size, and the room that it was chosen for. Empty if there was no choice."""


@dataclass(frozen=True)
class Choice:
    size: Size
    """The smallest, if none fits."""
    problems: dict[str, list[str]]
    """Of each size that does not fit."""

    @property
    def fits(self) -> bool:
        return self.size.name not in self.problems

    def __str__(self) -> str:
        if not self.fits:
            problems = "; ".join(self.problems[self.size.name])
            return f"no size of detector fits. Even for the {self.size.name} one, {problems}"
        passed_over = (f"For the {name} one, {problems[0]}." for name, problems in self.problems.items())
        return " ".join([f"The {self.size.name} detector is the best that fits.", *passed_over])


def _problems(size: Size, workers: int | None) -> list[str]:
    """What a model costs hardly depends on its weights, so a sketch is built and counted."""
    with scratch_folder() as folder, working(f"Trying the {size.name} detector", announce=True):
        trial = Project(folder, size.sketch)
        try:
            return counted(trial, trial.recipe.train([], workers))[2].over_budget(trial.settings)
        except DoesNotFit as error:
            return [str(error)]


def _choice(project: Project, workers: int | None) -> Choice | None:
    if len(sizes := project.recipe.sizes()) < 2:
        return Choice(sizes[0], {}) if sizes else None
    stamp = Stamp(project.build / "size.json")
    sketches = [size.sketch.model_dump_json() for size in sizes]
    inputs = fingerprint(
        sketches, repr(project.settings.board.description()), source_digest("arcforge_codegen")
    )
    if not (tried := stamp.result(inputs)):
        require_tools(project)
        tried = {}
        for size in sizes:
            tried[size.name] = _problems(size, workers)
            if not tried[size.name]:
                break
        stamp.write(inputs, tried)
    return Choice(sizes[len(tried) - 1], {name: problems for name, problems in tried.items() if problems})


def _room(project: Project) -> str:
    settings = project.settings
    processor = settings.board.description().processor
    return fingerprint(
        settings.budget.model_dump(exclude_defaults=True), processor.core.name, processor.clock_hz
    )


def still_suits(chosen: Chosen, project: Project, workers: int | None) -> bool:
    """Only other budgets or another processor reopen the choice, so that an upgrade replaces no model."""
    if not chosen or chosen["room"] == _room(project) or not (choice := _choice(project, workers)):
        return True
    if not choice.fits:
        console.print(f"Keeping the model, since {choice}")
    return not choice.fits or choice.size.name == chosen["name"]


def train_to_fit(
    project: Project, entries: list["Entry"], workers: int | None
) -> tuple[TrainedModel, Chosen]:
    if (choice := _choice(project, workers)) and not choice.fits:
        raise CheckFailed(str(choice))
    with working("Training the detector", announce=True):
        model = (choice.size.recipe if choice else project.recipe).train(entries, workers)
    if choice and choice.problems:
        model.evaluation.remarks.append(str(choice))
    return model, {"name": choice.size.name, "room": _room(project)} if choice else {}
