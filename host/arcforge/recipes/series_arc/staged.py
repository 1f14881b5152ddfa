"""From reference weights, or from none, to a project's staged detector."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from numpy.typing import NDArray

from arcforge.datasets.captures import CaptureSet
from arcforge.datasets.shards import read_shard
from arcforge.datasets.trips import (
    FIRST_TRAINING_STREAM,
    TEST_STREAM,
    TRIP_HALF_CYCLES,
    Deadlines,
    TripExample,
    TripSource,
    WideCircuits,
)
from arcforge.datasets.variations import excerpts, excerpts_each
from arcforge.parallel import parallel_map
from arcforge.recipes.series_arc.scoring import score_by_group
from arcforge.recipes.series_arc.training import finished
from arcforge.recordings.arc_input import LABELS
from arcforge.training.fitting import seed_torch
from arcforge.training.int8 import Int8Model
from arcforge.training.networks.staged import StagedNetwork, export_stages
from arcforge.training.scaling import scale
from arcforge.training.scores import Evaluation, score
from arcforge.training.thresholds import levels_of, thresholded
from arcforge.training.trained import NO_LEVELS, Levels, TrainedModel
from arcforge.training.trips import Course, fit_trips, in_parts, stacked
from arcforge.training.weights import REFERENCE, Weights
from arcforge_codegen.description import Detector, Grade
from arcforge_codegen.host import HostDetector, HostFrontEnd

if TYPE_CHECKING:
    from arcforge.recipes.series_arc import SeriesArc

# Shares of simulation.circuits.
_ADAPTING, _TESTING = 0.04, 0.01
_FEWEST_TESTING = 20
_FIRST_RATE, _ADAPTING_RATE, _RECORDINGS_RATE = 0.015, 0.0003, 0.003
_ADAPTING_REPLAYS = 3
_STEPS_AN_EPOCH = 30
_EXCERPTS = 1000
_CALIBRATION_CAPTURES = 128


def trip_source(recipe: "SeriesArc", earlier_trainings: int) -> TripSource:
    settings, front_end = recipe.settings, recipe.front_end
    circuits = WideCircuits(
        recipe.chain, settings.sensor.randomise, FIRST_TRAINING_STREAM + earlier_trainings
    )
    window_s, delay_s = front_end.window_frames / front_end.rate_hz, settings.trip.delay_s
    deadlines = Deadlines(
        recipe.standard, settings.mains.volts, window_s, delay_s + settings.trip.boot_ms / 1000
    )
    return TripSource(circuits, HostFrontEnd(front_end), partial(scale, scaling=front_end.scaling), deadlines)


def _tested(host: HostDetector, source: TripSource, numbers: Sequence[int]) -> list[tuple[Any, ...]]:
    circuits = WideCircuits(source.circuits.chain, False, TEST_STREAM)
    return [(source.example(c), host.run(c.counts)) for c in map(circuits.capture, numbers)]


def _excerpts(source: TripSource, count: int, seed: int, part: CaptureSet) -> list[TripExample]:
    frames = TRIP_HALF_CYCLES * source.circuits.chain.window_frames
    return [source.example(each) for each in excerpts(count, frames, seed, part, part.captures[0])]


def _scores(host: HostDetector, shard: bytes) -> list[NDArray[np.int8]]:
    return [host.run(capture.counts).scores for capture in read_shard(shard).captures]


def healthy_levels(model: Int8Model, shards: Sequence[Path], workers: int | None) -> Levels:
    if not shards:
        return NO_LEVELS
    work = partial(_scores, model.host)
    parts = parallel_map(work, shards, "Setting the threshold", workers, load=Path.read_bytes)
    return levels_of(model, np.array([*chain(*parts)]))


class StagedTrainer:
    """Holds the network as it is after the simulated circuits, and the hard ones among those."""

    def __init__(self, recipe: "SeriesArc", workers: int | None) -> None:
        self.recipe, self.workers, settings = recipe, workers, recipe.settings
        training, front_end, circuits = (
            settings.training,
            recipe.front_end,
            settings.simulation.circuits,
        )
        seed_torch(settings.seed)
        if training.weights == "none":
            self.weights, rate, replays = (
                Weights.new(front_end, training.filters),
                _FIRST_RATE,
                training.epochs,
            )
        else:
            self.weights = Weights.load(recipe.own_weights or REFERENCE).suited_to(front_end)
            circuits, rate, replays = round(_ADAPTING * circuits), _ADAPTING_RATE, _ADAPTING_REPLAYS
        self.source = trip_source(recipe, len(self.weights.provenance))
        self.course = Course([self.source], circuits, replays, rate, settings.seed)
        self.hard: list[TripExample] = []
        for pool in self.course.follow(self.weights.network, workers):
            self.hard = pool
        self.rng = np.random.default_rng(settings.seed)

    def excerpts(self, recordings: CaptureSet) -> list[TripExample]:
        each = excerpts_each(_EXCERPTS, recordings)
        work = partial(_excerpts, self.source, each, self.recipe.settings.seed)
        return list(chain(*parallel_map(work, recordings.one_by_one(), "Computing features", self.workers)))

    def learnt(self, recorded: Sequence[TripExample], description: str) -> StagedNetwork:
        """Adapted to these excerpts, with the hard circuits mixed in so that it forgets none."""
        network, steps = (
            deepcopy(self.weights.network),
            _STEPS_AN_EPOCH * self.recipe.settings.training.epochs,
        )
        rate = _RECORDINGS_RATE if self.hard or self.weights.provenance else _FIRST_RATE
        fit_trips(network, self.hard, recorded, steps, rate, self.rng, description)
        return network

    def quantised(
        self, network: StagedNetwork, recorded: Sequence[TripExample], shards: Sequence[Path]
    ) -> Int8Model:
        """With its threshold from these shards of healthy circuits."""
        recipe, front_end = self.recipe, self.recipe.front_end
        pool = [*self.course.drawn(range(_CALIBRATION_CAPTURES), self.workers)]
        pool += [recorded[n] for n in self.rng.permutation(len(recorded))[: _CALIBRATION_CAPTURES // 2]]
        classes, grades = ("normal", "arc", "arc that trips"), (Grade(0, 1), Grade(1, 1))
        if count := recipe.standard.count:
            # Midway between the two counts, since this network both adds a half-cycle and drops one at times.
            verdicts = max((count.alarm + count.silent) // 2, count.silent + 1)
            classes, grades = classes[:2], (replace(recipe.grades[0], verdicts=verdicts),)  # type: ignore[assignment]
        traces, features, mains = stacked(pool)[:3]
        stages, last = export_stages(network, traces, features, mains[0], len(grades))
        detector = Detector(front_end, recipe.chain.adc, classes, 1, front_end.scaling, grades, stages)
        model = Int8Model(detector, *last)
        return thresholded(model, healthy_levels(model, shards, self.workers), recipe.nuisance_share)

    def tested(self, network: StagedNetwork, model: Int8Model) -> Evaluation:
        count = max(round(_TESTING * self.recipe.settings.simulation.circuits), _FEWEST_TESTING)
        parts = parallel_map(
            partial(_tested, model.host, self.source), in_parts(range(count)), "Testing", self.workers
        )
        examples, verdicts = zip(*chain(*parts), strict=True)
        batch = stacked(examples)
        with torch.no_grad():
            logits = network(*batch[:3]).numpy()[..., : len(model.detector.grades)] / model.output_scale
        floats = (logits > [grade.margin - 0.5 for grade in model.detector.grades]).any(axis=2)
        arcs, trips, weights = (targets.numpy() for targets in batch[3:])
        flagged, tripped = np.array([v.labels > 0 for v in verdicts]), np.array([v.tripped for v in verdicts])
        known, circuits = arcs != 0, f"{count:,} simulated circuits that training never saw"
        result = score(
            "simulated", f"half-cycles of {circuits}", LABELS, arcs[known] > 0, flagged[known], floats[known]
        )
        remarks = [f"{(tripped & (trips < 0)).any(axis=1).sum()} of them tripped with no arc, or before it."]
        if (due := weights == 1).any():
            in_time = (tripped & (trips > 0)).any(axis=1)[due]
            remarks.append(
                f"Of their {due.sum()} arcs with a limit inside the capture, {in_time.sum()} broke in time."
            )
        if self.weights.provenance:
            remarks.append(
                f"It began with weights that were trained on {self.weights.circuits:,} simulated circuits."
            )
        return Evaluation(scores=[result], remarks=remarks)


def train_staged_detector(recipe: "SeriesArc", recordings: CaptureSet, workers: int | None) -> TrainedModel:
    settings, circuits = recipe.settings, recipe.settings.simulation.circuits
    is_blank = settings.training.weights == "none" and not circuits
    trainer, shards = StagedTrainer(recipe, workers), recipe.simulate(workers)
    network, recorded, held_out = trainer.weights.network, [], Evaluation(scores=[])
    if recordings.captures:
        recorded = trainer.excerpts(recordings)

        def of_fold(seen: NDArray[np.int64], description: str) -> Int8Model:
            own = [each for each in recorded if each.number in seen]
            return trainer.quantised(trainer.learnt(own, description), own, shards[:: settings.data.folds])

        held_out = score_by_group(recordings, settings.data.folds, recipe.window, of_fold, is_blank)
        network = trainer.learnt(recorded, "Training on all recordings")
    model = trainer.quantised(network, recorded, shards)
    evaluation = trainer.tested(network, model) if shards else Evaluation(scores=[])
    evaluation.scores += held_out.scores
    evaluation.remarks += held_out.remarks
    return finished(recipe.chain, model, evaluation, recordings)
