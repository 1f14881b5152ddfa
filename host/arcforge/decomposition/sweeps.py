"""The iteration of variational mode decomposition (Dragomiretskiy and Zosso, 2014), in real arithmetic.

The spectrum of a mirror-extended signal is its DCT-II times a phase, and every update multiplies a bin by
a real number. So the sweeps run on DCT coefficients, and the phase never enters.
"""

import numpy as np

from arcforge.decomposition.simd import (
    LANES,
    Pointer,
    aligned_zeros,
    helper,
    kernel,
    lane_numbers,
    lane_sum,
    load,
    row,
    splat,
    store,
)

# Bins handled together, whose two vectors share one division.
_PAIR = 2 * LANES
# Every mode passes over a block of bins before the next block, which keeps the residual in the L1 cache.
_BLOCK = 1024
# Below this share of the signal's energy a mode is rounding error, and its convergence does not matter.
_NEGLIGIBLE = 1e-24

# Rows of the table. The residual is the spectrum less every mode and the multiplier.
RESIDUAL, _MULTIPLIER, FIRST_MODE = 0, 1, 2


def spectra_table(modes: int, bins: int) -> np.ndarray:
    """Zeroed rows for `iterate`. Bins past the last stay zero throughout, so they need no special case."""
    return aligned_zeros(FIRST_MODE + modes, bins + _PAIR)


@helper
def _filter_block(
    residual: Pointer, spectrum: Pointer, start: int, stop: int, centre_bin: float, width_squared: float
) -> tuple[float, float, float]:
    """Update one mode's bins. Returns their power, its moment about the centre, and the squared change."""
    power = moment = change = splat(0.0)
    offset_a = lane_numbers() + (start - centre_bin)
    for i in range(start, stop, _PAIR):
        offset_b = offset_a + float(LANES)
        loss_a, loss_b = offset_a * offset_a + width_squared, offset_b * offset_b + width_squared
        shared = width_squared / (loss_a * loss_b)
        old_a, old_b = load(spectrum, i), load(spectrum, i + LANES)
        wanted_a, wanted_b = load(residual, i) + old_a, load(residual, i + LANES) + old_b
        new_a, new_b = wanted_a * loss_b * shared, wanted_b * loss_a * shared
        store(spectrum, i, new_a)
        store(spectrum, i + LANES, new_b)
        store(residual, i, wanted_a - new_a)
        store(residual, i + LANES, wanted_b - new_b)
        power_a, power_b = new_a * new_a, new_b * new_b
        step_a, step_b = new_a - old_a, new_b - old_b
        power += power_a + power_b
        moment = moment + power_a * offset_a + power_b * offset_b
        change = change + step_a * step_a + step_b * step_b
        offset_a += float(_PAIR)
    return lane_sum(power), lane_sum(moment), lane_sum(change)


@kernel
def iterate(
    table: np.ndarray,
    bins: int,
    centres: np.ndarray,
    alpha: float,
    tau: float,
    dc: bool,
    max_iterations: int,
    tolerance: float,
    sums: np.ndarray,
) -> int:
    """Split the RESIDUAL row into modes, moving `centres` (cycles a sample). Returns the sweeps made.

    `sums` is scratch of shape (3, modes).
    """
    modes = len(centres)
    residual, multiplier = row(table, RESIDUAL, 0), row(table, _MULTIPLIER, 0)
    power, moment, change = row(sums, 0, 0), row(sums, 1, 0), row(sums, 2, 0)
    period = 2.0 * bins
    # The filter 1 / (1 + alpha * offset^2), with the offset counted in bins.
    width_squared = period * period / alpha
    energy = 0.0
    for i in range(bins):
        energy += residual[i] * residual[i]

    for sweep in range(max_iterations):
        for mode in range(modes):
            power[mode] = moment[mode] = change[mode] = 0.0
        for start in range(0, bins, _BLOCK):
            stop = start + _BLOCK if start + _BLOCK < bins else bins
            for mode in range(modes):
                spectrum = row(table, FIRST_MODE + mode, 0)
                found = _filter_block(residual, spectrum, start, stop, centres[mode] * period, width_squared)
                power[mode] += found[0]
                moment[mode] += found[1]
                change[mode] += found[2]
            if tau > 0:
                for i in range(start, stop, LANES):
                    ascent = (load(residual, i) + load(multiplier, i)) * (0.5 * tau)
                    store(multiplier, i, load(multiplier, i) - ascent)
                    store(residual, i, load(residual, i) + ascent)

        relative_change = 0.0
        for mode in range(modes):
            if power[mode] > _NEGLIGIBLE * energy:
                relative_change += change[mode] / power[mode]
                if not (dc and mode == 0):
                    centre = centres[mode] + moment[mode] / (power[mode] * period)
                    centres[mode] = centre if centre > 0 else 0.0
        if relative_change < tolerance:
            return sweep + 1
    return max_iterations
