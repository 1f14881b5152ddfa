"""Reads a `.tflite` file into a graph of operators."""

import math
import struct
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from arcforge_codegen.errors import CodegenError

# Far beyond any microcontroller; it stops a damaged shape from exhausting the host's memory.
LARGEST_TENSOR = 2**22
# What the schema's classes, and code that trusts their fields, raise on damaged bytes.
DAMAGE = (struct.error, IndexError, TypeError, ValueError, AttributeError, ArithmeticError)


@dataclass(frozen=True, eq=False)
class Tensor:
    name: str
    type: str
    shape: tuple[int, ...]
    scales: np.ndarray
    zero_points: np.ndarray
    scale_axis: int
    data: bytes

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def scale(self) -> float:
        return float(self.scales[0])

    @property
    def zero_point(self) -> int:
        return int(self.zero_points[0])

    def require_int8(self, scale_counts: tuple[int, ...] = (1,)) -> None:
        self._require_type("INT8")
        if len(self.scales) not in scale_counts or len(self.zero_points) == 0:
            raise CodegenError(f"tensor {self.name!r} has {len(self.scales)} quantisation scales")
        if not (np.all(np.isfinite(self.scales) & (self.scales > 0)) and -128 <= self.zero_point <= 127):
            raise CodegenError(f"tensor {self.name!r} has a scale or a zero point out of range")
        if min(self.shape, default=1) < 1 or self.size > LARGEST_TENSOR:
            raise CodegenError(f"tensor {self.name!r} has the unusable shape {self.shape}")

    def values(self, type: str) -> np.ndarray:
        """The contents of a constant of that type, widened to int64."""
        self._require_type(type)
        if not self.data:
            raise CodegenError(f"tensor {self.name!r} must be a constant")
        return np.frombuffer(self.data, type.lower()).reshape(self.shape).astype(np.int64)

    def _require_type(self, type: str) -> None:
        if self.type != type:
            raise CodegenError(
                f"tensor {self.name!r} is {self.type}, not {type}: "
                "the model must be quantised to int8 throughout, its input and output included"
            )


@dataclass(frozen=True)
class Operator:
    name: str
    inputs: list[Tensor | None]
    output: Tensor
    options: Any

    @property
    def input(self) -> Tensor:
        return self.operand(0)

    @property
    def activations(self) -> list[Tensor]:
        """The inputs that follow from the model's own, and are no shape for RESHAPE."""
        is_residual = self.name == "ADD" and not self.operand(1).data
        return [self.input, self.operand(1)] if is_residual else [self.input]

    def operand(self, index: int) -> Tensor:
        tensor = self.inputs[index]
        if tensor is None:
            raise CodegenError(f"input {index} is missing")
        return tensor


@dataclass(frozen=True)
class Graph:
    input: Tensor
    output: Tensor
    tensors: list[Tensor]
    operators: list[Operator]

    def needed(self) -> list[Operator]:
        """The operators that lead to the output, in order, without those that only work out a shape."""
        needed, wanted = [], {self.output} - {self.input}
        for operator in reversed(self.operators):
            if operator.output in wanted:
                needed.append(operator)
                wanted = (wanted - {operator.output} | {*operator.activations}) - {self.input}
        if wanted:
            name = min(tensor.name for tensor in wanted)
            raise CodegenError(f"tensor {name!r} does not follow from the model's input")
        return needed[::-1]


def enum_name(enum: type, value: int) -> str:
    return next((name for name, member in vars(enum).items() if member == value), f"number {value}")


def _open_shape(operator: Operator, reshaped: set[Tensor]) -> tuple[int, ...] | None:
    """With the batch size left open, the converter stores ones for the rows that a dense layer takes."""
    if operator.name == "RESHAPE" and len(operator.inputs) > 1 and not operator.operand(1).data:
        return (operator.input.size,) if operator.input.size != operator.output.size else None
    if operator.name == "FULLY_CONNECTED" and operator.input in reshaped:
        filters, channels = operator.operand(1).shape
        return operator.input.size // channels, filters
    return None


def read_graph(model: bytes) -> Graph:
    from ai_edge_litert import schema_py_generated as schema

    if model[4:8] != b"TFL3":
        raise CodegenError("the model is not a .tflite file: it lacks the identifier TFL3")
    root = schema.ModelT.InitFromPackedBuf(model, 0)
    graph = root.subgraphs[0]
    counts = (len(root.subgraphs), len(graph.inputs), len(graph.outputs))
    if counts != (1, 1, 1):
        raise CodegenError(f"the model must have one subgraph, one input and one output, not {counts}")

    def tensor(index: int, entry: Any) -> Tensor:
        quantisation = entry.quantization or schema.QuantizationParametersT()
        return Tensor(
            name=(entry.name or b"").decode(errors="replace") or f"number {index}",
            type=enum_name(schema.TensorType, entry.type),
            shape=tuple(_vector(entry.shape, np.int64).tolist()),
            scales=_vector(quantisation.scale, np.float32),
            zero_points=_vector(quantisation.zeroPoint, np.int64),
            scale_axis=quantisation.quantizedDimension,
            data=_vector(root.buffers[entry.buffer].data, np.uint8).tobytes(),
        )

    def operator(entry: Any) -> Operator:
        code = root.operatorCodes[entry.opcodeIndex]
        name = enum_name(schema.BuiltinOperator, max(code.builtinCode, code.deprecatedBuiltinCode))
        if code.customCode:
            name = f"{name} {code.customCode.decode(errors='replace')!r}"
        inputs = [tensors[index] if index >= 0 else None for index in entry.inputs]
        if name in ("ADD", "MUL"):
            # They commute, and a constant goes second.
            inputs.sort(key=lambda tensor: bool(tensor and tensor.data))
        found = Operator(name, inputs, tensors[entry.outputs[0]], entry.builtinOptions)
        if shape := _open_shape(found, reshaped):
            tensors[entry.outputs[0]] = output = replace(found.output, shape=shape)
            reshaped.add(output)
            return replace(found, output=output)
        return found

    tensors = [tensor(index, entry) for index, entry in enumerate(graph.tensors)]
    reshaped: set[Tensor] = set()
    operators = [operator(entry) for entry in graph.operators or []]
    return Graph(tensors[graph.inputs[0]], tensors[graph.outputs[0]], tensors, operators)


def _vector(field: Any, dtype: type) -> np.ndarray:
    return np.asarray([] if field is None else field, dtype)
