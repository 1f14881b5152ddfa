"""One sift: fit a cubic spline to each envelope and subtract their mean.

Both splines are fitted at once on the alternating knots of `extrema`, where a knot's neighbours lie two
places away. Between adjacent knots their mean is a single cubic, so the signal is traversed once.
"""

import numpy as np

from arcforge.decomposition.extrema import BEYOND
from arcforge.decomposition.simd import LANES, Pointer, Vector, helper, lane_numbers, load, row, splat, store

# Rows of the scratch table. A system of equations takes three: lower and upper diagonal, and right side.
POSITION, HEIGHT, _SLOPE, _INVERSE_WIDTH, _SYSTEM, _REDUCED = 0, 1, 2, 3, 4, 7
_CURVATURE = _SYSTEM + 2
# The pieces of the mean reuse rows that the solver has finished with.
_START, _CONSTANT, _LINEAR, _QUADRATIC, _CUBIC = _SYSTEM, _SYSTEM + 1, _REDUCED, _REDUCED + 1, _REDUCED + 2
ROWS = 10

# Columns before index 0 of a row, which puts the outermost knot on a cache line.
MARGIN = LANES + BEYOND
# The most samples that a piece writes beyond its own end.
OVERRUN = 64


@helper
def _set_up_equations(table: np.ndarray, stop: int) -> None:
    """Equations with a unit diagonal for each knot's curvature (half the second derivative)."""
    position, height = row(table, POSITION, MARGIN), row(table, HEIGHT, MARGIN)
    slope, inverse_width = row(table, _SLOPE, MARGIN), row(table, _INVERSE_WIDTH, MARGIN)
    lower, upper = row(table, _SYSTEM, MARGIN), row(table, _SYSTEM + 1, MARGIN)
    right_side = row(table, _SYSTEM + 2, MARGIN)
    for i in range(-BEYOND, stop, LANES):
        before, after = load(position, i) - load(position, i - 2), load(position, i + 2) - load(position, i)
        rise_before, rise_after = load(height, i) - load(height, i - 2), load(height, i + 2) - load(height, i)
        inverse_after = 1.0 / after
        slope_after = rise_after * inverse_after
        # One division serves both the diagonal and the slope before the knot.
        shared = 0.5 / (before * (before + after))
        store(inverse_width, i, inverse_after)
        store(slope, i, slope_after)
        store(lower, i, before * before * shared)
        store(upper, i, after * before * shared)
        store(right_side, i, 3.0 * (slope_after * before - rise_before) * shared)
    for equation_row in range(_SYSTEM, _SYSTEM + 3):
        store(row(table, equation_row, MARGIN), stop, splat(0.0))
        store(row(table, equation_row, MARGIN), stop + LANES, splat(0.0))


@helper
def _close_end(table: np.ndarray, stop: int, end: int, outward: int, not_a_knot: bool) -> None:
    """Take the knots from `end` outward out of the system, and fold the end condition into the next."""
    outer = row(table, _SYSTEM if outward < 0 else _SYSTEM + 1, MARGIN)
    inner = row(table, _SYSTEM + 1 if outward < 0 else _SYSTEM, MARGIN)
    right_side = row(table, _SYSTEM + 2, MARGIN)
    knot = end
    while -BEYOND <= knot < stop:
        outer[knot] = inner[knot] = right_side[knot] = 0.0
        knot += 2 * outward
    if not_a_knot:
        knot = end - 2 * outward
        scale = 1.0 / (outer[knot] + 2.0 * inner[knot])
        right_side[knot] *= 2.0 * inner[knot] * scale
        inner[knot] = (inner[knot] - outer[knot]) * scale
        outer[knot] = 0.0


@helper
def _reduce(table: np.ndarray, stop: int, source: int, target: int, reach: int) -> None:
    """A step of parallel cyclic reduction: equations that couple knots `reach` apart get twice that."""
    lower, upper = row(table, source, MARGIN), row(table, source + 1, MARGIN)
    right_side = row(table, source + 2, MARGIN)
    new_lower, new_upper = row(table, target, MARGIN), row(table, target + 1, MARGIN)
    new_right_side = row(table, target + 2, MARGIN)
    for i in range(-BEYOND, stop + LANES, LANES):
        if i >= stop:
            store(new_lower, i, splat(0.0))
            store(new_upper, i, splat(0.0))
            store(new_right_side, i, splat(0.0))
            break
        below, above = load(lower, i), load(upper, i)
        scale = 1.0 / (below * load(upper, i - reach) + above * load(lower, i + reach) - 1.0)
        known = below * load(right_side, i - reach) + above * load(right_side, i + reach)
        store(new_lower, i, below * load(lower, i - reach) * scale)
        store(new_upper, i, above * load(upper, i + reach) * scale)
        store(new_right_side, i, (known - load(right_side, i)) * scale)


