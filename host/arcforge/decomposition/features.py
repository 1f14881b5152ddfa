"""The six features a mode that the incipient-cable-fault method classifies."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from arcforge.decomposition import arguments
from arcforge.decomposition.variational import VmdSettings, map_modes
from arcforge.errors import InputError

FEATURES = ("peak_to_peak", "rms", "zero_crossings", "energy_share", "sliding_rms", "centre_hz")


def _window_length(window: int | None, samples: int) -> int:
    return max(1, samples // 10) if window is None else arguments.whole("window", window, 1, samples)


def _features(modes: np.ndarray, centres_hz: np.ndarray, window: int) -> np.ndarray:
    running = np.cumsum(np.square(modes), axis=-1)
    energy = running[..., -1]
    total = energy.sum(axis=-1, keepdims=True)
    later_windows = (running[..., window:] - running[..., :-window]).max(axis=-1, initial=0.0)
    signs = (modes > 0).view(np.int8) - (modes < 0).view(np.int8)
    columns = (
        np.ptp(modes, axis=-1),
        np.sqrt(energy / modes.shape[-1]),
        np.abs(np.diff(signs, axis=-1)).sum(axis=-1) / 2,
        np.divide(energy, total, out=np.zeros_like(energy), where=total > 0),
        np.sqrt(np.maximum(running[..., window - 1], later_windows) / window),
        centres_hz,
    )
    return np.stack(columns, axis=-1).reshape(*modes.shape[:-2], -1)


def mode_features(modes: ArrayLike, centres_hz: ArrayLike, window: int | None = None) -> np.ndarray:
    """FEATURES of each mode in turn: (..., modes, samples) becomes (..., 6 * modes).

    The sliding RMS is the largest over `window` samples, by default a tenth of the record.
    """
    modes, centres_hz = arguments.real_array("modes", modes), arguments.real_array("centres_hz", centres_hz)
    if modes.ndim < 2 or modes.size == 0:
        raise InputError(f"modes must be (..., modes, samples) and not empty, not {modes.shape}")
    if centres_hz.shape != modes.shape[:-1]:
        raise InputError(f"centres_hz must have shape {modes.shape[:-1]}, one a mode, not {centres_hz.shape}")
    return _features(modes, centres_hz, _window_length(window, modes.shape[-1]))


def vmd_features(
    x: ArrayLike, *, window: int | None = None, workers: int | None = None, **vmd_arguments: Any
) -> np.ndarray:
    """`mode_features` of `vmd(x, **vmd_arguments)`, without ever holding a whole batch's modes."""
    settings = VmdSettings(**vmd_arguments)
    signals = arguments.as_signals(x)
    samples = signals.shape[-1]
    length = _window_length(window, samples)
    blocks = map_modes(
        lambda block: _features(block.modes, block.centres_hz, length),
        signals.reshape(-1, samples),
        settings,
        workers,
    )
    return np.concatenate(list(blocks)).reshape(*signals.shape[:-1], -1)
