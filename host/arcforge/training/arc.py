"""Training an arc detector on simulated circuits, on recordings, or on both."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import GroupKFold

from arcforge.errors import InputError
from arcforge.export import export_onnx, export_tflite
from arcforge.project.settings import ArcSettings
from arcforge.recordings.arc_input import LABELS
from arcforge.simulation.examples import example_streams, known_arc
from arcforge.simulation.loads import FAMILIES
from arcforge.simulation.rig import Rig
from arcforge.training import arc_network
from arcforge.training.arc_network import HISTORY, ArcNetwork, grade_targets, histories
from arcforge.training.margins import choose_margins
from arcforge.training.measured import Take, excerpts
from arcforge.training.scaling import STEPS_PER_DEVIATION, fit_scaling, scale
from arcforge.training.scores import Evaluation, LeftOut, Score, score
from arcforge.training.simulated import SimulatedSet, featurise
from arcforge.training.trained import TrainedModel
from arcforge_codegen.description import Detector, FrontEnd, Grade
from arcforge_codegen.host import HostDetector, HostFrontEnd
from arcforge_codegen.library import generate_library
from arcforge_codegen.network import read_network

_CALIBRATION_WINDOWS = 4000
_ADAPTING_PACE = 0.1
_ADAPTING_CAPTURES = 48_000
_RECORDED_SHARE = 0.25


@dataclass(frozen=True)
class _Candidate:
    detector: Detector
    tflite: bytes
    calibration: NDArray[np.float32]
    margins: list[float]
    """As logits, for the float network."""


class _Trainer:
    """Holds the simulated captures and then the recordings' excerpts in one array, and picks by index."""

    def __init__(
        self,
        settings: ArcSettings,
        rig: Rig,
        front_end: HostFrontEnd,
        grades: dict[float, Grade],
        nuisance_share: float,
        simulated: SimulatedSet,
        takes: Sequence[Take],
    ) -> None:
        self.settings, self.rig, self.simulated, self.takes = settings, rig, simulated, takes
        self.nuisance_share = nuisance_share
        self.rng = np.random.default_rng(settings.seed)
        features, arc_amps = simulated.features, simulated.arc_amps
        self.take_of_excerpt = np.empty(0, np.int64)
        if takes:
            recorded, recorded_amps, self.take_of_excerpt = excerpts(takes, rig, front_end, self.rng)
            features, arc_amps = (
                np.concatenate([features, recorded]),
                np.concatenate([arc_amps, recorded_amps]),
            )
        sample = (simulated.train if len(simulated) else np.arange(len(features)))[:4000]
        scaling = fit_scaling(features[sample][~np.isnan(arc_amps[sample])])
        self.inputs = scale(features, scaling)
        self.targets = grade_targets(arc_amps, list(grades))
        classes = ("normal", *(f"arc from {amps:g} A" if amps else "arc" for amps in grades))
        self.detector = Detector(front_end.front_end, rig.adc, classes, HISTORY, scaling, (*grades.values(),))

    def fitted(self, captures: NDArray[np.int64], description: str) -> ArcNetwork:
        training = self.settings.training
        grades = len(self.detector.grades)
        network = ArcNetwork(self.inputs.shape[2], training.filters, grades, self.settings.seed)
        order = np.concatenate([self.rng.permutation(captures) for _ in range(training.epochs)])
        arc_network.fit(network, self.inputs, self.targets, order, 1.0, description)
        return network

    def with_takes(self, base: ArcNetwork | None, takes: Sequence[int], description: str) -> ArcNetwork:
        """`base` adapted to these takes, with simulated circuits mixed in so that it forgets none."""
        recorded = len(self.simulated) + np.flatnonzero(np.isin(self.take_of_excerpt, takes))
        if base is None:
            return self.fitted(recorded, description)
        order = self.rng.choice(self.simulated.train, _ADAPTING_CAPTURES)
        is_recorded = self.rng.random(len(order)) < _RECORDED_SHARE
        order[is_recorded] = self.rng.choice(recorded, is_recorded.sum())
        network = deepcopy(base)
        arc_network.fit(network, self.inputs, self.targets, order, _ADAPTING_PACE, description)
        return network

    def margins(self, network: ArcNetwork, validation: NDArray[np.int64]) -> list[float]:
        logits = network.logits(self.inputs[validation])
        return choose_margins(logits, self.targets[validation], self.detector.grades, self.nuisance_share)

    def quantised(self, network: ArcNetwork) -> _Candidate:
        pool = self.simulated.train if len(self.simulated) else len(self.inputs)
        windows = histories(self.inputs[self.rng.choice(pool, _CALIBRATION_WINDOWS)])
        chosen = windows[np.arange(len(windows)), self.rng.integers(windows.shape[1], size=len(windows))]
        calibration = (chosen / STEPS_PER_DEVIATION).astype(np.float32)
        tflite = export_tflite(network.for_one_window(), calibration, 1 / STEPS_PER_DEVIATION)

        margins = self.margins(network, self.simulated.validation)
        step = read_network(tflite).output_scale
        pairs = zip(self.detector.grades, margins, strict=True)
        grades = tuple(replace(grade, margin=round(margin / step + 0.5)) for grade, margin in pairs)
        return _Candidate(replace(self.detector, grades=grades), tflite, calibration, margins)

    def score_simulated(self, network: ArcNetwork, candidate: _Candidate, host: HostDetector) -> Score:
        inputs, targets = self.inputs[self.simulated.test], self.targets[self.simulated.test][..., 0]
        known = targets != 0
        scores = host.score(histories(inputs)[known]).astype(int)
        steps = [grade.margin for grade in candidate.detector.grades]
        return score(
            "simulated",
            f"half-cycles of {len(inputs):,} simulated circuits that training never saw",
            LABELS,
            truth=targets[known] > 0,
            int8_labels=(scores[:, 1:] - scores[:, :1] >= steps).any(axis=1),
            float_labels=(network.logits(inputs)[known] > candidate.margins).any(axis=1),
        )

    def cross_validate(self, base: ArcNetwork | None, groups: list[str]) -> Score:
        folds = GroupKFold(min(self.settings.data.folds, len(set(groups))))
        columns = []
        for fold, (seen, unseen) in enumerate(folds.split(groups, groups=groups)):
            network = self.with_takes(base, seen, f"Cross-validating, fold {fold + 1} of {folds.n_splits}")
            candidate = self.quantised(network)
            host = HostDetector(generate_library(candidate.detector, candidate.tflite))
            for take in (self.takes[index] for index in unseen):
                verdicts = host.run(self.rig.adc.counts(take.amperes))
                logits = network.logits(scale(verdicts.features, self.detector.scaling)[None])[0]
                parts = (
                    take.is_arc > 0,
                    verdicts.labels > 0,
                    (logits > candidate.margins).any(axis=1),
                    fold,
                    take.name,
                )
                columns.append([part[~np.isnan(take.is_arc)] for part in np.broadcast_arrays(*parts)])
        description = f"half-cycles of the recordings, in {folds.n_splits} folds by group"
        return score("measured", description, LABELS, *map(np.concatenate, zip(*columns, strict=True)))

    def leave_out(self, family: str) -> LeftOut:
        simulated = self.simulated
        present, main = simulated.with_family(family)
        network = self.fitted(simulated.train[~present[simulated.train]], f"Training without {family}")
        margins = self.margins(network, simulated.validation[~present[simulated.validation]])
        flagged = np.asarray((network.logits(self.inputs[main]) > margins).any(axis=2))
        targets = self.targets[main][..., 0]
        is_healthy = (targets < 0).all(axis=1)
        return LeftOut(
            family=family,
            arcs_flagged=flagged[targets > 0].sum() / max((targets > 0).sum(), 1),
            healthy_flagged=flagged[is_healthy].sum() / max(flagged[is_healthy].size, 1),
        )


