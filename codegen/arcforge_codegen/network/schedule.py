"""Orders the calls of one inference and lays out their buffers.

Buffer 0 is the caller's input, buffer i + 1 feeds step i, and the last one holds the result. A small buffer
holds its whole tensor. A large one holds a moving window of it: the steps on either side then form one
stage, which runs tile by tile and carries the overlap forward, so that no row is computed twice.
A tensor that a later step reads too is kept whole. One more buffer holds the strips of all 2-D layers.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby, pairwise

from arcforge_codegen.network.blocks import LDRD_REACH, QUAD, Block, choose_block
from arcforge_codegen.network.fusion import Step, shared_tensors
from arcforge_codegen.network.layers import LEVELS, Convolution, Lookup, Planar, Window
from arcforge_codegen.network.thumb import CENTRED_AT_ONCE, ThumbKernel, choose_thumb_kernel

# In levels, of two bytes each.
LARGEST_WHOLE_BUFFER = 1536
WINDOWS_OF_A_STAGE = 1024
# Tiles are multiples of this many positions, which fill the best block.
TILE_POSITIONS = 6

WIDEN, CARRY, FILL = "widen", "carry", "fill"


@dataclass(frozen=True)
class Address:
    """`start + offset` levels into a buffer, and `per_tile` further with each repeat of the tile."""

    buffer: int
    offset: int = 0
    per_tile: int = 0
    start: int = field(default=0, compare=False)


@dataclass(frozen=True)
class Call:
    """`count` is rows for a step and levels for the rest. FILL's source is a level."""

    function: str
    source: Address | int
    target: Address
    count: int
    other: Address | None = None
    """The second tensor of a sum, or the strip of a layer in two dimensions."""


@dataclass(frozen=True)
class Tile:
    calls: list[Call]
    repeats: int


@dataclass(frozen=True)
class Stage:
    name: str
    tiles: list[Tile]


@dataclass(frozen=True)
class Kernels:
    """A convolution's, for cores with the DSP extension and without."""

    dsp: Block
    thumb: ThumbKernel | None


@dataclass(frozen=True)
class Schedule:
    stages: list[Stage]
    kernels: list[Kernels | None]
    origins: dict[int, int]
    """Where each buffer starts in the scratch memory, in levels."""
    scratch_levels: int


def plan(steps: list[Step], inputs: int) -> Schedule:
    # Widening the input is planned as a step like any other: step i reads buffer i and writes buffer i + 1.
    chain = [Step(Lookup(WIDEN, Window(inputs, 1), LEVELS), ()), *steps]
    # Each shared buffer, and the last step that reads it.
    shared = shared_tensors(steps)
    kept = {s + 1: index for index, step in enumerate(chain) for s in step.sources if s in shared}
    cuts = [
        index
        for index in range(1, len(chain))
        if index in kept or (index > 1 and not _is_streamed(chain[index - 1], chain[index]))
    ]
    spans = [range(first, end) for first, end in pairwise([0, *cuts, len(chain)])]
    stages = [
        Stage(
            " + ".join(name for index in span for name in chain[index].names) or "copy",
            [Tile(calls, len(list(run))) for calls, run in groupby(_Tiler(chain, span).tiles())],
        )
        for span in spans
    ]
    calls = [(call, tile.repeats) for stage in stages for tile in stage.tiles for call in tile.calls]
    kernels = [
        _kernels(
            step, [c.count for c, repeats in calls if c.function == _function(i) for _ in range(repeats)]
        )
        for i, step in enumerate(chain)
    ]
    origins, levels = _lay_out(spans, _buffer_sizes(chain, kernels, calls), kept)
    return Schedule(stages, kernels[1:], origins, levels)


def _kernels(step: Step, row_counts: list[int]) -> Kernels | None:
    if isinstance(step.layer, Planar):
        return _kernels(step.row_step, [step.row_step.rows])
    if not isinstance(step.layer, Convolution):
        return None
    return Kernels(choose_block(step, row_counts), choose_thumb_kernel(step, row_counts))


