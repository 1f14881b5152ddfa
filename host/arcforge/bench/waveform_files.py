"""ADC counts as files."""

import csv
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from arcforge.files import replacing
from arcforge.recordings.manifest import as_cell


def write_timed_csv(path: Path, values: NDArray[np.float64], rate_hz: int, names: Sequence[str]) -> None:
    """A column of seconds, and then `(frames, channels)` values."""
    table = np.column_stack([np.arange(len(values)) / rate_hz, values])
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerow(["Time (s)", *map(as_cell, names)])
        np.savetxt(file, table, "%.12g", ",")


def channel_names(channels: int) -> list[str]:
    return [f"CH{number}" for number in range(1, channels + 1)]
