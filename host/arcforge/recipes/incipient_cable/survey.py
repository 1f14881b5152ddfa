"""Taking a classifier's `[record]` table from its recordings."""

import math
from collections.abc import Sequence
from pathlib import Path
from statistics import median_low, mode
from typing import Any

import numpy as np
from pydantic import BaseModel, PositiveInt

from arcforge.errors import InputError
from arcforge.progress import console, track
from arcforge.recipes.incipient_cable.names import three_phase_sets
from arcforge.recipes.incipient_cable.settings import MOST_CHANNELS, MOST_CLASSES, SLOWEST_HZ
from arcforge.recordings import Entry, mains_frequency
from arcforge.recordings.formats import open_source
from arcforge.recordings.headings import fold
from arcforge.recordings.mains import SAMPLED_FOR_MAINS, commonest_nominal_hz
from arcforge.recordings.records import load_channels
from arcforge.tables import parse_table
from arcforge_codegen.front_ends.record import FEWEST_FRAMES, MOST_SAMPLES

_FASTEST_HZ = 50_000
_LEAST_REDUCED_HZ = 3200
_LONGEST_REDUCED_S = 1.0
_HEADROOM = 1.25


def classes_of(entries: Sequence[Entry]) -> list[str]:
    classes = sorted({entry.label for entry in entries})
    if not 2 <= len(classes) <= MOST_CLASSES:
        raise InputError(
            f"{entries[0].where}: a classifier needs 2 to {MOST_CLASSES} different labels, "
            f"and the manifests have {len(classes)}"
        )
    return classes


def _channels(entries: Sequence[Entry]) -> list[str]:
    """Those that most rows have, so that an error names the odd file out."""
    found = []
    for entry in entries:
        try:
            source = open_source(entry.file)
            chosen = source.select(entry.channel) if entry.channel else source.channels
        except InputError as error:
            raise InputError(f"{entry.where}: {error}") from error
        found.append([channel.name for channel in chosen])
    keys = [frozenset(map(fold, names)) for names in found]
    first = keys.index(mode(keys))
    if len(found[first]) > MOST_CHANNELS:
        raise InputError(
            f"{entries[first].where}: a classifier reads up to {MOST_CHANNELS} channels; choose in the "
            f"manifest's channel column, joined by +, from: {', '.join(found[first])}"
        )
    return found[first]


def _round_up(value: float) -> float:
    """To 1, 2 or 5 times a power of ten."""
    if value <= 0:
        return 1.0
    exponent = math.floor(math.log10(value))
    return next(step for digit in (1, 2, 5, 10) if (step := float(f"{digit}e{exponent}")) >= value)


def _fitting(rate_hz: int, duration_s: float, channels: int) -> tuple[int, float]:
    """The rate and duration nearest to these that the board can take.

    The rate gives way to keep up to a second, since a record cut short hides whether a fault clears.
    """
    room = MOST_SAMPLES // channels
    affordable_hz = max(int(room / min(duration_s, _LONGEST_REDUCED_S)), _LEAST_REDUCED_HZ)
    kept_hz = max(min(rate_hz, _FASTEST_HZ, affordable_hz), SLOWEST_HZ)
    return kept_hz, min(duration_s, room / kept_hz)


class _Hints(BaseModel):
    """The user's values that the others follow from."""

    channels: tuple[str, ...] = ()
    rate_hz: PositiveInt | None = None


def survey(entries: Sequence[Entry], given: dict[str, Any], source: Path | str) -> dict[str, Any]:
    """The `[record]` table for these recordings, around any values that the user has `given`."""
    classes = classes_of(entries)
    hints = parse_table(_Hints, given, source)
    channels = hints.channels or _channels(entries)
    rates, durations, peaks, mains = [], [], [], []
    for number, entry in enumerate(track(entries, "Surveying recordings", len(entries))):
        recording = load_channels(entry, channels)
        rates.append(round(recording.rate_hz))
        durations.append(recording.duration_s)
        peaks.append(np.abs(recording.samples).max(axis=0))
        if number % math.ceil(len(entries) / SAMPLED_FOR_MAINS) == 0:
            mains.append(mains_frequency(recording.samples, recording.rate_hz))

    usual = hints.rate_hz or median_low(rates), median_low(durations)
    rate_hz, duration_s = _fitting(*usual, len(channels))
    if (rate_hz, duration_s) != usual:
        console.print(
            f"The recordings hold {usual[1]:g} s at {usual[0]:,} Hz; "
            f"to fit the board, a record is {duration_s:g} s at {rate_hz:,} Hz"
        )
    if round(duration_s * rate_hz) < FEWEST_FRAMES:
        raise InputError(f"{entries[0].where}: most recordings are shorter than {FEWEST_FRAMES} samples")
    full_scale = [_round_up(_HEADROOM * peak) for peak in np.max(peaks, axis=0)]
    return {
        "classes": classes,
        "channels": channels,
        "three_phase": three_phase_sets(channels),
        "rate_hz": rate_hz,
        "frames": round(duration_s * rate_hz),
        "mains_hz": commonest_nominal_hz(mains),
        "full_scale": dict(zip(channels, full_scale, strict=True)),
    } | given
