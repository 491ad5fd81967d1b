"""Operations on vectors that fill one processor register, for compiled loops.

numba vectorises only innermost loops, and cannot turn a comparison into bits. Each body here says
in NumPy what its function does, and runs only if compiling is switched off. `_simd_llvm.py` gives
numba the same thing in vector instructions. Vectors can also be added, subtracted and multiplied.
"""

from functools import cache
from math import prod
from typing import Any

import numpy as np

from metricframe.geometry.compiling import compiled
from metricframe.kernel import Matrix, Vector

AVX512_BYTES, AVX2_BYTES = 64, 32
WORD_BITS = 64
"""The bits of the integers that `pack_bits` returns."""
CACHE_LINE = 64
"""In bytes. A vector that straddles two lines takes twice as long to load or store."""


@cache
def _get_processor_features() -> str:
    from numba.core.registry import cpu_target

    return str(cpu_target.target_context.codegen().magic_tuple()[2])


@cache
def register_bytes() -> int:
    """The size of a vector. ARM's registers are half as wide, and a vector takes two of them."""
    return AVX512_BYTES if "+avx512f" in _get_processor_features() else AVX2_BYTES


def has_fast_int16_products() -> bool:
    """Whether one instruction multiplies twice as many int16 as float32 numbers."""
    return "+avx2" in _get_processor_features()


def aligned_empty(shape: tuple[int, ...], dtype: Any) -> Matrix:
    """`np.empty`, starting on a cache line."""
    memory = np.empty(prod(shape) * np.dtype(dtype).itemsize + CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, memory, offset=-memory.ctypes.data % CACHE_LINE)


def vector_size(array: Matrix) -> int:
    """How many of this array's entries a vector holds. It is a constant in compiled code."""
    return register_bytes() // array.itemsize


def load(array: Matrix, row: int, column: int) -> Vector:
    """The entries from here on, in a C-contiguous array. Nothing checks that there are enough."""
    return array[row, column : column + vector_size(array)].copy()


def store(array: Matrix, row: int, column: int, vector: Vector) -> None:
    """The reverse of `load`."""
    array[row, column : column + len(vector)] = vector


def repeated(number: Any) -> Vector:
    """A vector with this number in every lane."""
    return np.full(vector_size(number), number)


def sum_lanes(vector: Vector) -> Any:
    """The sum of a vector's entries."""
    return vector.sum()


def less(first: Vector, second: Vector) -> int:
    """A number whose bit `c` is set if `first[c] < second[c]`."""
    return sum(1 << int(c) for c in np.flatnonzero(first < second))


@compiled
def pack_bits(values: Vector) -> int:
    """A number whose bit `c` is set if `values[c]` is not zero, for up to `WORD_BITS` values.

    A loop over its bits is faster than a test of each value, which is often mispredicted.
    """
    bits = 0
    for c in range(len(values)):
        bits |= int(values[c] != 0) << c
    return bits


def pop_bit(bits: int) -> tuple[int, int]:
    """The index of the lowest bit that is set, and the other bits."""
    bits = int(bits)
    return (bits & -bits).bit_length() - 1, bits & (bits - 1)


def block_product(first: Matrix, top: int, second: Matrix, left: int) -> tuple[Vector, ...]:
    """The rows of a square block of `firstᵀ second`, from this corner. `second` is C-contiguous.

    An int32 entry holds two int16 terms of the sum, which is exact and then rounded to float32.
    """
    size = vector_size(first)
    first, second = first[:, top : top + size], second[:, left : left + size]
    if first.dtype != np.int32:
        return tuple(first.T @ second)
    terms = (A[..., None].view(np.int16).astype(np.int32) for A in (first, second))
    return tuple(np.einsum("kit,kjt->ij", *terms).astype(np.float32))
