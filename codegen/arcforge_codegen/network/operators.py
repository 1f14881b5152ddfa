"""Turns each TFLite operator into layers, with the constants that TFLite-Micro would work out for it."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from arcforge_codegen.errors import CodegenError
from arcforge_codegen.network import fixed_point
from arcforge_codegen.network.fixed_point import INT32_MAX, Multiplier, round_away
from arcforge_codegen.network.flatbuffer import LARGEST_TENSOR, Graph, Operator, Tensor
from arcforge_codegen.network.layers import (
    LEVEL_OFFSET,
    LEVELS,
    Add,
    Convolution,
    Layer,
    Lookup,
    Pool,
    Rescale,
    Softmax,
    Window,
    output_channels,
)

_SAME_PADDING = 0
# The real range of each fused activation, by its number in the schema: NONE, RELU, RELU_N1_TO_1, RELU6.
_ACTIVATION_RANGES = {0: (None, None), 1: (0, None), 2: (-1, 1), 3: (0, 6)}
# The converter computes a RESHAPE's argument with these when the batch size is left open.
_SHAPE_OPERATORS = {"SHAPE", "STRIDED_SLICE", "PACK"}
# From here on TFLite's softmax can shift by more than 31 bits.
_SOFTMAX_CLASS_LIMIT = 512


def read_layers(graph: Graph) -> list[Layer]:
    """The graph's layers, each named after its operator and that operator's place in the file."""
    graph.input.require_int8()
    graph.output.require_int8()
    arithmetic = [
        op for op in graph.operators if op.name not in _SHAPE_OPERATORS or op.output.type != "INT32"
    ]
    if unsupported := sorted({op.name for op in arithmetic} - _READERS.keys()):
        raise CodegenError(
            f"unsupported operator {', '.join(unsupported)}; these are supported: {', '.join(_READERS)}"
        )
    layers: list[Layer] = []
    for operator in graph.chain():
        place = next(index for index, other in enumerate(graph.operators) if other is operator)
        try:
            operator.output.require_int8()
            found = list(_READERS[operator.name](operator))
            _check_output_size(operator, found)
        except CodegenError as error:
            raise CodegenError(f"{operator.name} (operator {place}): {error}") from None
        layers += [replace(layer, name=f"{layer.name}_{place}") for layer in found]
    return layers


def _check_output_size(operator: Operator, layers: list[Layer]) -> None:
    size = layers[-1].window.positions * output_channels(layers[-1]) if layers else operator.input.size
    if size != operator.output.size:
        raise CodegenError(f"it gives {size} values, but its output has the shape {operator.output.shape}")


def _rows(tensor: Tensor) -> Window:
    channels = tensor.shape[-1] if tensor.shape else 1
    return Window(tensor.size // channels, channels)


def _zero_level(tensor: Tensor) -> int:
    return tensor.zero_point + LEVEL_OFFSET


def _sliding_window(
    operator: Operator, kernel: tuple[int, ...], dilations: tuple[int, int] = (1, 1)
) -> Window:
    """The window of a 2-D operator that has only one row or one column to move along."""
    shape, options = operator.input.shape, operator.options
    axes = [
        axis for axis in (1, 0) if len(shape) == 4 and shape[0] == shape[2 - axis] == kernel[1 - axis] == 1
    ]
    if not axes:
        raise CodegenError(f"only one dimension is supported, not a kernel of {kernel} on the shape {shape}")
    axis = axes[0]
    length, stride = shape[1 + axis], (options.strideH, options.strideW)[axis]
    size = (kernel[axis] - 1) * dilations[axis] + 1
    if min(size, stride, dilations[axis]) < 1 or max(size, stride) * shape[3] > LARGEST_TENSOR:
        raise CodegenError(f"a window of {size} with a stride of {stride} is out of range")
    padding = 0
    if options.padding == _SAME_PADDING:
        padding = max((math.ceil(length / stride) - 1) * stride + size - length, 0)
    return Window(length, shape[3], size, stride, padding // 2, padding - padding // 2)


def _level_range(output: Tensor, activation: int) -> tuple[int, int]:
    if activation not in _ACTIVATION_RANGES:
        raise CodegenError(f"fused activation number {activation} is not supported")
    low, high = (
        limit if real is None else _zero_level(output) + round_away(float(real / output.scales[0]))
        for real, limit in zip(_ACTIVATION_RANGES[activation], (0, 255), strict=True)
    )
    return max(low, 0), min(high, 255)


def _clamp(operator: Operator) -> tuple[int, int]:
    """The levels between which the operator's fused activation, if it has one, holds its output."""
    return _level_range(operator.output, getattr(operator.options, "fusedActivationFunction", 0))


