"""Missed arcs against false trips: each case is run once, and its scores are judged at every sensitivity."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from arcforge.evaluation.detect import trip_time_s
from arcforge.evaluation.explain import trip_scores
from arcforge.evaluation.recorded import RecordedCase, play, read_cases
from arcforge.evaluation.rows import Row
from arcforge.evaluation.verification import SOAK_SEGMENT_S, households_in
from arcforge.evaluation.verify import Bench, upper_per_hour
from arcforge.parallel import parallel_map
from arcforge.recordings import Entry
from arcforge.standards import BreakTimes
from arcforge_codegen.description import Detector


class Point(BaseModel):
    sensitivity: float
    is_current: bool
    missed_trials: int
    missed_share: float
    """Of the standard's arc trials: those not broken within their limit."""
    unwanted_trials: int
    """The standard's trials that tripped with no arc, or before it."""
    false_trips: int
    false_trips_per_hour: float
    upper_per_hour: float
    recorded_arcs_missed: int
    healthy_recordings_tripped: int


class Tradeoff(BaseModel):
    standard: str
    arc_trials: int
    households: int
    recorded_arcs: int
    healthy_recordings: int
    points: list[Point]

    def table(self) -> list[list[str]]:
        """With its header."""
        header = ["trip.sensitivity", f"missed, of {self.arc_trials:,} arcs", "unwanted trips in the rows"]
        header += [f"false trips, in {self.households:,} households", "an hour", "95% bound"]
        if recorded := self.recorded_arcs + self.healthy_recordings:
            header += [
                f"missed, of {self.recorded_arcs} recorded",
                f"tripped, of {self.healthy_recordings} healthy",
            ]
        rows = [
            [
                f"{p.sensitivity:g}" + " (now)" * p.is_current,
                f"{p.missed_trials} ({p.missed_share:.1%})",
                *map(str, (p.unwanted_trials, p.false_trips)),
                *(f"{rate:,.1f}" for rate in (p.false_trips_per_hour, p.upper_per_hour)),
                *(map(str, (p.recorded_arcs_missed, p.healthy_recordings_tripped)) if recorded else ()),
            ]
            for p in self.points
        ]
        return [header, *rows]


@dataclass(frozen=True)
class Sweep:
    bench: Bench
    detectors: Mapping[float, Detector]
    """By sensitivity: the bench's own, with other margins."""

    def _trips_s(self, counts: NDArray[np.int16]) -> list[float | None]:
        scores = play(self.bench.target, counts).scores
        return [trip_time_s(trip_scores(scores, each) >= 0, each) for each in self.detectors.values()]

    def _trial(self, job: tuple[Row, int]) -> list[tuple[bool, bool]]:
        """Whether the arc was missed, and whether a trip was unwanted."""
        row, number = job
        _, capture = row.trial(self.bench.chain, number)
        judged = (
            self.bench.judge(row, capture.ignitions_s, trip_s) for trip_s in self._trips_s(capture.counts)
        )
        return [(bool(cause and measured), bool(cause and not measured)) for measured, _, cause in judged]

    def _household(self, number: int) -> list[float]:
        trips_s = self._trips_s(self.bench.household(number)[1])
        return [math.inf if trip_s is None else trip_s for trip_s in trips_s]

    def _recording_fails(self, case: RecordedCase) -> list[bool]:
        return [bool(case.judged(trip_s, self.bench.delay_s).fault) for trip_s in self._trips_s(case.counts)]

    def run(
        self,
        standard: str,
        rows: Sequence[Row],
        trials: int,
        hours: float,
        entries: Sequence[Entry],
        table: BreakTimes | None,
    ) -> Tradeoff:
        workers, households = self.bench.workers, max(households_in(hours), 1)
        cases, is_arc = (
            read_cases(entries, self.bench.chain, table),
            np.array([e.label == "arc" for e in entries], bool),
        )
        fails = list(
            parallel_map(self._recording_fails, cases, "Running recordings", workers, in_process=True)
        )
        jobs = [(row, number) for row in rows for number in range(trials)]
        missed, unwanted = sum(map(np.array, parallel_map(self._trial, jobs, "Running the rows", workers))).T  # type: ignore[union-attr]
        trips, served_s = np.zeros((2, len(self.detectors)))
        for trips_s in parallel_map(self._household, range(households), "Soaking", workers):
            trips += np.isfinite(trips_s)
            served_s += np.minimum(trips_s, SOAK_SEGMENT_S)
        arc_trials, failed = (
            trials * sum(row.measure != "no trip" for row in rows),
            np.reshape(fails, (-1, len(trips))),
        )
        points = [
            Point(
                sensitivity=sensitivity,
                is_current=detector is self.bench.detector,
                missed_trials=missed[n],
                missed_share=missed[n] / arc_trials,
                unwanted_trials=unwanted[n],
                false_trips=trips[n],
                false_trips_per_hour=3600 * trips[n] / served_s[n],
                upper_per_hour=upper_per_hour(trips[n], served_s[n] / 3600),
                recorded_arcs_missed=failed[is_arc, n].sum(),
                healthy_recordings_tripped=failed[~is_arc, n].sum(),
            )
            for n, (sensitivity, detector) in enumerate(self.detectors.items())
        ]
        return Tradeoff(
            standard=standard,
            arc_trials=arc_trials,
            households=households,
            recorded_arcs=is_arc.sum(),
            healthy_recordings=(~is_arc).sum(),
            points=points,
        )
