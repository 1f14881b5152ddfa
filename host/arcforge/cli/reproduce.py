"""The command that regenerates a paper's tables."""

from pathlib import Path
from typing import Annotated

import typer

from arcforge.cli.common import AsJson, Workers, out, print_json

commands = typer.Typer()


@commands.command()
def reproduce(
    recipe: Annotated[str, typer.Argument(metavar="RECIPE", help="Whose paper: incipient-cable.")],
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="Where to keep the work and the report.")],
    quick: Annotated[bool, typer.Option("--quick", help="A small size, only to see that it runs.")] = False,
    repeats: Annotated[int, typer.Option(min=1, metavar="N", help="Trainings to average for each row.")] = 1,
    as_json: AsJson = False,
    workers: Workers = None,
) -> None:
    """Regenerate a paper's tables on simulated data. Run it again to resume."""
    from arcforge import reproduction
    from arcforge.reproduction.results import level_name

    result = reproduction.reproduce(recipe, directory, quick=quick, repeats=repeats, workers=workers)
    if as_json:
        print_json(result.as_json())
        return
    out.print("Accuracy in % on simulated data. In brackets, the paper's, which is from other data.\n")
    width = max(map(len, result.methods)) + 2
    out.print((" " * width + "".join(f"{level_name(level):16}" for level in result.levels)).rstrip())
    for name, method in result.methods.items():
        cells = (
            f"{100 * row.accuracy:.2f}" + (f" ({100 * row.paper_accuracy:.2f})" if row.paper_accuracy else "")
            for row in method.rows(result.levels)
        )
        out.print((name.ljust(width) + "".join(f"{cell:16}" for cell in cells)).rstrip())
    out.print()
    for claim in result.claims:
        out.print(
            f"{'holds' if claim.holds else 'does not hold':15}{claim.statement} Here, {claim.evidence}."
        )
    out.print(f"\nreport  {result.report}")
