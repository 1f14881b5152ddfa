"""Scoring by trips: each recorded arc against its limit, false trips by group, and the cost in simulation."""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from arcforge.datasets.captures import UNLABELLED, Capture, CaptureSet, intervals
from arcforge.datasets.recorded import rows_by_capture
from arcforge.datasets.trips import TRIP_HALF_CYCLES
from arcforge.datasets.variations import excerpts
from arcforge.evaluation.detect import trip_time_s
from arcforge.evaluation.explain import arc_scores, trip_scores
from arcforge.evaluation.failures import recorded_failure
from arcforge.evaluation.recorded import MEMORY_S, Played, RecordedCase, episodes, play
from arcforge.evaluation.verification import SOAK_SEGMENT_S
from arcforge.evaluation.verify import Bench, Panel
from arcforge.parallel import parallel_map
from arcforge.recipes.series_arc.verifying import required_rows
from arcforge.recordings import Entry
from arcforge.recordings.arc_input import LABELS
from arcforge.training.int8 import Int8Model
from arcforge.training.scores import Score, score
from arcforge.training.thresholds import leads, levels_of
from arcforge.training.trained import Levels
from arcforge.training.trip_scores import (
    ArcBreaks,
    Break,
    ExplainedCase,
    GroupTrips,
    SimulatedCost,
    Stage,
    TripScores,
)
from arcforge_codegen.description import Detector

if TYPE_CHECKING:
    from arcforge.recipes.series_arc import SeriesArc

_WORST_EXPLAINED = 6
_FEWEST_LEVELS = 200
_FAR_BELOW = -30.0
# The check in simulation grows with simulation.circuits: so many to a trial of each row, and to a household.
_CIRCUITS_A_TRIAL, _CIRCUITS_A_HOUSEHOLD = 4000, 1000
_FEWEST_HOUSEHOLDS = 6


@dataclass(frozen=True)
class Run:
    """One model on one case."""

    number: int
    """The case's."""
    capture: Capture
    case: RecordedCase
    model: Int8Model
    detector: Detector
    """The model's, with the thresholds to judge by."""
    scores: NDArray[np.int8]

    @property
    def window_s(self) -> float:
        return self.detector.front_end.window_frames / self.detector.front_end.rate_hz

    @property
    def windows(self) -> slice:
        """Of its capture."""
        first = int(self.case.start_s / self.window_s + 1e-6)
        return slice(first, first + len(self.scores))

    @cached_property
    def _levels(self) -> NDArray[np.int16]:
        return trip_scores(self.scores, self.detector)

    @property
    def played(self) -> Played:
        return Played(self.scores, np.maximum.accumulate(self._levels >= 0))

    def judged(self, delay_s: float) -> Break:
        return self.case.judged(trip_time_s(self.played.tripped, self.detector), delay_s)

    @property
    def false_trips(self) -> int:
        """As if it were reset after each, and had forgotten the cause before the next."""
        due, count, place = np.flatnonzero(self._levels >= 0), 0, 0
        while place < len(due):
            count, place = count + 1, int(np.searchsorted(due, due[place] + MEMORY_S / self.window_s))
        return count

    def margin(self, delay_s: float) -> float:
        """How far the threshold could move, in logits, before the case fails. Below 0, it has."""
        arc_s, limit_s = self.case.arc_s, self.case.limit_s
        onset = len(self.scores) if arc_s is None else int(arc_s / self.window_s)
        margins = [-1 - self._levels[:onset].max()] if onset else []
        if arc_s is not None:
            last = int((arc_s + limit_s - delay_s) / self.window_s) if limit_s else len(self.scores)
            margins.append(self._levels[onset : max(last, onset + 1)].max())
        return float(min(margins) * self.model.output_scale)


