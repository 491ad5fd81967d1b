"""The functions of `simd.py` in LLVM's portable vector instructions. Importing it tells numba."""

import operator
from collections.abc import Callable, Iterator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from metricframe.geometry import simd

FUSED = ("contract",)
"""Lets a multiplication and an addition become one instruction."""


class VectorType(types.Type):
    """numba's type for a vector of these numbers."""

    def __init__(self, dtype: Any) -> None:
        self.dtype, self.size = dtype, 8 * simd.register_bytes() // dtype.bitwidth
        super().__init__(f"Vector({dtype} x {self.size})")


@register_model(VectorType)
class VectorModel(models.PrimitiveModel):
    """Its counterpart in LLVM."""

    def __init__(self, manager: Any, vector: VectorType) -> None:
        entry = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(entry, vector.size))


def generates(function: Callable[..., Any], result: Callable[..., Any], *accepted: Any) -> Any:
    """Decorates the code generator for `function`. `result` maps the arguments' types to its."""
    type_callable(function)(lambda _: result)
    return lower_builtin(function, *accepted)


class _Array:
    """Generates the addresses of an array's entries."""

    def __init__(self, context: Any, builder: Any, kind: Any, value: Any) -> None:
        self.context, self.builder, self.kind = context, builder, kind
        self.parts = context.make_array(kind)(context, builder, value)

    def entry_at(self, *index: Any) -> Any:
        return cgutils.get_item_pointer(self.context, self.builder, self.kind, self.parts, index)

    def vector_at(self, *index: Any) -> Any:
        vector = self.context.get_value_type(VectorType(self.kind.dtype))
        return self.builder.bitcast(self.entry_at(*index), vector.as_pointer())


def _unpack_arguments(context: Any, builder: Any, signature: Any, arguments: Any) -> Iterator[Any]:
    """The arguments, with each array as an `_Array`, and each integer as wide as an index."""
    for kind, value in zip(signature.args, arguments, strict=True):
        if isinstance(kind, types.Array):
            yield _Array(context, builder, kind, value)
        elif isinstance(kind, types.Integer):
            yield context.cast(builder, value, kind, types.intp)
        else:
            yield value


_POSITION = types.Array, types.Integer, types.Integer


@generates(simd.vector_size, lambda array: types.intp, types.Array)
def _vector_size(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return cgutils.intp_t(VectorType(signature.args[0].dtype).size)


@generates(simd.load, lambda array, row, column: VectorType(array.dtype), *_POSITION)
def _load(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array, *index = _unpack_arguments(context, builder, signature, arguments)
    return builder.load(array.vector_at(*index), align=1)


@generates(simd.store, lambda array, row, column, vector: types.none, *_POSITION, VectorType)
def _store(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array, *index, vector = _unpack_arguments(context, builder, signature, arguments)
    builder.store(vector, array.vector_at(*index), align=1)
    return context.get_dummy_value()


@generates(simd.repeated, lambda number: VectorType(number), types.Float)
def _repeated(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return _broadcast(builder, context.get_value_type(signature.return_type), *arguments)


def _broadcast(builder: Any, vector: Any, number: Any) -> Any:
    first = builder.insert_element(vector(None), number, cgutils.int32_t(0))
    return builder.shuffle_vector(first, first, ir.VectorType(cgutils.int32_t, vector.count)(None))


@generates(simd.sum_lanes, lambda vector: vector.dtype, VectorType)
def _sum_lanes(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    (vector,) = arguments
    while (half := vector.type.count // 2) > 0:
        mask = ir.VectorType(cgutils.int32_t, half)
        low, high = (mask(list(range(start, start + half))) for start in (0, half))
        halves = (builder.shuffle_vector(vector, vector, lanes) for lanes in (low, high))
        vector = builder.fadd(*halves)
    return builder.extract_element(vector, cgutils.int32_t(0))


@generates(simd.less, lambda first, second: types.intp, VectorType, VectorType)
def _less(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    comparisons = builder.fcmp_ordered("<", *arguments)
    return builder.zext(
        builder.bitcast(comparisons, ir.IntType(comparisons.type.count)), cgutils.intp_t
    )


@generates(simd.pop_bit, lambda bits: types.Tuple((types.intp, bits)), types.Integer)
def _pop_bit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    (bits,) = arguments
    index = builder.cttz(bits, cgutils.true_bit)
    others = builder.and_(bits, builder.sub(bits, bits.type(1)))
    return context.make_tuple(builder, signature.return_type, [index, others])


def _square_block(first: Any, top: Any, second: Any, left: Any) -> Any:
    vector = VectorType(types.float32 if first.dtype == types.int32 else first.dtype)
    return types.UniTuple(vector, vector.size)


@generates(simd.block_product, _square_block, *2 * (types.Array, types.Integer))
def _block_product(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """A sum of outer products, with a register for each row of the sum."""
    first, top, second, left = _unpack_arguments(context, builder, signature, arguments)
    is_integer = first.kind.dtype == types.int32
    add_product = _add_int16_products if is_integer else _add_float_product
    vector = context.get_value_type(VectorType(first.kind.dtype))
    sums = [cgutils.alloca_once_value(builder, vector(None)) for _ in range(vector.count)]
    with cgutils.for_range(builder, builder.extract_value(first.parts.shape, 0)) as loop:
        line = builder.load(second.vector_at(loop.index, left), align=1)
        for row, so_far in enumerate(sums):
            factor = builder.load(first.entry_at(loop.index, builder.add(top, top.type(row))))
            factors = _broadcast(builder, vector, factor)
            builder.store(add_product(builder, builder.load(so_far), factors, line), so_far)
    rows = [builder.load(row) for row in sums]
    if is_integer:
        result = context.get_value_type(signature.return_type.dtype)
        rows = [builder.sitofp(row, result) for row in rows]
    return context.make_tuple(builder, signature.return_type, rows)


def _add_float_product(builder: Any, total: Any, first: Any, second: Any) -> Any:
    return builder.fadd(total, builder.fmul(first, second, flags=FUSED), flags=FUSED)


def _add_int16_products(builder: Any, total: Any, first: Any, second: Any) -> Any:
    """Add both products of each int32 lane. LLVM compiles this pattern to `pmaddwd` on x86."""
    count = 2 * total.type.count
    narrow, wide = (ir.VectorType(ir.IntType(bits), count) for bits in (16, 32))
    products = builder.mul(
        *(builder.sext(builder.bitcast(v, narrow), wide) for v in (first, second))
    )
    masks = (total.type(list(range(start, count, 2))) for start in (0, 1))
    even, odd = (builder.shuffle_vector(products, products, mask) for mask in masks)
    return builder.add(total, builder.add(even, odd))


def _add_operator(function: Callable[..., Any], instruction: str) -> None:
    def result(first: Any, second: Any) -> Any:
        return first if isinstance(first, VectorType) and first == second else None

    @generates(function, result, VectorType, VectorType)
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return getattr(builder, instruction)(*arguments, flags=FUSED)


_add_operator(operator.add, "fadd")
_add_operator(operator.sub, "fsub")
_add_operator(operator.mul, "fmul")
