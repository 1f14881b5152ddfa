"""What is kept of a case that went wrong, for the report to explain it."""

import numpy as np
from numpy.typing import NDArray

from arcforge.evaluation.detect import trip_time_s
from arcforge.evaluation.explain import Evidence, arc_scores, trip_scores
from arcforge.evaluation.recorded import Played, RecordedCase
from arcforge.evaluation.targets import Target
from arcforge.evaluation.verification import Failure
from arcforge_codegen.description import Detector
from arcforge_codegen.host import HostDetector

_PLOT_POINTS = 1200
_BEFORE_ARC_S, _AFTER_ARC_S = 0.1, 1.15
_BEFORE_TRIP_S, _AFTER_TRIP_S = 0.8, 0.1


def failure(
    title: str,
    target: Target,
    detector: Detector,
    counts: NDArray[np.int16],
    played: Played,
    arc_s: float | None = None,
    due_s: float | None = None,
    start_s: float = 0.0,
) -> Failure:
    """Its times count from `start_s`. Evidence takes many runs, so is sought only on the host."""
    window, trip_s = detector.front_end.window_frames, trip_time_s(played.tripped, detector)
    window_s, nearest = window / detector.front_end.rate_hz, None
    levels = trip_scores(played.scores, detector)
    if arc_s is not None and (trip_s is None or trip_s > arc_s):
        span_s = arc_s - _BEFORE_ARC_S, arc_s + _AFTER_ARC_S
    else:
        nearest = int((played.tripped if trip_s else levels).argmax())
        span_s = nearest * window_s - _BEFORE_TRIP_S, nearest * window_s + _AFTER_TRIP_S
    first, end = (int(np.clip(each / window_s, 0, len(played.scores))) for each in span_s)
    part = counts.reshape(len(counts), -1)[first * window : max(end, first + 1) * window, 0]
    edges = np.arange(0, len(part), max(1, len(part) // _PLOT_POINTS))
    envelope = np.column_stack([np.minimum.reduceat(part, edges), np.maximum.reduceat(part, edges)])
    arcs, bars = arc_scores(played.scores), list[float]()
    if nearest is not None and isinstance(target, HostDetector):
        found = Evidence.of(target, detector, counts.reshape(len(counts), -1), nearest)
        bars = found.bars(arcs, detector).round(1).tolist() if found else []
    return Failure(
        title=title,
        start_s=start_s + first * window_s,
        end_s=start_s + end * window_s,
        amperes=np.round(envelope.ravel() * detector.adc.units_per_count[0], 2).tolist(),
        arc_s=None if arc_s is None else start_s + arc_s,
        trip_s=None if trip_s is None else start_s + trip_s,
        due_s=None if due_s is None else start_s + due_s,
        arc_scores=arcs[first:end].tolist(),
        arc_threshold=detector.grades[0].margin,
        trip_scores=levels[first:end].tolist(),
        evidence=bars,
    )


def recorded_failure(
    title: str, target: Target, detector: Detector, case: RecordedCase, played: Played, delay_s: float
) -> Failure:
    due_s = case.arc_s + case.limit_s - delay_s if case.arc_s is not None and case.limit_s else None
    return failure(title, target, detector, case.counts, played, case.arc_s, due_s, case.start_s)
