"""How well a model did, in the form that is stored with it and reported."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from arcforge.training.trip_scores import TripScores

_WORST_LISTED = 10

Confusion = list[list[int]]
"""Rows are the truth, and columns the verdict."""


def confusion_of(truth: NDArray[np.integer], verdicts: NDArray[np.integer], classes: int) -> Confusion:
    return np.bincount(truth * classes + verdicts, minlength=classes**2).reshape(classes, classes).tolist()


def accuracy_of(confusion: Confusion) -> float:
    return float(np.trace(confusion) / np.sum(confusion))


class Score(BaseModel):
    """The int8 network in the generated C, beside the float one, on data that training did not see."""

    basis: Literal["simulated", "measured"]
    description: str
    classes: list[str]
    confusion: Confusion
    """Of the int8 network."""
    float_accuracy: float | None
    """None for a user's own model."""
    fold_accuracies: list[float] = []
    worst: dict[str, float] = {}
    """The share of wrong verdicts on the worst recordings, by name."""

    @property
    def accuracy(self) -> float:
        return accuracy_of(self.confusion)

    @property
    def recalls(self) -> dict[str, float]:
        rows = enumerate(zip(self.classes, self.confusion, strict=True))
        return {name: row[index] / sum(row) for index, (name, row) in rows if sum(row)}

    @property
    def balanced_accuracy(self) -> float:
        return float(np.mean(list(self.recalls.values())))


class LeftOut(BaseModel):
    """Shares of simulated windows that a float network flags, on a family that it was not trained on."""

    family: str
    arcs_flagged: float
    healthy_flagged: float


class Evaluation(BaseModel):
    scores: list[Score]
    left_out: list[LeftOut] = []
    remarks: list[str] = []
    trips: TripScores | None = None
    """Of a staged detector that learnt from recordings."""


def score(
    basis: Literal["simulated", "measured"],
    description: str,
    classes: Sequence[str],
    truth: NDArray[np.integer],
    int8_labels: NDArray[np.integer],
    float_labels: NDArray[np.integer] | None,
    folds: NDArray[np.integer] | None = None,
    names: NDArray[np.str_] | None = None,
) -> Score:
    """Every array has an entry for each verdict; `names` says which recording it is from."""
    wrong = truth != int8_labels

    def error_shares(keys: NDArray[np.generic] | None) -> dict[str, float]:
        if keys is None:
            return {}
        unique, index = np.unique(keys, return_inverse=True)
        return dict(zip(map(str, unique), np.bincount(index, wrong) / np.bincount(index), strict=True))

    worst = sorted(error_shares(names).items(), key=lambda item: -item[1])[:_WORST_LISTED]
    return Score(
        basis=basis,
        description=description,
        classes=list(classes),
        confusion=confusion_of(truth.astype(int), int8_labels.astype(int), len(classes)),
        float_accuracy=None if float_labels is None else float(np.mean(truth == float_labels)),
        fold_accuracies=[1 - share for share in error_shares(folds).values()],
        worst={name: share for name, share in worst if share},
    )
