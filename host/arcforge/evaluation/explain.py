"""Why a detector tripped on a stream, or did not: its scores against time, and where their evidence lies."""

import csv
import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d, rank_filter

from arcforge.evaluation.targets import Target
from arcforge.recordings import mains_frequency
from arcforge.recordings.manifest import as_cell
from arcforge_codegen.description import Detector
from arcforge_codegen.host import Verdicts

SECTOR_DEGREES = 15
SECTORS = np.arange(-90, 90, SECTOR_DEGREES)
"""Their middles. The zero crossing, where an arc goes out, lies at the centre."""

NEVER = -512
"""The trip score until enough windows have passed for any count."""
_FOCUS_S = 1.0
# Run before the focus, so that the detector's memory is filled as it was.
_LEAD_S = 1.0
_SMOOTHING_DEGREES = 12
_HALF_CYCLES_SHOWN = 12


def trip_scores(scores: NDArray[np.int8], detector: Detector) -> NDArray[np.int16]:
    """At each window, how far every threshold could rise with a trip still due. Below 0, none is."""
    excess = (
        scores[:, 1:].astype(np.int16)
        - scores[:, :1]
        - np.array([g.margin for g in detector.grades], np.int16)
    )
    # A window that reaches a grade counts for all grades below it.
    reached = np.maximum.accumulate(excess[:, ::-1], axis=1)[:, ::-1]
    counted = [
        rank_filter(
            column,
            -g.verdicts,
            g.span_windows,
            mode="constant",
            cval=NEVER,
            origin=(g.span_windows - 1) // 2,
        )
        for g, column in zip(detector.grades, reached.T, strict=True)
        if g.verdicts
    ]
    return np.max(counted, axis=0)


def arc_scores(scores: NDArray[np.int8]) -> NDArray[np.int16]:
    return scores[:, 1].astype(np.int16) - scores[:, 0]


@dataclass
class Witness:
    """A target that keeps all that passes through it, with the samples in `spool` so that any length fits."""

    target: Target
    spool: IO[bytes]
    verdicts: list[tuple[NDArray[Any], ...]] = field(default_factory=list)

    def _spooled(self, blocks: Iterable[NDArray[np.int16]]) -> Iterator[NDArray[np.int16]]:
        for block in blocks:
            self.spool.write(block.tobytes())
            yield block

    def stream(self, blocks: Iterable[NDArray[np.int16]]) -> Iterator[Verdicts]:
        for result in self.target.stream(self._spooled(blocks)):
            self.verdicts.append((result.scores.copy(), result.labels.copy(), result.tripped.copy()))
            yield result

    def run(self, counts: NDArray[np.int16]) -> Verdicts:
        return next(self.stream([counts]))


