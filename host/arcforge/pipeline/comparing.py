"""The stage `compare`: two projects' detectors on the same trials, households and recordings."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING

from arcforge.evaluation.targets import HOST
from arcforge.pipeline import checks, stages
from arcforge.pipeline.verifying import trained_files
from arcforge.progress import console, working
from arcforge.project import Project
from arcforge.recipes.base import VerifyRequest

if TYPE_CHECKING:
    from arcforge.evaluation.compare import Difference


def compare(
    first: Project,
    second: Project,
    manifests: Sequence[str | os.PathLike[str]] = (),
    trials: int | None = None,
    soak_hours: float | None = None,
    workers: int | None = None,
) -> list["Difference"]:
    """The cases are the first project's, seen through each one's own sensor. It never trains."""
    from arcforge.evaluation.compare import differences
    from arcforge.recordings import read_manifests

    projects = first, second
    recipes = [project.recipe.on_cases_of(first.recipe) for project in projects]
    models = [stages.trained_model(project) for project in projects]
    listed = [path for project in projects for path in project.paths(project.settings.verify_manifests)]
    entries, runs = read_manifests([*manifests, *listed]), []
    with working(f"Running {first.root} and {second.root}", announce=True), ExitStack() as targets:
        for project, recipe, model in zip(projects, recipes, models, strict=True):
            trained_on = trained_files(project)
            if seen := sum(entry.file.resolve() in trained_on for entry in entries):
                console.print(
                    f"{project.root} was trained on {seen} of these recordings, which flatters it there"
                )
            host = targets.enter_context(checks.open_target(project, model, HOST))
            request = VerifyRequest(HOST, host, entries, trained_on, trials, soak_hours, workers)
            runs.append((recipe, model.detector, request))
        ours, theirs = first.recipe.verify_together(runs)
    return differences(ours, theirs, entries)