def _function(index: int) -> str:
    return f"step_{index}" if index else WIDEN


def _is_streamed(producer: Step, consumer: Step) -> bool:
    """Tiles repeat only if the consumer moves by whole rows of the producer."""
    is_large = producer.rows * producer.width > LARGEST_WHOLE_BUFFER
    return is_large and consumer.rows > 1 and consumer.advance % producer.width == 0


def _margin(step: Step) -> int:
    return step.layer.window.before * step.layer.window.channels


class _Tiler:
    """Plays one stage through, and notes the calls of each tile."""

    def __init__(self, chain: list[Step], span: range) -> None:
        self.chain, self.span = chain, span
        self.rows_done = dict.fromkeys(span, 0)
        # The part of each step's padded input that its window holds.
        self.held_from = dict.fromkeys(span, 0)
        self.held_to = dict.fromkeys(span, 0)

    def tiles(self) -> Iterator[list[Call]]:
        last = self.span[-1]
        step, size = self.chain[last], self._tile_rows()
        yield list(self._pad_whole_input())
        for row in range(0, step.rows, size):
            rows = min(size, step.rows - row)
            margin = _margin(self.chain[last + 1]) if last + 1 < len(self.chain) else 0
            yield list(
                self._produce(last, rows, Address(last + 1, margin, rows * step.width, row * step.width))
            )

    def _tile_rows(self) -> int:
        step = self.chain[self.span[-1]]
        if all(self.chain[i].reach(self.chain[i].rows) <= LARGEST_WHOLE_BUFFER for i in self.span[1:]):
            return step.rows
        # Rows so wide that a block's loads cannot reach six of them go in fours.
        positions = TILE_POSITIONS if (TILE_POSITIONS - 1) * step.pitch <= LDRD_REACH else 4
        is_image = any(isinstance(self.chain[index].layer, Planar) for index in self.span)
        unit = rows = 1 if is_image else max(positions // step.pool_size, 1)
        while rows < step.rows and self._window_levels(rows + unit) <= WINDOWS_OF_A_STAGE:
            rows += unit
        return rows

    def _window_levels(self, rows: int) -> int:
        total = 0
        for index in reversed(self.span[1:]):
            levels = self.chain[index].reach(rows)
            total += levels
            rows = math.ceil(levels / self.chain[index - 1].width)
        return total

    def _pad_whole_input(self) -> Iterator[Call]:
        index = self.span[0]
        window = self.chain[index].layer.window
        for row, rows in ((0, window.before), (window.before + window.length, window.after)):
            if rows:
                yield Call(FILL, window.fill, Address(index, row * window.channels), rows * window.channels)

    def _produce(self, index: int, rows: int, target: Address) -> Iterator[Call]:
        step, done = self.chain[index], self.rows_done[index]
        if index == self.span[0]:
            source = Address(step.sources[0] + 1 if index else 0, 0, rows * step.advance, done * step.advance)
        else:
            source = Address(index)
            # A stride longer than the window skips input, which is still produced to keep the rows in step.
            skipped_to = (done + rows) * step.advance if done + rows < step.rows else 0
            yield from self._move_window(index, done * step.advance, max(step.reach(done + rows), skipped_to))
        self.rows_done[index] += rows
        other = Address(len(self.chain) + 1) if isinstance(step.layer, Planar) else None
        if len(step.sources) > 1:
            other = Address(step.sources[1] + 1, 0, rows * step.width, done * step.width)
        yield Call(_function(index), source, target, rows, other)

    def _move_window(self, index: int, start: int, end: int) -> Iterator[Call]:
        """Makes buffer `index` hold its padded tensor from `start` to at least `end`."""
        producer, fill = self.chain[index - 1], self.chain[index].layer.window.fill
        held_to = self.held_to[index]
        if held_to > start:
            yield Call(CARRY, Address(index, start - self.held_from[index]), Address(index), held_to - start)
        if held_to == 0 and (held_to := _margin(self.chain[index])):
            yield Call(FILL, fill, Address(index), held_to)
        rows = min(math.ceil((end - held_to) / producer.width), producer.rows - self.rows_done[index - 1])
        if rows > 0:
            yield from self._produce(index - 1, rows, Address(index, held_to - start))
            held_to += rows * producer.width
        if held_to < end:
            yield Call(FILL, fill, Address(index, held_to - start), end - held_to)
        self.held_from[index], self.held_to[index] = start, max(held_to, end)


def _touched(step: Step, kernels: Kernels | None, rows: int) -> tuple[int, int]:
    """The levels that a call reads and writes, with those by which a kernel overruns."""
    if isinstance(step.layer, Planar):
        _, last_row = _touched(step.row_step, kernels, step.row_step.rows)
        return step.reach(rows), (rows - 1) * step.width + last_row
    if kernels is None:
        return step.reach(rows), rows * step.width
    centred = step.reach(rows) + CENTRED_AT_ONCE - 1
    rows += -rows % (kernels.dsp.positions // step.pool_size)
    return max(centred, step.reach(rows) + QUAD - 1), rows * step.width


def _strip_levels(step: Step, kernels: Kernels | None) -> int:
    if not isinstance(step.layer, Planar):
        return 0
    window = step.layer.row.window
    copied = (window.before + window.length + window.after) * window.channels
    levels = max(copied, _touched(step.row_step, kernels, window.positions)[0])
    return levels + levels % 2


def _buffer_sizes(
    chain: list[Step], kernels: list[Kernels | None], calls: list[tuple[Call, int]]
) -> list[int]:
    sizes = [*[0] * (len(chain) + 1), max(map(_strip_levels, chain, kernels))]
    steps = {_function(index): step for index, step in enumerate(zip(chain, kernels, strict=True))}
    for call, repeats in calls:
        read = written = call.count
        if call.function in steps:
            read, written = _touched(*steps[call.function], call.count)
        for address, levels in ((call.source, read), (call.target, written)):
            if isinstance(address, Address):
                end = address.start + address.offset + (repeats - 1) * address.per_tile + levels
                # Even sizes keep every buffer on a word boundary.
                sizes[address.buffer] = max(sizes[address.buffer], end + end % 2)
    return sizes


def _lay_out(spans: list[range], sizes: list[int], kept: dict[int, int]) -> tuple[dict[int, int], int]:
    """First the buffers that pass from step to step, then the `kept` ones, and then the strip."""
    passing = [0 if index == 0 or index in kept else size for index, size in enumerate(sizes)]
    origins, base = _lay_out_in_turns(spans, passing)
    stage_of = {index: number for number, span in enumerate(spans) for index in span}
    total = base
    placed: list[int] = []
    for buffer in sorted(kept):
        # Buffer i is written by step i - 1. It takes the first gap among those that are still needed.
        placed = [other for other in placed if stage_of[kept[other]] >= stage_of[buffer - 1]]
        origins[buffer] = base
        for other in sorted(placed, key=origins.__getitem__):
            if origins[buffer] + sizes[buffer] > origins[other]:
                origins[buffer] = origins[other] + sizes[other]
        placed.append(buffer)
        total = max(total, origins[buffer] + sizes[buffer])
    if sizes[-1]:
        origins[len(sizes) - 1] = total
    return origins, total + sizes[-1]


def _lay_out_in_turns(spans: list[range], sizes: list[int]) -> tuple[dict[int, int], int]:
    """A stage reads at one end of the memory and writes at the other, with its windows between."""
    total = max(sum(sizes[span.start : span.stop + 1]) for span in spans)
    origins = {}
    for number, span in enumerate(spans):
        used = sizes[span.start]
        for index in span[1:]:
            origins[index] = total - used - sizes[index] if number % 2 else used
            used += sizes[index]
        origins[span.stop] = 0 if number % 2 else total - sizes[span.stop]
    return origins, total
