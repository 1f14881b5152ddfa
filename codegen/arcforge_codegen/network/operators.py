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
    Node,
    Pool,
    Rescale,
    Softmax,
    Window,
    output_channels,
)
from arcforge_codegen.network.windows import image_rows, in_rows, over_strip, rows_of, sliding_windows

# The real range of each fused activation, by its number in the schema: NONE, RELU, RELU_N1_TO_1, RELU6.
_ACTIVATION_RANGES = {0: (None, None), 1: (0, None), 2: (-1, 1), 3: (0, 6)}
# From here on TFLite's softmax can shift by more than 31 bits.
_SOFTMAX_CLASS_LIMIT = 512


def read_nodes(graph: Graph) -> list[Node]:
    """The graph's layers, each named after its operator and that operator's place in the file."""
    graph.input.require_int8()
    graph.output.require_int8()
    # When the batch size is left open, the converter works out a RESHAPE's argument in int32.
    arithmetic = [op for op in graph.operators if op.output.type != "INT32"]
    if unsupported := sorted({op.name for op in arithmetic} - _READERS.keys()):
        raise CodegenError(
            f"unsupported operator {', '.join(unsupported)}; these are supported: {', '.join(_READERS)}"
        )
    nodes: list[Node] = []
    numbers = {graph.input: 0}
    for operator in graph.needed():
        place = next(index for index, other in enumerate(graph.operators) if other is operator)
        try:
            operator.output.require_int8()
            found = list(_READERS[operator.name](operator))
            _check_output_size(operator, found)
        except CodegenError as error:
            raise CodegenError(f"{operator.name} (operator {place}): {error}") from None
        sources = tuple(numbers[tensor] for tensor in operator.activations)
        for layer in found:
            nodes.append(Node(replace(layer, name=f"{layer.name}_{place}"), sources))
            sources = (len(nodes),)
        numbers[operator.output] = sources[0]
    return nodes


def _check_output_size(operator: Operator, layers: list[Layer]) -> None:
    size = layers[-1].window.positions * output_channels(layers[-1]) if layers else operator.input.size
    if size != operator.output.size:
        raise CodegenError(f"it gives {size} values, but its output has the shape {operator.output.shape}")


def _elements(tensor: Tensor) -> Window:
    """For a layer that treats all values alike. An image keeps its rows, so that it can pass in tiles."""
    return image_rows(tensor) or rows_of(tensor)


def _zero_level(tensor: Tensor) -> int:
    return tensor.zero_point + LEVEL_OFFSET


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
    depthwise = operator.name == "DEPTHWISE_CONV_2D"
    if depthwise:
        stored = stored.transpose(3, 1, 2, 0)
    filters, height, width, channels = stored.shape
    dilations = options.dilationHFactor, options.dilationWFactor
    span = (height - 1) * dilations[0] + 1, (width - 1) * dilations[1] + 1
    down, across = sliding_windows(operator, span)
    if (channels != 1 or filters % across.channels) if depthwise else channels != across.channels:
        raise CodegenError("the weights do not span the input's channels; groups are not supported")
    if filters * math.prod(span) * channels > LARGEST_TENSOR or min(dilations) < 1:
        raise CodegenError(f"a window of {span} is out of range")
    # Dilation becomes zeros between the taps.
    weights = np.zeros((filters, *span, channels), np.int64)
    weights[:, :: dilations[0], :: dilations[1]] = stored
    is_by_channel = depthwise and across.channels > 1
    window = over_strip(down, across)
    if down:
        weights = weights.swapaxes(1, 2)
        if not is_by_channel:
            window = replace(across, channels=span[0] * channels)
    weights = weights.reshape(filters, window.size, -1)
    layer = _weighted("depthwise" if depthwise else "conv", operator, window, weights, 3 if depthwise else 0)
    yield in_rows(down, replace(layer, depthwise=is_by_channel))


