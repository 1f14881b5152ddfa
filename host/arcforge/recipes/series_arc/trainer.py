"""Fitting and quantising an arc network on a chosen part of the data."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from functools import partial

import numpy as np

from arcforge.datasets.captures import UNLABELLED, CaptureSet
from arcforge.datasets.features import FeatureSet, featurise
from arcforge.datasets.simulated import CAPTURE_HALF_CYCLES
from arcforge.datasets.splits import Indices, Split
from arcforge.datasets.variations import excerpts, excerpts_each
from arcforge.recipes.series_arc.settings import ArcSettings
from arcforge.simulation.measurement import MeasurementChain
from arcforge.training.fitting import seed_torch
from arcforge.training.int8 import CALIBRATION_EXAMPLES, Int8Model, quantise
from arcforge.training.networks.grades import HEALTHY_WEIGHT, GradeNetwork, fit_grades, grade_targets
from arcforge.training.scaling import as_real, fit_scaling, histories, scale
from arcforge.training.thresholds import with_thresholds
from arcforge_codegen.description import Detector, FrontEnd, Grade
from arcforge_codegen.host import HostFrontEnd

_ADAPTING_RATE_SCALE = 0.1
_RECORDED_SHARE = 0.25
_SCALING_CAPTURES = 4000
_EXCERPTS = 4000


@dataclass(frozen=True)
class ArcJob:
    settings: ArcSettings
    chain: MeasurementChain
    front_end: FrontEnd
    window: str
    grades: dict[float, Grade]
    """By the least arc current of each."""
    nuisance_share: float
    new_network: Callable[[int, int], GradeNetwork]
    """Takes the counts of features and of grades."""

    def excerpts(self, recordings: CaptureSet, front_end: HostFrontEnd, workers: int | None) -> FeatureSet:
        each = excerpts_each(_EXCERPTS, recordings)
        vary = partial(excerpts, each, CAPTURE_HALF_CYCLES * self.chain.window_frames, self.settings.seed)
        return featurise(recordings.one_by_one(), front_end, workers, vary)


class ArcTrainer:
    """Holds the simulated captures and then the recordings' excerpts in one array, and picks by index."""

    def __init__(self, job: ArcJob, simulated: FeatureSet, recorded: FeatureSet) -> None:
        split = Split.of_circuits(simulated.numbers)
        self.train, self.validation, self.test = map(np.flatnonzero, vars(split).values())
        self.recorded = len(simulated) + np.arange(len(recorded))
        self.data = FeatureSet.joined([simulated, recorded]) if len(recorded) else simulated
        self.job, self.rng = job, np.random.default_rng(job.settings.seed)
        # The scaling is that of what the first network learns from, which every adapted one keeps.
        sample = self.data[(self.train if len(simulated) else self.recorded)[:_SCALING_CAPTURES]]
        self.scaling = fit_scaling(job.front_end, sample.features[sample.labels != UNLABELLED])
        self.inputs = scale(self.data.features, self.scaling)
        self.targets = grade_targets(self.data, list(job.grades))

    def fitted(self, captures: Indices, description: str) -> GradeNetwork:
        settings = self.job.settings
        seed_torch(settings.seed)
        network = self.job.new_network(self.inputs.shape[2], len(self.job.grades))
        order = np.concatenate([self.rng.permutation(captures) for _ in range(settings.training.epochs)])
        fit_grades(network, self.inputs, self.targets, order, description)
        return network

    def learnt(self, base: GradeNetwork | None, recorded: Indices, description: str) -> GradeNetwork:
        """`base` adapted to these excerpts, with simulated circuits mixed in so that it forgets none."""
        if base is None:
            return self.fitted(recorded, description)
        order = self.rng.choice(self.train, base.adapting_captures)
        # The loss already favours healthy windows, and a few recordings must not outvote the arcs.
        weights = np.where((self.targets[recorded] > 0).any(axis=(1, 2)), 1, 1 / HEALTHY_WEIGHT)
        is_recorded = self.rng.random(len(order)) < _RECORDED_SHARE * weights.mean()
        order[is_recorded] = self.rng.choice(recorded, is_recorded.sum(), p=weights / weights.sum())
        network = deepcopy(base)
        fit_grades(network, self.inputs, self.targets, order, description, _ADAPTING_RATE_SCALE)
        return network

    def detector(self, history: int) -> Detector:
        job = self.job
        classes = ("normal", *(f"arc from {amps:g} A" if amps else "arc" for amps in job.grades))
        return Detector(
            job.front_end, job.chain.adc, classes, history, self.scaling, tuple(job.grades.values())
        )

    def quantised(self, network: GradeNetwork, recorded: Indices) -> Int8Model:
        """Calibrated on the training circuits and these excerpts. The validation ones set thresholds."""
        job = self.job
        captures = self.rng.choice(np.concatenate([self.train, recorded]), CALIBRATION_EXAMPLES)
        windows = self.rng.integers(self.inputs.shape[1], size=len(captures))
        inputs = histories(self.inputs[captures], network.history)[np.arange(len(captures)), windows]
        detector = self.detector(network.history)
        model = quantise(
            network.for_one_window(), detector, as_real(job.front_end, inputs), job.settings.seed
        )
        return with_thresholds(model, self.data[self.validation], job.nuisance_share)
