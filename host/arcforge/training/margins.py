"""Choosing each grade's threshold on validation circuits."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from arcforge.project.settings import Training
from arcforge_codegen.description import Grade


def choose_margins(
    logits: NDArray[np.float32], targets: NDArray[np.int8], grades: Sequence[Grade], training: Training
) -> list[float]:
    if not len(logits):
        return [0.0] * len(grades)
    healthy = logits[(targets[..., 0] < 0).all(axis=1)]
    return [float(np.quantile(healthy[..., 0], 0.997))] * len(grades)
