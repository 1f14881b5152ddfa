"""Eight-lane float64 vectors and bare pointers for numba kernels.

LLVM's auto-vectoriser cannot find the overlapping stores and bit masks that make sifting fast, so the
kernels spell them out. The vectors are generic LLVM ones: one register with AVX-512, two with AVX2, four
with NEON. Nothing here checks bounds; each kernel says which margins it relies on.

numba renews a cached kernel only when the kernel's own file changes. After editing a helper that lives in
another file, delete this package's `__pycache__`.
"""

import operator
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 8

Pointer: TypeAlias = Any
Vector: TypeAlias = Any

# numba's stubs describe neither all of its options nor how compiled code calls an intrinsic.
_njit: Callable[..., Any] = njit
_intrinsic: Callable[..., Any] = intrinsic

# `kernel` is called from Python, `helper` only from compiled code, which spares compiling its wrappers.
kernel = _njit(cache=True, nogil=True, error_model="numpy", no_cfunc_wrapper=True)
helper = _njit(error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True)

_LLVM_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_LLVM_INDEX = ir.IntType(32)


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__(name=f"float64x{LANES}")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _LLVM_VECTOR)


_vector = _VectorType()
_pointer = types.CPointer(types.float64)


def aligned_zeros(rows: int, width: int) -> np.ndarray:
    """A table at least `width` wide, whose rows start on cache lines."""
    # An odd number of lines keeps the same column of different rows out of one cache set.
    width = (-(-width // LANES) | 1) * LANES
    flat = np.zeros(rows * width + LANES)
    skip = -flat.ctypes.data // flat.itemsize % LANES
    return flat[skip : skip + rows * width].reshape(rows, width)


def _instruction(signature: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Make `emit(builder, *arguments)` callable from kernels, as `signature`."""

    def define(emit: Callable[..., Any]) -> Any:
        @wraps(emit)
        def typed(context: Any, *argument_types: Any) -> Any:
            return signature, lambda context, builder, _, args: emit(builder, *args)

        return _intrinsic(typed)

    return define


@_intrinsic
def row(context: Any, table: Any, index: Any, column: Any) -> Any:
    """A pointer to `table[index, column]`. A negative index into it looks back; it does not wrap."""
    if table.ndim != 2 or table.layout != "C" or table.dtype != types.float64:
        return None

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        array = context.make_array(table)(context, builder, args[0])
        width = builder.extract_value(array.shape, 1)
        return builder.gep(array.data, [builder.add(builder.mul(args[1], width), args[2])])

    return _pointer(table, types.intp, types.intp), emit


def _vector_address(builder: Any, pointer: Any, index: Any) -> Any:
    return builder.bitcast(builder.gep(pointer, [index]), _LLVM_VECTOR.as_pointer())


def _broadcast(builder: Any, value: Any) -> Any:
    first = builder.insert_element(_LLVM_VECTOR(ir.Undefined), value, _LLVM_INDEX(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_LLVM_INDEX, LANES)(None))


@_instruction(_vector(_pointer, types.intp))
def load(builder: Any, pointer: Any, index: Any) -> Any:
    return builder.load(_vector_address(builder, pointer, index), align=8, typ=_LLVM_VECTOR)


@_instruction(types.none(_pointer, types.intp, _vector))
def store(builder: Any, pointer: Any, index: Any, value: Any) -> None:
    builder.store(value, _vector_address(builder, pointer, index), align=8)


@_instruction(_vector(types.float64))
def splat(builder: Any, value: Any) -> Any:
    return _broadcast(builder, value)


@_instruction(_vector())
def lane_numbers(builder: Any) -> Any:
    return _LLVM_VECTOR([float(lane) for lane in range(LANES)])


@_instruction(types.float64(_vector))
def lane_sum(builder: Any, vector: Any) -> Any:
    lanes = [builder.extract_element(vector, _LLVM_INDEX(lane)) for lane in range(LANES)]
    while len(lanes) > 1:
        lanes = [builder.fadd(a, b) for a, b in zip(lanes[::2], lanes[1::2], strict=True)]
    return lanes[0]


@_instruction(types.int64(_vector, _vector))
def greater_bits(builder: Any, a: Any, b: Any) -> Any:
    """Bit n is set where lane n of `a` exceeds that of `b`."""
    return builder.zext(builder.bitcast(builder.fcmp_ordered(">", a, b), ir.IntType(LANES)), ir.IntType(64))


@_instruction(types.int64(types.int64))
def lowest_bit(builder: Any, bits: Any) -> Any:
    """The index of the lowest set bit; `bits` must not be zero."""
    return builder.cttz(bits, ir.IntType(1)(1))


def _define_arithmetic(function: Any, opcode: str) -> None:
    def result_type(a: Any, b: Any) -> Any:
        return _vector if _vector in (a, b) else None

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        a, b = (arg if arg.type == _LLVM_VECTOR else _broadcast(builder, arg) for arg in args)
        # "contract" allows fused multiply-adds and nothing else of fast-math.
        return getattr(builder, opcode)(a, b, flags=("contract",))

    type_callable(function)(lambda context: result_type)
    for pair in ((_vector, _vector), (_vector, types.float64), (types.float64, _vector)):
        lower_builtin(function, *pair)(emit)


for _function, _opcode in (
    (operator.add, "fadd"),
    (operator.iadd, "fadd"),
    (operator.sub, "fsub"),
    (operator.mul, "fmul"),
    (operator.truediv, "fdiv"),
):
    _define_arithmetic(_function, _opcode)
