"""Seeded `.tflite` graphs in two dimensions, with residual connections."""

import math

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from arcforge.export.flatbuffer import ChainWriter
from network.random_tflite import RandomChain


class GraphWriter(ChainWriter):
    """`tip` is the tensor that the next operator takes. Setting it to an earlier one starts a branch."""

    @property
    def tip(self):
        return self._head, self.shape, self.quantisation

    @tip.setter
    def tip(self, tip):
        self._head, self.shape, self.quantisation = tip


class RandomImage(RandomChain):
    def __init__(self, seed: int, height: int, width: int, channels: int):
        self.rng = np.random.default_rng(seed)
        self.writer = GraphWriter((1, height, width, channels), self.quantisation(0.05))

    def windows(self, options, span, strides, same):
        """Sets the strides and the padding, and returns the output's shape without its channels."""
        sizes = self.writer.shape[1:3]
        same = same or span[0] > sizes[0] or span[1] > sizes[1] or self.pick(False, True)
        options.padding = schema.Padding.SAME if same else schema.Padding.VALID
        options.strideH, options.strideW = strides = strides or self.pick(
            (1, 1), (1, 1), (2, 2), (1, 2), (3, 1)
        )
        return 1, *((n - (1 if same else k)) // s + 1 for n, k, s in zip(sizes, span, strides, strict=True))

    def kernel(self, options, kernel, strides, same):
        kernel = kernel or self.pick((3, 3), (3, 3), (1, 1), (1, 4), (5, 1), (2, 3))
        options.dilationHFactor, options.dilationWFactor = dilations = self.pick(
            *[(1, 1)] * 5, (2, 1), (2, 3)
        )
        span = [(size - 1) * dilation + 1 for size, dilation in zip(kernel, dilations, strict=True)]
        return kernel, self.windows(options, span, strides, same)

    def conv(self, filters=None, kernel=None, strides=None, same=False):
        options, filters = schema.Conv2DOptionsT(), filters or self.pick(1, 3, 4, 6)
        kernel, shape = self.kernel(options, kernel, strides, same)
        self.weighted("CONV_2D", options, (filters, *kernel, self.writer.shape[3]), 0, (*shape, filters))

    def depthwise(self, multiplier=None, strides=None, same=False):
        options = schema.DepthwiseConv2DOptionsT(depthMultiplier=multiplier or self.pick(1, 1, 2))
        kernel, shape = self.kernel(options, None, strides, same)
        filters = options.depthMultiplier * self.writer.shape[3]
        self.weighted("DEPTHWISE_CONV_2D", options, (1, *kernel, filters), 3, (*shape, filters))

    def pool(self, operator):
        size = self.pick((2, 2), (2, 2), (3, 3), (3, 1), (1, 2), self.writer.shape[1:3])
        options = schema.Pool2DOptionsT(filterHeight=size[0], filterWidth=size[1])
        options.fusedActivationFunction = self.pick(0, 0, 0, 1)
        shape = self.windows(options, size, self.pick(size, None), False)
        self.writer.append(operator, (*shape, self.writer.shape[3]), options=options)

    def reduce(self, operator, quantisation):
        axes = self.pick([1, 2], [2])
        shape = [1 if axis in axes else size for axis, size in enumerate(self.writer.shape)]
        constants = [self.writer.constant(np.array(axes, np.int32))]
        self.writer.append(operator, shape, quantisation, constants, schema.ReducerOptionsT(keepDims=True))

    def pad(self):
        margins = self.rng.integers(0, 3, (4, 2), np.int32) * np.int32([[0], [1], [self.pick(1, 1, 0)], [0]])
        constants = [self.writer.constant(margins)]
        constants += self.pick([], [self.writer.scalar(int(self.rng.integers(-128, 128)))])
        shape = (self.writer.shape + margins.sum(axis=1)).tolist()
        self.writer.append("PAD" if len(constants) == 1 else "PADV2", shape, constants=constants)

    def dense(self):
        inputs = math.prod(self.writer.shape)
        self.writer.reshape((1, inputs))
        self.weighted("FULLY_CONNECTED", schema.FullyConnectedOptionsT(), (6, inputs), 0, (1, 6))
        self.writer.reshape((1, 1, 1, 6))

    def join(self, other):
        (first, shape, one), (second, _, another) = self.pick(
            (self.writer.tip, other), (other, self.writer.tip)
        )
        self.writer.tip = first, shape, one
        options = schema.AddOptionsT(fusedActivationFunction=self.pick(0, 0, 1))
        self.writer.append("ADD", shape, self.quantisation(one.scale + another.scale), [second], options)

    def residual(self):
        """Up to two layers, which may be residual blocks themselves, and then their input added."""
        skipped, channels = self.writer.tip, self.writer.shape[3]
        for _ in range(self.pick(0, 1, 1, 2, 2, 2)):
            self.pick(
                lambda: self.conv(channels, strides=(1, 1), same=True),
                lambda: self.conv(channels, strides=(1, 1), same=True),
                lambda: self.depthwise(1, (1, 1), same=True),
                self.relu,
                self.residual,
            )()
        self.join(skipped)

    def projection(self):
        """A residual block that halves the image, with a convolution on its short cut too."""
        start, filters = self.writer.tip, self.pick(2, 5)
        self.conv(filters, strides=(2, 2), same=True)
        self.conv(filters, strides=(1, 1), same=True)
        deep, self.writer.tip = self.writer.tip, start
        self.conv(filters, (1, 1), (2, 2), same=True)
        self.join(deep)


SLIDING = ["conv", "depthwise", "max_pool", "average_pool", "pad", "residual", "projection"]
LAYERS = [*SLIDING, "add", "multiply", "relu", "sigmoid", "mean", "maximum", "dense"]


def image_graph(layers: list[str], seed: int, shape: tuple[int, int, int]) -> bytes:
    builder = RandomImage(seed, *shape)
    for layer in layers:
        getattr(builder, layer)()
    return builder.writer.finish()
