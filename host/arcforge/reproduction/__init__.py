"""A paper's whole experiment on simulated data. Each paper is a subpackage with a function `experiment`."""

import os
from importlib import import_module
from pathlib import Path

from arcforge.errors import InputError
from arcforge.files import write_file
from arcforge.reproduction.results import Job, Reproduction

PAPERS = {"incipient-cable": "arcforge.reproduction.cable"}


def reproduce(
    recipe: str,
    directory: str | os.PathLike[str],
    *,
    quick: bool = False,
    repeats: int = 1,
    workers: int | None = None,
) -> Reproduction:
    """Run the experiments that `directory` does not hold yet, and write the report."""
    name = recipe.lower()
    if name not in PAPERS:
        raise InputError(f"there is no paper to reproduce for {recipe!r}; choose from {', '.join(PAPERS)}")
    if repeats < 1:
        raise InputError(f"repeats must be 1 or more, not {repeats}")
    folder = Path(directory) / "build" / "reproduction" / (f"{name}-quick" if quick else name)
    folder.mkdir(parents=True, exist_ok=True)
    job = Job(folder, quick, repeats, workers)
    result: Reproduction = import_module(PAPERS[name]).experiment(job)

    from arcforge.reproduction.page import render_page

    write_file(result.report, render_page(result))
    return result
