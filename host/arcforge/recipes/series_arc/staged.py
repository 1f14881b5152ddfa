"""A staged network on simulated circuits: its adaptation, its int8 form, its threshold and its test."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from numpy.typing import NDArray

from arcforge.datasets.shards import read_shard
from arcforge.datasets.trips import (
    FIRST_TRAINING_STREAM,
    TEST_STREAM,
    Deadlines,
    TripExample,
    TripSource,
    WideCircuits,
)
from arcforge.parallel import parallel_map
from arcforge.recipes.series_arc.sizes import price_of_size
from arcforge.recordings.arc_input import LABELS
from arcforge.training.fitting import seed_torch
from arcforge.training.int8 import Int8Model
from arcforge.training.networks.staged import StagedNetwork, export_stages
from arcforge.training.scaling import scale
from arcforge.training.scores import Evaluation, score
from arcforge.training.thresholds import levels_of, thresholded
from arcforge.training.trained import NO_LEVELS, Levels
from arcforge.training.trips import Course, in_parts, stacked
from arcforge.training.weights import Weights
from arcforge_codegen.description import Detector, Grade
from arcforge_codegen.host import HostDetector, HostFrontEnd

if TYPE_CHECKING:
    from arcforge.recipes.series_arc import SeriesArc

# Shares of simulation.circuits.
_ADAPTING, _TESTING = 0.04, 0.01
_FEWEST_TESTING = 20
FIRST_RATE, _ADAPTING_RATE = 0.015, 0.0003
_ADAPTING_REPLAYS = 3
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


def _scores(hosts: Sequence[HostDetector], shard: bytes) -> list[list[NDArray[np.int8]]]:
    return [[host.run(capture.counts).scores for host in hosts] for capture in read_shard(shard).captures]


def healthy_levels(models: Sequence[Int8Model], shards: Sequence[Path], workers: int | None) -> list[Levels]:
    """Each model's, on these shards of healthy circuits."""
    if not shards:
        return [NO_LEVELS] * len(models)
    work = partial(_scores, [model.host for model in models])
    scores = [*chain(*parallel_map(work, shards, "Setting the threshold", workers, load=Path.read_bytes))]
    return [levels_of(model, np.array([each[n] for each in scores])) for n, model in enumerate(models)]


class StagedTrainer:
    """Holds the network as it is after the simulated circuits."""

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
                FIRST_RATE,
                training.epochs,
            )
        else:
            self.weights = Weights.load(recipe.weights_file).suited_to(front_end)
            circuits, rate, replays = round(_ADAPTING * circuits), _ADAPTING_RATE, _ADAPTING_REPLAYS
        self.source = trip_source(recipe, len(self.weights.provenance))
        self.course = Course([self.source], circuits, replays, rate, settings.seed)
        for _ in self.course.follow(self.weights.network, workers):
            pass
        self._calibration = self.course.drawn(range(_CALIBRATION_CAPTURES), workers)

    def quantised(self, network: StagedNetwork, recorded: Sequence[TripExample] = ()) -> Int8Model:
        """Calibrated on simulated circuits and the first of these, and as yet without thresholds."""
        recipe, front_end = self.recipe, self.recipe.front_end
        pool = [*self._calibration, *recorded[: _CALIBRATION_CAPTURES // 2]]
        classes, grades = ("normal", "arc", "arc that trips"), (Grade(0, 1), Grade(1, 1))
        if count := recipe.standard.count:
            # Midway between the two counts, since this network both adds a half-cycle and drops one at times.
            verdicts = max((count.alarm + count.silent) // 2, count.silent + 1)
            classes, grades = classes[:2], (replace(recipe.grades[0], verdicts=verdicts),)  # type: ignore[assignment]
        traces, features, mains = stacked(pool)[:3]
        stages, last = export_stages(network, traces, features, mains[0], len(grades))
        detector = Detector(front_end, recipe.chain.adc, classes, 1, front_end.scaling, grades, stages)
        return Int8Model(detector, *last)

    def thresholded(self, model: Int8Model, healthy: Levels) -> Int8Model:
        recipe = self.recipe
        alone = recipe.settings.trip.sensitivity if recipe.thresholds_from_recordings else None
        return thresholded(model, healthy, recipe.nuisance_share, alone)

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
        if (due := weights >= 1).any():
            in_time = (tripped & (trips > 0)).any(axis=1)[due]
            remarks.append(
                f"Of their {due.sum()} arcs with a limit inside the capture, {in_time.sum()} broke in time."
            )
        if self.weights.provenance:
            remarks.append(
                f"It began with weights that were trained on {self.weights.circuits:,} simulated circuits."
            )
        return Evaluation(scores=[result], remarks=remarks + price_of_size(self.recipe))
