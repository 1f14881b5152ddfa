"""Standardising features into the network's int8 input."""

import numpy as np
from numpy.typing import NDArray

from arcforge_codegen.description import InputScaling

STEPS_PER_DEVIATION = 32
"""So int8 spans four standard deviations to each side."""


def fit_scaling(rows: NDArray[np.int16]) -> InputScaling:
    """From `(windows, features)` of the training set."""
    sample = rows[:: len(rows) // 100_000 + 1].astype(np.float64)
    gains = 2**16 * STEPS_PER_DEVIATION / np.maximum(sample.std(axis=0), 1.0)
    return InputScaling(tuple(map(round, sample.mean(axis=0))), tuple(map(round, gains)))


def scale(features: NDArray[np.int16], scaling: InputScaling) -> NDArray[np.int8]:
    inputs = np.empty(features.shape, np.int8)
    for column, (offset, gain) in enumerate(zip(scaling.offsets, scaling.gains, strict=True)):
        scaled = ((features[..., column].astype(np.int64) - offset) * gain + 2**15) >> 16
        inputs[..., column] = np.clip(scaled, -128, 127)
    return inputs
