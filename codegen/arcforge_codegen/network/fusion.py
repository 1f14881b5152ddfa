"""Merges neighbouring layers into steps, each of which becomes one C function."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from arcforge_codegen.network.layers import (
    LEVELS,
    Add,
    Convolution,
    Layer,
    Lookup,
    Node,
    Planar,
    Pool,
    Window,
    output_channels,
)

# A fused pool keeps the sums of its whole window in registers.
LARGEST_FUSED_POOL = 7


@dataclass(frozen=True)
class Step:
    """A layer; after a convolution, also a table and then a pool. Sizes count levels, padding included."""

    layer: Layer
    names: tuple[str, ...]
    table: np.ndarray | None = None
    pool: Pool | None = None
    sources: tuple[int, ...] = ()
    """0 is the model's input, and n the output of the nth step. Only the first may come in tiles."""

    @property
    def row_step(self) -> "Step":
        """What runs on each strip of a layer in two dimensions. Any other step is its own."""
        return replace(self, layer=self.layer.row) if isinstance(self.layer, Planar) else self

    @property
    def pool_size(self) -> int:
        return self.pool.window.size if self.pool else 1

    @property
    def rows(self) -> int:
        return self.layer.window.positions // self.pool_size

    @property
    def width(self) -> int:
        """Of an output row."""
        return output_channels(self.layer)

    @property
    def pitch(self) -> int:
        """Input from one position of the layer to the next."""
        return self.layer.window.stride * self.layer.window.channels

    @property
    def advance(self) -> int:
        """Input from one output row to the next."""
        return self.pitch * self.pool_size

    def reach(self, rows: int) -> int:
        """Input that the first `rows` output rows depend on."""
        window = self.layer.window
        return (rows * self.pool_size - 1) * self.pitch + window.size * window.channels


def fuse(nodes: list[Node]) -> list[Step]:
    steps: list[Step] = []
    readers = Counter(source for node in nodes for source in node.sources)
    made_by = {0: 0}
    for number, (layer, tensors) in enumerate(nodes):
        merged = _merge(steps[-1], layer) if steps and tensors == (number,) and readers[number] == 1 else None
        sources = tuple(made_by[tensor] for tensor in tensors)
        if merged:
            steps[-1] = replace(merged, names=(*merged.names, layer.name))
        elif isinstance(layer, Add) and sources[1:] == (len(steps),):
            steps.append(
                Step(replace(layer, inners=layer.inners[::-1]), (layer.name,), sources=sources[::-1])
            )
        else:
            steps.append(Step(layer, (layer.name,), sources=sources))
        made_by[number + 1] = len(steps)
    return _with_private_padding(steps)


def shared_tensors(steps: list[Step]) -> set[int]:
    """Those that anything but the next step reads, which must be kept whole."""
    return {
        source
        for number, step in enumerate(steps)
        for place, source in enumerate(step.sources)
        if place or source != number
    }


def _with_private_padding(steps: list[Step]) -> list[Step]:
    """Padding lies in the buffer that a step reads, so a step that pads a shared tensor gets a copy."""
    shared, made_by = shared_tensors(steps), {0: 0}
    result: list[Step] = []
    for number, step in enumerate(steps):
        sources, window = tuple(made_by[source] for source in step.sources), step.layer.window
        if window.is_padded and step.sources[0] in shared:
            result.append(
                Step(Pool("copy", Window(window.length, window.channels), "max"), (), sources=sources)
            )
            sources = (len(result),)
        result.append(replace(step, sources=sources))
        made_by[number + 1] = len(result)
    return result


def _merge(step: Step, layer: Layer) -> Step | None:
    first = step.layer
    if isinstance(first, Lookup) and isinstance(layer, Lookup):
        return replace(step, layer=replace(first, table=layer.table[first.table]))
    if isinstance(first, Planar) and isinstance(first.row, Convolution) and isinstance(layer, Lookup):
        row = _with_table(step.row_step, first.row, layer.table)
        return row and replace(row, layer=replace(first, row=row.layer))
    if isinstance(first, Convolution) and isinstance(layer, Lookup):
        return _with_table(step, first, layer.table)
    if (layer.window.length, layer.window.channels) != (step.rows, step.width):
        return None
    if isinstance(first, Pool) and first.kind == "max" and first.window.size == first.window.stride == 1:
        return _with_padding(step, layer)
    if isinstance(first, Convolution) and isinstance(layer, Pool) and step.pool is None:
        window = layer.window
        tiles_its_input = window.size in (window.stride, window.length) and not window.is_padded
        fits = layer.kind != "mean" and tiles_its_input and window.size <= LARGEST_FUSED_POOL
        # The maximum is taken of the sums, so what comes between must keep their order.
        if fits and (layer.kind == "average" or step.table is None or _keeps_order(step.table)):
            return replace(step, pool=layer)
    return None


def _keeps_order(table: np.ndarray) -> bool:
    return bool(np.all(np.diff(table) >= 0))


def _with_table(step: Step, convolution: Convolution, table: np.ndarray) -> Step | None:
    if step.pool and not (step.pool.kind == "max" and _keeps_order(table)):
        return None
    if step.table is not None:
        return replace(step, table=table[step.table])
    if np.array_equal(table, LEVELS.clip(table[0], table[-1])):
        rescale = convolution.rescale
        rescale = replace(rescale, low=int(table[rescale.low]), high=int(table[rescale.high]))
        return replace(step, layer=replace(convolution, rescale=rescale))
    return replace(step, table=table)


def _with_padding(copy: Step, layer: Layer) -> Step | None:
    """`layer` reading the input of a step that only pads it."""
    padded = copy.layer.window
    if layer.window.is_padded:
        return None
    window = replace(padded, size=layer.window.size, stride=layer.window.stride)
    return replace(copy, layer=replace(layer, window=window))
