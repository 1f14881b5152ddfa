"""The knots of a signal's two envelopes: its extrema, and the knots that carry them past each end.

Maxima and minima alternate, so one list holds both: even indices belong to one envelope and odd indices to
the other. The `count` extrema have the indices 0 to `count - 1`, with room for BEYOND more knots on
either side. A place that an end rule leaves unused holds a placeholder outside the signal, of height 0.
"""

from arcforge.decomposition.simd import LANES, Pointer, greater_bits, helper, load, lowest_bit

BEYOND = 4

# Samples compared at a time: whole vectors that fit a signed 64-bit mask with room to shift.
SCAN = 56


@helper
def find_extrema(signal: Pointer, samples: int, position: Pointer, height: Pointer) -> int:
    """List the extrema and return their count. Reads up to SCAN values past the end, and ignores them."""
    count = 0
    was_rising = 1 if signal[1] > signal[0] else 0
    for start in range(0, samples - 1, SCAN):
        rising = falling = 0
        for offset in range(0, SCAN, LANES):
            here, after = load(signal, start + offset), load(signal, start + offset + 1)
            rising |= greater_bits(after, here) << offset
            falling |= greater_bits(here, after) << offset
        steps = samples - 1 - start
        inside = (1 << (steps if steps < SCAN else SCAN)) - 1
        if ~(rising | falling) & inside:
            return _find_extrema_with_plateaus(signal, samples, position, height)
        turns = (rising ^ (rising << 1 | was_rising)) & inside
        was_rising = rising >> (SCAN - 1)
        while turns:
            index = start + lowest_bit(turns)
            position[count], height[count] = index, signal[index]
            count += 1
            turns &= turns - 1
    return count


@helper
def _find_extrema_with_plateaus(signal: Pointer, samples: int, position: Pointer, height: Pointer) -> int:
    """A flat top counts once, at its middle. Quantised signals come here, for their first sift only."""
    count = level_since = 0
    last_step = 0.0
    for index in range(samples - 1):
        step = signal[index + 1] - signal[index]
        if step == 0:
            continue
        if last_step != 0 and (step > 0) != (last_step > 0):
            twice_middle = level_since + index
            # Halves round to even, so that plateaus lean neither left nor right on average.
            position[count] = (twice_middle + (twice_middle >> 1 & 1)) >> 1
            height[count] = signal[index]
            count += 1
        last_step, level_since = step, index + 1
    return count


@helper
def mirror_end(
    position: Pointer, height: Pointer, count: int, last: int, outward: int, end: float, end_height: float
) -> tuple[int, int]:
    """Add the knots beyond extremum `last`, by the rule of Rilling, Flandrin and Goncalves (2003).

    `outward` is -1 at the left end and 1 at the right, and `end` is the position of the end sample.
    Returns the index of each envelope's outermost knot, that of the envelope without `last` first.
    """
    neighbour = last - outward
    overshoots = (end_height - height[neighbour]) * (height[last] - height[neighbour]) <= 0
    # The mirror stands on the last extremum if both envelopes then reach the end, and else on the end.
    shorter_reach = last - outward * (3 if count > 4 else count - 2)
    on_extremum = not overshoots and (2 * position[last] - position[shorter_reach] - end) * outward >= 0
    axis = position[last] if on_extremum else end

    other_envelope, own_envelope = last + outward, last + 2 * outward
    for slot in range(1, BEYOND + 1):
        knot = last + outward * slot
        # How many extrema inward the original lies. Its parity is the slot's, which keeps the alternation.
        depth = slot if on_extremum else slot - 2 if overshoots or slot & 1 == 0 else slot
        if depth < 0:
            position[knot], height[knot] = end, end_height
        elif depth >= count:
            position[knot], height[knot] = position[knot - 2 * outward] + outward, 0.0
        else:
            original = last - outward * depth
            position[knot], height[knot] = 2 * axis - position[original], height[original]
            if slot & 1:
                other_envelope = knot
            else:
                own_envelope = knot
    return other_envelope, own_envelope


@helper
def extrapolate_end(
    position: Pointer, height: Pointer, count: int, last: int, outward: int, end: float, end_height: float
) -> tuple[int, int]:
    """As `mirror_end`, but each envelope gets one knot, on the end sample (after Wu and Huang, 2009).

    It lies on the line through the envelope's two nearest knots, or on the signal if that is further out.
    """
    for slot in range(1, 3):
        knot = last + outward * slot
        near, far = knot - 2 * outward, knot - 4 * outward
        level = height[near]
        if 0 <= far < count:
            level += (height[near] - height[far]) * (end - position[near]) / (position[near] - position[far])
        if (end_height - level) * (height[near] - height[near - outward]) > 0:
            level = end_height
        position[knot], height[knot] = end, level
        position[knot + 2 * outward], height[knot + 2 * outward] = end + outward, 0.0
    return last + outward, last + 2 * outward
