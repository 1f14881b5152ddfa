"""Checks on what callers pass in. The kernels check nothing, so everything goes through here first."""

import math
import os
from numbers import Integral, Real

import numpy as np
from numpy.typing import ArrayLike

from arcforge.errors import InputError

MAX_SAMPLES = 100_000_000


def real_array(name: str, value: ArrayLike) -> np.ndarray:
    """`value` as finite, C-ordered float64. It may be the caller's own memory, so it is never written to."""
    if np.ma.is_masked(value):
        raise InputError(f"{name} has masked values; fill or drop them first")
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise InputError(f"{name} is not a rectangular array of numbers: {error}") from error
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} must hold real numbers, not {array.dtype}")
    if array.ndim and array.shape[-1] > MAX_SAMPLES:
        raise InputError(f"{name} has {array.shape[-1]:,} samples a signal; the limit is {MAX_SAMPLES:,}")
    array = np.asarray(array, dtype=np.float64, order="C")
    finite = np.isfinite(array)
    if not finite.all():
        where = tuple(int(i) for i in np.unravel_index(np.argmin(finite), array.shape))
        index = where[0] if len(where) == 1 else where
        raise InputError(f"{name} has the value {array[where]} at index {index}; every value must be finite")
    return array


def as_signals(x: ArrayLike) -> np.ndarray:
    """`x` as float64, of shape (samples,) or (signals, samples)."""
    array = real_array("x", x)
    if array.ndim not in (1, 2) or array.size == 0:
        raise InputError(f"x must be (samples,) or (signals, samples) and not empty, not {array.shape}")
    if array.shape[-1] < 2:
        hint = "; samples go on the last axis, so transpose a column" if array.size > 1 else ""
        raise InputError(f"x has shape {array.shape}, but a signal needs at least 2 samples{hint}")
    return array


def unit_of(signal: np.ndarray) -> float:
    """A power of two near the signal's peak. Dividing by it is exact, and keeps squares within range."""
    return math.ldexp(1.0, math.frexp(max(signal.max(), -signal.min()))[1] - 1)


def whole(name: str, value: object, least: int, most: float = math.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        bounds = f"of at least {least}" if most == math.inf else f"from {least} to {most:,}"
        raise InputError(f"{name} must be a whole number {bounds}, not {value!r}")
    return int(value)


def non_negative(name: str, value: object, most: float = math.inf) -> float:
    if not isinstance(value, Real) or not math.isfinite(value) or not 0 <= float(value) <= most:
        bounds = "of at least 0" if most == math.inf else f"from 0 to {most:g}"
        raise InputError(f"{name} must be a finite number {bounds}, not {value!r}")
    return float(value)


def positive(name: str, value: object, most: float = math.inf) -> float:
    if isinstance(value, Real) and value <= 0:
        raise InputError(f"{name} must be above 0, not {value!r}")
    return non_negative(name, value, most)


def worker_count(workers: object) -> int | None:
    return None if workers is None else whole("workers", workers, 1)


def require_memory(values: int, remedy: str) -> None:
    """Refuse at once a job whose float64 `values` cannot fit, instead of being killed part way."""
    if not hasattr(os, "sysconf"):
        return
    needed, installed = 8 * values, os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    if needed > installed:
        raise InputError(
            f"x would need about {needed / 1e9:,.0f} GB of memory, "
            f"and this machine has {installed / 1e9:,.0f} GB; {remedy}"
        )
