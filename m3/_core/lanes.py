"""Sixteen numbers as one value inside a kernel, for loops that Numba does not vectorise well alone.

LLVM splits the value over whatever vector registers the processor has. ``+``, ``-``, ``*`` and
``abs`` work on floating-point lanes; the intrinsics here can be called from kernels only.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, overload, register_model

LANES = 16

# An intrinsic is called with other arguments than its definition takes, so its type says nothing.
intrinsic: Callable[[Any], Any] = extending.intrinsic

_CACHE_LINE = 64
_INT32 = ir.IntType(32)


def aligned_empty(shape: tuple[int, ...], dtype: Any) -> Any:
    """Like `numpy.empty`, but starting on a cache line, so that no load of lanes straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.empty(size + _CACHE_LINE, np.uint8)
    skip = -memory.ctypes.data % _CACHE_LINE
    return memory[skip : skip + size].view(dtype).reshape(shape)


def whole_lanes(count: int) -> int:
    """`count`, rounded up to a multiple of 16."""
    return -(-count // LANES) * LANES


class Lanes(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(manager.lookup(lanes.dtype).get_value_type(), LANES))


def _address(context: Any, builder: Any, array_type: Any, array: Any, offset: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    vector = context.get_value_type(Lanes(array_type.dtype))
    return builder.bitcast(builder.gep(data, [offset]), vector.as_pointer())


def _shuffle(builder: Any, first: Any, second: Any, picks: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_INT32, LANES), picks))


def _compare(builder: Any, lanes: Lanes, relation: str, left: Any, right: Any) -> Any:
    compare = builder.fcmp_ordered if isinstance(lanes.dtype, types.Float) else builder.icmp_signed
    return compare(relation, left, right)


def _call_llvm(builder: Any, name: str, lanes: Lanes, values: Any) -> Any:
    signature = ir.FunctionType(values[0].type, [value.type for value in values])
    full_name = f"llvm.{name}.v{LANES}f{lanes.dtype.bitwidth}"
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, full_name), values)


@intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    """The 16 elements from flat position `offset` of a C-contiguous array."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, *values), align=1)

    return (Lanes(array.dtype)(array, types.intp), emit) if array.layout == "C" else None


@intrinsic
def store(_: Any, array: Any, offset: Any, lanes: Any) -> Any:
    """Write 16 elements at flat position `offset` of a C-contiguous array."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, array, *values[:2]), align=1)

    return (types.void(array, types.intp, Lanes(array.dtype)), emit) if array.layout == "C" else None


@intrinsic
def splat(_: Any, like: Any, number: Any) -> Any:
    """`number` in every lane, in the dtype of `like` (an array or lanes)."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        empty = ir.Constant(context.get_value_type(signature.return_type), ir.Undefined)
        return _shuffle(builder, builder.insert_element(empty, values[1], _INT32(0)), empty, [0] * LANES)

    return Lanes(like.dtype)(like, like.dtype), emit


@intrinsic
def multiply_add(_: Any, left: Any, right: Any, total: Any) -> Any:
    """``left * right + total``, fused where the processor can."""
    return left(left, left, left), lambda _, builder, __, values: _call_llvm(builder, "fmuladd", left, values)


@intrinsic
def shift_in(_: Any, before: Any, lanes: Any) -> Any:
    """The last lane of `before`, then all of `lanes` but its last."""
    picks = list(range(LANES - 1, 2 * LANES - 1))
    return lanes(lanes, lanes), lambda _, builder, __, values: _shuffle(builder, values[0], values[1], picks)


@intrinsic
def at_most(_: Any, left: Any, right: Any) -> Any:
    """An integer whose bit i says whether ``left[i] <= right[i]``."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        flags = _compare(builder, left, "<=", *values)
        return builder.zext(builder.bitcast(flags, ir.IntType(LANES)), ir.IntType(64))

    return types.int64(left, left), emit


@intrinsic
def lowest_bit(_: Any, mask: Any) -> Any:
    """The position of the lowest set bit of a mask from `at_most`."""
    return types.int64(types.int64), lambda _, builder, __, values: builder.cttz(values[0], cgutils.false_bit)


@intrinsic
def bits_of(_: Any, number: Any) -> Any:
    """A float64's bits as an int64. Numbers that are not negative keep their order."""
    return types.int64(types.float64), lambda _, builder, __, values: builder.bitcast(
        values[0], ir.IntType(64)
    )


@intrinsic
def from_bits(_: Any, bits: Any) -> Any:
    """The inverse of `bits_of`."""
    return types.float64(types.int64), lambda _, builder, __, values: builder.bitcast(
        values[0], ir.DoubleType()
    )


def _pick(relation: str) -> Callable[..., Any]:
    return lambda builder, lanes, a, b: builder.select(_compare(builder, lanes, relation, a, b), a, b)


def _lane_by_lane(combine: Callable[..., Any]) -> Any:
    @intrinsic
    def combined(_: Any, left: Any, right: Any) -> Any:
        return left(left, left), lambda _, builder, __, values: combine(builder, left, *values)

    return combined


def _across_lanes(combine: Callable[..., Any]) -> Any:
    @intrinsic
    def reduced(_: Any, lanes: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            value = values[0]
            for step in (8, 4, 2, 1):
                swapped = _shuffle(builder, value, value, [lane ^ step for lane in range(LANES)])
                value = combine(builder, lanes, value, swapped)
            return builder.extract_element(value, _INT32(0))

        return lanes.dtype(lanes), emit

    return reduced


minimum = _lane_by_lane(_pick("<"))
maximum = _lane_by_lane(_pick(">"))
lane_min = _across_lanes(_pick("<"))
lane_sum = _across_lanes(lambda builder, _, a, b: builder.fadd(a, b))


def _define_operator(symbol: Callable[..., Any], instruction: str) -> None:
    apply = _lane_by_lane(lambda builder, _, a, b: getattr(builder, instruction)(a, b))
    overload(symbol)(lambda a, b: (lambda a, b: apply(a, b)) if isinstance(a, Lanes) and a == b else None)


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")


@intrinsic
def _absolute(_: Any, lanes: Any) -> Any:
    return lanes(lanes), lambda _, builder, __, values: _call_llvm(builder, "fabs", lanes, values)


overload(abs)(lambda a: (lambda a: _absolute(a)) if isinstance(a, Lanes) else None)
