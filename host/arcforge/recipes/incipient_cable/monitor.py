"""From the reference weights to a project's feeder monitor, and its scores."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from arcforge.datasets.captures import Capture, CaptureSet
from arcforge.datasets.events import UNFAMILIAR, EventExamples, ending, records_in
from arcforge.datasets.splits import Indices, balancing_weights, group_folds
from arcforge.datasets.variations import recorders
from arcforge.evaluation.events import monitor
from arcforge.parallel import parallel_map
from arcforge.progress import track
from arcforge.recipes.incipient_cable.feeders import SimulatedFeeders
from arcforge.recipes.incipient_cable.names import severity_of, simulated_classes
from arcforge.recipes.incipient_cable.settings import ClassifierSettings
from arcforge.recipes.incipient_cable.training import EXAMPLES_SHOWN, remarks_on_groups
from arcforge.simulation import feeder
from arcforge.training.events import REFERENCE, EventLabelling, EventWeights, Pool, as_real
from arcforge.training.examples import TrainingExamples
from arcforge.training.fitting import Regime, fit, seed_torch
from arcforge.training.int8 import Int8Model, float_scores, quantise
from arcforge.training.scores import Evaluation, Score, score
from arcforge.training.trained import TrainedModel
from arcforge_codegen.description import Detector, InputScaling
from arcforge_codegen.front_ends.event import EventFrontEnd

_REGIME = Regime("adamw", 1e-3, 0.0, "one-cycle")
_STEPS_PER_FEEDER = 0.15
_SIMULATED_BATCH = 128
_RECORDED_BATCH, _REPLAYED_BATCH = 16, 48
_MOST_VARIATIONS = 12
_ENOUGH_EXAMPLES = 20_000
# Calling a permanent fault self-clearing is the dangerous error, so such examples are drawn more often.
_PERMANENT_WEIGHT = 2
# In service, a trigger is far more often a load than it is in training.
_NORMAL_LOG_ODDS = 1.5
# A label also stands for a simulated class if the reference gives that so much of its records.
_RESEMBLANCE = 0.3
_FIXED_KINDS = (feeder.NORMAL, feeder.CONSTANT_IMPEDANCE)


@dataclass(frozen=True)
class MonitorTraining:
    """Computes examples once, for any number of fits: no record's features depend on another record."""

    settings: ClassifierSettings
    feeders: SimulatedFeeders
    recorded: CaptureSet
    """Without captures if the project has no recordings."""
    weights_file: Path | None
    workers: int | None

    @property
    def front_end(self) -> EventFrontEnd:
        return self.feeders.front_end

    @cached_property
    def weights(self) -> EventWeights:
        return EventWeights.load(self.weights_file or REFERENCE)

    @cached_property
    def detector(self) -> Detector:
        meanings, count = self.settings.record.class_meanings, len(self.front_end.feature_names)
        severities = [severity_of(meaning) for meaning in meanings.values()]
        normal = severities.index("normal")
        severities = ["harmless" if s == "normal" and n != normal else s for n, s in enumerate(severities)]
        hidden = set(self.front_end.report.values())
        scaling = InputScaling((0,) * count, tuple(0 if n in hidden else 2**16 for n in range(count)))
        return Detector(
            self.front_end, self.recorded.adc, tuple(meanings), 1, scaling, severities=tuple(severities)
        )

    def _main_records(self, count: int, capture: Capture) -> list[tuple[NDArray[np.int16], int, int]]:
        strength, found = self.front_end.report["strength"], []
        for varied in recorders(count, 0, self.settings.seed, self.recorded, capture):
            if rows := [row for _, row in records_in(self.feeders.host, varied.counts, 1)]:
                fresh = [row for row in rows if not row[self.front_end.report["continues"]]]
                found.append((max(fresh, key=lambda row: row[strength]), capture.label, capture.number))
        return found

    @cached_property
    def recorded_examples(self) -> EventExamples:
        """The strongest event of each recording and its variations. Their kinds are the project's classes."""
        captures = self.recorded.captures
        count = int(np.clip(_ENOUGH_EXAMPLES // max(len(captures), 1), 2, _MOST_VARIATIONS))
        work = partial(self._main_records, count)
        found = parallel_map(work, captures, "Computing features", self.workers, in_process=True)
        return EventExamples.of(self.front_end, list(chain.from_iterable(found)))

    def _kinship(self, recorded: EventExamples) -> tuple[NDArray[np.bool_], NDArray[np.float64]]:
        """The right answers for each simulated kind; and each class's score, from those of the kinds."""
        meanings = list(self.settings.record.class_meanings.values())
        allowed = np.zeros((UNFAMILIAR + 1, len(meanings) + 1), bool)
        for number, meaning in enumerate(meanings):
            allowed[list(simulated_classes(meaning)), number] = True
        # Recordings add to what the names say, but never excuse a permanent fault or accuse a healthy feeder.
        is_fixed = np.isin(np.arange(UNFAMILIAR), _FIXED_KINDS) & allowed[:UNFAMILIAR].any(axis=1)
        mixing = allowed[:UNFAMILIAR, :-1].T.astype(float)
        reference = self.weights.suited_to(self.front_end, np.eye(UNFAMILIAR))
        for number in np.unique(recorded.kinds):
            logits = float_scores(reference, as_real(recorded.inputs[recorded.kinds == number]))
            shares = torch.from_numpy(logits).softmax(dim=1).mean(dim=0).numpy()
            allowed[:UNFAMILIAR, number] |= (shares >= _RESEMBLANCE) & ~is_fixed
            mixing[number] += shares * (allowed[:UNFAMILIAR, number] | (meanings[number] == "other"))
        unknown = [number for number, meaning in enumerate(meanings) if meaning == "other"]
        for answers in allowed:
            answers[[*unknown, -1]] |= not answers.any()
        return allowed, mixing / np.maximum(mixing.sum(axis=1, keepdims=True), 1e-9)

    def fit(self, seen: Indices, steps: int | None = None) -> Int8Model:
        """Adapted to the simulated feeders and to the recordings `seen`. With 0 `steps`, not at all."""
        settings, simulated = self.settings, self.feeders.examples
        recorded = self.recorded_examples[np.isin(self.recorded_examples.numbers, seen)]
        allowed, mixing = self._kinship(recorded)
        pools = [Pool(simulated.inputs, allowed[simulated.kinds], np.ones(len(simulated)), _SIMULATED_BATCH)]
        usual_steps = round(_STEPS_PER_FEEDER * settings.simulation.recordings)
        if len(recorded):
            groups = np.array([capture.group for capture in self.recorded.captures])[recorded.numbers]
            is_permanent = np.array(self.detector.severities)[recorded.kinds] == "permanent"
            weights = balancing_weights(recorded.kinds, groups) * np.where(is_permanent, _PERMANENT_WEIGHT, 1)
            answers = np.eye(allowed.shape[1], dtype=bool)[recorded.kinds]
            pools = [
                replace(pools[0], drawn=_REPLAYED_BATCH),
                Pool(recorded.inputs, answers, weights, _RECORDED_BATCH),
            ]
            usual_steps = settings.training.steps // 2
        seed_torch(settings.seed)
        network = self.weights.suited_to(self.front_end, mixing)
        if steps := usual_steps if steps is None else steps:
            fit(network, EventLabelling(pools), _REGIME, steps, "Adapting")
            last: Any = network[-1]
            last.bias.data[self.detector.severities.index("normal")] += _NORMAL_LOG_ODDS
        calibration = as_real(
            np.concatenate([simulated.inputs[:: len(simulated) // 1500 + 1], recorded.inputs[::4]])
        )
        return quantise(network.eval(), self.detector, calibration, settings.seed)

    def verdicts(self, model: Int8Model, captures: Sequence[Capture]) -> list[Any]:
        """The truth, the label that `detect` gives, and any float network's label of the same record."""
        classes, labels, rows = model.detector.classes, [], []
        for capture in captures:
            result = monitor(capture.name, [capture.counts], model.detector, model.host)
            labels.append(classes.index(result.label))
            rows.append(result.features.get(result.record, next(iter(result.features.values()), None)))
        truth, floats = np.array([capture.label for capture in captures]), None
        if model.network:
            floats, triggered = np.array(labels), [n for n, row in enumerate(rows) if row is not None]
            if triggered:
                logits = model.float_scores(np.array([rows[n] for n in triggered])[:, None])[:, 0]
                floats[triggered] = logits.argmax(axis=1)
        return [truth, np.array(labels), floats]

    def simulated_scores(self, model: Int8Model) -> Iterator[Score]:
        for description, captures in self.feeders.tests():
            yield score("simulated", description, model.detector.classes, *self.verdicts(model, captures))

    def cross_validated(self, groups: Indices | None = None) -> Evaluation:
        """In folds by the recordings' own groups, unless others are given."""
        captures = self.recorded.captures
        labels, own_groups = np.array([(capture.label, capture.group) for capture in captures]).T
        groups = own_groups if groups is None else groups
        folds, columns = group_folds(labels, groups, self.settings.data.folds, self.settings.seed), []
        for fold, (seen, unseen) in enumerate(track(folds, "Cross-validating", len(folds))):
            held_out = [captures[number] for number in unseen]
            names = [capture.name for capture in held_out]
            columns.append([*self.verdicts(self.fit(seen), held_out), [fold] * len(unseen), names])
        evaluation = Evaluation(
            scores=[], remarks=remarks_on_groups(self.settings, labels, groups, len(folds))
        )
        if folds:
            description = (
                f"{len(labels):,} records of {len(set(groups)):,} groups, in {len(folds)} folds by group"
            )
            joined = map(np.concatenate, zip(*columns, strict=True))
            evaluation.scores.append(score("measured", description, self.detector.classes, *joined))
        return evaluation

    def _remarks(self) -> Iterator[str]:
        record, captures = self.settings.record, self.recorded.captures
        feeders = sum(training["drawn"] for training in self.weights.provenance)
        learnt = "every group of the recordings" if captures else "simulated feeders alone"
        yield f"The monitor began with weights from {feeders:,} feeders, and was adapted to {learnt}."
        if not captures:
            return
        kinds = ", ".join(f"{name} as {kind}" for name, kind in record.channel_kinds.items())
        yield f"It reads {kinds}. record.kinds corrects that."
        if unknown := ", ".join(
            name for name, meaning in record.class_meanings.items() if meaning == "other"
        ):
            yield f"No alarm is raised, and nothing counted, for {unknown}: give record.meanings for that."
        framed = set(self.recorded_examples.numbers.tolist())
        missed = [
            c.name
            for c in captures
            if c.number not in framed and self.detector.severities[c.label] != "normal"
        ]
        if missed:
            yield f"Nothing triggers in {len(missed)} recordings, such as {missed[0]}; they read as normal."

    def trained(self) -> TrainedModel:
        captures = self.recorded.captures
        model = self.fit(np.arange(len(captures)))
        if captures:
            evaluation, shown = self.cross_validated(), captures
        else:
            evaluation, shown = Evaluation(scores=list(self.simulated_scores(model))), self.feeders.unseen
        evaluation.remarks += self._remarks()
        examples, window = {}, self.front_end.window_frames
        for first in np.unique([capture.label for capture in shown], return_index=True)[1][:EXAMPLES_SHOWN]:
            capture = shown[first]
            counts = np.concatenate([capture.counts, ending(capture.counts, self.front_end)])
            ended = min(
                monitor(capture.name, [capture.counts], self.detector, model.host).features, default=3
            )
            note = f" (trained on as {self.detector.classes[capture.label]})" if captures else ""
            examples[capture.name + note] = counts[: (ended + 1) * window]
        known = max(
            examples.values(), key=lambda counts: (model.host.run(counts).features.any(), -len(counts))
        )
        return model.finished(evaluation, known, examples)

    def examples(self, most: int) -> TrainingExamples:
        """The recordings' events, or else the simulated ones that belong to one class."""
        found, labels = self.recorded_examples, self.recorded_examples.kinds
        groups = np.array([capture.group for capture in self.recorded.captures], np.int64)[found.numbers]
        if not self.recorded.captures:
            answers = self._kinship(found)[0][self.feeders.examples.kinds, :-1]
            found = self.feeders.examples[is_plain := answers.sum(axis=1) == 1]
            labels, groups = answers[is_plain].argmax(axis=1), found.numbers
        chosen = np.random.default_rng(self.settings.seed).permutation(len(found))[:most]
        inputs = as_real(found.inputs[chosen]).astype(np.float16)
        return TrainingExamples(inputs, labels[chosen], groups[chosen], self.detector.classes)
