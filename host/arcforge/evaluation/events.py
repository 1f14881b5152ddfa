"""Running a feeder monitor over a stream of any length, and reading its verdicts as events."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from arcforge.datasets.events import ending, trigger_cycles
from arcforge.errors import InputError
from arcforge.evaluation.targets import Target
from arcforge_codegen.description import Detector, Severity
from arcforge_codegen.front_ends.event import CYCLES_AFTER_TRIGGER, EventFrontEnd

PHASES = (None, "A", "B", "C")
"""By the device's number."""

_FEWEST_CYCLES = 3
# The join to a stream's repeated last cycle may itself trigger, a little before the end.
_JOIN_CYCLES = 0.125


@dataclass(frozen=True)
class Event:
    start_s: float
    label: str
    severity: Severity
    confidence: float
    unfamiliar: bool
    """If so, `label` is only the nearest."""
    phase: str | None
    """Of a fault, if there are three currents or three voltages."""

    @classmethod
    def of(
        cls, detector: Detector, start_s: float, label: int, percent: int, unfamiliar: int, phase: int
    ) -> "Event":
        severity = detector.severities[label]
        faulted = None if severity == "harmless" else PHASES[phase]
        return cls(start_s, detector.classes[label], severity, percent / 100, bool(unfamiliar), faulted)

    def __str__(self) -> str:
        what = (
            f"unfamiliar, nearest to {self.label}"
            if self.unfamiliar
            else f"{self.label} ({self.confidence:.0%})"
        )
        return f"{self.start_s:.3f} s: {what}" + (f", phase {self.phase}" if self.phase else "")


@dataclass(frozen=True)
class Monitoring:
    file: str
    detector: Detector
    frames: int
    scores: NDArray[np.int8]
    """The network's raw outputs, a row for each window. Without a record, normal is 127 and the rest -128."""
    events: dict[int, Event]
    """By the window in which each was judged."""
    features: dict[int, NDArray[np.int16]]
    """Of each window in which a record ended, whether or not it was an event."""

    @property
    def record(self) -> int:
        """The window that gives `label`: that of the first permanent fault, or else of the first event."""
        return min(self.events, key=lambda window: self.events[window].severity != "permanent", default=0)

    @property
    def label(self) -> str:
        return self.label_of(self.record)

    def label_of(self, window: int) -> str:
        normal = self.detector.classes[self.detector.severities.index("normal")]
        return self.events[window].label if window in self.events else normal

    def summary(self) -> str:
        if len(self.events) == 1:
            return f"{self.file}: at {self.events[self.record]}"
        if not self.events:
            return f"{self.file}: {self.label}, with no event"
        return "\n  ".join([f"{self.file}: {len(self.events)} events", *map(str, self.events.values())])

    def as_json(self) -> dict[str, Any]:
        front_end, windows = self.detector.front_end, range(len(self.scores))
        return {
            "file": self.file,
            "label": self.label,
            "events": [asdict(event) for event in self.events.values()],
            "record": self.record,
            "labels": [self.label_of(window) for window in windows],
            "starts_s": [window * front_end.window_frames / front_end.rate_hz for window in windows],
            "scores": self.scores.tolist(),
        }


def monitor(name: str, blocks: Iterable[NDArray[np.int16]], detector: Detector, target: Target) -> Monitoring:
    """`blocks` are `(frames, channels)` of counts. Memory grows only with the scores and the records."""
    front_end, frames = detector.front_end, 0
    assert isinstance(front_end, EventFrontEnd)
    report, cycle = front_end.report, front_end.cycle_frames

    def continued() -> Iterator[NDArray[np.int16]]:
        nonlocal frames
        last, kept = np.empty((0, front_end.channels), np.int16), math.ceil(2 * cycle)
        for block in blocks:
            frames, last = frames + len(block), np.concatenate([last, block[-kept:]])[-kept:]
            yield block
        if frames < _FEWEST_CYCLES * cycle:
            raise InputError(
                f"{name}: it holds {frames / cycle:.1f} cycles, and a monitor needs {_FEWEST_CYCLES}"
            )
        yield ending(last, front_end)

    scores, records, windows = [], {}, 0
    for verdicts in target.stream(continued()):
        for n in np.flatnonzero(verdicts.features[:, report["age"]]):
            records[windows + int(n)] = verdicts.features[n].copy(), int(verdicts.labels[n])
        scores.append(verdicts.scores.copy())
        windows += len(verdicts.scores)

    events = {}
    for window, (features, label) in records.items():
        at = float(trigger_cycles(window, features, front_end))
        # What goes on from an earlier record is judged only if the stream holds enough of it.
        needed = CYCLES_AFTER_TRIGGER / 2 if features[report["continues"]] else _JOIN_CYCLES
        if detector.severities[label] != "normal" and at + needed < frames / cycle:
            facts = (int(features[report[key]]) for key in ("confidence", "unfamiliar", "phase"))
            events[window] = Event.of(detector, round(at / front_end.mains_hz, 5), label, *facts)
    return Monitoring(
        name, detector, frames, np.concatenate(scores), events, {w: row for w, (row, _) in records.items()}
    )