@helper
def _eliminate(table: np.ndarray, stop: int) -> None:
    """The Thomas algorithm on eight interleaved systems, one a lane. The right side becomes the solution."""
    lower, upper = row(table, _SYSTEM, MARGIN), row(table, _SYSTEM + 1, MARGIN)
    right_side = row(table, _SYSTEM + 2, MARGIN)
    coupling = value = splat(0.0)
    i = -BEYOND
    while i < stop:
        scale = 1.0 / (1.0 - load(lower, i) * coupling)
        coupling = load(upper, i) * scale
        value = (load(right_side, i) - load(lower, i) * value) * scale
        store(upper, i, coupling)
        store(right_side, i, value)
        i += LANES
    value = splat(0.0)
    while i > -BEYOND:
        i -= LANES
        value = load(right_side, i) - load(upper, i) * value
        store(right_side, i, value)


@helper
def fit_envelopes(table: np.ndarray, count: int, left: tuple[int, int], right: tuple[int, int]) -> None:
    """Find the curvatures of not-a-knot splines, given each envelope's outermost knots."""
    stop = count + BEYOND
    # Three knots are too few for the not-a-knot condition, and get a natural spline.
    three_knots = count == 3 and right[0] - left[0] == 4
    _set_up_equations(table, stop)
    for end in range(4):
        knot, outward = (left[end], -1) if end < 2 else (right[end - 2], 1)
        _close_end(table, stop, knot, outward, not (three_knots and knot & 1))

    # A serial solve waits on one division after another. Two reductions leave systems a vector apart.
    for step in range(2):
        _reduce(table, stop, _REDUCED if step else _SYSTEM, _SYSTEM if step else _REDUCED, 2 << step)
    _eliminate(table, stop)

    position, curvature = row(table, POSITION, MARGIN), row(table, _CURVATURE, MARGIN)
    for end in range(4):
        knot, inward = (left[end], 2) if end < 2 else (right[end - 2], -2)
        if not (three_knots and knot & 1):
            near, far = knot + inward, knot + 2 * inward
            ratio = (position[knot] - position[near]) / (position[near] - position[far])
            curvature[knot] = curvature[near] + ratio * (curvature[near] - curvature[far])


@helper
def _cubics_from(table: np.ndarray, i: int, start: Vector) -> tuple[Vector, Vector, Vector, Vector]:
    """Coefficients, in powers of the distance from `start`, of the cubics that begin at knots `i` onward."""
    position, curvature = row(table, POSITION, MARGIN), row(table, _CURVATURE, MARGIN)
    here, after = load(curvature, i), load(curvature, i + 2)
    third_of_width = (load(position, i + 2) - load(position, i)) * (1 / 3)
    linear = load(row(table, _SLOPE, MARGIN), i) - third_of_width * (here + here + after)
    bend = (after - here) * load(row(table, _INVERSE_WIDTH, MARGIN), i)
    cubic = bend * (1 / 3)
    shift = start - load(position, i)
    quadratic = here + bend * shift
    constant = load(row(table, HEIGHT, MARGIN), i) + shift * (linear + shift * (here + shift * cubic))
    return constant, linear + shift * (here + quadratic), quadratic, cubic


@helper
def subtract_mean(table: np.ndarray, count: int, signal: Pointer, samples: int, sifted: Pointer) -> None:
    """Write `signal` minus the mean of the fitted envelopes, and up to OVERRUN spare values, to `sifted`."""
    position, start = row(table, POSITION, MARGIN), row(table, _START, MARGIN)
    constant, linear = row(table, _CONSTANT, MARGIN), row(table, _LINEAR, MARGIN)
    quadratic, cubic = row(table, _QUADRATIC, MARGIN), row(table, _CUBIC, MARGIN)

    # A piece runs from its knot to the next, cut to the signal. Those outside it are left empty.
    for i in range(0, count, LANES):
        store(start, i, load(position, i))
    for slot in range(BEYOND):
        before, after = position[-1 - slot], position[count + slot]
        start[-1 - slot] = before if before > 0 else 0.0
        start[count + slot] = after if after < samples - 1 else samples
    for i in range(-BEYOND, count + 2, LANES):
        own, other = _cubics_from(table, i, load(start, i)), _cubics_from(table, i - 1, load(start, i))
        store(constant, i, 0.5 * (own[0] + other[0]))
        store(linear, i, 0.5 * (own[1] + other[1]))
        store(quadratic, i, 0.5 * (own[2] + other[2]))
        store(cubic, i, 0.5 * (own[3] + other[3]))

    # Each piece writes whole vectors past its end, which the next overwrites. Giving most pieces the same
    # length this way costs less than mispredicting where each one stops.
    usual = 3 * samples // (2 * count)
    usual = usual if usual < OVERRUN else OVERRUN
    for i in range(1 - BEYOND, count + 2):
        sample, stop = int(start[i]), int(start[i + 1])
        stop = stop if stop > sample + usual else sample + usual
        a, b, c, d = constant[i], linear[i], quadratic[i], cubic[i]
        distance = lane_numbers()
        while True:
            store(sifted, sample, load(signal, sample) - (a + distance * (b + distance * (c + distance * d))))
            sample += LANES
            if sample >= stop:
                break
            distance += float(LANES)
