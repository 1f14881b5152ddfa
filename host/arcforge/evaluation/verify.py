"""Running a standard's rows, a soak and the user's own recordings against a detector."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.stats import chi2

from arcforge.evaluation.detect import trip_time_s
from arcforge.evaluation.failures import failure, recorded_failure
from arcforge.evaluation.recorded import BEFORE_ARC, RecordedCase, play, read_cases
from arcforge.evaluation.rows import Row
from arcforge.evaluation.targets import Target
from arcforge.evaluation.verification import SOAK_SEGMENT_S, Failure, RowResult, Soak, households_in
from arcforge.parallel import parallel_map
from arcforge.recordings import Entry
from arcforge.simulation.circuit import Circuit
from arcforge.simulation.measurement import Capture, MeasurementChain, Purpose
from arcforge.simulation.scenarios import household_circuit, wide_household_circuit
from arcforge.standards import BreakTimes
from arcforge_codegen.description import Detector

_LEAST_HEALTHY_S = 0.5
_MOST_SOAK_FAILURES_KEPT = 20


def upper_per_hour(trips: float, hours: float) -> float:
    """With 95% confidence, for a Poisson process."""
    return float(chi2.ppf(0.95, 2 * trips + 2) / 2 / hours)


class _Outcome(NamedTuple):
    measured: float | None
    """Infinite if a trip was due and never came."""
    is_early: bool
    failure: Failure | None


@dataclass(frozen=True)
class Bench:
    chain: MeasurementChain
    detector: Detector
    target: Target
    delay_s: float
    """From the end of the deciding window until the contacts are open."""
    workers: int | None

    def judge(
        self, row: Row, ignitions_s: NDArray[np.float64], trip_s: float | None
    ) -> tuple[float | None, bool, str | None]:
        """What a trial measured, whether it tripped before its arc, and why it failed if it did."""
        if row.measure == "no trip":
            return None, False, None if trip_s is None else "tripped"
        if trip_s is None:
            return math.inf, False, f"no trip on {len(ignitions_s)} arcing half-cycles"
        if not len(ignitions_s) or trip_s < ignitions_s[0]:
            return None, True, "tripped before any arc"
        if row.limit is None:
            return None, False, None
        open_s = trip_s + self.delay_s
        measured = float(
            open_s - ignitions_s[0] if row.measure == "break time" else np.sum(ignitions_s < open_s)
        )
        return measured, False, "too late" if measured > row.limit else None

    def _outcome(self, row: Row, trial: int, circuit: Circuit, capture: Capture) -> _Outcome:
        played = play(self.target, capture.counts)
        measured, is_early, cause = self.judge(
            row, capture.ignitions_s, trip_time_s(played.tripped, self.detector)
        )
        if not cause:
            return _Outcome(measured, is_early, None)
        arc_s = (
            float(capture.ignitions_s[0]) if len(capture.ignitions_s) and row.measure != "no trip" else None
        )
        is_timed = arc_s is not None and row.measure == "break time"
        due_s = (arc_s or 0) + (row.limit or 0) - self.delay_s if is_timed else None
        title = f"trial {trial}: {cause}" + (f" ({circuit.gap.summary()})" if circuit.gap else "")
        kept = failure(title, self.target, self.detector, capture.counts, played, arc_s, due_s)
        return _Outcome(measured, is_early, kept.model_copy(update={"number": trial}))

    def run_rows(self, rows: Sequence[Row], trials: int) -> list[RowResult]:
        return Panel([self]).run_rows(rows, trials)[0]

    def household(self, index: int, wide: bool = False) -> tuple[Circuit, NDArray[np.int16]]:
        dice = self.chain.dice(Purpose.WIDE_SOAK if wide else Purpose.SOAK, SOAK_SEGMENT_S, index)
        circuit = (wide_household_circuit if wide else household_circuit)(dice)
        return circuit, self.chain.capture(circuit, dice).counts

    def _false_trip(self, index: int, circuit: Circuit, counts: NDArray[np.int16]) -> Failure | None:
        if not (played := play(self.target, counts)).tripped.any():
            return None
        title = f"circuit {index}: {', '.join(appliance.family for appliance in circuit.appliances)}"
        return failure(title, self.target, self.detector, counts, played).model_copy(update={"number": index})

    def soak(self, hours: float, wide: bool = False) -> Soak:
        return Panel([self]).soak(hours, wide)[0]

    def _recorded_row(self, trained_on: Collection[Path], case: RecordedCase) -> RowResult:
        played, entry, is_arc = play(self.target, case.counts), case.entry, case.arc_s is not None
        result = case.judged(trip_time_s(played.tripped, self.detector), self.delay_s)
        too_short = (
            not is_arc and not result.fault and len(case.counts) < _LEAST_HEALTHY_S * self.chain.rate_hz
        )
        notes = " (too short to tell)" * too_short + " (trained on)" * (entry.file.resolve() in trained_on)
        is_early = result.fault == BEFORE_ARC
        return RowResult(
            group="recordings (measured)",
            basis="measured",
            name=entry.name + notes,
            # Such a row can show a fault, but its pass proves nothing.
            required=bool(result.fault) or not notes,
            measure="break time" if case.limit_s else "trips" if is_arc else "no trip",
            amps=case.amps,
            limit=case.limit_s,
            trials=1,
            measured=[result.seconds or math.inf] if is_arc and not is_early else [],
            early_trips=is_early,
            failures=[recorded_failure(result.fault, self.target, self.detector, case, played, self.delay_s)]
            if result.fault
            else [],
        )

    def run_recordings(
        self, entries: Sequence[Entry], table: BreakTimes | None, trained_on: Collection[Path] = ()
    ) -> list[RowResult]:
        """A row for each entry. An arc burns from the entry's start, and its lead-in is played too."""
        work, cases = partial(self._recorded_row, trained_on), read_cases(entries, self.chain, table)
        return list(parallel_map(work, cases, "Running recordings", self.workers, in_process=True))


