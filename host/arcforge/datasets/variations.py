"""Other ways in which an event could have been captured, for training. Each is seeded by its capture."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from arcforge.datasets.captures import UNLABELLED, Capture, CaptureSet
from arcforge.simulation.feeder import NOISE_LEVELS_DB, RECORD_FRAMES
from arcforge.simulation.feeder.recordings import FRAMES_BEFORE_TRIGGER, with_noise

_LEAST_EXCERPTS_EACH = 2
_EXCERPT_GAIN_OCTAVES = 0.4
_EXCERPT_OFFSET_A = 0.5
_RECORD_GAIN_OCTAVES = 0.3
_RECORD_NOISE_DB = (-55, -30)


def excerpts_each(total: int, recordings: CaptureSet) -> int:
    """Each recording gets as many, so that a short one of a rare load is not drowned by a long one."""
    return max(total // max(len(recordings.captures), 1), _LEAST_EXCERPTS_EACH)


def varied(
    data: CaptureSet, capture: Capture, start: int, frames: int, octaves: float, rng: np.random.Generator
) -> Capture:
    """A stretch with another gain, offset and polarity of its current. The voltage turns over with it."""
    adc, gain = data.adc, 2 ** rng.uniform(-octaves, octaves)
    values, sign = capture.counts[start : start + frames] * adc.units_per_count, rng.choice((-1, 1))
    values *= [1 if channel.kind == "auxiliary" else sign for channel in data.channels]
    values[:, 0] = gain * values[:, 0] + rng.uniform(-_EXCERPT_OFFSET_A, _EXCERPT_OFFSET_A)
    start_s, known = start / data.rate_hz, capture.labels
    labels = known[(known["end_s"] > start_s) & (known["start_s"] < start_s + frames / data.rate_hz)]
    labels["start_s"] -= start_s
    labels["end_s"] -= start_s
    labels["arc_amps"] *= gain
    return replace(capture, counts=adc.counts(values), labels=labels)


def excerpts(count: int, frames: int, seed: int, data: CaptureSet, capture: Capture) -> Iterator[Capture]:
    """Stretches round labelled moments, at other phases, gains, offsets and polarities."""
    rng = np.random.default_rng([seed, capture.number])
    known = capture.labels[capture.labels["label"] != UNLABELLED]
    lengths_s = known["end_s"] - known["start_s"]
    for interval in rng.choice(known, count, p=lengths_s / lengths_s.sum()):
        moment = rng.uniform(interval["start_s"], interval["end_s"]) * data.rate_hz
        start = int(np.clip(moment - rng.integers(frames), 0, max(len(capture.counts) - frames, 0)))
        yield varied(data, capture, start, frames, _EXCERPT_GAIN_OCTAVES, rng)


def recorders(count: int, margin: int, seed: int, data: CaptureSet, capture: Capture) -> Iterator[Capture]:
    """The record between two margins, and then as with other triggers, gains and noise: `count` in all."""
    rng, frames = np.random.default_rng([seed, capture.number]), len(capture.counts) - 2 * margin
    yield replace(capture, counts=capture.counts[margin:][:frames])
    for _ in range(count - 1):
        values = capture.counts[rng.integers(2 * margin + 1) :][:frames] * data.adc.units_per_count
        noise = values.std(axis=0) * 10 ** (rng.uniform(*_RECORD_NOISE_DB) / 20)
        gains = 2 ** rng.uniform(-_RECORD_GAIN_OCTAVES, _RECORD_GAIN_OCTAVES, values.shape[1])
        counts = data.adc.counts((values + noise * rng.standard_normal(values.shape)) * gains)
        yield replace(capture, counts=counts)


def noise_levels(seed: int, data: CaptureSet, capture: Capture) -> Iterator[Capture]:
    """A simulated feeder at each of the paper's levels, which are relative to the event's record."""
    start = round(capture.labels["start_s"][0] * data.rate_hz) - FRAMES_BEFORE_TRIGGER
    for level, snr_db in enumerate(NOISE_LEVELS_DB):
        rng = np.random.default_rng([seed, capture.number, 1 + level])
        counts = with_noise(capture.counts, snr_db, data.adc, rng, slice(start, start + RECORD_FRAMES))
        yield replace(capture, counts=counts)