def _rescale(
    operator: Operator, weights: np.ndarray, factors: list[Multiplier], biases: np.ndarray | int = 0
) -> Rescale:
    """For sums over `weights`, (filters, taps). Refuses any that some input could push beyond 32 bits."""
    zero = _zero_level(operator.input)
    folded = biases - zero * weights.sum(axis=1)
    # Each level is free from 0 to 255, so these bound every partial sum as well as the whole.
    highest = folded + 255 * weights.clip(min=0).sum(axis=1)
    lowest = folded + 255 * weights.clip(max=0).sum(axis=1)
    bounds = np.maximum(highest, -lowest).tolist()
    for channel, (bound, factor) in enumerate(zip(bounds, factors, strict=True)):
        reach = max(bound, 1) << max(factor.exponent, 0)
        # The output's zero level is added last.
        if reach > INT32_MAX - 255:
            raise CodegenError(f"accumulator overflow is possible: channel {channel} can reach {reach}")
    return Rescale(folded.tolist(), factors, max(bounds), _zero_level(operator.output), *_clamp(operator))


def _weighted(name: str, operator: Operator, window: Window, weights: np.ndarray, axis: int) -> Convolution:
    """`weights` is (filters, size, channels); in the file the filters lie on `axis`."""
    stored, filters = operator.operand(1), len(weights)
    stored.require_int8(scale_counts=(1, filters))
    if stored.zero_points.any() or (len(stored.scales) > 1 and stored.scale_axis != axis):
        raise CodegenError("weights must have a zero point of 0, and one scale or one for each filter")
    bias = operator.inputs[2] if len(operator.inputs) > 2 else None
    biases = 0 if bias is None else bias.values("INT32").reshape(filters)
    products = operator.input.scale * np.broadcast_to(stored.scales, filters).astype(np.float64)
    factors = [Multiplier.nearest(product / operator.output.scale) for product in products.tolist()]
    rescale = _rescale(operator, weights.reshape(filters, -1), factors, biases)
    return Convolution(name, replace(window, fill=_zero_level(operator.input)), weights, rescale)


def _convolution(operator: Operator) -> Iterator[Layer]:
    stored, options = operator.operand(1).values("INT8"), operator.options
    window = _sliding_window(operator, stored.shape[1:3], (options.dilationHFactor, options.dilationWFactor))
    depthwise = operator.name == "DEPTHWISE_CONV_2D"
    if depthwise:
        stored = stored.transpose(3, 1, 2, 0)
    filters, _, _, channels = stored.shape
    if (channels != 1 or filters % window.channels) if depthwise else channels != window.channels:
        raise CodegenError("the weights do not span the input's channels; groups are not supported")
    if filters * window.size * channels > LARGEST_TENSOR:
        raise CodegenError(f"a window of {window.size} is out of range")
    # Dilation becomes zeros between the taps.
    weights = np.zeros((filters, window.size, channels), np.int64)
    taps = np.linspace(0, window.size - 1, stored.shape[1] * stored.shape[2]).round().astype(int)
    weights[:, taps] = stored.reshape(filters, -1, channels)
    layer = _weighted("depthwise" if depthwise else "conv", operator, window, weights, 3 if depthwise else 0)
    yield replace(layer, depthwise=depthwise and window.channels > 1)


