"""Floating-point mode decompositions, and the features that the published methods take from them."""

from typing import Any

from arcforge.decomposition.empirical import IntrinsicModes, ceemdan, eemd, emd
from arcforge.decomposition.features import FEATURES, mode_features, vmd_features
from arcforge.decomposition.selection import imf_features, mains_correlations, select_imfs
from arcforge.decomposition.variational import VariationalModes, vmd

__all__ = [
    "FEATURES",
    "IntrinsicModes",
    "VariationalModes",
    "ceemdan",
    "eemd",
    "emd",
    "imf_features",
    "mains_correlations",
    "mode_features",
    "select_imfs",
    "vmd",
    "vmd_features",
]


def __getattr__(name: str) -> Any:
    # scikit-learn takes longer to import than all the rest, so the transformers load on first use.
    if name not in ("ImfFeatures", "VmdFeatures"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from arcforge.decomposition import transformers

    return getattr(transformers, name)
