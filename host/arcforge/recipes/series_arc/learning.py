"""From reference weights, or from none, to a project's staged detector that has learnt its recordings."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING

import numpy as np

from arcforge.datasets.captures import Capture, CaptureSet
from arcforge.datasets.lessons import Lesson, Lessons
from arcforge.datasets.simulated import arc_intervals
from arcforge.datasets.splits import group_folds
from arcforge.datasets.trips import TRIP_HALF_CYCLES, TripExample, TripSource
from arcforge.evaluation.rows import Row
from arcforge.parallel import parallel_map
from arcforge.recipes.series_arc.staged import FIRST_RATE, StagedTrainer, healthy_levels
from arcforge.recipes.series_arc.training import finished
from arcforge.recipes.series_arc.trip_scoring import RecordedCases, Run, simulated_costs
from arcforge.recipes.series_arc.verifying import required_rows
from arcforge.recordings import Entry
from arcforge.training.adapting import EACH_BATCH, Replay, adapted
from arcforge.training.int8 import Int8Model
from arcforge.training.networks.staged import StagedNetwork
from arcforge.training.scores import Evaluation
from arcforge.training.trained import NO_LEVELS, Levels, TrainedModel
from arcforge.training.trip_scores import Stage

if TYPE_CHECKING:
    from arcforge.recipes.series_arc import SeriesArc

_STEPS_AN_EPOCH = 30
# Beyond so many recordings or seconds, training grows with the root of their number, up to a bound.
_USUAL_CAPTURES, _USUAL_S, _MOST_GROWTH = 40, 300, 2.5
_USES_OF_A_LESSON = 3
_REPLAYED_SHARE, _FEWEST_REPLAYED, _MOST_REPLAYED = 0.04, 800, 2000
_CIRCUITS_TO_ADD = 200
# So many more are the standard's own kinds of arc, of which the masked ones have the least margin.
_ROWS_SHARE, _MASKING_EMPHASIS = 0.25, 8
_BEYOND_VERIFY = 1_000_000  # a trial's number
# Fewer steps must be longer. So must those that take an auxiliary channel's weights up from zero.
_RATE, _USUAL_STEPS, _HIGHEST_RATE = 0.003, 240, 0.008
# Each export takes about a gigabyte.
_exporting = Lock()


def _trial_example(source: TripSource, job: tuple[Row, int]) -> TripExample:
    chain, (row, number) = source.circuits.chain, job
    measured = row.trial(chain, _BEYOND_VERIFY + number)[1]
    counts = measured.frames[: TRIP_HALF_CYCLES * chain.window_frames]
    return source.example(Capture(number, counts, arc_intervals(chain, measured.arc_amps), number))


def _standard_arcs(trainer: StagedTrainer, count: int) -> list[TripExample]:
    """Trials that `verify` never draws."""
    rows = [row for row in required_rows(trainer.recipe) if row.measure != "no trip"]
    rows += [row for row in rows if row.group.startswith("masking")] * (_MASKING_EMPHASIS - 1)
    jobs = [(rows[number * len(rows) // count], number) for number in range(count)]
    return list(
        parallel_map(partial(_trial_example, trainer.source), jobs, "Simulating circuits", trainer.workers)
    )


@dataclass(frozen=True)
class _Teacher:
    """Teaches copies of one network the lessons of some groups."""

    trainer: StagedTrainer
    lessons: Sequence[Lesson]
    replay: Replay | None
    steps: int

    @classmethod
    def of(cls, trainer: StagedTrainer, cases: RecordedCases, before: Sequence[Run]) -> "_Teacher":
        settings, source, recordings = trainer.recipe.settings, trainer.source, cases.recordings
        seconds = sum(len(capture.counts) for capture in recordings.captures) / recordings.rate_hz
        growth = np.clip(
            max(len(recordings.captures) / _USUAL_CAPTURES, seconds / _USUAL_S) ** 0.5, 1, _MOST_GROWTH
        )
        steps, replay, simulated = round(_STEPS_AN_EPOCH * settings.training.epochs * growth), None, []
        if circuits := settings.simulation.circuits:
            count = int(np.clip(_REPLAYED_SHARE * circuits, _FEWEST_REPLAYED, _MOST_REPLAYED))
            numbers = range(trainer.course.circuits, trainer.course.circuits + count)
            added, rest = numbers[:_CIRCUITS_TO_ADD], numbers[_CIRCUITS_TO_ADD:]
            simulated = [
                *parallel_map(source.circuits.capture, added, "Simulating circuits", trainer.workers)
            ]
            examples = [*map(source.example, simulated), *trainer.course.drawn(rest, trainer.workers)]
            replay = Replay.of(
                trainer.weights.network, examples + _standard_arcs(trainer, round(_ROWS_SHARE * count))
            )
        maker = Lessons(recordings, cases.trip_logits(before), simulated, source, settings.seed)
        numbers = range(steps * EACH_BATCH // _USES_OF_A_LESSON)
        lessons = parallel_map(maker.lesson, numbers, "Mixing recordings", trainer.workers, in_process=True)
        return cls(trainer, list(lessons), replay, steps)

    @property
    def _rate(self) -> float:
        if not self.replay:
            return _RATE if self.trainer.weights.provenance else FIRST_RATE
        if self.trainer.recipe.settings.auxiliaries:
            return _HIGHEST_RATE
        return float(np.clip(_RATE * _USUAL_STEPS / self.steps, _RATE, _HIGHEST_RATE))

    def examples(self, held_out: frozenset[int]) -> list[TripExample]:
        return [lesson.example for lesson in self.lessons if not lesson.groups & held_out]

    def learnt(self, held_out: frozenset[int]) -> tuple[StagedNetwork, Int8Model]:
        weights, examples = self.trainer.weights, self.examples(held_out)
        rng = np.random.default_rng([self.trainer.recipe.settings.seed, 3, *sorted(held_out)])
        title = "Learning all but some groups" if held_out else "Learning all recordings"
        network = adapted(weights.network, examples, self.replay, self.steps, self._rate, rng, title)
        with _exporting:
            return network, self.trainer.quantised(network, examples)


def _folds(recordings: CaptureSet, recipe: "SeriesArc", teacher: _Teacher) -> list[frozenset[int]]:
    """The groups that each holds out. None, unless each leaves enough to learn from."""
    captures, settings = recordings.captures, recipe.settings
    labels, groups = np.array([(capture.label, capture.group) for capture in captures]).T
    splits = group_folds(labels, groups, settings.data.folds, settings.seed)
    folds = [frozenset(groups[unseen].tolist()) for _, unseen in splits]
    are_whole = all(recordings.of([captures[n] for n in seen]).has_both_labels for seen, _ in splits)
    return folds if (settings.simulation.circuits or are_whole) and all(map(teacher.examples, folds)) else []


def _with_votes(simulated: Levels, recorded: Sequence[Levels]) -> Levels:
    """Each held-out group counts as one more healthy circuit, and none as a harder one than was simulated."""
    votes = [np.minimum(levels.max(axis=0), simulated.max(axis=0)) for levels in recorded]
    return np.vstack([simulated, *votes])


def _learn_recordings(
    trainer: StagedTrainer, cases: RecordedCases, shards: Sequence[Path]
) -> tuple[Int8Model, Evaluation]:
    recipe, workers = trainer.recipe, trainer.workers
    earlier = [trainer.quantised(trainer.weights.network)] if shards or trainer.weights.provenance else []
    first_runs = cases.run(earlier[0], earlier[0].detector) if earlier else []
    teacher = _Teacher.of(trainer, cases, first_runs)
    folds = _folds(cases.recordings, recipe, teacher)
    # The model that ships learns from every group: a held-out nuisance load would stay uncured.
    (network, model), *others = parallel_map(
        teacher.learnt, [frozenset(), *folds], "Learning recordings", workers, in_process=True
    )
    del teacher

    runs: dict[Stage, list[Run]] = {}
    *earlier_levels, levels = healthy_levels([*earlier, model], shards, workers)
    if earlier:
        earlier = [trainer.thresholded(earlier[0], earlier_levels[0])]
        runs["before"] = [replace(run, detector=earlier[0].detector) for run in first_runs]
    if folds:
        models = [each for _, each in others]
        by_fold = zip(folds, models, healthy_levels(models, shards[:: len(folds)], workers), strict=True)
        runs["held out"] = []
        for fold, each, own in by_fold:
            runs["held out"] += cases.run(each, trainer.thresholded(each, own).detector, fold)
        if shards:
            levels = _with_votes(levels, cases.levels_by_group(runs["held out"]))
        else:
            levels = np.vstack(cases.levels_by_group(runs["held out"], vary=True) or [NO_LEVELS])
    model = trainer.thresholded(model, levels)
    runs["trained on"] = cases.run(model, model.detector)

    evaluation = trainer.tested(network, model) if shards else Evaluation(scores=[])
    evaluation.trips = cases.scored(
        runs, simulated_costs(recipe, earlier[0], model, workers) if earlier else []
    )
    if runs.get("held out"):
        evaluation.scores.append(cases.window_score(runs["held out"], folds))
    if not folds:
        evaluation.remarks.append("The recordings have too few groups of each label for any to be held out.")
    return model, evaluation


def train_staged_detector(
    recipe: "SeriesArc", entries: Sequence[Entry], recordings: CaptureSet, workers: int | None
) -> TrainedModel:
    """`recordings` are those of the `entries`."""
    trainer, shards = StagedTrainer(recipe, workers), recipe.simulate(workers)
    if entries:
        model, evaluation = _learn_recordings(
            trainer, RecordedCases(recipe, entries, recordings, workers), shards
        )
    else:
        model = trainer.quantised(trainer.weights.network)
        model = trainer.thresholded(model, *healthy_levels([model], shards, workers))
        evaluation = trainer.tested(trainer.weights.network, model)
    return finished(recipe.chain, model, evaluation, recordings)
