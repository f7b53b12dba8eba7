"""Rows of unsigned 32-bit numbers as single values in a kernel, each in a vector register.

numba does not vectorise loops as short as one row, so these few operations say it outright. LLVM
fits them to whatever registers the processor has. `width` is a tuple as long as a row, since its
length must be known when a kernel is compiled.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

_WORD = ir.IntType(32)


class _Lanes(types.Type):  # type: ignore[misc]
    def __init__(self, count: int) -> None:
        self.count = count
        super().__init__(f"Lanes({count})")


@register_model(_Lanes)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _Lanes) -> None:
        super().__init__(manager, kind, ir.VectorType(_WORD, kind.count))


def _operation(typer: Callable[..., Any]) -> Callable[..., Any]:
    """`typer` gives a signature and a function that writes the instructions."""
    compiled: Callable[..., Any] = intrinsic(typer)
    return compiled


def _address(context: Any, builder: Any, kind: Any, given: Any, count: int) -> Any:
    """Of the row that the first two arguments name."""
    table, row = given[:2]
    data = context.make_array(kind)(context, builder, table).data
    start = builder.gep(data, [builder.mul(row, row.type(count))])
    return builder.bitcast(
        start, ir.VectorType(context.get_data_type(kind.dtype), count).as_pointer()
    )


def _all(vector: Any, value: int) -> Any:
    return vector.type([value] * vector.type.count)


def _spread(builder: Any, number: Any, like: Any) -> Any:
    """A number in every lane of a vector `like` another."""
    first = builder.insert_element(like, number, _WORD(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_WORD, like.type.count)(None))


def _opaque(builder: Any, vector: Any) -> Any:
    """The same value, with its source hidden from the optimiser.

    It would otherwise blend into memory by a masked store, which AMD's AVX2 takes 10 ns over.
    """
    count = vector.type.count * vector.type.element.width // 32
    floats = ir.VectorType(ir.FloatType(), count)
    fence = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(floats, [floats]), f"llvm.arithmetic.fence.v{count}f32"
    )
    return builder.bitcast(builder.call(fence, [builder.bitcast(vector, floats)]), vector.type)


@_operation
def load(_: Any, table: Any, row: Any, width: Any) -> Any:
    """A row of a contiguous table."""

    def write(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        return builder.load(_address(context, builder, table, given, width.count), align=4)

    return _Lanes(width.count)(table, types.uint64, width), write


@_operation
def store(_: Any, table: Any, row: Any, lanes: Any) -> Any:
    """The reverse of `load`."""

    def write(context: Any, builder: Any, signature: Any, given: Any) -> None:
        builder.store(given[2], _address(context, builder, table, given, lanes.count), align=4)

    return types.void(table, types.uint64, lanes), write


@_operation
def note_where_less(_: Any, table: Any, row: Any, note: Any, one: Any, other: Any) -> Any:
    """Write a number to a row, in the lanes where `one` is less than `other`."""

    def write(context: Any, builder: Any, signature: Any, given: Any) -> None:
        address = _address(context, builder, table, given, one.count)
        old = _opaque(builder, builder.load(address, align=4))
        new, is_less = _spread(builder, given[2], old), builder.icmp_unsigned("<", *given[3:])
        builder.store(builder.select(is_less, new, old), address, align=4)

    return types.void(table, types.uint64, table.dtype, one, other), write


@_operation
def plus(_: Any, one: Any, other: Any) -> Any:
    """The sums."""
    return one(one, other), lambda context, builder, signature, given: builder.add(*given)


@_operation
def plus_number(_: Any, lanes: Any, number: Any) -> Any:
    """With the same added to each."""

    def write(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        return builder.add(given[0], _spread(builder, given[1], given[0]))

    return lanes(lanes, types.uint32), write


@_operation
def odd_plus(_: Any, one: Any, other: Any) -> Any:
    """The sums without their lowest bits, plus one."""

    def write(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        first, second = given
        return builder.add(
            builder.or_(first, _all(first, 1)), builder.and_(second, _all(first, -2))
        )

    return one(one, other), write


@_operation
def least(_: Any, one: Any, other: Any) -> Any:
    """The lower in each lane."""

    def write(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        return builder.select(builder.icmp_unsigned("<", *given), *given)

    return one(one, other), write


@_operation
def swapped(_: Any, lanes: Any) -> Any:
    """With its two halves exchanged."""

    def write(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        order = [(lane + lanes.count // 2) % lanes.count for lane in range(lanes.count)]
        return builder.shuffle_vector(given[0], given[0], given[0].type(order))

    return lanes(lanes), write


@_operation
def even_bits(_: Any, lanes: Any) -> Any:
    """A number with a bit set for each lane that is even."""

    def write(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        (vector,) = given
        is_even = builder.icmp_unsigned(
            "==", builder.and_(vector, _all(vector, 1)), _all(vector, 0)
        )
        return builder.zext(builder.bitcast(is_even, ir.IntType(lanes.count)), ir.IntType(64))

    return types.uint64(lanes), write


@_operation
def lowest_bit(_: Any, bits: Any) -> Any:
    """The place of the lowest bit that is set."""

    def write(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        return builder.cttz(given[0], ir.IntType(1)(1))

    return types.uint64(types.uint64), write
