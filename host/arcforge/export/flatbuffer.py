"""Writes a chain of int8 operators as a `.tflite` flatbuffer."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

_TYPES = {"int8": schema.TensorType.INT8, "int32": schema.TensorType.INT32}
# The first version of each operator that takes int8, where that is not 2.
_VERSIONS = {"CONV_2D": 3, "DEPTHWISE_CONV_2D": 3, "FULLY_CONNECTED": 4, "RESHAPE": 1}


class Quantisation(NamedTuple):
    """A stored value q stands for `scale * (q - zero_point)`."""

    scale: float
    zero_point: int


class ChainWriter:
    """Each operator takes the output of the one before; `shape` and `quantisation` describe that tensor."""

    def __init__(self, shape: Sequence[int], quantisation: Quantisation) -> None:
        self._tensors: list[schema.TensorT] = []
        self._entries: list[schema.OperatorT] = []
        self._graph = schema.SubGraphT(tensors=self._tensors, operators=self._entries, name="main")
        self._buffers = [schema.BufferT()]
        self._operators: list[str] = []
        self._graph.inputs = [self._activation("features", shape, quantisation)]

    def constant(
        self, values: np.ndarray, scales: np.ndarray | None = None, axis: int = 0, zero_point: int = 0
    ) -> int:
        """Adds an int8 or int32 tensor, with `scales` along `axis`, and returns its index."""
        self._buffers.append(schema.BufferT(data=np.frombuffer(values.tobytes(), np.uint8)))
        tensor = schema.TensorT(
            shape=list(values.shape), type=_TYPES[values.dtype.name], buffer=len(self._buffers) - 1
        )
        if scales is not None:
            tensor.quantization = schema.QuantizationParametersT(
                scale=scales.tolist(), zeroPoint=[zero_point] * len(scales), quantizedDimension=axis
            )
        self._tensors.append(tensor)
        return len(self._tensors) - 1

    def scalar(self, value: int) -> int:
        """Adds one int8 value, quantised like the end of the chain, and returns its index."""
        scale, zero_point = self.quantisation
        return self.constant(np.array([value], np.int8), np.array([scale]), zero_point=zero_point)

    def append(
        self,
        operator: str,
        shape: Sequence[int],
        quantisation: Quantisation | None = None,
        constants: Sequence[int] = (),
        options: Any = None,
    ) -> None:
        """Adds an operator with an output of `shape`, quantised like its input unless told otherwise."""
        if operator not in self._operators:
            self._operators.append(operator)
        entry = schema.OperatorT(opcodeIndex=self._operators.index(operator), inputs=[self._head, *constants])
        name = f"{operator.lower()}_{len(self._entries)}"
        entry.outputs = [self._activation(name, shape, quantisation or self.quantisation)]
        if options is not None:
            entry.builtinOptions = options
            entry.builtinOptionsType = getattr(
                schema.BuiltinOptions, type(options).__name__.removesuffix("T")
            )
        self._entries.append(entry)

    def reshape(self, shape: Sequence[int]) -> None:
        if tuple(shape) != self.shape:
            self.append("RESHAPE", shape, constants=[self.constant(np.array(shape, np.int32))])

    def finish(self) -> bytes:
        self._graph.outputs = [self._head]
        model = schema.ModelT(
            version=3,
            description="arcforge",
            operatorCodes=[_operator_code(name) for name in self._operators],
            subgraphs=[self._graph],
            buffers=self._buffers,
        )
        return packed(model)

    def _activation(self, name: str, shape: Sequence[int], quantisation: Quantisation) -> int:
        self.shape = tuple(shape)
        self.quantisation = Quantisation(float(np.float32(quantisation.scale)), quantisation.zero_point)
        parameters = schema.QuantizationParametersT(
            scale=[quantisation.scale], zeroPoint=[quantisation.zero_point]
        )
        self._tensors.append(
            schema.TensorT(shape=list(shape), type=_TYPES["int8"], name=name, quantization=parameters)
        )
        self._head = len(self._tensors) - 1
        return self._head


class _AlignedBuffer(schema.BufferT):
    """The schema asks for buffers on 16 bytes, which its Python classes ignore."""

    def Pack(self, builder: flatbuffers.Builder) -> int:
        if self.data is not None:
            builder.Prep(16, len(self.data))
        return super().Pack(builder)


def packed(model: schema.ModelT) -> bytes:
    model.buffers = [_AlignedBuffer(data=buffer.data) for buffer in model.buffers or ()]
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


def _operator_code(name: str) -> schema.OperatorCodeT:
    code = getattr(schema.BuiltinOperator, name)
    return schema.OperatorCodeT(
        builtinCode=code, deprecatedBuiltinCode=min(code, 127), version=_VERSIONS.get(name, 2)
    )
