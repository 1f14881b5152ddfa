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
from arcforge.evaluation.rows import Row
from arcforge.evaluation.targets import Target
from arcforge.evaluation.verification import SOAK_SEGMENT_S, Failure, RowResult, Soak, households_in
from arcforge.parallel import parallel_map
from arcforge.recordings import Entry
from arcforge.recordings.arc_input import check_labels, read_sensors
from arcforge.simulation.circuit import Circuit
from arcforge.simulation.measurement import Capture, MeasurementChain, Purpose
from arcforge.simulation.scenarios import household_circuit, wide_household_circuit
from arcforge.standards import BreakTimes
from arcforge_codegen.description import Detector

_LEAST_HEALTHY_S = 0.5
_PLOT_POINTS = 1200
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

    def _trip_s(self, counts: NDArray[np.int16]) -> float | None:
        return trip_time_s(self.target.run(counts).tripped, self.detector)

    def _failure(
        self,
        title: str,
        counts: NDArray[np.int16],
        arc_s: float | None,
        trip_s: float | None,
        number: int = 0,
    ) -> Failure:
        """Keeps the envelope of the second or so that matters."""
        rate_hz = self.chain.rate_hz
        start_s = max(0.0, (arc_s - 0.05) if arc_s is not None else (trip_s or 0.0) - 0.6)
        current = counts.reshape(len(counts), -1)[:, 0]
        part = current[int(start_s * rate_hz) :][: int((1.2 if arc_s is not None else 0.65) * rate_hz)]
        edges = np.arange(0, len(part), max(1, len(part) // _PLOT_POINTS))
        envelope = np.column_stack([np.minimum.reduceat(part, edges), np.maximum.reduceat(part, edges)])
        amperes = np.round(envelope.ravel() * self.chain.adc.units_per_count[0], 2).tolist()
        end_s = start_s + len(part) / rate_hz
        return Failure(
            title=title,
            number=number,
            start_s=start_s,
            end_s=end_s,
            amperes=amperes,
            arc_s=arc_s,
            trip_s=trip_s,
        )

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
        trip_s = self._trip_s(capture.counts)
        arc_s = float(capture.ignitions_s[0]) if len(capture.ignitions_s) else None
        measured, is_early, cause = self.judge(row, capture.ignitions_s, trip_s)
        arc = f" ({circuit.gap.summary()})" if cause and circuit.gap else ""
        failure = (
            self._failure(f"trial {trial}: {cause}{arc}", capture.counts, arc_s, trip_s, trial)
            if cause
            else None
        )
        return _Outcome(measured, is_early, failure)

    def run_rows(self, rows: Sequence[Row], trials: int) -> list[RowResult]:
        return Panel([self]).run_rows(rows, trials)[0]

    def household(self, index: int, wide: bool = False) -> tuple[Circuit, NDArray[np.int16]]:
        dice = self.chain.dice(Purpose.WIDE_SOAK if wide else Purpose.SOAK, SOAK_SEGMENT_S, index)
        circuit = (wide_household_circuit if wide else household_circuit)(dice)
        return circuit, self.chain.capture(circuit, dice).counts

    def _false_trip(self, index: int, circuit: Circuit, counts: NDArray[np.int16]) -> Failure | None:
        if (trip_s := self._trip_s(counts)) is None:
            return None
        families = ", ".join(appliance.family for appliance in circuit.appliances)
        return self._failure(f"circuit {index}: {families}", counts, None, trip_s, index)

    def soak(self, hours: float, wide: bool = False) -> Soak:
        return Panel([self]).soak(hours, wide)[0]

    def recording(
        self, entry: Entry, table: BreakTimes | None
    ) -> tuple[NDArray[np.int16], float, float | None]:
        """Its counts, its current and, if it is an arc, that current's limit."""
        values = read_sensors(entry, self.chain.adc.channels, self.chain.rate_hz, self.chain.mains_hz)
        # Limits go by the current without the arc, which the strongest cycle comes closest to.
        cycles = np.array_split(values[:, 0], max(1, len(values) // (2 * self.chain.window_frames)))
        amps = float(max(cycle.std() for cycle in cycles))
        limit_s = table.limit_s(max(amps, 1e-3)) if entry.label == "arc" and table else None
        return self.chain.adc.counts(values), amps, limit_s

    def fails(self, entry: Entry, limit_s: float | None, trip_s: float | None) -> bool:
        if entry.label != "arc":
            return trip_s is not None
        return trip_s is None or trip_s + self.delay_s > (limit_s or math.inf)

    def run_recordings(
        self, entries: Sequence[Entry], table: BreakTimes | None, trained_on: Collection[Path] = ()
    ) -> list[RowResult]:
        """A row for each entry, from a fresh state. An arc is taken to burn from the entry's start."""
        check_labels(entries)

        def run(entry: Entry) -> RowResult:
            counts, amps, limit = self.recording(entry, table)
            trip_s, is_arc = self._trip_s(counts), entry.label == "arc"
            too_short = not is_arc and trip_s is None and len(counts) < _LEAST_HEALTHY_S * self.chain.rate_hz
            notes = " (too short to tell)" * too_short + " (trained on)" * (
                entry.file.resolve() in trained_on
            )
            break_s = math.inf if trip_s is None else trip_s + self.delay_s
            failed = self.fails(entry, limit, trip_s)
            cause = "tripped" if not is_arc else "no trip" if trip_s is None else "too late"
            return RowResult(
                group="recordings (measured)",
                basis="measured",
                name=entry.name + notes,
                required=failed or not notes,  # Such a row can show a fault, but its pass proves nothing.
                measure="break time" if limit else "trips" if is_arc else "no trip",
                amps=amps,
                limit=limit,
                trials=1,
                measured=[break_s] if is_arc else [],
                failures=[self._failure(cause, counts, 0.0 if is_arc else None, trip_s)] if failed else [],
            )

        # Reading the files is most of the work, and only this computer can.
        return list(parallel_map(run, entries, "Running recordings", self.workers, in_process=True))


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
            failures=[failure for failure in failures if failure],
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
            for failure, times_s, shown in zip(failures, trips_s, kept, strict=True):
                if failure:
                    times_s[failure.number] = failure.trip_s or 0
                    shown += [failure][: _MOST_SOAK_FAILURES_KEPT - len(shown)]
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
