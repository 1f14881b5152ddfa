"""Chooses how many sums a convolution's DSP kernel keeps in registers."""

import math
from dataclasses import dataclass

from arcforge_codegen.network.fusion import LARGEST_FUSED_POOL, Step
from arcforge_codegen.network.layers import Convolution

# Weights are loaded four to a word.
QUAD = 4
# Of r0 to r12 and lr, two point at the inputs and the weights, and one ends the loop.
FREE_REGISTERS = 11
# The largest offset that LDRD encodes, in levels.
LDRD_REACH = 510
# Instructions in one pass of the inner loop: more would save under 2% and cost flash.
LOOP_BODY = 130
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


def choose_block(step: Step, row_counts: list[int]) -> Block | None:
    """The cheapest block for calls that ask for `row_counts` rows. A call's last block may run past them."""
    layer = step.layer
    if not isinstance(layer, Convolution) or layer.depthwise:
        return None

    def cost(block: Block) -> float:
        blocks = sum(math.ceil(rows * step.pool_size / block.positions) for rows in row_counts)
        each = layer.taps / QUAD * _quad_cost(block.positions, block.filters, block.loads_doublewords)
        each += 4 * block.passes + BLOCK_OVERHEAD + SUM_OVERHEAD * block.positions * block.filters
        return blocks * each / block.filters

    shapes = [
        (positions, filters)
        for positions in range(step.pool_size, LARGEST_FUSED_POOL + 1, step.pool_size)
        for filters in range(1, 5)
        if layer.filters % filters == 0
        # The shorter side is held, two registers each, while the longer passes through two more.
        and positions * filters + 2 * min(positions, filters) + 2 <= FREE_REGISTERS
    ]
    return min((_block(layer.taps, step.pitch, *shape) for shape in shapes), key=cost)


def _quad_cost(positions: int, filters: int, loads_doublewords: bool) -> int:
    return 3 * filters + (1 if loads_doublewords else 2) * positions + 2 * positions * filters


def _block(taps: int, pitch: int, positions: int, filters: int) -> Block:
    whole = taps // QUAD
    most = LOOP_BODY // _quad_cost(positions, filters, True)
    if whole <= most:
        quads = passes = 0
    else:
        # The tail is code too, so prefer a pass that divides the taps.
        quads = min(range(most // 2, most + 1), key=lambda count: (whole % count, -count))
        passes = whole // quads
    tail = taps - passes * quads * QUAD
    farthest = (positions - 1) * pitch + max(quads * QUAD, tail)
    return Block(positions, filters, quads, passes, tail, pitch % 2 == 0 and farthest <= LDRD_REACH)
