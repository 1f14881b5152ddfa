"""Choosing each grade's threshold on validation circuits."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from arcforge_codegen.description import Grade

_TAIL_SHARE = 0.01
_LEAST_TAIL = 10
_FEW = 5
_LEAST = 0.4


def _tripping_level(logits: NDArray[np.float32], grade: Grade) -> NDArray[np.float32]:
    """For each capture, the highest threshold at which it would trip if it went on as it is."""
    span = min(grade.span_windows, logits.shape[1])
    verdicts = math.ceil(grade.verdicts * span / grade.span_windows)
    spans = np.lib.stride_tricks.sliding_window_view(logits, span, axis=1)
    return np.partition(spans, -verdicts, axis=2)[..., -verdicts].max(axis=1)


def _exceeded_by(levels: NDArray[np.float32], share: float) -> float:
    """So few captures lie that far out that their own quantile would jump from seed to seed. An
    exponential fitted to the tail is steadier."""
    tail = max(_LEAST_TAIL, round(_TAIL_SHARE * len(levels)))
    start, *highest = np.sort(levels)[-tail - 1 :]
    return float(start + (np.mean(highest) - start) * math.log(tail / len(levels) / share))


def choose_margins(
    logits: NDArray[np.float32], targets: NDArray[np.int8], grades: Sequence[Grade], nuisance_share: float
) -> list[float]:
    """One logit for all grades, at which about `nuisance_share` of the healthy captures would trip.

    A grade that trips on a few verdicts has none to spare, so it gets a lower one if healthy captures
    allow that. None is so low that an arc is hardly more likely than not.
    """
    healthy = logits[(targets[..., 0] < 0).all(axis=1)]
    if len(healthy) <= _LEAST_TAIL:
        return [_LEAST] * len(grades)
    levels = np.array([_tripping_level(healthy[..., index], grade) for index, grade in enumerate(grades)])
    common = _exceeded_by(levels.max(axis=0), nuisance_share)
    return [
        max(_LEAST, min(common, _exceeded_by(own, nuisance_share / 3)) if grade.verdicts <= _FEW else common)
        for grade, own in zip(grades, levels, strict=True)
    ]
