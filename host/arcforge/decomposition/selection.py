"""Keeping the IMFs that least resemble the mains, as the CEEMDAN method for series arcs does."""

import numpy as np
from numpy.typing import ArrayLike

from arcforge.decomposition import arguments
from arcforge.decomposition.empirical import EmdSettings, map_imfs
from arcforge.decomposition.ensembles import Method
from arcforge.errors import InputError

MAINS_HZ = 50.0
KEEP = 8
_MAX_KEEP = 64


def _mains_basis(samples: int, rate: float, mains_hz: float) -> np.ndarray:
    """Rows of a cosine, a sine and a constant."""
    if arguments.positive("mains_hz", mains_hz) >= arguments.positive("rate", rate) / 2:
        raise InputError(f"rate must be above twice mains_hz ({mains_hz:g}), not {rate!r}")
    angle = 2 * np.pi * mains_hz / rate * np.arange(samples)
    return np.stack([np.cos(angle), np.sin(angle), np.ones(samples)])


def _correlations(imfs: np.ndarray, signal: np.ndarray, basis: np.ndarray) -> np.ndarray:
    from scipy.stats import rankdata  # Slow to import, and nothing else here needs it.

    # Over whole cycles this fit is the Fourier phasor, and it stays right over part of one.
    weights = np.linalg.lstsq(basis.T, signal)[0]
    ranks = rankdata(np.vstack([weights[:2] @ basis[:2], imfs]), axis=1) - (len(signal) + 1) / 2
    spread = np.linalg.norm(ranks, axis=1)
    scale = spread[0] * spread[1:]
    return np.divide(ranks[1:] @ ranks[0], scale, out=np.full(len(imfs), np.nan), where=scale > 0)


def _select(imfs: np.ndarray, signal: np.ndarray, basis: np.ndarray, keep: int) -> np.ndarray:
    # NaN sorts last, so a batch's padding is taken only when the real IMFs run out.
    chosen = np.sort(np.argsort(np.abs(_correlations(imfs, signal, basis)), kind="stable")[:keep])
    selected = np.zeros((keep, len(signal)))
    selected[: len(chosen)] = imfs[chosen]
    return selected


def _paired(imfs: ArrayLike, x: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    imfs, signals = arguments.real_array("imfs", imfs), arguments.as_signals(x)
    if imfs.ndim != signals.ndim + 1 or (*imfs.shape[:-2], imfs.shape[-1]) != signals.shape:
        raise InputError(f"imfs of shape {imfs.shape} cannot be those of x, of shape {signals.shape}")
    return imfs, signals


def mains_correlations(imfs: ArrayLike, x: ArrayLike, rate: float, mains_hz: float = MAINS_HZ) -> np.ndarray:
    """Spearman's correlation of each IMF with a mains sinusoid in phase with `x`; NaN for a constant row."""
    imfs, signals = _paired(imfs, x)
    basis = _mains_basis(signals.shape[-1], rate, mains_hz)
    correlations = np.empty(imfs.shape[:-1])
    for n in np.ndindex(signals.shape[:-1]):
        correlations[n] = _correlations(imfs[n], signals[n], basis)
    return correlations


def select_imfs(
    imfs: ArrayLike, x: ArrayLike, rate: float, mains_hz: float = MAINS_HZ, keep: int = KEEP
) -> np.ndarray:
    """The `keep` IMFs of smallest absolute `mains_correlations`, fastest first: (..., keep, samples).

    Rows of zeros make up the number where a signal has fewer IMFs.
    """
    imfs, signals = _paired(imfs, x)
    basis = _mains_basis(signals.shape[-1], rate, mains_hz)
    selected = np.empty((*signals.shape[:-1], arguments.whole("keep", keep, 1, _MAX_KEEP), signals.shape[-1]))
    for n in np.ndindex(signals.shape[:-1]):
        selected[n] = _select(imfs[n], signals[n], basis, keep)
    return selected


def imf_features(
    x: ArrayLike,
    rate: float,
    mains_hz: float = MAINS_HZ,
    keep: int = KEEP,
    *,
    method: Method = "ceemdan-torres",
    trials: int = EmdSettings.trials,
    noise: float = EmdSettings.noise,
    seed: int = EmdSettings.seed,
    workers: int | None = None,
) -> np.ndarray:
    """Decompose `x`, then join its `select_imfs` end to end: float32 of shape (..., keep * samples).

    `method` is "emd", "eemd", "ceemdan" or "ceemdan-torres". A whole batch's IMFs are never held.
    """
    settings = EmdSettings(method, trials, noise, seed)
    signals = arguments.as_signals(x)
    samples = signals.shape[-1]
    basis = _mains_basis(samples, rate, mains_hz)
    keep = arguments.whole("keep", keep, 1, _MAX_KEEP)
    arguments.require_memory(signals.size * keep // 2, "pass fewer signals at a time")
    rows = signals.reshape(-1, samples)
    features = np.empty((len(rows), keep * samples), dtype=np.float32)
    for n, selected in enumerate(
        map_imfs(lambda imfs, one: _select(imfs, one, basis, keep), rows, settings, workers)
    ):
        features[n] = selected.ravel()
    return features.reshape(*signals.shape[:-1], -1)
