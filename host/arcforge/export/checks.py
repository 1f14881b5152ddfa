"""Checks on the arguments that the exporters share."""

import math

import numpy as np

from arcforge.errors import InputError


def checked_windows(windows: np.ndarray, role: str) -> np.ndarray:
    """`windows` as contiguous float32 `(n, length, channels)`."""
    windows = np.ascontiguousarray(windows, dtype=np.float32)
    if windows.ndim != 3 or windows.size == 0:
        raise InputError(f"the {role} must have the shape (n, length, channels), not {windows.shape}")
    if not np.isfinite(windows).all():
        raise InputError(f"the {role} hold NaN or infinity")
    return windows


def checked_scale(input_scale: float) -> float:
    """`input_scale` as the float32 that the file will hold."""
    scale = float(np.float32(input_scale))
    if not (math.isfinite(scale) and scale > 0):
        raise InputError(f"the input scale must be a positive number, not {input_scale}")
    return scale
