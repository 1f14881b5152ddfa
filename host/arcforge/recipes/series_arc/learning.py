"""From reference weights, or from none, to a project's staged detector that has learnt its recordings."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from arcforge.datasets.captures import CaptureSet
from arcforge.datasets.lessons import Lesson, Lessons
from arcforge.datasets.splits import group_folds
from arcforge.datasets.trips import TripExample
from arcforge.parallel import parallel_map
from arcforge.recipes.series_arc.staged import FIRST_RATE, StagedTrainer, healthy_levels
from arcforge.recipes.series_arc.training import finished
from arcforge.recipes.series_arc.trip_scoring import RecordedCases, Run, simulated_costs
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
# With no circuits to hold it in place, the network takes smaller steps.
_RATE, _UNHELD_RATE = 0.008, 0.002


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
            replay = Replay.of(trainer.weights.network, examples)
        maker = Lessons(recordings, cases.trip_logits(before), simulated, source, settings.seed)
        numbers = range(steps * EACH_BATCH // _USES_OF_A_LESSON)
        lessons = parallel_map(maker.lesson, numbers, "Mixing recordings", trainer.workers, in_process=True)
        return cls(trainer, list(lessons), replay, steps)

    def examples(self, held_out: frozenset[int]) -> list[TripExample]:
        return [lesson.example for lesson in self.lessons if not lesson.groups & held_out]

    def learnt(self, held_out: frozenset[int]) -> tuple[StagedNetwork, Int8Model]:
        weights, examples = self.trainer.weights, self.examples(held_out)
        rate = _RATE if self.replay else _UNHELD_RATE if weights.provenance else FIRST_RATE
        rng = np.random.default_rng([self.trainer.recipe.settings.seed, 3, *sorted(held_out)])
        title = "Learning all but some groups" if held_out else "Learning all recordings"
        network = adapted(weights.network, examples, self.replay, self.steps, rate, rng, title)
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
    if folds:
        evaluation.scores.append(cases.window_score(runs["held out"], folds))
    else:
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