def _row_results(rows: Sequence[Row], trials: int, outcomes: Sequence[_Outcome]) -> list[RowResult]:
    results = []
    for index, row in enumerate(rows):
        measured, early, failures = zip(*outcomes[index * trials : (index + 1) * trials], strict=True)
        result = RowResult(
            **{
                name: getattr(row, name)
                for name in ("group", "name", "measure", "amps", "limit", "required", "wide")
            },
            on_trip_curve=row.on_trip_curve,
            trials=trials,
            measured=[value for value in measured if value is not None],
            early_trips=sum(early),
            failures=[*filter(None, failures)],
        )
        results.append(result)
    return results


@dataclass(frozen=True)
class Panel:
    """Benches with one measuring chain, for which each case is simulated once. Each gets its own results."""

    benches: Sequence[Bench]

    def _trial(self, job: tuple[Row, int]) -> list[_Outcome]:
        row, trial = job
        simulated = row.trial(self.benches[0].chain, trial)
        return [bench._outcome(row, trial, *simulated) for bench in self.benches]

    def run_rows(self, rows: Sequence[Row], trials: int) -> list[list[RowResult]]:
        jobs = [(row, trial) for row in rows for trial in range(trials)]
        outcomes = list(
            parallel_map(self._trial, jobs, "Running the standard's rows", self.benches[0].workers)
        )
        return [_row_results(rows, trials, [each[n] for each in outcomes]) for n in range(len(self.benches))]

    def _household(self, wide: bool, index: int) -> list[Failure | None]:
        simulated = self.benches[0].household(index, wide)
        return [bench._false_trip(index, *simulated) for bench in self.benches]

    def soak(self, hours: float, wide: bool = False) -> list[Soak]:
        """A trip latches, so the rest of its household's time does not count as time in service."""
        count = households_in(hours)
        trips_s: list[dict[int, float]] = [{} for _ in self.benches]
        kept: list[list[Failure]] = [[] for _ in self.benches]
        work, title = partial(self._household, wide), "Soaking wide households" if wide else "Soaking"
        for failures in parallel_map(work, range(count), title, self.benches[0].workers):
            for trip, times_s, shown in zip(failures, trips_s, kept, strict=True):
                if trip:
                    times_s[trip.number] = trip.trip_s or 0
                    shown += [trip][: _MOST_SOAK_FAILURES_KEPT - len(shown)]
        served_hours = [
            ((count - len(each)) * SOAK_SEGMENT_S + sum(each.values())) / 3600 for each in trips_s
        ]
        return [
            Soak(
                households=count,
                hours=served,
                false_trips=len(times_s),
                tripped_households=list(times_s),
                upper_per_hour=upper_per_hour(len(times_s), served),
                failures=shown,
            )
            for served, times_s, shown in zip(served_hours, trips_s, kept, strict=True)
        ]
