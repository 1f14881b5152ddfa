"""The files that a command line names: one by one, as a folder, or in a manifest."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from arcforge.errors import InputError
from arcforge.recordings.formats import SUFFIXES, companion
from arcforge.recordings.manifest import is_manifest, read_manifests
from arcforge.recordings.recording import PathLike, Scale

EXPLAINED = ".explained"
"""Ends the stem of what `detect --explain` writes, which is no capture."""


class Listed(NamedTuple):
    file: str
    channel: str | None
    scale: Scale
    rate: float | None


def _in_folder(folder: Path) -> list[Path]:
    found = [
        path
        for path in sorted(folder.iterdir())
        if path.is_file() and path.suffix.lower() in SUFFIXES and not path.name.startswith((".", "~$"))
        if not (path.stem.endswith(EXPLAINED) or is_manifest(path))
        if not (path.suffix.lower() == ".dat" and companion(path))
    ]
    if not found:
        raise InputError(f"{folder}: the folder holds no captures ({', '.join(sorted(SUFFIXES))})")
    return found


def listed(
    paths: Iterable[PathLike], channel: str | None, scale: Scale, rate: float | None
) -> Iterator[Listed]:
    """A manifest gives each of its files once and whole. The arguments apply where its cells are empty."""
    for given in paths:
        if (path := Path(given)).is_dir():
            yield from (Listed(str(file), channel, scale, rate) for file in _in_folder(path))
        elif is_manifest(path):
            yield from dict.fromkeys(
                Listed(str(row.file), row.channel or channel, row.scale or scale, row.rate_hz or rate)
                for row in read_manifests(path)
            )
        else:
            yield Listed(os.fspath(given), channel, scale, rate)
