"""Where a sliding operator looks: along one dimension, or along the rows of an image and then across each."""

import math
from dataclasses import replace

from arcforge_codegen.errors import CodegenError
from arcforge_codegen.network.flatbuffer import LARGEST_TENSOR, Operator, Tensor
from arcforge_codegen.network.layers import Layer, Planar, Window

_SAME_PADDING = 0


def rows_of(tensor: Tensor) -> Window:
    channels = tensor.shape[-1] if tensor.shape else 1
    return Window(tensor.size // channels, channels)


def image_rows(tensor: Tensor) -> Window | None:
    """For a tensor with a height and a width, a window in which each row is a whole row of the image."""
    shape = tensor.shape
    is_image = len(shape) == 4 and shape[0] == 1 and min(shape[1:3]) > 1
    return Window(shape[1], shape[2] * shape[3]) if is_image else None


def _along(operator: Operator, length: int, channels: int, size: int, stride: int) -> Window:
    if min(size, stride) < 1 or max(size, stride) * channels > LARGEST_TENSOR:
        raise CodegenError(f"a window of {size} with a stride of {stride} is out of range")
    padding = 0
    if operator.options.padding == _SAME_PADDING:
        padding = max((math.ceil(length / stride) - 1) * stride + size - length, 0)
    if size > length + padding:
        raise CodegenError(f"a window of {size} does not fit an input of {length}")
    return Window(length, channels, size, stride, padding // 2, padding - padding // 2)


def sliding_windows(operator: Operator, span: tuple[int, int]) -> tuple[Window | None, Window]:
    """The windows down an image and across one of its rows. With one dimension there is only the second."""
    shape, options = operator.input.shape, operator.options
    if len(shape) != 4 or shape[0] != 1:
        raise CodegenError(f"its input must be 1 x height x width x channels, not {shape}")
    _, height, width, channels = shape
    down = _along(operator, height, width * channels, span[0], options.strideH)
    across = _along(operator, width, channels, span[1], options.strideW)
    if height == span[0] == 1:
        return None, across
    if width == span[1] == 1:
        return None, down
    if span == (height, width) and not (down.is_padded or across.is_padded):
        return None, Window(height * width, channels, height * width)
    if (across.before + width + across.after) * span[0] * channels > LARGEST_TENSOR:
        raise CodegenError(f"a window of {span} is out of range")
    return down, across


def over_strip(down: Window | None, across: Window) -> Window:
    """`across` on a strip, in which each column has become `down.size` rows."""
    if down is None:
        return across
    rows = down.size
    return Window(
        *(across.length * rows, across.channels, across.size * rows, across.stride * rows),
        *(across.before * rows, across.after * rows, across.fill),
        holds_padding=down.is_padded,
    )


def in_rows(down: Window | None, layer: Layer) -> Layer:
    """`layer` on each strip that `down` takes, if there are two dimensions."""
    if down is None:
        return layer
    return Planar(layer.name, replace(down, fill=layer.window.fill), layer)
