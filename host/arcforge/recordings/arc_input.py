"""What a recording must be like before an arc detector can judge it or learn from it."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from arcforge.errors import InputError
from arcforge.recordings.mains import mains_frequency
from arcforge.recordings.manifest import Entry

LABELS = ("normal", "arc")

_LEAST_RATE_HZ = 2000


def check_rate(name: str, rate_hz: float) -> None:
    if rate_hz < _LEAST_RATE_HZ:
        raise InputError(
            f"{name}: a sample rate of {rate_hz:g} Hz is too slow to show an arc; record at 5 kHz or more"
        )


def check_one_channel(name: str, samples: NDArray[np.floating]) -> None:
    if samples.ndim != 1:
        raise InputError(f"{name}: an arc recipe takes one channel, the current")


def check_mains(name: str, amperes: NDArray[np.floating], rate_hz: float, mains_hz: float) -> None:
    """Refuse a recording from the other mains frequency, on which no cycle would seem to repeat."""
    second = amperes[: int(rate_hz)]
    found_hz = mains_frequency(second, rate_hz)
    if found_hz is None or abs(found_hz - mains_hz) < 5:
        return
    # Skipped cycles and missed half-cycles also put lines there, but not most of the power.
    line = np.mean(
        (second - second.mean()) * np.exp(-2j * np.pi * found_hz / rate_hz * np.arange(len(second)))
    )
    if 2 * abs(line) ** 2 > 0.5 * second.var():
        raise InputError(
            f"{name}: its mains runs at {found_hz:.1f} Hz, but the project is for {mains_hz:g} Hz; "
            "check the sample rate, or train a project with that mains.hz"
        )


def check_labels(entries: Iterable[Entry]) -> None:
    for entry in entries:
        if entry.label not in LABELS:
            raise InputError(
                f"{entry.where}: an arc recipe takes the labels normal and arc, not {entry.label!r}"
            )


def read_current(entry: Entry, rate_hz: float, mains_hz: float) -> NDArray[np.floating]:
    """A manifest row's amperes at the detector's rate."""
    name, recording = f"{entry.where}: {entry.name}", entry.load()
    check_one_channel(name, recording.samples)
    if recording.duration_s < 0.5 / mains_hz:
        raise InputError(f"{name}: it is shorter than one half-cycle")
    check_rate(name, recording.rate_hz)
    check_mains(name, recording.samples, recording.rate_hz, mains_hz)
    return recording.resampled(rate_hz).samples
