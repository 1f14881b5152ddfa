"""From a feeder's records, simulated or recorded, to a classifier, and its scores."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from arcforge.datasets.captures import Capture, CaptureSet
from arcforge.datasets.features import FeatureSet, Parts, Vary, captures_of, featurise
from arcforge.datasets.splits import Indices, Mask, Split, balancing_weights, group_folds, groups_by_class
from arcforge.datasets.variations import noise_levels, recorders
from arcforge.progress import track
from arcforge.recipes.incipient_cable.settings import ClassifierSettings
from arcforge.simulation.feeder import NOISE_LEVELS_DB
from arcforge.training.classifier import ONE_CYCLE, Classification, Examples, Method, train_classifier
from arcforge.training.examples import TrainingExamples
from arcforge.training.feature_choice import choose_features
from arcforge.training.int8 import Int8Model
from arcforge.training.networks.records import published_network, rows_network, tuned_network
from arcforge.training.scores import Evaluation, Score, score
from arcforge.training.trained import TrainedModel
from arcforge_codegen.host import HostFrontEnd

_STEPS_PER_RECORDING = {"published": 3.0, "tuned": 0.5, "rows": 0.5}
_MOST_VARIATIONS = 16
_ENOUGH_EXAMPLES = 20_000
_FEW_GROUPS = 5
EXAMPLES_SHOWN = 8


def _first_true(each_window: Any) -> Any:
    """Or else the first window of all."""
    return each_window.argmax(axis=-1)


def _record_rows(normal: int | None, data: FeatureSet) -> FeatureSet:
    """Of each capture, the one window in which its record ends."""
    rows = data.features[np.arange(len(data)), _first_true(data.features.any(axis=2))]
    labels = data.labels.max(axis=1)
    if normal is not None:
        # Every quiet window gives the same row, so it must mean normal even if the trigger missed an event.
        labels = np.where(rows.any(axis=1), labels, np.int8(normal))
    return replace(data, features=rows[:, None], labels=labels[:, None], arc_amps=data.arc_amps[:, :1])


def _examples(rows: FeatureSet) -> Examples:
    return Examples(rows.features[:, 0], rows.labels[:, 0].astype(np.int64))


@dataclass(frozen=True)
class Records:
    """Computes features once, for any number of fits: no record's features depend on another record."""

    settings: ClassifierSettings
    like: CaptureSet
    """All the captures if they are recorded, and none if they lie in shards."""
    parts: Parts
    workers: int | None
    _rows: dict[tuple[str, int], FeatureSet] = field(default_factory=dict)

    @property
    def is_recorded(self) -> bool:
        return self.like.source == "measured"

    def _vary(self, count: int) -> Vary:
        if self.is_recorded:
            return partial(recorders, count, self.settings.record.shift_frames, self.settings.seed)
        return partial(noise_levels, self.settings.seed)

    def counts(self, capture: Capture, variation: int = 0) -> NDArray[np.int16]:
        return next(islice(self._vary(1)(self.like, capture), variation, None)).counts

    def rows(self, features: str, variations: int = 1) -> FeatureSet:
        """Simulated records come at every level of noise, whatever `variations` is."""
        if (features, variations) not in self._rows:
            front_end, vary = HostFrontEnd(self.settings.front_ends[features]), self._vary(variations)
            keep = partial(_record_rows, self.settings.record.normal)
            self._rows[features, variations] = featurise(self.parts, front_end, self.workers, vary, keep)
        return self._rows[features, variations]

    def _method(self, features: str) -> Method:
        training, network = self.settings.training, self.settings.network(features)
        steps = round(_STEPS_PER_RECORDING[network] * self.settings.simulation.recordings)
        method = Method(published_network if network == "published" else tuned_network, steps)
        if network == "rows":
            regime = replace(ONE_CYCLE, rate=5e-3, weight_decay=0.1)
            method = Method(partial(rows_network, filters=training.filters), steps, regime, batch=128)
        if not self.is_recorded:
            return method
        noise = 0.0 if self.settings.front_ends[features].fits_int8 else training.feature_noise
        return replace(method, steps=training.steps, input_noise=noise)

    def fit(self, seen: Indices, validation: Indices | None = None) -> tuple[str, Int8Model]:
        """The choice of features, their scaling, the weights and the calibration, from `seen` alone."""
        settings, variations = self.settings, 1
        features, *others = settings.front_ends
        if others:
            plain = {name: self.rows(name)[seen] for name in settings.front_ends}
            inputs = {name: rows.features[:, 0] for name, rows in plain.items()}
            labels, groups = _examples(plain[features]).labels, plain[features].groups
            features = choose_features(inputs, labels, groups, settings.seed)
        if self.is_recorded:
            variations = int(np.clip(_ENOUGH_EXAMPLES // len(self.like.captures), 2, _MOST_VARIATIONS))
        rows = self.rows(features, variations)
        train = rows[np.isin(rows.numbers, seen)]
        task = Classification(self._method(features), _examples(train))
        if validation is not None:
            task = replace(task, validation=_examples(rows[np.isin(rows.numbers, validation)]))
        if self.is_recorded:
            task = replace(task, weights=balancing_weights(task.train.labels, train.groups))
        front_end, classes = settings.front_ends[features], settings.record.classes
        return features, train_classifier(task, front_end, self.like.adc, classes, settings.seed)[0]

    def verdicts(self, model: Int8Model, captures: Sequence[Capture], variation: int = 0) -> list[Any]:
        """The truth, the generated C's labels, and the float network's if there is one.

        Behind a trigger, a verdict is the first that is not normal, so a false alarm before the event counts.
        """
        features, labels, normal = [], [], self.settings.record.normal
        for capture in captures:
            result = model.host.run(self.counts(capture, variation))
            alarms = result.labels != normal
            window = _first_true(alarms if alarms.any() else result.features.any(axis=1))
            features.append(result.features[window])
            labels.append(result.labels[window])
        floats = model.float_scores(np.array(features)[:, None])[:, 0].argmax(1) if model.network else None
        return [np.array([capture.label for capture in captures]), np.array(labels), floats]

    @property
    def split(self) -> Split:
        """Of the simulated feeders."""
        return Split.of_feeders(self.settings.simulation.recordings)

    def among(self, chosen: Mask) -> list[Capture]:
        return [capture for capture in captures_of(self.parts) if chosen[capture.number]]


def _test_scores(records: Records, model: Int8Model, unseen: Sequence[Capture]) -> Iterator[Score]:
    """With the least and the most noise."""
    for level in (0, len(NOISE_LEVELS_DB) - 1):
        noise = f"with noise at {NOISE_LEVELS_DB[level]} dB" if level else "with no added noise"
        description = f"{len(unseen):,} streams from new simulated feeders, through the trigger, {noise}"
        yield score("simulated", description, model.detector.classes, *records.verdicts(model, unseen, level))


def remarks_on_groups(
    settings: ClassifierSettings, labels: Indices, groups: Indices, folds: int
) -> list[str]:
    remarks = [] if folds else ["There are too few groups or records to hold any out and score them."]
    counts = dict(zip(settings.record.classes, groups_by_class(labels, groups), strict=True))
    if lone := ", ".join(name for name, count in counts.items() if count == 1):
        remarks.append(f"Only one group holds {lone}, so no fold could both learn and test that.")
    if few := ", ".join(f"{name} ({count})" for name, count in counts.items() if 1 < count < _FEW_GROUPS):
        remarks.append(f"Few groups hold {few}, so one event can swing that recall.")
    return remarks


def _cross_validate(records: Records, features: str) -> Evaluation:
    settings, captures = records.settings, records.like.captures
    labels, groups = np.array([(capture.label, capture.group) for capture in captures]).T
    folds, columns, chosen = (
        group_folds(labels, groups, settings.data.folds, settings.seed),
        [],
        Counter[str](),
    )
    for fold, (seen, unseen) in enumerate(track(folds, "Cross-validating", len(folds))):
        name, model = records.fit(seen)
        chosen[name] += 1
        held_out = [captures[number] for number in unseen]
        columns.append([*records.verdicts(model, held_out), [fold] * len(unseen), [c.name for c in held_out]])

    evaluation = Evaluation(scores=[], remarks=remarks_on_groups(settings, labels, groups, len(folds)))
    learnt = f"The model learnt from every group, with the features {features!r}"
    if folds:
        description = (
            f"{len(labels):,} records of {len(set(groups)):,} groups, in {len(folds)} folds by group"
        )
        joined = map(np.concatenate, zip(*columns, strict=True))
        evaluation.scores.append(score("measured", description, settings.record.classes, *joined))
        learnt += f", as {chosen[features]} of the {len(folds)} folds did"
    evaluation.remarks.append(f"{learnt}.")
    return evaluation


def train_on(records: Records) -> TrainedModel:
    settings, shown = records.settings, records.like.captures
    if records.is_recorded:
        features, model = records.fit(np.arange(len(shown)))
        evaluation = _cross_validate(records, features)
    else:
        split, shown = records.split, records.among(records.split.test)
        features, model = records.fit(np.flatnonzero(split.train), np.flatnonzero(split.validation))
        remarks = [
            f"This is the {settings.network(features)} network, and it has seen simulated feeders alone."
        ]
        if features == "vmd" and settings.training.features == "auto":
            remarks.append('simulation.network = "monitor" is more accurate.')
        evaluation = Evaluation(scores=list(_test_scores(records, model, shown)), remarks=remarks)

    examples, frames = {}, settings.record.frames
    for first in np.unique([capture.label for capture in shown], return_index=True)[1][:EXAMPLES_SHOWN]:
        capture, counts = shown[first], records.counts(shown[first])
        windows = 1 + max(_first_true(model.host.run(counts).features.any(axis=1)), 1)
        note = f" (trained on as {settings.record.classes[capture.label]})" if records.is_recorded else ""
        examples[capture.name + note] = counts[: windows * frames]
    return model.finished(evaluation, next(iter(examples.values())), examples)


def classifier_examples(records: Records, model: TrainedModel, most: int) -> TrainingExamples:
    """Every record, or the simulated ones but for those that `judge_own` uses."""
    front_ends = records.settings.front_ends
    rows = records.rows(next(name for name in front_ends if front_ends[name] == model.detector.front_end))
    if not records.is_recorded:
        rows = rows[~records.split.test[rows.numbers]]
    return TrainingExamples.sampled(model, rows, rows.labels, most, records.settings.seed)


def judge_own(records: Records, own: TrainedModel) -> TrainedModel:
    scores = _test_scores(records, Int8Model(own.detector, own.tflite), records.among(records.split.test))
    return replace(own, evaluation=Evaluation(scores=list(scores)))
