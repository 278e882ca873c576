"""Eight floats at once, inside kernels.

Numba vectorises only the simplest loops. These are LLVM's own vectors, so any processor has them.
Indices count elements from the start of a contiguous array, and are not checked.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.extending import models, overload, register_model

LANES = 8
_FLOATS, _INTEGERS, _BYTES = (
    ir.VectorType(t, LANES) for t in (ir.FloatType(), ir.IntType(32), ir.IntType(8))
)
_FAST = ("contract",)

Lanes = Any  # for annotations
intrinsic: Any = extending.intrinsic  # whose first parameter callers do not pass


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


_TYPE = _LanesType()


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _FLOATS)


def _spread(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    """A number stands for itself in every lane."""
    if kind == _TYPE:
        return value
    number = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(_FLOATS(ir.Undefined), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _INTEGERS([0] * LANES))


def _lanewise(build: Callable[..., Any]) -> Any:
    """An operation on two values."""

    @intrinsic
    def operation(typing: Any, a: Any, b: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            spread = (
                _spread(context, builder, *pair)
                for pair in zip(values, signature.args, strict=True)
            )
            return build(builder, *spread)

        return _TYPE(a, b), generate

    return operation


def _overload(symbols: tuple[Any, ...], instruction: str) -> None:
    operation = _lanewise(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=_FAST))
    for symbol in symbols:
        overload(symbol)(lambda a, b: (lambda a, b: operation(a, b)) if _TYPE in (a, b) else None)


_overload((operator.add, operator.iadd), "fadd")
_overload((operator.sub, operator.isub), "fsub")
_overload((operator.mul, operator.imul), "fmul")
_overload((operator.truediv,), "fdiv")
lowest = _lanewise(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
highest = _lanewise(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))


def shuffler(*order: int) -> Any:
    """Makes a function that picks lanes from two values: 0 to 7 of the first, then 8 to 15."""
    return _lanewise(lambda builder, a, b: builder.shuffle_vector(a, b, _INTEGERS(order)))


def _vector_at(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, values[0])
    index = context.cast(builder, values[1], signature.args[1], types.intp)
    element = context.get_data_type(signature.args[0].dtype)
    return builder.bitcast(
        builder.gep(array.data, [index]), ir.VectorType(element, LANES).as_pointer()
    )


def _is_flat(array: Any) -> bool:
    return array.layout == "C" and array.dtype in (types.float32, types.uint8, types.uint32)


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """From float32, uint8 or uint32."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = builder.load(_vector_at(context, builder, signature, values), align=1)
        if array.dtype == types.float32:
            return vector
        return builder.sitofp(builder.zext(vector, _INTEGERS), _FLOATS)

    return (_TYPE(array, index), generate) if _is_flat(array) else None


@intrinsic
def store(typing: Any, array: Any, index: Any, value: Any) -> Any:
    """Integers are rounded down, and must be in range."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = _spread(context, builder, values[2], value)
        if array.dtype != types.float32:
            vector = builder.fptosi(vector, _INTEGERS)
            vector = builder.trunc(vector, _BYTES) if array.dtype == types.uint8 else vector
        builder.store(vector, _vector_at(context, builder, signature, values), align=1)

    return (types.void(array, index, value), generate) if _is_flat(array) else None


@intrinsic
def choose(typing: Any, test: Any, positive: Any, otherwise: Any) -> Any:
    """In each lane, by whether `test` is above 0."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        test, *choices = (
            _spread(context, builder, *pair) for pair in zip(values, signature.args, strict=True)
        )
        return builder.select(builder.fcmp_ordered(">", test, _FLOATS([0.0] * LANES)), *choices)

    return _TYPE(test, positive, otherwise), generate


@intrinsic
def lane(typing: Any, value: Any, number: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.extract_element(*values)

    return types.float32(value, number), generate


def aligned_zeros(*shape: int) -> np.ndarray:
    """Float32, in which no vector lies across two cache lines."""
    memory = np.zeros(math.prod(shape) + LANES, np.float32)
    return memory[-memory.ctypes.data // 4 % LANES :][: math.prod(shape)].reshape(shape)
