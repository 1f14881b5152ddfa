"""Chooses how many sums a convolution's DSP kernel keeps in registers."""

import math
from dataclasses import dataclass

from arcforge_codegen.network.fusion import LARGEST_FUSED_POOL, Step
from arcforge_codegen.network.layers import Convolution

# Weights are loaded four to a word.
QUAD = 4
# The sums that fit in r0 to r12 and lr beside the operands and two pointers.
MOST_POSITIONS = LARGEST_FUSED_POOL
MOST_FILTERS = 4
# The largest offset that LDRD encodes, in levels.
LDRD_REACH = 510
# Instructions in one pass of the inner loop: more would save about 1% and cost flash.
LOOP_BODY = 170
# Rough instruction counts, which only rank the shapes.
BLOCK_OVERHEAD = 12
SUM_OVERHEAD = 7


@dataclass(frozen=True)
class Block:
    """Sums for `positions` x `filters`. The taps take `passes` loops of `quads`, then `tail` more taps."""

    positions: int
    filters: int
    quads: int
    passes: int
    tail: int
    loads_doublewords: bool


def stored_taps(layer: Convolution) -> int:
    """Weights in each filter's row of the table: whole words, with zeros at the end."""
    return layer.taps if layer.depthwise else math.ceil(layer.taps / QUAD) * QUAD


def filters_in_a_group(layer: Convolution) -> int:
    """Of the portable kernel, which holds their sums on the stack."""
    return max(count for count in range(1, 33) if layer.filters % count == 0)


def choose_block(step: Step, row_counts: list[int]) -> Block | None:
    """The cheapest block for calls that ask for `row_counts` rows. A call's last block may run past them."""
    layer = step.layer
    if not isinstance(layer, Convolution):
        return None

    def cost(block: Block) -> float:
        blocks = sum(math.ceil(rows * step.pool_size / block.positions) for rows in row_counts)
        each = layer.taps / QUAD * _quad_cost(layer, block.positions, block.filters, block.loads_doublewords)
        each += 4 * block.passes + BLOCK_OVERHEAD + SUM_OVERHEAD * block.positions * block.filters
        return blocks * each / block.filters

    shapes = [(count, 1) for count in range(step.pool_size, MOST_POSITIONS + 1, step.pool_size)]
    if step.pool_size == 1 and not layer.depthwise:
        shapes += [(1, count) for count in range(2, MOST_FILTERS + 1) if layer.filters % count == 0]
    return min((_block(layer, step.pitch, *shape) for shape in shapes), key=cost)


def _quad_cost(layer: Convolution, positions: int, filters: int, loads_doublewords: bool) -> float:
    if layer.depthwise:
        return QUAD * (1 + 2 * positions)
    return 2.5 * filters + (1 if loads_doublewords else 2) * positions + 2 * positions * filters


def _block(layer: Convolution, pitch: int, positions: int, filters: int) -> Block:
    whole = layer.taps // QUAD
    most = int(LOOP_BODY / _quad_cost(layer, positions, filters, True))
    if whole <= most:
        quads = passes = 0
    else:
        # The tail is code too, so prefer a pass that divides the taps, then one of whole doublewords.
        quads = min(range(most // 2, most + 1), key=lambda count: (whole % count, count % 2, -count))
        passes = whole // quads
    tail = layer.taps - passes * quads * QUAD
    farthest = (positions - 1) * pitch + (max(quads * QUAD, tail) - 1) // QUAD * QUAD
    return Block(positions, filters, quads, passes, tail, pitch % 2 == 0 and farthest <= LDRD_REACH)
