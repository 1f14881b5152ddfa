"""Running an arc detector over a recording."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from arcforge.errors import InputError
from arcforge.evaluation.targets import Target
from arcforge_codegen.description import Detector


@dataclass(frozen=True)
class ArcDetection:
    file: str
    scores: NDArray[np.int8]
    """The network's raw outputs, a row for each window."""
    arc_windows: int
    trip_time_s: float | None
    """When the trip is decided, from the file's start and without the mechanism's time."""

    @property
    def tripped(self) -> bool:
        return self.trip_time_s is not None

    @property
    def windows(self) -> int:
        return len(self.scores)

    def summary(self) -> str:
        outcome = f"TRIPPED at {self.trip_time_s:.3f} s" if self.tripped else "no trip"
        return f"{self.file}: {outcome}; {self.arc_windows} of {self.windows} windows look like an arc"

    def as_json(self) -> dict[str, Any]:
        keys = ("file", "tripped", "trip_time_s", "windows", "arc_windows")
        return {key: getattr(self, key) for key in keys} | {"scores": self.scores.tolist()}


def trip_time_s(tripped: NDArray[np.bool_], detector: Detector) -> float | None:
    """The end of the first window that is tripped."""
    if not tripped.any():
        return None
    return (int(tripped.argmax()) + 1) * detector.front_end.window_frames / detector.front_end.rate_hz


def detect_arcs(
    name: str, blocks: Iterable[NDArray[np.floating]], detector: Detector, mains_hz: int, target: Target
) -> ArcDetection:
    """`blocks` are its channels in their units, at its rate. Memory grows only with the scores."""
    kept = [
        (v.scores.copy(), v.labels > 0, v.tripped.copy())
        for v in target.stream(map(detector.adc.counts, blocks))
    ]
    if not any(len(scores) for scores, _, _ in kept):
        is_cycle = detector.front_end.window_frames * mains_hz > 0.75 * detector.front_end.rate_hz
        window = "cycle" if is_cycle else "half-cycle"
        raise InputError(f"{name}: it is shorter than one {window}, so there is nothing to judge")
    scores, is_arc, tripped = map(np.concatenate, zip(*kept, strict=True))
    return ArcDetection(name, scores, int(is_arc.sum()), trip_time_s(tripped, detector))