def _dense(operator: Operator) -> Iterator[Layer]:
    weights = operator.operand(1).values("INT8")
    _, channels = weights.shape
    if operator.input.size % channels or operator.options.weightsFormat != 0:
        raise CodegenError(f"weights of shape {weights.shape} do not fit the input {operator.input.shape}")
    yield _weighted("dense", operator, Window(operator.input.size // channels, channels), weights[:, None], 0)


def _channel_constants(operator: Operator) -> tuple[Window, np.ndarray]:
    """The input's rows, and the second operand less its zero point, for each channel."""
    rows, operand = _rows(operator.input), operator.operand(1)
    values = operand.values("INT8")
    operand.require_int8()
    if _rows(operand).length != 1 or operand.size not in (1, rows.channels):
        raise CodegenError(f"the constant must have one value, or one for each channel, not {operand.shape}")
    return rows, np.broadcast_to(values.ravel() - operand.zero_point, rows.channels)


def _multiply(operator: Operator) -> Iterator[Layer]:
    rows, weights = _channel_constants(operator)
    factor = Multiplier.nearest(operator.input.scale * operator.operand(1).scale / operator.output.scale)
    rescale = _rescale(operator, weights[:, None], [factor] * rows.channels)
    yield Convolution("multiply", rows, weights[:, None, None], rescale, depthwise=True)


def _add(operator: Operator) -> Iterator[Layer]:
    rows, constants = _channel_constants(operator)
    # Both operands gain 20 bits and move to twice the coarser scale, so their sum stays within 2**28.
    scales = (operator.input.scale, operator.operand(1).scale)
    first, second = (Multiplier.nearest(scale / (2 * max(scales))) for scale in scales)
    factor = Multiplier.nearest(2 * max(scales) / (2**20 * operator.output.scale))
    if factor.exponent > 0:
        raise CodegenError("its output's scale is too fine for its inputs'")
    inner = Rescale([-_zero_level(operator.input) << 20], [first], 2**28, 0)
    biases = [second.times(constant << 20) for constant in constants.tolist()]
    outer = Rescale(biases, [factor] * rows.channels, 2**28, _zero_level(operator.output), *_clamp(operator))
    yield Add("add", rows, inner, outer)


def _pool(operator: Operator) -> Iterator[Layer]:
    options = operator.options
    window = _sliding_window(operator, (options.filterHeight, options.filterWidth))
    if operator.name == "MAX_POOL_2D":
        yield Pool("max_pool", window, "max")
    else:
        yield Pool("average_pool", window, "average")
    low, high = _clamp(operator)
    if (low, high) != (0, 255):
        yield Lookup("clamp", Window(window.positions, window.channels), LEVELS.clip(low, high))


def _reduced_window(operator: Operator) -> Window:
    shape = operator.input.shape
    axes = {int(axis) % len(shape) for axis in operator.operand(1).values("INT32").ravel()}
    last = max(axes)
    if any(shape[axis] > 1 for axis in range(last) if axis not in axes):
        raise CodegenError(f"it must reduce the positions of {shape}, not the axes {sorted(axes)}")
    length = math.prod(shape[: last + 1])
    return Window(length, operator.input.size // length, size=length)


def _mean(operator: Operator) -> Iterator[Layer]:
    window = _reduced_window(operator)
    factor = Multiplier.nearest(operator.input.scale / operator.output.scale).divided(window.size)
    ones = np.ones((1, window.size), np.int64)
    yield Pool("mean", window, "mean", _rescale(operator, ones, [factor]))


def _maximum(operator: Operator) -> Iterator[Layer]:
    yield Pool("max", _reduced_window(operator), "max")


def _pad(operator: Operator) -> Iterator[Layer]:
    shape, margins = operator.input.shape, operator.operand(1).values("INT32")
    axis = int(np.argmax(margins.any(axis=1)))
    if margins[axis + 1 :].any() or math.prod(shape[:axis]) > 1 or margins.min() < 0:
        raise CodegenError(f"only the positions of {shape} can be padded, not {margins.tolist()}")
    fill = _zero_level(operator.output)
    if len(operator.inputs) > 2:
        fill = operator.operand(2).values("INT8").item() + LEVEL_OFFSET
    before, after = margins[axis].tolist()
    # The maximum of one row is a copy.
    yield Pool("pad", Window(shape[axis], math.prod(shape[axis + 1 :]), 1, 1, before, after, fill), "max")


def _require_probabilities(output: Tensor) -> None:
    if (output.scale, output.zero_point) != (1 / 256, -128):
        raise CodegenError("its output must have the scale 1/256 and the zero point -128")


def _sigmoid(operator: Operator) -> Iterator[Layer]:
    _require_probabilities(operator.output)
    outputs = fixed_point.sigmoid_outputs(operator.input.scale, operator.input.zero_point)
    yield Lookup("sigmoid", _rows(operator.input), np.array(outputs) + LEVEL_OFFSET)


def _requantised_levels(operator: Operator) -> np.ndarray:
    factor = Multiplier.nearest(operator.input.scale / operator.output.scale)
    rescale = _rescale(operator, np.ones((1, 1), np.int64), [factor])
    return np.array([factor.times(level + rescale.biases[0]) + rescale.zero for level in range(256)])


def _relu(operator: Operator) -> Iterator[Layer]:
    levels = _requantised_levels(operator)
    yield Lookup("relu", _rows(operator.input), levels.clip(_zero_level(operator.output), 255))


def _relu6(operator: Operator) -> Iterator[Layer]:
    # TFLite-Micro clamps on the input's scale and ignores the output's.
    yield Lookup("relu6", _rows(operator.input), LEVELS.clip(*_level_range(operator.input, 3)))


def _quantise(operator: Operator) -> Iterator[Layer]:
    levels = _requantised_levels(operator)
    yield Lookup("requantise", _rows(operator.input), levels.clip(0, 255))


def _softmax(operator: Operator) -> Iterator[Layer]:
    _require_probabilities(operator.output)
    rows, scale = _rows(operator.input), operator.options.beta * operator.input.scale
    if rows.channels >= _SOFTMAX_CLASS_LIMIT:
        raise CodegenError(f"{rows.channels} classes are too many; the limit is {_SOFTMAX_CLASS_LIMIT - 1}")
    if not scale > 2**-26:
        raise CodegenError(f"beta times the input's scale is too small: {scale}")
    yield Softmax("softmax", rows, fixed_point.softmax_exponentials(scale))


def _reshape(operator: Operator) -> Iterator[Layer]:
    yield from ()


_READERS: dict[str, Callable[[Operator], Iterator[Layer]]] = {
    "ADD": _add,
    "AVERAGE_POOL_2D": _pool,
    "CONV_2D": _convolution,
    "DEPTHWISE_CONV_2D": _convolution,
    "EXPAND_DIMS": _reshape,
    "FULLY_CONNECTED": _dense,
    "LOGISTIC": _sigmoid,
    "MAX_POOL_2D": _pool,
    "MEAN": _mean,
    "MUL": _multiply,
    "PAD": _pad,
    "PADV2": _pad,
    "QUANTIZE": _quantise,
    "REDUCE_MAX": _maximum,
    "RELU": _relu,
    "RELU6": _relu6,
    "RESHAPE": _reshape,
    "SOFTMAX": _softmax,
    "SQUEEZE": _reshape,
}
