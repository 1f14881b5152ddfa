"""How an arc detector does on circuits and recordings that it did not learn from."""

from collections import Counter
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import GroupKFold

from arcforge.datasets.captures import UNLABELLED, CaptureSet
from arcforge.datasets.features import FeatureSet
from arcforge.datasets.splits import Indices
from arcforge.recipes.series_arc.trainer import ArcTrainer
from arcforge.recordings.arc_input import LABELS
from arcforge.training.int8 import Int8Model
from arcforge.training.networks.grades import GradeNetwork
from arcforge.training.scores import Evaluation, LeftOut, Score, score
from arcforge.training.thresholds import choose_margins, leads, tripping_levels

# Labels that follow the zero crossings leave a few half-cycles at each end of a file without one.
_EDGE_WINDOWS = 4


def _flagged(model: Int8Model, scores: NDArray[np.number]) -> NDArray[np.bool_]:
    """`scores` are in the steps of the int8 output."""
    return np.asarray((leads(scores) > [grade.margin - 0.5 for grade in model.detector.grades]).any(axis=2))


def _flagged_in_float(model: Int8Model, features: NDArray[np.int16]) -> NDArray[np.bool_]:
    return _flagged(model, model.float_scores(features) / model.output_scale)


def score_windows(model: Int8Model, test: FeatureSet, description: str) -> Score:
    known = test.labels != UNLABELLED
    floats = _flagged_in_float(model, test.features)[known] if model.network else None
    flagged = _flagged(model, model.scores(test.features))[known]
    return score("simulated", description, LABELS, test.labels[known], flagged, floats)


def _outcome(model: Int8Model, counts: NDArray[np.int16], labels: NDArray[np.int8]) -> tuple[str, str]:
    """The kind of recording, and what its labelled stretch made the detector do."""
    labelled, window_frames = np.flatnonzero(labels != UNLABELLED), model.detector.front_end.window_frames
    first, end = max(labelled[0] - _EDGE_WINDOWS, 0), labelled[-1] + 1 + _EDGE_WINDOWS
    tripped = model.host.run(counts[first * window_frames : end * window_frames]).tripped
    labels = labels[first:end]
    if not (labels == 1).any():
        return "without an arc", "tripped" if tripped[-1] else "no trip"
    before = slice(np.argmax(labels == 1))
    if (tripped[before] & (labels[before] == 0)).any():
        return "with an arc", "too early"
    return "with an arc", "tripped" if tripped[-1] else "no trip"


def _trip_remarks(outcomes: list[tuple[str, str]]) -> list[str]:
    counts, remarks = Counter(outcomes), []
    for kind, total in sorted(Counter(kind for kind, _ in outcomes).items()):
        remarks.append(f"Held out, {counts[kind, 'tripped']} of {total} recordings {kind} tripped.")
        if early := counts[kind, "too early"]:
            remarks[-1] += f" Another {early} tripped falsely, before the arc."
    return remarks


def score_by_group(
    recordings: CaptureSet,
    folds: int,
    window: str,
    learn: Callable[[Indices, str], Int8Model],
    from_nothing: bool,
) -> Evaluation:
    """`learn` takes the numbers of the recordings that it may see, and a title for its progress."""
    groups = [capture.group for capture in recordings.captures]
    if len(set(groups)) < 2:
        return Evaluation(scores=[], remarks=["The recordings form one group, so none could be held out."])
    splits = list(GroupKFold(min(folds, len(set(groups)))).split(groups, groups=groups))
    if from_nothing and not all(
        recordings.of([recordings.captures[n] for n in seen]).has_both_labels for seen, _ in splits
    ):
        return Evaluation(scores=[], remarks=["Too few groups have each label for any to be held out."])

    columns, outcomes = [], []
    for fold, (seen, unseen) in enumerate(splits):
        model = learn(seen, f"Cross-validating, fold {fold + 1} of {len(splits)}")
        for capture in (recordings.captures[number] for number in unseen):
            verdicts = model.host.run(capture.counts)
            labels = recordings.window_labels(capture, model.detector.front_end.window_frames)[0]
            floats = _flagged_in_float(model, verdicts.features[None])[0]
            parts = labels, verdicts.labels > 0, floats
            columns.append([x[labels != UNLABELLED] for x in np.broadcast_arrays(*parts, fold, capture.name)])
            outcomes.append(_outcome(model, capture.counts, labels))
    description = f"{window}s of the recordings, in {len(splits)} folds by group"
    result = score("measured", description, LABELS, *map(np.concatenate, zip(*columns, strict=True)))
    return Evaluation(scores=[result], remarks=_trip_remarks(outcomes))


def cross_validate(trainer: ArcTrainer, base: GradeNetwork | None, recordings: CaptureSet) -> Evaluation:
    def learn(seen: Indices, description: str) -> Int8Model:
        teacher, recorded = trainer, trainer.recorded[np.isin(trainer.data.numbers[trainer.recorded], seen)]
        if base is None:
            # The scaling comes from the recordings here, and must not see the held-out ones.
            teacher = ArcTrainer(trainer.job, trainer.data[:0], trainer.data[recorded])
            recorded = teacher.recorded
        return teacher.quantised(teacher.learnt(base, recorded, description), recorded)

    return score_by_group(
        recordings, trainer.job.settings.data.folds, trainer.job.window, learn, base is None
    )


def leave_out(trainer: ArcTrainer, family: str) -> LeftOut:
    job, data = trainer.job, trainer.data
    families = [name.split("+") for name in data.names[: len(data) - len(trainer.recorded)]]
    absent, healthy = np.array([family not in names for names in families]), (data.labels == 0).all(axis=1)
    network = trainer.fitted(trainer.train[absent[trainer.train]], f"Training without {family}")
    validation = trainer.validation[absent[trainer.validation] & healthy[trainer.validation]]
    logits = network.logits(trainer.inputs[validation])
    grades = list(job.grades.values())
    margins = choose_margins(tripping_levels(logits, grades), grades, job.nuisance_share)
    main = np.flatnonzero([names[0] == family for names in families])
    flagged = np.asarray((network.logits(trainer.inputs[main]) > margins).any(axis=2))
    arcs, quiet = flagged[data.labels[main] == 1], flagged[healthy[main]]
    return LeftOut(
        family=family,
        arcs_flagged=arcs.sum() / max(arcs.size, 1),
        healthy_flagged=quiet.sum() / max(quiet.size, 1),
    )
