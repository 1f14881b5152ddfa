"""What a staged network learns from recordings: excerpts, alone and with another load's current added."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from arcforge.datasets.captures import Capture, CaptureSet
from arcforge.datasets.spool import release
from arcforge.datasets.sums import SPARE_SHARE, summed
from arcforge.datasets.trips import TRIP_HALF_CYCLES, TripExample, TripSource
from arcforge.datasets.variations import varied

_GAIN_OCTAVES = 0.7
# Chances, for each lesson.
_SIMULATED_ARC, _ADDING_RECORDED, _ADDING_SIMULATED = 0.15, 0.25, 0.1
_ADDING_NOISE, _AT_IGNITION = 0.5, 0.75
# A recorded load may hide such an arc altogether, and insisting on it would cost false trips.
_SIMULATED_ARC_WEIGHT = 0.4
_ADDED_OCTAVES = (-1.5, 0.0)
_MOST_LEAD_WINDOWS = 60
_DOUBTFUL_S = 0.3
# Limits are those of so much more current, which leaves an arc that was not recorded some time to spare.
_HURRY = 1.3
# A healthy window is half as hard as can be at a trip logit this far below zero.
_NEAR_TRIP = 2.0
_MOST_HARD_WINDOWS = 10


class Lesson(NamedTuple):
    example: TripExample
    groups: frozenset[int]
    """Of every recording that is in it."""


class _Moments(NamedTuple):
    """Windows of the recordings, each with the chance that an excerpt is cut round it."""

    captures: NDArray[np.int32]
    windows: NDArray[np.int32]
    cumulative: NDArray[np.float64]

    def draw(self, rng: np.random.Generator) -> tuple[int, int]:
        place = np.searchsorted(self.cumulative, rng.uniform(0, self.cumulative[-1]))
        return int(self.captures[place]), int(self.windows[place])


@dataclass(frozen=True)
class Lessons:
    """By number, from a seed. Every group weighs the same, however long it was recorded for."""

    recordings: CaptureSet
    trip_logits: Sequence[NDArray[np.floating]]
    """For each window of each capture, those of the network that has seen none."""
    simulated: Sequence[Capture]
    source: TripSource
    seed: int

    @property
    def _window_frames(self) -> int:
        return self.source.circuits.chain.window_frames

    @cached_property
    def _labels(self) -> list[NDArray[np.int8]]:
        return [
            self.recordings.window_labels(each, self._window_frames)[0] for each in self.recordings.captures
        ]

    def _moments(self, weights: Sequence[NDArray[np.number | np.bool_]], most: float = 1) -> _Moments | None:
        """A group's weights count up to a sum of `most`."""
        windows = [np.flatnonzero(each).astype(np.int32) for each in weights]
        captures = np.repeat(np.arange(len(windows), dtype=np.int32), [len(each) for each in windows])
        if not len(captures):
            return None
        chances = np.concatenate(
            [each[chosen] for each, chosen in zip(weights, windows, strict=True)], dtype=float
        )
        groups = np.array([capture.group for capture in self.recordings.captures])[captures]
        chances /= np.maximum(np.bincount(groups, chances), most)[groups]
        return _Moments(captures, np.concatenate(windows), chances.cumsum())

    @cached_property
    def _healthy(self) -> _Moments | None:
        return self._moments([labels == 0 for labels in self._labels])

    @cached_property
    def _hard(self) -> _Moments | None:
        """Hours hold only moments that come near a trip. What follows an arc is near one by right."""
        pairs = zip(self._labels, self.trip_logits, strict=True)
        weights = [
            expit(logits + _NEAR_TRIP) * (labels == 0) * ~_after_arc(labels) for labels, logits in pairs
        ]
        return self._moments(weights, _MOST_HARD_WINDOWS)

    @cached_property
    def _arcing(self) -> _Moments | None:
        return self._moments([labels == 1 for labels in self._labels])

    @cached_property
    def _ignitions(self) -> _Moments | None:
        return self._moments([(labels == 1) & ~_after_arc(labels) for labels in self._labels])

    def _excerpt(self, number: int, first: int, rng: np.random.Generator) -> Capture:
        capture, frames = self.recordings.captures[number], TRIP_HALF_CYCLES * self._window_frames
        latest = max(len(capture.counts) - frames, 0)
        start = int(np.clip((first + rng.random() - 0.5) * self._window_frames, 0, latest))
        # Even at either end of a recording, each excerpt begins at another phase.
        start += int(rng.integers(self._window_frames)) * (start in (0, latest))
        if (opening := capture.labels[0])["label"] == 1:
            # A file that is listed whole as an arc often begins with a moment from before the ignition.
            start = max(
                start,
                round(min(_DOUBTFUL_S, opening["end_s"] / 3) * self.recordings.rate_hz)
                + int(rng.integers(self._window_frames)),
            )
        start = min(start, max(len(capture.counts) - 2 * self._window_frames, 0))
        excerpt = varied(self.recordings, capture, start, frames, _GAIN_OCTAVES, rng)
        excerpt.labels["arc_amps"] *= _HURRY
        return excerpt

    def _recorded(self, rng: np.random.Generator) -> Capture:
        if self._arcing and self._ignitions and (not self._healthy or rng.random() < 0.5):
            at_ignition = rng.random() < _AT_IGNITION
            number, window = (self._ignitions if at_ignition else self._arcing).draw(rng)
            return self._excerpt(number, window - int(rng.integers(_MOST_LEAD_WINDOWS)), rng)
        moments = self._hard if self._hard and rng.random() < 0.5 else self._healthy
        assert moments
        number, window = moments.draw(rng)
        return self._excerpt(number, window - int(rng.integers(TRIP_HALF_CYCLES // 3, TRIP_HALF_CYCLES)), rng)

    def _healthy_stretch(self, rng: np.random.Generator) -> tuple[NDArray[np.int16], int] | None:
        """Counts that are labelled normal throughout, and their group."""
        if not (moments := self._hard if self._hard and rng.random() < 0.5 else self._healthy):
            return None
        (number, window), length = moments.draw(rng), round(SPARE_SHARE * TRIP_HALF_CYCLES)
        low = max(window - length, 0)
        others = low + np.flatnonzero(self._labels[number][low : window + length])
        first = max(others[others < window], default=low - 1) + 1
        end = min(others[others > window], default=len(self._labels[number]))
        first = max(first, min(window - length // 2, end - length))
        capture, frames = self.recordings.captures[number], self._window_frames
        return capture.counts[first * frames : min(end, first + length) * frames], capture.group

    def _simulated(self, label: int, rng: np.random.Generator) -> Capture | None:
        suitable = [capture for capture in self.simulated if capture.label == label]
        return suitable[rng.integers(len(suitable))] if suitable else None

    def _with(
        self, main: Capture, counts: NDArray[np.int16], gain: float, rng: np.random.Generator
    ) -> Capture | None:
        """None unless most of `main` is left."""
        result = summed(self.recordings, main, counts, gain, rng)
        return result if result and len(result.counts) > 0.4 * len(main.counts) else None

    def _masked_simulated_arc(self, rng: np.random.Generator) -> tuple[Capture, set[int]] | None:
        """Without these, the network could cure a nuisance load by going blind whenever that runs."""
        if not (arc := self._simulated(1, rng)) or not (stretch := self._healthy_stretch(rng)):
            return None
        result = self._with(arc, stretch[0], 2 ** rng.uniform(*_ADDED_OCTAVES), rng)
        return (result, {stretch[1]}) if result else None

    def _recorded_or_sum(self, rng: np.random.Generator) -> tuple[Capture, set[int]]:
        main, chance, gain = self._recorded(rng), rng.random(), 2 ** rng.uniform(*_ADDED_OCTAVES)
        if chance < _ADDING_RECORDED and (stretch := self._healthy_stretch(rng)):
            if result := self._with(main, stretch[0], gain, rng):
                return result, {main.group, stretch[1]}
        elif chance > 1 - _ADDING_SIMULATED and (load := self._simulated(0, rng)):
            main = self._with(main, load.counts, gain, rng) or main
        return main, {main.group}

    def lesson(self, number: int) -> Lesson:
        rng, chain = np.random.default_rng([self.seed, 2, number]), self.source.circuits.chain
        masked = self._masked_simulated_arc(rng) if rng.random() < _SIMULATED_ARC else None
        capture, groups = masked or self._recorded_or_sum(rng)
        # A lab's probe is often quieter than the product's sensor, and the network must not go by that.
        if rng.random() < _ADDING_NOISE:
            values = capture.counts * chain.adc.units_per_count
            values[:, 0] += rng.uniform(0.5, 1.5) * chain.sensor.noise_a * rng.standard_normal(len(values))
            capture = replace(capture, counts=chain.adc.counts(values))
        release(self.recordings.captures[0].counts)
        example = self.source.example(capture)
        if masked:
            example = example._replace(weight=example.weight * np.float32(_SIMULATED_ARC_WEIGHT))
        return Lesson(example, frozenset(groups))


def _after_arc(labels: NDArray[np.int8]) -> NDArray[np.bool_]:
    """Whether an arc has burnt in the second or so before each window."""
    burnt = np.concatenate([np.zeros(TRIP_HALF_CYCLES + 1, int), (labels == 1).cumsum()])
    return np.asarray(burnt[TRIP_HALF_CYCLES:-1] > burnt[: len(labels)])
