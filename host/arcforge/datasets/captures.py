"""The one kind of data set: captures as an ADC's counts, with labels over intervals of time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from arcforge_codegen.description import Adc, Channel

UNLABELLED = -1

Source = Literal["simulated", "measured"]

Intervals = NDArray[np.void]
"""In order of time. `label` is a class's index, and `arc_amps` the RMS current through an arc."""

_INTERVAL = np.dtype([("start_s", "f8"), ("end_s", "f8"), ("label", "i1"), ("arc_amps", "f2")])


def intervals(edges_s: ArrayLike, labels: ArrayLike, arc_amps: ArrayLike = 0) -> Intervals:
    """One from each edge to the next."""
    edges = np.asarray(edges_s)
    result = np.empty(len(edges) - 1, _INTERVAL)
    result["start_s"], result["end_s"] = edges[:-1], edges[1:]
    result["label"], result["arc_amps"] = labels, arc_amps
    return result


@dataclass(frozen=True)
class Capture:
    number: int
    """Its place in the whole set. Its variations have the same."""
    counts: NDArray[np.int16]
    """`(frames, channels)`"""
    labels: Intervals
    group: int
    """Captures of one circuit, load or event share it, and no split parts them."""
    name: str = ""

    @property
    def label(self) -> int:
        """The highest that any part of it has."""
        return int(self.labels["label"].max())


@dataclass(frozen=True)
class CaptureSet:
    source: Source
    channels: tuple[Channel, ...]
    adc_bits: int
    rate_hz: int
    mains_hz: float
    captures: Sequence[Capture] = ()

    @property
    def adc(self) -> Adc:
        return Adc(self.adc_bits, self.channels)

    @property
    def has_both_labels(self) -> bool:
        """Whether an arc detector would find normal and arcing stretches in it."""
        return {0, 1} <= {label for capture in self.captures for label in capture.labels["label"]}

    def of(self, captures: Sequence[Capture]) -> "CaptureSet":
        """Other captures of the same channels."""
        return replace(self, captures=captures)

    def one_by_one(self) -> list["CaptureSet"]:
        return [self.of([capture]) for capture in self.captures]

    def window_labels(
        self, capture: Capture, window_frames: int
    ) -> tuple[NDArray[np.int8], NDArray[np.float16]]:
        """Each window's label and arc current, from those in the middle of each of its half-cycles.

        The highest counts. Class 0, which is normal to an arc detector, must fill the window.
        """
        window_s, labels = window_frames / self.rate_hz, capture.labels
        halves = max(round(2 * self.mains_hz * window_s), 1)
        windows = np.arange(len(capture.counts) // window_frames)[:, None]
        times_s = (windows + (np.arange(halves) + 0.5) / halves) * window_s
        found = labels[np.searchsorted(labels["start_s"], times_s, "right") - 1]
        inside = (found["start_s"] <= times_s) & (times_s < found["end_s"])
        each = np.where(inside, found["label"], UNLABELLED)
        highest = each.max(axis=1)
        return np.where(highest > 0, highest, each.min(axis=1)), (found["arc_amps"] * inside).max(axis=1)
