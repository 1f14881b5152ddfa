"""Two captures as if their loads shared a circuit: the currents add, once their mains are in step."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import map_coordinates

from arcforge.datasets.captures import Capture, CaptureSet

_FEWEST_CYCLES = 4
_LIVE_SHARE = 0.2  # of the strongest cycles' fundamental
_LEAST_COHERENCE = 0.8
_LEAST_COUNTS = 1.0
# A current lags its voltage by an angle that a capture without the voltage does not show.
_UNKNOWN_LAG = np.radians(15)
SPARE_SHARE = 1.1
"""What is added should be this much longer than what it is added to, to allow for its phase and frequency."""


class _Mains(NamedTuple):
    radians_a_frame: float
    first_radians: float


def _mains(wave: NDArray[np.int16], cycle_frames: float) -> _Mains | None:
    """None without a steady fundamental."""
    cycle = round(cycle_frames)
    if (count := len(wave) // cycle) < _FEWEST_CYCLES:
        return None
    phasors = wave[: count * cycle].reshape(count, cycle) @ np.exp(-2j * np.pi * np.arange(cycle) / cycle)
    sizes = np.abs(phasors) * 2 / cycle
    live = np.flatnonzero(sizes > max(_LIVE_SHARE * np.quantile(sizes, 0.8), _LEAST_COUNTS))
    if len(live) < _FEWEST_CYCLES:
        return None
    # The median passes over the steps of phase at which a load switches or an arc begins.
    slip = np.median(np.angle(phasors[live[1:]] / phasors[live[:-1]]) / np.diff(live))
    mean = np.mean(np.exp(1j * (np.angle(phasors[live]) - slip * (live + 0.5))))
    return _Mains((2 * np.pi + slip) / cycle, float(np.angle(mean))) if abs(mean) > _LEAST_COHERENCE else None


def summed(
    data: CaptureSet, main: Capture, healthy: NDArray[np.int16], gain: float, rng: np.random.Generator
) -> Capture | None:
    """`main`, with its labels, plus `gain` times the current of `healthy`. None without a steady mains.

    The loads share `main`'s voltage. Its auxiliary channels stay too, as nothing says how those would add.
    """
    kinds = [channel.kind for channel in data.channels]
    clock = kinds.index("voltage") if "voltage" in kinds else 0
    ours, theirs = (_mains(each[:, clock], data.rate_hz / data.mains_hz) for each in (main.counts, healthy))
    if not ours or not theirs:
        return None
    lag = 0 if clock else rng.uniform(-_UNKNOWN_LAG, _UNKNOWN_LAG)
    ahead = (ours.first_radians - theirs.first_radians + lag) % (2 * np.pi)
    places = (ahead + ours.radians_a_frame * np.arange(len(main.counts))) / theirs.radians_a_frame
    # Where what is added runs out, so does the sum: a load that stopped there would be an invention.
    places = places[places <= len(healthy) - 1]
    added = map_coordinates(healthy[:, 0].astype(float), [places], mode="nearest")
    values = main.counts[: len(places)].astype(float)
    values[:, 0] += gain * (added - added.mean())
    return replace(main, counts=data.adc.counts(values * data.adc.units_per_count))