def _dense(operator: Operator) -> Iterator[Layer]:
    weights = operator.operand(1).values("INT8")
    _, channels = weights.shape
    if operator.input.size % channels or operator.options.weightsFormat != 0:
        raise CodegenError(f"weights of shape {weights.shape} do not fit the input {operator.input.shape}")
    yield _weighted("dense", operator, Window(operator.input.size // channels, channels), weights[:, None], 0)


def _channel_constants(operator: Operator) -> tuple[Window, np.ndarray]:
    """The input's rows, or one row's if it is an image, and each channel's constant less its zero point."""
    rows, operand = rows_of(operator.input), operator.operand(1)
    values = operand.values("INT8")
    operand.require_int8()
    if rows_of(operand).length != 1 or operand.size not in (1, rows.channels):
        raise CodegenError(f"the constant must have one value, or one for each channel, not {operand.shape}")
    if down := image_rows(operator.input):
        rows = replace(rows, length=rows.length // down.length)
    return rows, np.broadcast_to(values.ravel() - operand.zero_point, rows.channels)


def _multiply(operator: Operator) -> Iterator[Layer]:
    if not operator.operand(1).data:
        raise CodegenError("a product of two tensors is not supported; one of them must be a constant")
    rows, weights = _channel_constants(operator)
    factor = Multiplier.nearest(operator.input.scale * operator.operand(1).scale / operator.output.scale)
    rescale = _rescale(operator, weights[:, None], [factor] * rows.channels)
    layer = Convolution("multiply", rows, weights[:, None, None], rescale, depthwise=True)
    yield in_rows(image_rows(operator.input), layer)


def _add(operator: Operator) -> Iterator[Layer]:
    operands = operator.input, operator.operand(1)
    operands[1].require_int8()
    # Both operands gain 20 bits and move to twice the coarser scale, so their sum stays within 2**28.
    scale = 2 * max(operand.scale for operand in operands)
    inners = tuple(
        Rescale([-_zero_level(operand) << 20], [Multiplier.nearest(operand.scale / scale)], 2**28, 0)
        for operand in operands
    )
    factor = Multiplier.nearest(scale / (2**20 * operator.output.scale))
    if factor.exponent > 0:
        raise CodegenError("its output's scale is too fine for its inputs'")

    def outer(biases: list[int]) -> Rescale:
        return Rescale(biases, [factor] * len(biases), 2**28, _zero_level(operator.output), *_clamp(operator))

    if operands[1].data:
        rows, constants = _channel_constants(operator)
        biases = [inners[1].multipliers[0].times(constant << 20) for constant in constants.tolist()]
        yield in_rows(image_rows(operator.input), Add("add", rows, inners[:1], outer(biases)))
    elif operands[0].size == operands[1].size == operator.output.size:
        yield Add("add", _elements(operator.output), inners, outer([0]))
    else:
        raise CodegenError(
            f"its tensors must have one shape, not {operands[0].shape} and {operands[1].shape}"
        )


def _pool(operator: Operator) -> Iterator[Layer]:
    down, across = sliding_windows(operator, (operator.options.filterHeight, operator.options.filterWidth))
    window, is_max = over_strip(down, across), operator.name == "MAX_POOL_2D"
    layer = in_rows(
        down, Pool("max_pool", window, "max") if is_max else Pool("average_pool", window, "average")
    )
    yield layer
    low, high = _clamp(operator)
    if (low, high) != (0, 255):
        yield Lookup("clamp", Window(layer.window.positions, output_channels(layer)), LEVELS.clip(low, high))


def _reduced_windows(operator: Operator) -> tuple[Window | None, Window]:
    shape = operator.input.shape
    axes = {int(axis) % len(shape) for axis in operator.operand(1).values("INT32").ravel()}
    if axes == {2} and len(shape) == 4 and shape[0] == 1 < shape[1]:
        return Window(shape[1], shape[2] * shape[3]), Window(shape[2], shape[3], size=shape[2])
    last = max(axes)
    if any(shape[axis] > 1 for axis in range(last) if axis not in axes):
        raise CodegenError(f"it must reduce the positions of {shape}, not the axes {sorted(axes)}")
    length = math.prod(shape[: last + 1])
    return None, Window(length, operator.input.size // length, size=length)


def _mean(operator: Operator) -> Iterator[Layer]:
    down, window = _reduced_windows(operator)
    factor = Multiplier.nearest(operator.input.scale / operator.output.scale).divided(window.size)
    ones = np.ones((1, window.size), np.int64)
    yield in_rows(down, Pool("mean", window, "mean", _rescale(operator, ones, [factor])))


def _maximum(operator: Operator) -> Iterator[Layer]:
    down, window = _reduced_windows(operator)
    yield in_rows(down, Pool("max", window, "max"))


def _pad(operator: Operator) -> Iterator[Layer]:
    shape, margins = operator.input.shape, operator.operand(1).values("INT32")
    fill = _zero_level(operator.output)
    if len(operator.inputs) > 2:
        fill = operator.operand(2).values("INT8").item() + LEVEL_OFFSET

    def along(axis: int) -> Window:
        before, after = margins[axis].tolist()
        return Window(shape[axis], math.prod(shape[axis + 1 :]), 1, 1, before, after, fill)

    axes = np.flatnonzero(margins.any(axis=1)).tolist() or [0]
    is_flat = len(axes) == 1 and math.prod(shape[: axes[0]]) == 1
    is_image = len(shape) == 4 and shape[0] == 1 and axes in ([2], [1, 2])
    if not (is_flat or is_image) or margins.min() < 0:
        raise CodegenError(f"only the positions of {shape} can be padded, not {margins.tolist()}")
    # The maximum of one row is a copy.
    yield in_rows(None if is_flat else along(1), Pool("pad", along(axes[-1]), "max"))


def _require_probabilities(output: Tensor) -> None:
    if (output.scale, output.zero_point) != (1 / 256, -128):
        raise CodegenError("its output must have the scale 1/256 and the zero point -128")


def _sigmoid(operator: Operator) -> Iterator[Layer]:
    _require_probabilities(operator.output)
    outputs = fixed_point.sigmoid_outputs(operator.input.scale, operator.input.zero_point)
    yield Lookup("sigmoid", _elements(operator.input), np.array(outputs) + LEVEL_OFFSET)


def _requantised_levels(operator: Operator) -> np.ndarray:
    factor = Multiplier.nearest(operator.input.scale / operator.output.scale)
    rescale = _rescale(operator, np.ones((1, 1), np.int64), [factor])
    return np.array([factor.times(level + rescale.biases[0]) + rescale.zero for level in range(256)])


def _relu(operator: Operator) -> Iterator[Layer]:
    levels = _requantised_levels(operator)
    yield Lookup("relu", _elements(operator.input), levels.clip(_zero_level(operator.output), 255))


def _relu6(operator: Operator) -> Iterator[Layer]:
    # TFLite-Micro clamps on the input's scale and ignores the output's.
    yield Lookup("relu6", _elements(operator.input), LEVELS.clip(*_level_range(operator.input, 3)))


def _quantise(operator: Operator) -> Iterator[Layer]:
    levels = _requantised_levels(operator)
    yield Lookup("requantise", _elements(operator.input), levels.clip(0, 255))


def _softmax(operator: Operator) -> Iterator[Layer]:
    _require_probabilities(operator.output)
    rows, scale = rows_of(operator.input), operator.options.beta * operator.input.scale
    if rows.channels >= _SOFTMAX_CLASS_LIMIT:
        raise CodegenError(f"{rows.channels} classes are too many; the limit is {_SOFTMAX_CLASS_LIMIT - 1}")
    if not scale > 2**-26:
        raise CodegenError(f"beta times the input's scale is too small: {scale}")
    yield Softmax("softmax", rows, fixed_point.softmax_exponentials(scale))


def _reshape(operator: Operator) -> Iterator[Layer]:
    yield from ()


def _transpose(operator: Operator) -> Iterator[Layer]:
    """Converters put one before a PyTorch model, where for a single channel it moves nothing."""
    order = [axis for axis in operator.operand(1).values("INT32").tolist() if operator.input.shape[axis] > 1]
    if order != sorted(order):
        raise CodegenError("only axes of length 1 may move; export the model with its channels last")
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
    "TRANSPOSE": _transpose,
}
