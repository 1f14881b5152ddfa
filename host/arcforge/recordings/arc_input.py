"""A manifest's rows as an arc detector's input."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from arcforge.errors import InputError
from arcforge.recordings.manifest import Entry
from arcforge_codegen.description import Channel

LABELS = ("normal", "arc")


def check_labels(entries: Iterable[Entry]) -> None:
    for entry in entries:
        if entry.label not in LABELS:
            raise InputError(
                f"{entry.where}: an arc recipe takes the labels normal and arc, not {entry.label!r}"
            )


def read_sensors(
    entry: Entry, wanted: Sequence[Channel], rate_hz: float, mains_hz: float
) -> NDArray[np.floating]:
    """A manifest row's checked `(frames, channels)` at the detector's rate. The first is the current."""
    recording = entry.load_sensors(wanted, mains_hz)
    if recording.duration_s < 0.5 / mains_hz:
        raise InputError(f"{entry.where}: {entry.name}: it is shorter than one half-cycle")
    return recording.resampled(rate_hz).samples
