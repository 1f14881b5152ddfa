"""Running a classifier over a recording of any length."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from arcforge.evaluation.targets import Target
from arcforge.recordings.mains import check_mains
from arcforge.recordings.records import cut_record, record_start
from arcforge.recordings.source import warn
from arcforge_codegen.description import Detector
from arcforge_codegen.front_ends.record import RecordFrontEnd

Blocks = Iterable[NDArray[np.floating]]

_NOTABLE_SHARE = 0.02
_CLIPPING_S = 0.5


@dataclass(frozen=True)
class Classification:
    file: str
    scores: NDArray[np.int8]
    """The network's raw outputs, a row for each record."""
    labels: list[str]
    starts_s: list[float]
    record: int
    """The one that frames the file's main disturbance; with a trigger, the first that is not normal."""
    triggered: bool
    """If so, `starts_s` are those of windows, and a label belongs to the window in which its record ends."""

    @property
    def label(self) -> str:
        return self.labels[self.record]

    def summary(self) -> str:
        start_s = self.starts_s[self.record]
        place = f" in the record from {start_s:.3f} s" if start_s or len(self.labels) > 1 else ""
        if self.triggered:
            later = f", in a record that ends in the window from {start_s:.3f} s"
            place = "" if self.label == "normal" else later
        return f"{self.file}: {self.label}{place}"

    def as_json(self) -> dict[str, Any]:
        keys = ("file", "label", "record", "labels", "starts_s")
        # Without a trigger, only the record round the main disturbance is known to hold an event.
        judged = range(len(self.labels)) if self.triggered else [self.record]
        events = [
            {"start_s": self.starts_s[n], "label": self.labels[n]}
            for n in judged
            if self.labels[n] != "normal"
        ]
        return {key: getattr(self, key) for key in keys} | {"events": events, "scores": self.scores.tolist()}


def _whole_records(
    name: str, blocks: Blocks, skipped: int, front_end: RecordFrontEnd
) -> Iterator[NDArray[np.floating]]:
    """Consecutive records from frame `skipped` on. A file too short for one is continued."""
    frames, held, found = front_end.window_frames, np.empty((0, front_end.channels)), False
    for block in blocks:
        held, skipped = np.concatenate([held, block[skipped:]]), max(skipped - len(block), 0)
        if whole := len(held) // frames * frames:
            yield held[:whole]
            held, found = held[whole:], True
    if not found:
        if len(held) < (1 - _NOTABLE_SHARE) * frames:
            warn(Path(name), f"it fills {len(held) / frames:.0%} of a record, so its last cycle was repeated")
        yield cut_record(held, 0, frames, front_end.cycle_frames)


def _whole_windows(blocks: Blocks, front_end: RecordFrontEnd) -> Iterator[NDArray[np.floating]]:
    """All of a file, with its last cycle repeated until any record that it triggers has ended."""
    frames, held = front_end.window_frames, np.empty((0, front_end.channels))
    for block in blocks:
        held = np.concatenate([held, block])
        if (whole := (len(held) // frames - 1) * frames) > 0:
            yield held[:whole]
            held = held[whole:]
    yield cut_record(held, 0, (math.ceil(len(held) / frames) + 1) * frames, front_end.cycle_frames)


def checked_counts(
    name: str, blocks: Blocks, detector: Detector, mains_hz: float
) -> Iterator[NDArray[np.int16]]:
    """The ADC's counts. It refuses the other mains, and at the end warns of a long-clipped channel."""
    rate_hz, share = detector.front_end.rate_hz, 0.0
    for index, block in enumerate(blocks):
        if index == 0:
            check_mains(name, block[:, 0], rate_hz, mains_hz)
        if (beyond := np.abs(block) > detector.adc.full_scale).any():
            parts = np.array_split(beyond, math.ceil(len(block) / (_CLIPPING_S * rate_hz)))
            share = max(share, *(part.mean(axis=0).max() for part in parts))
        yield detector.adc.counts(block)
    if share > _NOTABLE_SHARE:
        warn(Path(name), f"{share:.0%} of a channel is beyond record.full_scale; check the scale")


def classify(name: str, read: Callable[[], Blocks], detector: Detector, target: Target) -> Classification:
    """`read` gives `(frames, channels)` blocks at the detector's rate, and is called twice."""
    front_end = detector.front_end
    assert isinstance(front_end, RecordFrontEnd)
    frames, triggered = front_end.window_frames, bool(front_end.frames_before_trigger)
    record, skipped = divmod(record_start(name, read(), frames, front_end.cycle_frames), frames)
    if triggered:
        skipped, windows = 0, _whole_windows(read(), front_end)
    else:
        windows = _whole_records(name, read(), skipped, front_end)
    counts = checked_counts(name, windows, detector, front_end.mains_hz)
    kept = [(verdicts.scores.copy(), verdicts.labels.copy()) for verdicts in target.stream(counts)]
    scores, labels = map(np.concatenate, zip(*kept, strict=True))
    names = [detector.classes[label] for label in labels]
    if triggered:
        record = next((index for index, label in enumerate(names) if label != "normal"), 0)
    starts_s = [(skipped + index * frames) / front_end.rate_hz for index in range(len(labels))]
    return Classification(name, scores, names, starts_s, record, triggered)
