"""What an auxiliary channel reads while there is no arc, for simulated captures to hold in its place."""

from dataclasses import replace

import numpy as np

from arcforge.datasets.captures import CaptureSet
from arcforge.datasets.spool import release
from arcforge.errors import InputError
from arcforge_codegen.description import Adc

_MOST_WINDOWS = 5000  # of each recording


def with_backgrounds(recordings: CaptureSet, window_frames: int) -> Adc:
    """The recordings' converter, with each auxiliary channel's levels and noise in their healthy windows."""
    channels = list(recordings.channels)
    numbers = [number for number, channel in enumerate(channels) if channel.kind == "auxiliary"]
    if not numbers:
        return recordings.adc
    if not recordings.has_both_labels:
        raise InputError(
            f"the auxiliary channel {channels[numbers[0]].name!r} is learnt from recordings alone, so "
            "data.manifests must list both normal and arc recordings that have it"
        )
    levels, noises = [], []
    for capture in recordings.captures:
        is_healthy = recordings.window_labels(capture, window_frames)[0] == 0
        counts = capture.counts[: len(is_healthy) * window_frames]
        chosen = np.flatnonzero(is_healthy)[:: 1 + is_healthy.sum() // _MOST_WINDOWS]
        windows = counts.reshape(-1, window_frames, len(channels))[chosen][..., numbers].astype(np.float32)
        release(counts)
        levels.append(windows.mean(axis=1))
        noises.append(np.diff(windows, axis=1).std(axis=1) / np.sqrt(2))
    found = np.vstack(
        [np.percentile(np.concatenate(levels), [1, 99], axis=0), np.median(np.concatenate(noises), 0)]
    )
    for number, counts in zip(numbers, found.T, strict=True):
        low, high, noise = (float(f"{each:.4g}") for each in counts * recordings.adc.units_per_count[number])
        channels[number] = replace(channels[number], healthy_low=low, healthy_high=high, healthy_noise=noise)
    return replace(recordings.adc, channels=tuple(channels))
