"""scikit-learn transformers, from rows of samples to rows of features."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from arcforge.decomposition.empirical import EmdSettings
from arcforge.decomposition.ensembles import Method
from arcforge.decomposition.features import FEATURES, vmd_features
from arcforge.decomposition.selection import KEEP, MAINS_HZ, imf_features
from arcforge.decomposition.variational import Start, VmdSettings


class _SignalTransformer(TransformerMixin, BaseEstimator):
    """Treats each row on its own, so fitting learns only the length of a signal."""

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        validate_data(self, X, ensure_min_features=2)
        return self

    def _signals(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        return validate_data(self, X, reset=False)


@dataclass(repr=False, eq=False)
class VmdFeatures(_SignalTransformer):
    """`vmd_features` as a transformer: six features for each variational mode."""

    modes: int = VmdSettings.modes
    alpha: float = VmdSettings.alpha
    rate: float = VmdSettings.rate
    max_iterations: int = VmdSettings.max_iterations
    tolerance: float = VmdSettings.tolerance
    tau: float = VmdSettings.tau
    dc: bool = VmdSettings.dc
    init: Start = VmdSettings.init
    seed: int = VmdSettings.seed
    window: int | None = None
    workers: int | None = None

    def transform(self, X: ArrayLike) -> np.ndarray:
        return vmd_features(self._signals(X), **self.get_params())

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        return np.array([f"mode{k + 1}_{name}" for k in range(self.modes) for name in FEATURES], dtype=object)


@dataclass(repr=False, eq=False)
class ImfFeatures(_SignalTransformer):
    """`imf_features` as a transformer: the IMFs least like the mains, joined end to end."""

    rate: float
    mains_hz: float = MAINS_HZ
    keep: int = KEEP
    method: Method = "ceemdan-torres"
    trials: int = EmdSettings.trials
    noise: float = EmdSettings.noise
    seed: int = EmdSettings.seed
    workers: int | None = None

    def transform(self, X: ArrayLike) -> np.ndarray:
        return imf_features(self._signals(X), **self.get_params())

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self)
        names = [f"imf{k + 1}_sample{n}" for k in range(self.keep) for n in range(self.n_features_in_)]
        return np.array(names, dtype=object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