def train_arc_detector(
    settings: ArcSettings,
    rig: Rig,
    front_end: FrontEnd,
    grades: dict[float, Grade],
    nuisance_share: float,
    shards: Sequence[Path],
    takes: Sequence[Take],
    workers: int | None = None,
) -> TrainedModel:
    if not shards and not all(any((take.is_arc == label).any() for take in takes) for label in (0, 1)):
        raise InputError(
            "simulation.circuits is 0, so data.manifests must list both normal and arc recordings"
        )
    host_front_end = HostFrontEnd(front_end)
    simulated = featurise(shards, host_front_end, workers)
    trainer = _Trainer(settings, rig, host_front_end, grades, nuisance_share, simulated, takes)

    evaluation = Evaluation(scores=[])
    network = trainer.fitted(simulated.train, "Training") if shards else None
    if takes:
        groups = [take.group for take in takes]
        if len(set(groups)) > 1:
            evaluation.scores.append(trainer.cross_validate(network, groups))
        else:
            evaluation.remarks.append("The recordings form one group, so none could be held out and scored.")
        # The model that ships learns from every group: a held-out nuisance load would stay uncured.
        network = trainer.with_takes(network, range(len(takes)), "Training on all recordings")
    assert network is not None

    candidate = trainer.quantised(network)
    host = HostDetector(generate_library(candidate.detector, candidate.tflite))
    if shards:
        evaluation.scores.insert(0, trainer.score_simulated(network, candidate, host))
    if shards and settings.training.leave_out_families:
        evaluation.left_out = [trainer.leave_out(family) for family in FAMILIES]
    recorded_arcs = (
        rig.adc.counts(take.amperes[window * rig.window_frames :][: rig.rate_hz])
        for take in takes
        for window in np.flatnonzero(take.is_arc == 1)[:1]
    )
    return TrainedModel(
        candidate.detector,
        candidate.tflite,
        export_onnx(network.for_one_window(), candidate.calibration[:256]),
        evaluation,
        known_arc(rig, host, recorded_arcs),
        example_streams(rig),
    )
