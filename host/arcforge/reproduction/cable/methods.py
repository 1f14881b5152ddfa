"""Each method of the paper's tables, and ours: one training, scored on the test records."""

import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import confusion_matrix
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from arcforge.reproduction.cable.data import LEVELS, Windows
from arcforge.reproduction.results import Trial
from arcforge.training.classifier_cable import Examples, fit, predict, published_network
from arcforge.training.classifier_feeder import fit_int8

VERSION = 1
"""Rises with any change to a method, so that stored trainings are made again."""

# Scoring a raw record costs far more than scoring its features. 5 shares no factor with the
# six classes, so each keeps its share.
_RAW_VALIDATION_STRIDE = 5


@dataclass(frozen=True)
class Size:
    recordings: int
    published_steps: int
    raw_steps: int
    tuned_steps: int


FULL = Size(16_800, 40_000, 2500, 8000)
QUICK = Size(480, 1500, 20, 200)


def _confusions(truth: NDArray[np.integer], verdicts: NDArray[np.integer], levels: int) -> list[Any]:
    parts = zip(np.split(truth, levels), np.split(verdicts, levels), strict=True)
    return [confusion_matrix(*part).tolist() for part in parts]


def _paper_cnn(windows: Windows, size: Size, seed: int, *, raw: bool, clean_only: bool) -> Trial:
    split = windows.by_recording
    train, validation = (
        np.flatnonzero(part & windows.clean if clean_only else part)
        for part in (split.train, split.validation)
    )
    if raw:
        values = windows.counts.astype(np.float32)
        values /= values.std(axis=1, keepdims=True)
        validation = validation[::_RAW_VALIDATION_STRIDE]
    else:
        values = StandardScaler().fit(windows.vmd[train]).transform(windows.vmd).astype(np.float32)
    examples = Examples(values[:, :, None], windows.labels)
    steps = size.raw_steps if raw else size.published_steps
    fitted = fit(published_network, examples[train], examples[validation], steps, seed, plain_sgd=not raw)
    test = examples[split.test]
    confusions = _confusions(test.labels, predict(fitted.network, test.inputs), LEVELS)
    return Trial(confusions=confusions, cpu_seconds=fitted.seconds, curve=fitted.curve)


def _tuned(windows: Windows, size: Size, seed: int, *, by_window: bool) -> Trial:
    split = windows.by_window if by_window else windows.by_recording
    model = fit_int8(
        windows.front_end, windows.adc, windows.waveforms, windows.labels, split, size.tuned_steps, seed
    )
    verdicts = model.host().run(windows.counts[split.test].ravel())
    confusions = _confusions(windows.labels[split.test], verdicts.labels, LEVELS)
    return Trial(confusions=confusions, cpu_seconds=model.fit.seconds, curve=model.fit.curve)


def _baseline(build: Callable[[int], Any], windows: Windows, size: Size, seed: int) -> Trial:
    train, test = windows.by_recording.train & windows.clean, windows.by_recording.test & windows.clean
    model, features = make_pipeline(StandardScaler(), build(seed)), windows.vmd
    started = time.process_time()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        model.fit(features[train], windows.labels[train])
    seconds = time.process_time() - started
    return Trial(
        confusions=_confusions(windows.labels[test], model.predict(features[test]), 1), cpu_seconds=seconds
    )


METHODS: dict[str, tuple[str, Callable[[Windows, Size, int], Trial]]] = {
    "published": (
        "The paper's CNN on its 42 VMD features, in floating point, trained at every level of noise.",
        partial(_paper_cnn, raw=False, clean_only=False),
    ),
    "tuned": (
        "Our CNN on the waveform, trained on the same records, and run in int8 by the generated C.",
        partial(_tuned, by_window=False),
    ),
    "published-clean-trained": (
        "As published, trained on clean records alone.",
        partial(_paper_cnn, raw=False, clean_only=True),
    ),
    "raw": (
        "The paper's CNN on the samples, trained with AdamW at every level of noise.",
        partial(_paper_cnn, raw=True, clean_only=False),
    ),
    "raw-clean-trained": (
        "As raw, trained on clean records alone.",
        partial(_paper_cnn, raw=True, clean_only=True),
    ),
    "tuned-split-by-window": (
        "As tuned, but windows of one recording fall on both sides of the split. Not a fair score.",
        partial(_tuned, by_window=True),
    ),
    "decision-tree": (
        "On the clean VMD features, as are the three below.",
        partial(_baseline, lambda seed: DecisionTreeClassifier(min_samples_leaf=3, random_state=seed)),
    ),
    "knn": ("Five neighbours.", partial(_baseline, lambda seed: KNeighborsClassifier(5))),
    "bp-network": (
        "One hidden layer of 100 units.",
        partial(_baseline, lambda seed: MLPClassifier(random_state=seed)),
    ),
    "svm": ("A Gaussian kernel, with C = 10.", partial(_baseline, lambda seed: SVC(C=10))),
}