@dataclass(frozen=True)
class Evidence:
    """How far each window's arc score falls when one sector of every half-cycle is smoothed."""

    first_window: int
    falls: NDArray[np.int16]
    """`(windows, sectors)`"""
    degrees: NDArray[np.float64]
    """Each frame's place in its half-cycle, from the zero of the current's fundamental."""

    @classmethod
    def of(cls, host: Target, detector: Detector, counts: NDArray[np.int16], last: int) -> "Evidence | None":
        """For the second up to the window `last`. None if no mains shows in it."""
        rate_hz, window = detector.front_end.rate_hz, detector.front_end.window_frames
        first = max(last + 1 - round(_FOCUS_S * rate_hz / window), 0)
        start = max(first - round(_LEAD_S * rate_hz / window), 0)
        part = np.array(counts[start * window : (last + 1) * window], float)
        if not (mains_hz := mains_frequency(part[:, 0], rate_hz)):
            return None
        # The fundamental is followed over a few cycles, since the mains drifts and loads change.
        radians = 2 * np.pi * mains_hz / rate_hz * np.arange(len(part))
        turned = (part[:, 0] - part[:, 0].mean()) * np.exp(-1j * radians)
        step = max(round(rate_hz / mains_hz / 8), 1)
        coarse = np.add.reduceat(turned, np.arange(0, len(part), step))
        lag = np.angle(gaussian_filter1d(coarse, 12, mode="constant")).repeat(step)[: len(part)]
        degrees = np.degrees(radians + lag) % 180 - 90
        smooth = gaussian_filter1d(
            part, _SMOOTHING_DEGREES / 360 * rate_hz / mains_hz, axis=0, mode="nearest"
        )

        def scores(share: NDArray[np.float64]) -> NDArray[np.int16]:
            changed = np.rint(part + share[:, None] * (smooth - part)).astype(np.int16)
            return arc_scores(host.run(changed).scores)[first - start :]

        # Each sector fades in and out over its neighbours, so that its ends add no edge.
        distances = (np.abs((degrees - middle + 90) % 180 - 90) for middle in SECTORS)
        smoothed = [scores(np.clip(1.5 - distance / SECTOR_DEGREES, 0, 1)) for distance in distances]
        return cls(first, (scores(0 * degrees) - smoothed).T, degrees[(first - start) * window :])

    def most_arc_like(self, arcs: NDArray[np.int16], detector: Detector) -> NDArray[np.int64]:
        """Places in `falls`, given the whole stream's arc scores. If any reach the threshold, only those."""
        own = arcs[self.first_window :][: len(self.falls)]
        places = np.argsort(own, kind="stable")[-_HALF_CYCLES_SHOWN:]
        flagged = own[places] >= detector.grades[0].margin
        return places[flagged] if flagged.any() else places

    def bars(self, arcs: NDArray[np.int16], detector: Detector) -> NDArray[np.float64]:
        return np.asarray(self.falls[self.most_arc_like(arcs, detector)].mean(axis=0))


@dataclass(frozen=True)
class Explanation:
    detector: Detector
    start_s: float
    counts: NDArray[np.int16]
    """`(frames, channels)`"""
    scores: NDArray[np.int8]
    labels: NDArray[np.uint8]
    tripped: NDArray[np.bool_]
    evidence: Evidence | None

    @classmethod
    def of(cls, witness: Witness, host: Target, detector: Detector, start_s: float) -> "Explanation":
        witness.spool.flush()
        counts = np.memmap(witness.spool, np.int16, "r").reshape(-1, detector.front_end.channels)
        scores, labels, tripped = map(np.concatenate, zip(*witness.verdicts, strict=True))
        evidence = None
        if detector.grades:
            levels = trip_scores(scores, detector)
            nearest = tripped.argmax() if tripped.any() else len(levels) - 1 - levels[::-1].argmax()
            evidence = Evidence.of(host, detector, counts, int(nearest))
        return cls(detector, start_s, counts, scores, labels, tripped, evidence)

    @property
    def edges_s(self) -> NDArray[np.float64]:
        """Of the windows."""
        front_end = self.detector.front_end
        return self.start_s + np.arange(len(self.scores) + 1) * front_end.window_frames / front_end.rate_hz

    def table(self) -> str:
        """CSV, with a row for each window."""
        detector, windows, edges_s = self.detector, len(self.scores), self.edges_s.round(6)
        names = np.array([as_cell(name) for name in detector.classes])
        columns: dict[str, Any] = {"start_s": edges_s[:-1], "end_s": edges_s[1:], "label": names[self.labels]}
        if detector.grades:
            levels, degrees = trip_scores(self.scores, detector), np.full(windows, "", object)
            if found := self.evidence:
                shown = np.flatnonzero(found.falls.max(axis=1) > 0)
                degrees[found.first_window + shown] = SECTORS[found.falls[shown].argmax(axis=1)]
            columns |= {
                "arc_score": arc_scores(self.scores),
                "arc_threshold": [detector.grades[0].margin] * windows,
                "trip_score": np.where(levels > NEVER, levels.astype(object), ""),
                "trip_threshold": [0] * windows,
                "tripped": self.tripped.astype(int),
                "evidence_degrees": np.where(self.labels > 0, degrees, ""),
            }
        columns |= {f"score: {name}": self.scores[:, n] for n, name in enumerate(detector.classes)}
        text = io.StringIO()
        csv.writer(text).writerows([columns, *zip(*columns.values(), strict=True)])
        return text.getvalue()
