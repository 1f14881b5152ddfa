"""From simulated circuits, recordings or both to an arc detector, with our network or a user's own."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from arcforge.datasets.captures import UNLABELLED, Capture, CaptureSet
from arcforge.datasets.features import FeatureSet, featurise
from arcforge.datasets.splits import Split
from arcforge.errors import CheckFailed
from arcforge.recipes.series_arc.scoring import cross_validate, leave_out, score_windows
from arcforge.recipes.series_arc.trainer import ArcJob, ArcTrainer
from arcforge.simulation.examples import example_streams, known_arc
from arcforge.simulation.loads import FAMILIES
from arcforge.simulation.measurement import MeasurementChain
from arcforge.training.examples import TrainingExamples
from arcforge.training.int8 import Int8Model
from arcforge.training.networks.grades import grade_targets
from arcforge.training.networks.history import HISTORY
from arcforge.training.scores import Evaluation
from arcforge.training.thresholds import with_thresholds
from arcforge.training.trained import TrainedModel
from arcforge_codegen.host import HostFrontEnd

_SCALING_SHARDS = 13


def train_arc_detector(
    job: ArcJob, shards: Sequence[Path], recordings: CaptureSet, workers: int | None = None
) -> TrainedModel:
    captures, front_end = recordings.captures, HostFrontEnd(job.front_end)
    trainer = ArcTrainer(
        job, featurise(shards, front_end, workers), job.excerpts(recordings, front_end, workers)
    )

    evaluation = Evaluation(scores=[])
    network = trainer.fitted(trainer.train, "Training") if shards else None
    if captures:
        evaluation = cross_validate(trainer, network, recordings)
        # The model that ships learns from every group: a held-out nuisance load would stay uncured.
        network = trainer.learnt(network, trainer.recorded, "Training on all recordings")
    assert network is not None
    if brief := sum(len(each.counts) < network.history * job.front_end.window_frames for each in captures):
        evaluation.remarks.append(
            f"{brief} recordings are shorter than the network's {network.history} half-cycles of history, so "
            "they teach only the moments after power-on. Record half a second or more."
        )

    model = trainer.quantised(network, trainer.recorded)
    if shards:
        description = f"{job.window}s of {len(trainer.test):,} simulated circuits that training never saw"
        evaluation.scores.insert(0, score_windows(model, trainer.data[trainer.test], description))
    if shards and job.settings.training.leave_out_families:
        evaluation.left_out = [leave_out(trainer, family) for family in FAMILIES]
    return finished(job.chain, model, evaluation, recordings)


def finished(
    chain: MeasurementChain, model: Int8Model, evaluation: Evaluation, recordings: CaptureSet
) -> TrainedModel:
    recorded_arcs = (
        capture.counts[round(arc["start_s"] * recordings.rate_hz) :][: recordings.rate_hz]
        for capture in recordings.captures
        for arc in capture.labels[capture.labels["label"] == 1][:1]
    )
    return model.finished(evaluation, known_arc(chain, model.host, recorded_arcs), example_streams(chain))


def without_stages(
    job: ArcJob, model: TrainedModel, shards: Sequence[Path], recordings: CaptureSet, workers: int | None
) -> TrainedModel:
    """The detector that a user's own network goes into, where the project's is staged."""
    front_end = HostFrontEnd(job.front_end)
    simulated = featurise(shards[:_SCALING_SHARDS], front_end, workers)
    trainer = ArcTrainer(job, simulated, job.excerpts(recordings, front_end, workers))
    return replace(model, detector=trainer.detector(HISTORY))


def arc_examples(
    job: ArcJob,
    model: TrainedModel,
    shards: Sequence[Path],
    recordings: CaptureSet,
    most: int,
    workers: int | None,
) -> TrainingExamples:
    """From the training circuits and the recordings. The circuits that set thresholds and scores stay out."""
    front_end = HostFrontEnd(model.detector.front_end)
    # A circuit gives many examples, so a few of them need only a few shards.
    simulated = featurise(shards[: 1 + most // 1000], front_end, workers)
    recorded = job.excerpts(recordings, front_end, workers)
    recorded.groups[:] += len(simulated)
    data = FeatureSet.joined([simulated[Split.of_circuits(simulated.numbers).train], recorded])
    grades = (grade_targets(data, list(job.grades)) > 0).sum(axis=2)
    labels = np.where(data.labels == UNLABELLED, UNLABELLED, grades)
    return TrainingExamples.sampled(model, data, labels, most, job.settings.seed)


def _if_held_out(data: CaptureSet, capture: Capture) -> list[Capture]:
    return [] if Split.of_circuits(np.array(capture.number)).train else [capture]


def judge_own(job: ArcJob, own: TrainedModel, shards: Sequence[Path], workers: int | None) -> TrainedModel:
    held_out = featurise(shards, HostFrontEnd(own.detector.front_end), workers, _if_held_out)
    split = Split.of_circuits(held_out.numbers)
    model = with_thresholds(
        Int8Model(own.detector, own.tflite), held_out[split.validation], job.nuisance_share
    )
    try:
        known_input = known_arc(job.chain, model.host, [own.known_input])
    except CheckFailed:
        raise CheckFailed(
            "with thresholds that healthy circuits do not reach, this model trips on no arc at all; train it "
            "on the output of `arcforge features`, and end it with logits, not a softmax"
        ) from None

    evaluation = Evaluation(
        scores=[], remarks=["simulation.circuits is 0, so its thresholds are not fitted."]
    )
    if shards:
        circuits = f"{split.test.sum():,} simulated circuits that `arcforge features` leaves out"
        evaluation = Evaluation(
            scores=[score_windows(model, held_out[split.test], f"{job.window}s of {circuits}")],
            remarks=[f"Its thresholds were fitted on {split.validation.sum():,} further such circuits."],
        )
    return replace(
        own,
        detector=model.detector,
        evaluation=evaluation,
        known_input=known_input,
        healthy_levels=model.healthy_levels,
    )
