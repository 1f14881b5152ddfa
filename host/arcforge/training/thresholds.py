"""Choosing each grade's threshold on healthy validation captures."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from arcforge.training.trained import NO_LEVELS, Levels
from arcforge_codegen.description import Detector, Grade
from arcforge_codegen.network import read_network

if TYPE_CHECKING:
    # They import torch, which a change of sensitivity does without.
    from arcforge.datasets.features import FeatureSet
    from arcforge.training.int8 import Int8Model

_TAIL_SHARE = 0.01
_LEAST_TAIL = 10
_FEW = 5
_LEAST = 0.4
_HEAVIER = 0.7
_MOST_RAISE = 3.0
# A trip logit is validated on circuits that are three times as long as the others. Its training
# already weighs false trips more, so a threshold below 0 is of use.
_TRIP_SHARE_FACTOR, _LEAST_TRIP = 3, -3.0


def _tripping_level(logits: NDArray[np.floating], grade: Grade) -> NDArray[np.floating]:
    """For each capture, the highest threshold at which it would trip if it went on as it is."""
    span = min(grade.span_windows, logits.shape[1])
    verdicts = math.ceil(grade.verdicts * span / grade.span_windows)
    spans = np.lib.stride_tricks.sliding_window_view(logits, span, axis=1)
    return np.partition(spans, -verdicts, axis=2)[..., -verdicts].max(axis=1)


def _exceeded_by(levels: NDArray[np.floating], share: float) -> float:
    """So few captures lie that far out that their own quantile would jump from seed to seed. An
    exponential fitted to the tail is steadier."""
    tail = max(_LEAST_TAIL, round(_TAIL_SHARE * len(levels)))
    start, *highest = np.sort(levels)[-tail - 1 :]
    return float(start + (np.mean(highest) - start) * math.log(tail / len(levels) / share))


def tripping_levels(logits: NDArray[np.floating], grades: Sequence[Grade]) -> Levels:
    """Of `(captures, windows, grades)`. A grade that only names windows has none."""
    columns = [_tripping_level(logits[..., n], grade) for n, grade in enumerate(grades) if grade.verdicts]
    return np.column_stack(columns).astype(np.float32)


def choose_margins(
    healthy: Levels, grades: Sequence[Grade], nuisance_share: float, least: float = _LEAST
) -> list[float]:
    """A logit for each grade, such that about `nuisance_share` of these captures would trip.

    The lightest grade counts longest and must find the faintest arcs, so it is the most sensitive. A grade
    that trips on a few verdicts has none to spare, so it gets a lower one if healthy captures allow that.
    None is below `least`, where an arc is hardly more likely than not.
    """
    if len(healthy) <= _LEAST_TAIL:
        return [_LEAST] * len(grades)
    above_lightest = _HEAVIER * (np.arange(len(grades)) > 0)
    margins = _exceeded_by((healthy - above_lightest).max(axis=1), nuisance_share) + above_lightest
    for index, grade in enumerate(grades):
        if grade.verdicts <= _FEW:
            margins[index] = min(margins[index], _exceeded_by(healthy[:, index], nuisance_share / 3))
    return [max(least, float(margin)) for margin in margins]


def leads(scores: NDArray[np.number]) -> NDArray[np.float32]:
    """By how much each grade's score exceeds the normal score."""
    return np.subtract(scores[..., 1:], scores[..., :1], dtype=np.float32)


def levels_of(model: "Int8Model", scores: NDArray[np.number]) -> Levels:
    """From the outputs of the int8 network, so that the trained model and a user's own are treated alike."""
    return tripping_levels(model.output_scale * leads(scores), model.detector.grades)


def with_margins(
    detector: Detector,
    tflite: bytes,
    healthy: Levels,
    nuisance_share: float,
    sensitivity: float | None = None,
) -> Detector:
    """`sensitivity` is given where `healthy` is of recordings alone.

    A lab's few loads cannot vouch for all, so they only raise the threshold, from the logit at which the odds
    of an arc are in inverse proportion to the sensitivity. One odd load must not make it deaf either.
    """
    grades, step = detector.grades, read_network(tflite).output_scale
    # A grade that only names windows comes before that of a trip logit.
    naming = sum(grade.verdicts == 0 for grade in grades)
    share, least = (_TRIP_SHARE_FACTOR * nuisance_share, _LEAST_TRIP) if naming else (nuisance_share, _LEAST)
    margins = choose_margins(healthy, grades[naming:], share, least if sensitivity is None else -math.inf)
    if sensitivity is not None:
        least = _LEAST - math.log(sensitivity)
        raised = np.clip(margins, least, least + _MOST_RAISE).tolist()
        margins = raised if len(healthy) > _LEAST_TAIL else [least] * len(margins)
    margins = [_LEAST] * naming + margins
    # Two int8 scores differ by at most 255.
    steps = [min(round(margin / step + 0.5), 256) for margin in margins]
    return replace(detector, grades=tuple(replace(g, margin=n) for g, n in zip(grades, steps, strict=True)))


def thresholded(
    model: "Int8Model", healthy: Levels, nuisance_share: float, sensitivity: float | None = None
) -> "Int8Model":
    """It keeps the levels, if they are enough to set thresholds by, for a change of sensitivity."""
    detector = with_margins(model.detector, model.tflite, healthy, nuisance_share, sensitivity)
    return replace(
        model, detector=detector, healthy_levels=healthy if len(healthy) > _LEAST_TAIL else NO_LEVELS
    )


def with_thresholds(model: "Int8Model", validation: "FeatureSet", nuisance_share: float) -> "Int8Model":
    healthy = validation.features[(validation.labels == 0).all(axis=1)]
    levels = levels_of(model, model.scores(healthy)) if len(healthy) else NO_LEVELS
    return thresholded(model, levels, nuisance_share)
