"""The command that trains reference weights."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from arcforge.cli.common import Scheduler, Workers, out
from arcforge.errors import InputError
from arcforge.parallel import cluster

commands = typer.Typer()


@commands.command()
def pretrain(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The weights to write, as .npz.")],
    recipe: Annotated[
        str, typer.Option(metavar="NAME", help="series-arc or incipient-cable.")
    ] = "series-arc",
    circuits: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Fresh circuits to draw: 1,000,000, or 48,000 feeders."),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="The same seed gives the same weights.")] = 0,
    start: Annotated[
        str, typer.Option(metavar="WEIGHTS", help="What to go on from: reference, none, or such a file.")
    ] = "reference",
    rate: Annotated[
        float | None,
        typer.Option(min=1e-6, max=0.1, help="The highest learning rate: 0.01, or 0.004 for feeders."),
    ] = None,
    replays: Annotated[
        float | None,
        typer.Option(min=1, max=100, help="Passes over each hard circuit (5), or each feeder (16)."),
    ] = None,
    filters: Annotated[
        int | None,
        typer.Option(min=4, max=128, help="The width with --start none: 32, 14 if small, or 40 for feeders."),
    ] = None,
    size: Annotated[
        Literal["large", "small"], typer.Option(help="For arcs. Large also serves medium.")
    ] = "large",
    teacher: Annotated[
        str,
        typer.Option(metavar="WEIGHTS", help="For arcs, large ones to distil: reference, none, or a file."),
    ] = "none",
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Train reference weights on simulated circuits, which takes long. Run it again to resume."""
    sizes = {"circuits": circuits, "rate": rate, "replays": replays, "filters": filters}
    options: dict[str, Any] = {name: value for name, value in sizes.items() if value is not None}
    options |= {"seed": seed, "start": start, "workers": workers}
    with cluster(scheduler):
        if recipe.lower() == "series-arc":
            from arcforge.recipes.series_arc.pretraining import pretrain as pretrain_on_arcs

            for news in pretrain_on_arcs(file, size=size, teacher=teacher, **options):
                out.print(news)
        elif (size, teacher) != ("large", "none"):
            raise InputError("--size and --teacher are for the recipe series-arc")
        elif recipe.lower() == "incipient-cable":
            from arcforge.recipes.incipient_cable.pretraining import pretrain as pretrain_on_feeders

            for share in pretrain_on_feeders(file, **options):
                out.print(f"{share:.0%} of the training is done")
        else:
            raise InputError(
                f"--recipe: only series-arc and incipient-cable have reference weights, not {recipe}"
            )
    out.print(f"{file} is trained; name it in a project's training.weights")
