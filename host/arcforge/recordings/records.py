"""Cutting a classifier's record, with fixed channels and length, from a capture of any shape."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from arcforge.errors import InputError
from arcforge.recordings.formats import open_source
from arcforge.recordings.headings import fold
from arcforge.recordings.manifest import Entry, read_manifests
from arcforge.recordings.recording import Recording, Scale

SHORTEST_SHARE = 0.5
"""Of a record. A capture with less cannot show whether a disturbance clears."""

_BEFORE_ONSET = 0.25
_ONSET_SHARE = 0.25  # of the largest cycle's energy of change


def choose_channels(path: Path, wanted: Sequence[str], given: str | None, scale: Scale = None) -> list[str]:
    """The file's names for the `wanted` channels.

    They are found by name, in any order or case. `given` names stand in for them, in order.
    """
    source = open_source(path)
    if given is None and len(wanted) == len(source.channels) == 1:
        return [source.channels[0].name]
    names = [channel.name for channel in source.select(wanted if given is None else given)]
    by_fold = {fold(name): name for name in names}
    if all(fold(name) in by_fold for name in wanted):
        ordered = [by_fold[fold(name)] for name in wanted]
        if isinstance(scale, tuple) and ordered != names:
            raise InputError(f"{path}: with a scale for each channel, name them as {'+'.join(ordered)}")
        return ordered
    if len(set(names)) != len(wanted):
        raise InputError(
            f"{path}: the project reads {'+'.join(wanted)}, so name as many channels, joined by + "
            f"and in that order, not {'+'.join(names)}"
        )
    return names


def require_scale(path: Path, names: Sequence[str], manifests: Iterable[Path]) -> None:
    """Refuse to read a file with no scale if all that the classifier learnt from needed one."""
    try:
        scales = {entry.scale or 1.0 for entry in read_manifests(manifests)}
    except InputError:
        return  # a trained project may have been moved away from its recordings
    in_amperes = all(each.heading.unit.endswith("A") for each in open_source(path).select(names))
    if not (1.0 in scales or in_amperes):
        example = "+".join(f"{each:g}" for each in min(tuple(np.atleast_1d(scale)) for scale in scales))
        raise InputError(
            f"{path}: the project learnt from recordings with a scale, such as {example}; "
            "give this file's with --scale (1 if it needs none)"
        )


def load_channels(entry: Entry, wanted: Sequence[str]) -> Recording:
    """A manifest's row as `(frames, channels)`."""
    try:
        names = choose_channels(entry.file, wanted, entry.channel, entry.scale)
    except InputError as error:
        raise InputError(f"{entry.where}: {error}") from error
    return replace(entry, channel=None).load(names)


def record_start(name: str, blocks: Iterable[np.ndarray], frames: int, cycle_frames: float) -> int:
    """Where the record begins that has the capture's main disturbance a quarter of the way in.

    The disturbance begins in the first cycle whose change from the one before is half of the largest.
    """
    cycle = round(cycle_frames)
    changes, powers, length = [], [], 0
    held = None
    for block in blocks:
        length += len(block)
        held = block if held is None else np.concatenate([held, block])
        cycles = held[: len(held) // cycle * cycle].reshape(-1, cycle, held.shape[1])
        if len(cycles) > 1:
            changes.append((np.diff(cycles, axis=0) ** 2).mean(axis=1))
            powers.append(cycles[1:].var(axis=1).sum(axis=0))
            held = held[(len(cycles) - 1) * cycle :]
    if length < SHORTEST_SHARE * frames:
        raise InputError(
            f"{name}: it is {length / frames:.0%} as long as a record (record.frames), "
            f"and needs to be {SHORTEST_SHARE:.0%} or more"
        )
    if length <= frames or not changes:
        return 0
    power = np.sum(powers, axis=0)
    change = np.concatenate(changes) @ np.divide(1, power, out=np.zeros_like(power), where=power > 0)
    onset = (1 + int(np.argmax(change >= _ONSET_SHARE * change.max()))) * cycle
    return min(max(onset - round(_BEFORE_ONSET * frames), 0), length - frames)


def cut_record(samples: np.ndarray, start: int, frames: int, cycle_frames: float) -> np.ndarray:
    """`frames` from `start` on. Beyond either end of `samples`, the cycle at that end repeats."""
    last = len(samples) - 1
    if 0 <= start <= len(samples) - frames:
        return samples[start : start + frames]
    places = np.arange(start, start + frames, dtype=float)
    places += cycle_frames * np.ceil(np.maximum(-places, 0) / cycle_frames)
    places -= cycle_frames * np.ceil(np.maximum(places - last, 0) / cycle_frames)
    first = max(math.floor(places.min()), 0)
    near = samples[first : math.ceil(places.max()) + 1]
    return np.column_stack([np.interp(places - first, np.arange(len(near)), wave) for wave in near.T])
