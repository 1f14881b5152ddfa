"""Seeded `.tflite` chains with shapes and quantisation that no trainer would choose."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from arcforge.export.flatbuffer import ChainWriter, Quantisation

PROBABILITY = Quantisation(1 / 256, -128)


class RandomChain:
    """Each method appends one operator. Output scales follow the signal, so that it stays alive."""

    def __init__(self, seed: int, length: int, channels: int):
        self.rng = np.random.default_rng(seed)
        self.writer = ChainWriter((1, 1, length, channels), self.quantisation(0.05))

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def quantisation(self, scale: float) -> Quantisation:
        zero_point = self.pick(-128, 0, int(self.rng.integers(-100, 100)))
        return Quantisation(scale * 2 ** self.rng.uniform(-1, 1), zero_point)

    def window(self, options, size: int, dilation: int = 1) -> int:
        """Picks the stride and padding, and returns the output's length."""
        length, span = self.writer.shape[2], (size - 1) * dilation + 1
        same = span > length or self.pick(False, False, True)
        options.padding = schema.Padding.SAME if same else schema.Padding.VALID
        options.strideH, options.strideW = 1, self.pick(1, 1, 2, 3, size)
        return (length - (1 if same else span)) // options.strideW + 1

    def weighted(self, operator, options, weight_shape, axis, shape):
        filters = weight_shape[axis]
        # Small weights give multipliers above one, which shift left.
        largest = self.pick(127, 127, 127, 1)
        weights = self.rng.integers(-largest, largest + 1, weight_shape).astype(np.int8)
        spread = largest * np.sqrt(weights.size / filters)
        scales = 2 ** self.rng.uniform(-1, 1, self.pick(filters, filters, 1)) / spread
        scales = scales.astype(np.float32)
        input_scale = self.writer.quantisation.scale
        biases = (self.rng.normal(size=filters) * 20 * spread).astype(np.int32)
        constants = [
            self.writer.constant(weights, scales, axis),
            self.writer.constant(biases, scales * input_scale),
        ]
        options.fusedActivationFunction = self.pick(0, 0, 1, 1, 2, 3)
        self.writer.append(operator, shape, self.quantisation(input_scale), constants, options)

    def conv(self):
        size, dilation, filters = self.pick(1, 2, 3, 5, 8, 31), self.pick(1, 1, 1, 2), self.pick(1, 3, 4, 10)
        options = schema.Conv2DOptionsT(dilationWFactor=dilation)
        shape = (1, 1, self.window(options, size, dilation), filters)
        self.weighted("CONV_2D", options, (filters, 1, size, self.writer.shape[3]), 0, shape)

    def depthwise(self):
        size, multiplier = self.pick(1, 3, 4, 7, 25), self.pick(1, 1, 2, 3)
        options = schema.DepthwiseConv2DOptionsT(depthMultiplier=multiplier)
        filters = multiplier * self.writer.shape[3]
        shape = (1, 1, self.window(options, size), filters)
        self.weighted("DEPTHWISE_CONV_2D", options, (1, 1, size, filters), 3, shape)

    def dense(self):
        _, _, length, channels = self.writer.shape
        rows, inputs = self.pick((1, length * channels), (length, channels))
        filters = self.pick(1, 2, 6, 7, 12)
        self.writer.reshape((rows, inputs))
        self.weighted(
            "FULLY_CONNECTED", schema.FullyConnectedOptionsT(), (filters, inputs), 0, (rows, filters)
        )
        self.writer.reshape((1, 1, rows, filters))

    def pool(self, operator):
        size = self.pick(1, 2, 3, 4, 5, 7, 9)
        options = schema.Pool2DOptionsT(filterHeight=1, filterWidth=size)
        options.fusedActivationFunction = self.pick(0, 0, 0, 1)
        length = self.window(options, size)
        if size <= self.writer.shape[2] and self.pick(False, True):
            options.padding, options.strideW, length = (
                schema.Padding.VALID,
                size,
                self.writer.shape[2] // size,
            )
        self.writer.append(operator, (1, 1, length, self.writer.shape[3]), options=options)

    def max_pool(self):
        self.pool("MAX_POOL_2D")

    def average_pool(self):
        self.pool("AVERAGE_POOL_2D")

    def reduce(self, operator, quantisation):
        axes = self.writer.constant(np.array(self.pick([2], [1, 2], [-2]), np.int32))
        shape = (1, 1, 1, self.writer.shape[3])
        self.writer.append(operator, shape, quantisation, [axes], schema.ReducerOptionsT(keepDims=True))

    def mean(self):
        self.reduce("MEAN", self.pick(None, self.quantisation(self.writer.quantisation.scale / 2)))

    def maximum(self):
        self.reduce("REDUCE_MAX", None)

    def pad(self):
        before, after = self.rng.integers(0, 5, 2).tolist()
        constants = [self.writer.constant(np.array([[0, 0], [0, 0], [before, after], [0, 0]], np.int32))]
        constants += self.pick([], [self.writer.scalar(int(self.rng.integers(-128, 128)))])
        shape = (1, 1, before + self.writer.shape[2] + after, self.writer.shape[3])
        self.writer.append("PAD" if len(constants) == 1 else "PADV2", shape, constants=constants)

    def with_constant(self, operator, options, constant_scale):
        values = self.rng.integers(-128, 128, self.pick(1, self.writer.shape[3], self.writer.shape[3]))
        scale, zero_point = self.quantisation(constant_scale)
        constant = self.writer.constant(values.astype(np.int8), np.array([scale]), zero_point=zero_point)
        options.fusedActivationFunction = self.pick(0, 0, 1)
        output = self.quantisation(1.5 * self.writer.quantisation.scale)
        self.writer.append(operator, self.writer.shape, output, [constant], options)

    def add(self):
        self.with_constant("ADD", schema.AddOptionsT(), self.writer.quantisation.scale)

    def multiply(self):
        self.with_constant("MUL", schema.MulOptionsT(), 0.01)

    def relu(self):
        self.writer.append("RELU", self.writer.shape, self.pick(None, self.quantisation(0.03)))

    def relu6(self):
        self.writer.append("RELU6", self.writer.shape)

    def requantise(self):
        self.writer.append("QUANTIZE", self.writer.shape, self.quantisation(self.writer.quantisation.scale))

    def sigmoid(self):
        self.writer.append("LOGISTIC", self.writer.shape, PROBABILITY)

    def softmax(self):
        options = schema.SoftmaxOptionsT(beta=self.pick(1.0, 1.0, 0.3, 8.0))
        self.writer.append("SOFTMAX", self.writer.shape, PROBABILITY, options=options)

    def reshape(self):
        _, _, length, channels = self.writer.shape
        self.writer.reshape((1, 1, length * channels, 1) if length > 100 else (1, 1, channels, length))


WEIGHTED = ["conv", "depthwise", "dense"]
POOLS = ["max_pool", "average_pool"]
OTHERS = ["pad", "add", "multiply", "relu", "relu6", "requantise", "sigmoid", "softmax", "mean", "maximum"]
OPERATORS = WEIGHTED + POOLS + OTHERS


def chain(operators: list[str], seed: int, length: int, channels: int) -> bytes:
    builder = RandomChain(seed, length, channels)
    for operator in operators:
        getattr(builder, operator)()
    return builder.writer.finish()


def random_chain(seed: int) -> bytes:
    """Half of these are long enough to run in tiles."""
    rng = np.random.default_rng([seed, 1])
    choices = ["conv"] * 5 + WEIGHTED + POOLS * 3 + OTHERS + ["pad", "sigmoid", "reshape"]
    length = int(rng.integers(500, 1200) if seed % 2 else rng.integers(1, 60))
    return chain(
        list(rng.choice(choices, rng.integers(2, 7))), seed, length, int(rng.choice([1, 2, 3, 4, 7]))
    )
