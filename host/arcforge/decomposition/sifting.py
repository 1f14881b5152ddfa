"""Sifting a signal into intrinsic mode functions (IMFs): the one kernel under EMD, EEMD and CEEMDAN."""

from typing import NamedTuple

import numpy as np

from arcforge.decomposition import envelopes
from arcforge.decomposition.envelopes import HEIGHT, MARGIN, POSITION, fit_envelopes, subtract_mean
from arcforge.decomposition.extrema import BEYOND, extrapolate_end, find_extrema, mirror_end
from arcforge.decomposition.simd import (
    LANES,
    Pointer,
    aligned_zeros,
    helper,
    kernel,
    lane_sum,
    load,
    row,
    splat,
    store,
)

# A sift that removes less than this share of the energy may be the last.
_SETTLED_ENERGY = 0.2
# What spans less than this, in a signal whose peak is about 1, is rounding error and not an oscillation.
_NEGLIGIBLE = 1e-10

_REMAINDER, _CURRENT, _PREVIOUS = envelopes.ROWS, envelopes.ROWS + 1, envelopes.ROWS + 2


class Sifting(NamedTuple):
    """An IMF gets `sifts` sifts, or fewer if it settles `early`. Without `mirror`, ends extrapolate."""

    sifts: int
    early: bool
    mirror: bool


def _scratch_table(samples: int) -> np.ndarray:
    return aligned_zeros(_PREVIOUS + 1, MARGIN + samples + envelopes.OVERRUN + LANES)


@helper
def _oscillates(height: Pointer, count: int) -> bool:
    if count < 3:
        return False
    i = 1
    while i < count and -_NEGLIGIBLE < height[i] - height[0] < _NEGLIGIBLE:
        i += 1
    return i < count


@helper
def _envelopes_straddle_zero(height: Pointer, count: int) -> bool:
    """Whether no maximum is negative and no minimum positive, those beyond the ends included."""
    sign = 1.0 if height[0] > height[1] else -1.0
    for i in range(-BEYOND, count + BEYOND):
        if height[i] * sign < 0:
            return False
        sign = -sign
    return True


@helper
def _has_settled(current: Pointer, previous: Pointer, samples: int, extrema: int) -> bool:
    """Whether zero crossings and extrema differ by at most one, after a sift that changed little."""
    crossings = 0
    for i in range(1, samples):
        crossings += (current[i] < 0) != (current[i - 1] < 0)
    if not -2 < crossings - extrema < 2:
        return False
    store(current, samples, splat(0.0))
    store(previous, samples, splat(0.0))
    removed = energy = splat(0.0)
    for i in range(0, samples, LANES):
        before = load(previous, i)
        mean = before - load(current, i)
        removed += mean * mean
        energy += before * before
    return lane_sum(removed) < _SETTLED_ENERGY * lane_sum(energy)


@kernel
def _add_imfs(
    base: np.ndarray,
    signals: np.ndarray,
    gain: float,
    sifts: int,
    early: bool,
    mirror: bool,
    most: int,
    totals: np.ndarray,
    pooled: bool,
    table: np.ndarray,
) -> int:
    """Add the first `most` IMFs of each `base + gain * signals[n]` to `totals`; return the most found.

    Signal n's IMFs go to the rows from `n * most`, or from 0 if `pooled`.
    """
    samples = signals.shape[1]
    position, height = row(table, POSITION, MARGIN), row(table, HEIGHT, MARGIN)
    remainder = row(table, _REMAINDER, 0)
    most_found = 0
    # As literals, these would have numba compile the end rules once for each end.
    first, leftward, rightward = np.intp(0), np.intp(-1), np.intp(1)
    for n in range(signals.shape[0]):
        signal = row(signals, n, 0)
        for i in range(samples):
            remainder[i] = base[i] + gain * signal[i]
        for order in range(most):
            current, spare, other = remainder, row(table, _CURRENT, 0), row(table, _PREVIOUS, 0)
            previous = remainder
            done = 0
            straddled = False
            while done < sifts:
                count = find_extrema(current, samples, position, height)
                if not _oscillates(height, count):
                    break
                if straddled and _has_settled(current, previous, samples, count):
                    break
                left_end = (first, leftward, 0.0, current[0])
                right_end = (count - 1, rightward, samples - 1.0, current[samples - 1])
                if mirror:
                    left = mirror_end(position, height, count, *left_end)
                    right = mirror_end(position, height, count, *right_end)
                else:
                    left = extrapolate_end(position, height, count, *left_end)
                    right = extrapolate_end(position, height, count, *right_end)
                straddled = early and _envelopes_straddle_zero(height, count)
                fit_envelopes(table, count, left, right)
                subtract_mean(table, count, current, samples, spare)
                previous, current, spare, other = current, spare, other, spare
                done += 1
            if done == 0:
                break
            total = row(totals, order if pooled else n * most + order, 0)
            for i in range(samples):
                total[i] += current[i]
                remainder[i] -= current[i]
            most_found = most_found if most_found > order else order + 1
    return most_found


def summed_imfs(signal: np.ndarray, noises: np.ndarray, gain: float, rule: Sifting, most: int) -> np.ndarray:
    """The first `most` IMFs of `signal + gain * noise`, summed over the rows of `noises`."""
    totals = np.zeros((most, len(signal)))
    found = _add_imfs(signal, noises, gain, *rule, most, totals, True, _scratch_table(len(signal)))
    totals.resize((found, len(signal)), refcheck=False)
    return totals


def imfs_of(signal: np.ndarray, rule: Sifting, most: int) -> np.ndarray:
    return summed_imfs(signal, signal[None], 0.0, rule, most)


def first_imfs(signals: np.ndarray, rule: Sifting) -> np.ndarray:
    """Each row's first IMF, or zeros where it has none."""
    samples = signals.shape[1]
    firsts = np.zeros_like(signals)
    _add_imfs(np.zeros(samples), signals, 1.0, *rule, 1, firsts, False, _scratch_table(samples))
    return firsts


def oscillates(signal: np.ndarray) -> bool:
    """Whether the signal has the extrema for another IMF."""
    return len(imfs_of(signal, Sifting(1, early=False, mirror=True), 1)) > 0
