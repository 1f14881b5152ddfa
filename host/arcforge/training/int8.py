"""The one way from a fitted network to its int8 model, its C on this computer, and the stored model."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from arcforge.export import export_onnx, export_tflite
from arcforge.training.scaling import STEPS_PER_DEVIATION, as_real, histories, scale
from arcforge.training.scores import Evaluation
from arcforge.training.trained import NO_LEVELS, Levels, TrainedModel
from arcforge_codegen.description import Detector
from arcforge_codegen.host import HostDetector, HostNetwork
from arcforge_codegen.library import generate_library
from arcforge_codegen.network import read_network

CALIBRATION_EXAMPLES = 4096

_AT_ONCE = 256


def float_scores(network: nn.Module, inputs: NDArray[np.float32]) -> NDArray[np.float32]:
    """Of `(examples, length, channels)`."""
    with torch.no_grad():
        parts = torch.from_numpy(inputs).transpose(1, 2).split(_AT_ONCE)
        return torch.cat([network.eval()(part).flatten(1) for part in parts]).numpy()


@dataclass(frozen=True)
class Int8Model:
    detector: Detector
    tflite: bytes
    network: nn.Sequential | None = None
    """In floating point. A user's own model has none, and no calibration."""
    calibration: NDArray[np.float32] | None = None
    healthy_levels: Levels = field(default_factory=NO_LEVELS.copy)

    @cached_property
    def host(self) -> HostDetector:
        return HostDetector(generate_library(self.detector, self.tflite))

    @cached_property
    def output_scale(self) -> float:
        return read_network(self.tflite).output_scale

    def _by_window(
        self, score: Callable[[NDArray[np.int8]], NDArray[np.number]], features: NDArray[np.int16], zero: int
    ) -> NDArray[np.number]:
        parts = []
        for start in range(0, len(features), _AT_ONCE):
            rows = scale(features[start : start + _AT_ONCE], self.detector.scaling, zero)
            inputs = histories(rows, self.detector.history, zero)
            parts.append(score(inputs.reshape(-1, *inputs.shape[2:])))
        return np.concatenate(parts).reshape(*features.shape[:2], -1)

    def scores(self, features: NDArray[np.int16]) -> NDArray[np.number]:
        """The generated C's outputs at each window of `(captures, windows, features)`."""
        network = read_network(self.tflite)
        return self._by_window(
            HostNetwork(network, network.sources()).score, features, network.input_zero_point
        )

    def float_scores(self, features: NDArray[np.int16]) -> NDArray[np.number]:
        network, front_end = self.network, self.detector.front_end
        assert network is not None
        return self._by_window(lambda steps: float_scores(network, as_real(front_end, steps)), features, 0)

    def finished(
        self, evaluation: Evaluation, known_input: NDArray[np.int16], examples: dict[str, NDArray[np.int16]]
    ) -> TrainedModel:
        assert self.network is not None and self.calibration is not None
        onnx = export_onnx(self.network, self.calibration[:_AT_ONCE])
        return TrainedModel(
            self.detector, self.tflite, onnx, evaluation, known_input, examples, self.healthy_levels
        )


def quantise(network: nn.Sequential, detector: Detector, inputs: NDArray[np.float32], seed: int) -> Int8Model:
    """Calibrated on a sample of `inputs`, which must be of the training data."""
    calibration = inputs[np.random.default_rng(seed).permutation(len(inputs))[:CALIBRATION_EXAMPLES]]
    plain = nn.Sequential(*network)
    return Int8Model(detector, export_tflite(plain, calibration, 1 / STEPS_PER_DEVIATION), plain, calibration)
