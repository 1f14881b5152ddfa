"""Chooses how many sums a convolution's DSP kernel keeps in registers, and lays out its weights."""

import math
from dataclasses import dataclass

import numpy as np

from arcforge_codegen.network.fusion import LARGEST_FUSED_POOL, Step
from arcforge_codegen.network.layers import Convolution

# Taps are taken four at a time.
QUAD = 4
# The sums that fit in r0 to r12 and lr beside the operands and two pointers.
MOST_POSITIONS = LARGEST_FUSED_POOL
MOST_POSITIONS_OF_A_PAIR = 3
MOST_PAIRS = 3
# The largest offset that LDRD encodes, in levels.
LDRD_REACH = 510
# Instructions in one pass of the inner loop: more would save about 1% and cost flash.
LOOP_BODY = 180
# Rough instruction counts, which only rank the shapes.
BLOCK_OVERHEAD = 12
SUM_OVERHEAD = 7
SPILLS = 16


@dataclass(frozen=True)
class Loop:
    """Over a sum's taps: `passes` of `taps` each, and then `tail` more."""

    taps: int
    passes: int
    tail: int

    @classmethod
    def over(cls, taps: int, unit: int, most_units: int) -> "Loop":
        whole = taps // unit
        if whole <= most_units:
            return cls(0, 0, taps)
        # The tail is code too, so prefer a pass that divides the taps, then one of an even count.
        units = min(range(most_units // 2, most_units + 1), key=lambda n: (whole % n, n % 2, -n))
        return cls(units * unit, whole // units, taps - whole // units * units * unit)

    @property
    def looped(self) -> int:
        return self.taps * self.passes


@dataclass(frozen=True)
class Block:
    """Sums for one filter or some pairs of them. The positions come in `runs` that each fit the registers."""

    runs: tuple[int, ...]
    filters: int
    loop: Loop
    loads_doublewords: bool

    @property
    def positions(self) -> int:
        return sum(self.runs)

    def weights(self, layer: Convolution) -> np.ndarray:
        """A row for each block of filters, in the order of the kernel's loads."""
        if layer.depthwise:
            return layer.weight_rows()
        quads = layer.weight_rows(QUAD).reshape(layer.filters // self.filters, self.filters, -1, QUAD)
        if self.filters == 1:
            # SXTB16 takes out every other byte.
            return quads[..., [0, 2, 1, 3]].reshape(len(quads), -1)
        return (quads[:, ::2] + 256 * quads[:, 1::2]).swapaxes(1, 2).reshape(len(quads), -1)


def choose_block(step: Step, row_counts: list[int]) -> Block:
    """The cheapest block for calls that ask for `row_counts` rows. A call's last block may run past them."""
    layer, pool = step.layer, step.pool_size
    assert isinstance(layer, Convolution)

    def cost(block: Block) -> float:
        blocks = sum(math.ceil(rows * pool / block.positions) for rows in row_counts)
        each = sum(
            layer.taps / QUAD * _quad_cost(layer, run, block.filters, block.loads_doublewords)
            + 4 * block.loop.passes
            + BLOCK_OVERHEAD
            + SPILLS * (block.filters > 1 and run == MOST_POSITIONS_OF_A_PAIR)
            + (SUM_OVERHEAD + (block.filters > 1)) * run * block.filters
            for run in block.runs
        )
        return blocks * each / block.filters

    shapes: list[tuple[tuple[int, ...], int]] = [((n,), 1) for n in range(pool, MOST_POSITIONS + 1, pool)]
    if _can_pair(layer) and pool > 1:
        runs = np.array_split(range(pool), math.ceil(pool / MOST_POSITIONS_OF_A_PAIR))
        shapes.append((tuple(map(len, runs)), 2))
    elif _can_pair(layer):
        shapes += [((count,), 2) for count in range(2, MOST_POSITIONS_OF_A_PAIR + 1)]
        shapes += [((1,), 2 * pairs) for pairs in range(1, MOST_PAIRS + 1) if layer.filters // 2 % pairs == 0]
    return min((_block(layer, step.pitch, *shape) for shape in shapes), key=cost)


def _can_pair(layer: Convolution) -> bool:
    """A pair's weights share 16 bits, and its second sum has 24."""
    if layer.depthwise or layer.filters % 2:
        return False
    seconds = layer.weight_rows()[1::2]
    reach = 255 * max((sign * seconds).clip(min=0).sum(axis=1).max() for sign in (1, -1))
    return bool(seconds.min() > -128 and reach < 2**23)


def _quad_cost(layer: Convolution, positions: int, filters: int, loads_doublewords: bool) -> float:
    if layer.depthwise:
        return QUAD * (1 + 2 * positions)
    weights = 2.5 if filters == 1 else 1.5 * filters
    return weights + (1 if loads_doublewords else 2) * positions + 2 * positions * filters


def _block(layer: Convolution, pitch: int, runs: tuple[int, ...], filters: int) -> Block:
    loop = Loop.over(layer.taps, QUAD, int(LOOP_BODY / _quad_cost(layer, runs[0], filters, True)))
    farthest = (runs[0] - 1) * pitch + (max(loop.taps, loop.tail) - 1) // QUAD * QUAD
    return Block(runs, filters, loop, pitch % 2 == 0 and farthest <= LDRD_REACH)
