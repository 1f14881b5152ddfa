"""What a network computes, free of the file format.

Activations are *levels*: the int8 value plus 128. A level indexes a table as it is, and one instruction
saturates to it. Tensors are rows of channels, one row for each position.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from arcforge_codegen.network.fixed_point import Multiplier

LEVEL_OFFSET = 128
LEVELS = np.arange(256)
# Pads a pool whose windows leave the padding out.
ABSENT = -1


@dataclass(frozen=True)
class Window:
    """`size` rows that move by `stride` over an input of `length` rows, padded with `fill`."""

    length: int
    channels: int
    size: int = 1
    stride: int = 1
    before: int = 0
    after: int = 0
    fill: int = ABSENT
    holds_padding: bool = False
    """Among its `length` rows, as a strip from the top or the bottom of an image does."""

    @property
    def positions(self) -> int:
        return (self.before + self.length + self.after - self.size) // self.stride + 1

    @property
    def is_padded(self) -> bool:
        return self.before + self.after > 0


@dataclass(frozen=True)
class Rescale:
    """From a sum of levels to a level: add the bias, multiply, add `zero`, and clamp to `low` and `high`."""

    biases: list[int]
    multipliers: list[Multiplier]
    largest_sum: int
    zero: int
    low: int = 0
    high: int = 255

    @property
    def is_narrowing(self) -> bool:
        """Every multiplier is below a half and every sum has bits to spare, which allows the short form."""
        return self.largest_sum < 2**29 and all(m.exponent < 0 for m in self.multipliers)

    @property
    def early_zero(self) -> int:
        """`zero` if it can be added before the shift, which is free, and otherwise 0."""
        return self.zero if self.is_narrowing and all(m.exponent >= -22 for m in self.multipliers) else 0


@dataclass(frozen=True)
class Convolution:
    """A dense layer too. `weights` is (filters, size, channels), with one channel when depthwise.

    A product with a constant is a depthwise layer of size 1, whose weights need nine bits.
    """

    name: str
    window: Window
    weights: np.ndarray
    rescale: Rescale
    depthwise: bool = False

    @property
    def filters(self) -> int:
        return len(self.weights)

    @property
    def taps(self) -> int:
        return self.weights[0].size

    def weight_rows(self, multiple: int = 1) -> np.ndarray:
        """A row for each filter, with zeros up to a `multiple` of taps."""
        return np.pad(self.weights.reshape(self.filters, -1), ((0, 0), (0, -self.taps % multiple)))


@dataclass(frozen=True)
class Pool:
    """A `mean` has a `rescale` of its own; the other kinds keep their input's quantisation."""

    name: str
    window: Window
    kind: Literal["max", "average", "mean"]
    rescale: Rescale | None = None


@dataclass(frozen=True)
class Lookup:
    """Any function of one level."""

    name: str
    window: Window
    table: np.ndarray


@dataclass(frozen=True)
class Add:
    """Of two tensors, or of one and a constant for each channel, which the biases hold.

    `inners` bring each tensor's levels to the scale of the sum.
    """

    name: str
    window: Window
    inners: tuple[Rescale, ...]
    rescale: Rescale


@dataclass(frozen=True)
class Softmax:
    """Over the channels of each row."""

    name: str
    window: Window
    exponentials: list[int]


@dataclass(frozen=True)
class Planar:
    """A layer in two dimensions. `window` moves down the image, whose whole rows are its rows.

    What it holds is copied to a *strip*, column by column. On that, `row` is a layer in one dimension.
    """

    name: str
    window: Window
    row: "Layer"

    @property
    def depth(self) -> int:
        """The levels at one place of the image."""
        channels = self.row.window.channels
        is_stacked = isinstance(self.row, Convolution) and not self.row.depthwise
        return channels // self.window.size if is_stacked else channels


Layer = Convolution | Pool | Lookup | Add | Softmax | Planar


class Node(NamedTuple):
    """`sources` count tensors: 0 is the model's input, and n the output of the nth node."""

    layer: Layer
    sources: tuple[int, ...]


def output_channels(layer: Layer) -> int:
    if isinstance(layer, Planar):
        return layer.row.window.positions * output_channels(layer.row)
    return layer.filters if isinstance(layer, Convolution) else layer.window.channels


def multiply_accumulates(layer: Layer) -> int:
    if isinstance(layer, Planar):
        return layer.window.positions * multiply_accumulates(layer.row)
    return layer.weights.size * layer.window.positions if isinstance(layer, Convolution) else 0