class RecordedCases:
    """The recordings of a training, as cases to run its models on."""

    def __init__(
        self, recipe: "SeriesArc", entries: Sequence[Entry], recordings: CaptureSet, workers: int | None
    ) -> None:
        self.recordings, self._workers, settings = recordings, workers, recipe.settings
        self._delay_s, self._seed, self._window_frames = (
            settings.trip.delay_s,
            settings.seed,
            recipe.front_end.window_frames,
        )
        self._sensitivity = settings.trip.sensitivity
        chain, table = recipe.chain, recipe.standard.break_times(settings.mains.volts)
        self._cases = [
            (capture, case)
            for capture, rows in zip(recordings.captures, rows_by_capture(entries), strict=True)
            for case in episodes(rows, capture.counts, chain, table)
        ]

    def run(self, model: Int8Model, detector: Detector, groups: Collection[int] | None = None) -> list[Run]:
        numbers = [
            n for n, (capture, _) in enumerate(self._cases) if groups is None or capture.group in groups
        ]
        host = model.host

        def run(number: int) -> Run:
            capture, case = self._cases[number]
            return Run(number, capture, case, model, detector, play(host, case.counts).scores)

        return list(parallel_map(run, numbers, "Running recordings", self._workers, in_process=True))

    def trip_logits(self, runs: Sequence[Run]) -> list[NDArray[np.float32]]:
        """For each window of each capture."""
        logits = [
            np.full(len(each.counts) // self._window_frames, _FAR_BELOW, np.float32)
            for each in self.recordings.captures
        ]
        for run in runs:
            logits[run.capture.number][run.windows] = leads(run.scores)[:, -1] * run.model.output_scale
        return logits

    def levels_by_group(self, runs: Sequence[Run], vary: bool = False) -> list[Levels]:
        """Of each healthy second or so. To `vary` is to add excerpts where those are too few."""
        healthy, levels = (
            [run for run in runs if run.case.arc_s is None],
            defaultdict[int, list[Levels]](list),
        )
        lacking = _FEWEST_LEVELS - sum(math.ceil(len(run.scores) / TRIP_HALF_CYCLES) for run in healthy)
        frames = TRIP_HALF_CYCLES * self._window_frames
        for run in healthy:
            parts = np.array_split(run.scores, math.ceil(len(run.scores) / TRIP_HALF_CYCLES))
            if vary and lacking > 0:
                alone = replace(
                    run.capture,
                    number=run.number,
                    counts=run.case.counts,
                    labels=intervals([0, len(run.scores) * run.window_s], 0),
                )
                varied = excerpts(
                    math.ceil(lacking / len(healthy)), frames, self._seed, self.recordings, alone
                )
                parts += [run.model.host.run(each.counts).scores for each in varied]
            levels[run.capture.group] += [levels_of(run.model, part[None]) for part in parts]
        return [np.vstack(each) for each in levels.values()]

    def window_score(self, runs: Sequence[Run], folds: Sequence[Collection[int]]) -> Score:
        labels = [
            self.recordings.window_labels(each, self._window_frames)[0] for each in self.recordings.captures
        ]
        columns = []
        for run in runs:
            # What leads up to an arc is a case of its own, if it is known to be healthy.
            own = slice(round((run.case.arc_s or 0) / run.window_s), None)
            truth = labels[run.capture.number][run.windows][own]
            flagged = arc_scores(run.scores)[own] >= run.detector.grades[0].margin
            fold = next(n for n, groups in enumerate(folds) if run.capture.group in groups)
            columns.append([x[truth != UNLABELLED] for x in np.broadcast_arrays(truth, flagged, fold)])
        truth, flagged, fold_numbers = map(np.concatenate, zip(*columns, strict=True))
        description = f"half-cycles of the recordings, in {len(folds)} folds by group"
        return score("measured", description, LABELS, truth, flagged.astype(int), None, fold_numbers)

    def _worst(self, runs: Mapping[Stage, Sequence[Run]]) -> list[ExplainedCase]:
        """One for each of the files with the least margin, held out or not."""
        later = [
            (run.margin(self._delay_s), stage, run)
            for stage in runs
            if stage != "before"
            for run in runs[stage]
        ]
        worst: dict[int, ExplainedCase] = {}
        for _, stage, run in sorted(later, key=lambda each: each[0]):
            if len(worst) < _WORST_EXPLAINED and run.capture.number not in worst:
                outcome = run.judged(self._delay_s).fault or (
                    "no trip" if run.case.arc_s is None else "in time"
                )
                title = f"{run.case.entry.name} ({run.case.entry.label}, {stage}): {outcome}"
                worst[run.capture.number] = recorded_failure(
                    title, run.model.host, run.detector, run.case, run.played, self._delay_s
                )
        return list(worst.values())

    def scored(self, runs: Mapping[Stage, Sequence[Run]], costs: list[SimulatedCost]) -> TripScores:
        """Each stage has a run of each case."""
        arcs, groups = [], dict[str, GroupTrips]()
        by_number = {stage: {run.number: run for run in each} for stage, each in runs.items()}
        for number, (_, case) in enumerate(self._cases):
            own, entry = {stage: each[number] for stage, each in by_number.items()}, case.entry
            if case.arc_s is not None:
                breaks = {stage: run.judged(self._delay_s) for stage, run in own.items()}
                arcs.append(
                    ArcBreaks(
                        name=entry.name,
                        group=entry.group,
                        amps=case.amps,
                        limit_s=case.limit_s,
                        breaks=breaks,
                    )
                )
                continue
            group = groups.setdefault(
                entry.group, GroupTrips(group=entry.group, healthy_s=0, false_trips=dict.fromkeys(runs, 0))
            )
            group.healthy_s += len(case.counts) / self.recordings.rate_hz
            for stage, run in own.items():
                group.false_trips[stage] += run.false_trips
        return TripScores(
            stages=list(runs),
            sensitivity=self._sensitivity,
            arcs=arcs,
            groups=list(groups.values()),
            costs=costs,
            worst=self._worst(runs),
        )


def simulated_costs(
    recipe: "SeriesArc", before: Int8Model, after: Int8Model, workers: int | None
) -> list[SimulatedCost]:
    """On the first trials and households of `verify`. Nothing is chosen by them."""
    circuits, rows, delay_s = (
        recipe.settings.simulation.circuits,
        required_rows(recipe),
        recipe.settings.trip.delay_s,
    )
    trials = max(circuits // _CIRCUITS_A_TRIAL, 1)
    households = max(circuits // _CIRCUITS_A_HOUSEHOLD, _FEWEST_HOUSEHOLDS)
    panel = Panel(
        [Bench(recipe.chain, each.detector, each.host, delay_s, workers) for each in (before, after)]
    )
    failed = [sum(len(row.failures) for row in results) for results in panel.run_rows(rows, trials)]
    tripped = [soak.false_trips for soak in panel.soak((households - 0.5) * SOAK_SEGMENT_S / 3600)]
    return [
        SimulatedCost(
            cases=f"trials of {recipe.standard.name}",
            count=trials * len(rows),
            before=failed[0],
            after=failed[1],
        ),
        SimulatedCost(cases="healthy households", count=households, before=tripped[0], after=tripped[1]),
    ]
