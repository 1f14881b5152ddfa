"""Guarding a detector against recordings from the other mains frequency."""

import numpy as np
from numpy.typing import NDArray

from arcforge.errors import InputError
from arcforge.recordings import mains_frequency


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
