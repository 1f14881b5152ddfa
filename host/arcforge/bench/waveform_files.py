"""ADC counts as files."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from arcforge.errors import InputError
from arcforge.files import replacing


def require_new(path: Path) -> None:
    if path.exists():
        raise InputError(f"{path}: it exists already; remove it or choose another name")


def write_timed_csv(path: Path, values: NDArray[np.float64], rate_hz: int, names: Sequence[str]) -> None:
    """A column of seconds, and then `(frames, channels)` values."""
    table = np.column_stack([np.arange(len(values)) / rate_hz, values])
    with replacing(path) as scratch:
        np.savetxt(scratch, table, "%.12g", ",", header=",".join(["Time (s)", *names]), comments="")


def channel_names(channels: int) -> list[str]:
    return [f"CH{number}" for number in range(1, channels + 1)]
