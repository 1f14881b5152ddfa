"""Arguments and output that several commands share."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from arcforge.progress import Printer

out = Printer("stdout")

Directory = Annotated[Path, typer.Argument(metavar="DIR", help="The project folder.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON alone on standard output.")]
Channel = Annotated[
    str | None, typer.Option(help="The channel to read, where a file has several. Join more with +.")
]
Scale = Annotated[float | None, typer.Option(help="Samples times this are amperes, if the file is not in A.")]
Scales = Annotated[
    str | None,
    typer.Option(help="Samples times this are amperes, if the file is not in A. Or one a channel: 10+200."),
]
Rate = Annotated[float | None, typer.Option(metavar="HZ", help="The sample rate, if the file has none.")]
Target = Annotated[str, typer.Option(help="host, qemu, a serial port or a pyserial URL.")]
Scheduler = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Send the work to this Dask scheduler, as tcp://HOST:8786."),
]
"""Use it as `with arcforge.cluster(scheduler):`."""
Workers = Annotated[int | None, typer.Option(min=1, help="Cores to use.", show_default="all")]


def print_json(value: Any) -> None:
    out.print(json.dumps(value))


def print_table(rows: list[list[str]], indent: str = "") -> None:
    """In full: a rich table would crop the figures to fit a narrow terminal."""
    from rich.cells import cell_len

    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = (cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True))
        out.print(indent + "  ".join(cells).rstrip())
