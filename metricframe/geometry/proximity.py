"""The pairs of rows that lie close together, found without storing any other pair's distance.

Rows are packed in blocks, one row to each lane of a vector. The products of two blocks' rows are
summed in registers and tested there: `‖a − b‖² < reach` is `(‖a‖² − reach)/2 + ‖b‖²/2 < a·b`.
The first term there is the *limit* of `a`, and the second the *half* of `b`.
"""

import numpy as np

from metricframe.geometry.compiling import compiled
from metricframe.geometry.simd import (
    WORD_BITS,
    aligned_empty,
    block_product,
    has_fast_int16_products,
    less,
    load,
    pop_bit,
    repeated,
    store,
    vector_size,
)
from metricframe.geometry.threads import chunks, in_threads
from metricframe.kernel import Indices, Matrix, Vector

BLOCK_ROWS = 128
"""The rows that meet all the others in one pass. So few stay in a core's cache."""
MAX_INT16_LENGTH = 32_000
"""Rows up to this length have entries that fit in int16, and products that fit in int32."""


def close_pairs(Z: Matrix, reach: Vector, firsts: Indices, resolution: float = 0.0) -> Indices:
    """Each pair `(i, j)` with `j ≥ firsts[i]` whose squared distance is under either's `reach`.

    `Z` should be centred, and `firsts` must not fall. With a `resolution`, float32 rows may be
    rounded to a grid of that spacing or finer, on which their products take half the time.
    """
    if spacing := _choose_grid_spacing(Z, resolution):
        Z, reach = np.rint(Z * (1 / spacing)), reach.clip(-1) / spacing**2
    blocks, halves = _pack_rows(Z, _pair_int16_columns(Z) if spacing else Z)
    limits = halves.copy()
    limits.ravel()[: len(Z)] -= reach / 2
    row_blocks = chunks(len(blocks), BLOCK_ROWS // vector_size(Z))
    found = in_threads(
        lambda row_block: _list_pairs(
            blocks, halves, limits, firsts, row_block.start, row_block.stop
        ),
        row_blocks,
    )
    return np.concatenate(found)


def find_closest_rows(Z: Matrix, count: int) -> tuple[Matrix, Indices]:
    """The squared distances from each row to its few nearest others, and their indices.

    Each pair is met once. `Z` should be centred, and ties go to the lower index.
    """
    best, indices = np.full((len(Z), count), np.inf, Z.dtype), np.zeros((len(Z), count), np.intp)
    _keep_closest(*_pack_rows(Z, Z), best, indices)
    return 2 * best, indices


def _choose_grid_spacing(Z: Matrix, resolution: float) -> float | None:
    """A spacing up to `resolution` at which the rows fit in int16, if that is faster."""
    if not (resolution and Z.dtype == np.float32 and has_fast_int16_products()):
        return None
    spacing = max(float(np.vecdot(Z, Z).max()) ** 0.5, resolution) / MAX_INT16_LENGTH
    return spacing if spacing <= resolution else None


def _pair_int16_columns(Z: Matrix) -> Matrix:
    """Rows of integers, in the int32 form that `block_product` takes."""
    entries = np.zeros((len(Z), -(-Z.shape[1] // 2)), np.int32)
    entries.view(np.int16)[:, : Z.shape[1]] = Z
    return entries


def _pack_rows(Z: Matrix, entries: Matrix) -> tuple[Matrix, Matrix]:
    """Blocks of the rows' entries, and half of each squared length. Padding rows are far off."""
    size = vector_size(Z)
    blocks = aligned_empty((-(-len(Z) // size), entries.shape[1], size), entries.dtype)
    halves = np.full((len(blocks), size), np.inf, Z.dtype)
    blocks[-1] = 0
    _fill_blocks(np.ascontiguousarray(Z), np.ascontiguousarray(entries), blocks, halves)
    return blocks, halves


@compiled
def _fill_blocks(Z: Matrix, entries: Matrix, blocks: Matrix, halves: Matrix) -> None:
    for i in range(len(Z)):
        block, index = divmod(i, vector_size(Z))
        for c in range(entries.shape[1]):
            blocks[block, c, index] = entries[i, c]
        length = Z.dtype.type(0)
        for c in range(Z.shape[1]):
            length += Z[i, c] * Z[i, c]
        halves[block, index] = length / 2


@compiled
def _test_radius(products: Vector, own: tuple[float, float], theirs: tuple[Vector, Vector]) -> int:
    """A bit for each row of a block that is close to one other row, from halves and limits."""
    (half, limit), (halves, limits) = own, theirs
    return less(halves + repeated(limit), products) | less(limits + repeated(half), products)


@compiled
def _list_pairs(
    blocks: Matrix, halves: Matrix, limits: Matrix, firsts: Indices, start: int, stop: int
) -> Indices:
    """The pairs whose first row is in the blocks from `start` to `stop`."""
    size = vector_size(blocks)
    max_per_block = (stop - start) * size * size
    found, count = np.empty((2 * max_per_block, 2), np.uint32), 0
    rows_per_word = min(size, WORD_BITS // size)
    words = np.empty(size // rows_per_word, np.uint64)  # A bit for each pair of two blocks.
    for theirs in range(firsts[start * size] // size, len(blocks)):
        if count + max_per_block > len(found):
            found = np.concatenate((found, found))
        their_rows = load(halves, theirs, 0), load(limits, theirs, 0)
        for own in range(start, stop):
            if firsts[own * size] >= (theirs + 1) * size:
                break
            products = block_product(blocks[own], 0, blocks[theirs], 0)
            for word in range(size // rows_per_word):
                is_close = 0
                for offset in range(rows_per_word):
                    row = word * rows_per_word + offset
                    own_row = halves[own, row], limits[own, row]
                    is_close |= _test_radius(products[row], own_row, their_rows) << offset * size
                words[word] = is_close
            for word in range(size // rows_per_word):
                bits = words[word]
                while bits:
                    bit, bits = pop_bit(bits)
                    row, column = divmod(word * WORD_BITS + bit, size)
                    i, j = own * size + row, theirs * size + column
                    if j >= firsts[i]:
                        found[count, 0], found[count, 1] = i, j
                        count += 1
    return found[:count]


@compiled
def _keep_closest(blocks: Matrix, halves: Matrix, best: Matrix, indices: Indices) -> None:
    """Keep each row's lowest half distances in order. The last of them sets its radius."""
    size = vector_size(blocks)
    limits = np.full_like(halves, -np.inf)
    is_close, saved = np.empty(size, np.intp), np.empty((size, size), blocks.dtype)

    def offer(i: int, j: int, value: float) -> None:
        # An inner function, since passing arrays to another costs more than this work does.
        is_inserted = False
        for rank in range(best.shape[1]):
            held, held_index = best[i, rank], indices[i, rank]
            is_inserted |= value < held
            best[i, rank], value = (value, held) if is_inserted else (held, value)
            indices[i, rank], j = (j, held_index) if is_inserted else (held_index, j)
        limits[divmod(i, size)] = halves[divmod(i, size)] - best[i, -1]

    for theirs in range(len(blocks)):
        for own in range(theirs + 1):
            their_rows = load(halves, theirs, 0), load(limits, theirs, 0)
            products, rows = block_product(blocks[own], 0, blocks[theirs], 0), 0
            for row in range(size):
                own_row = halves[own, row], limits[own, row]
                is_close[row] = _test_radius(products[row], own_row, their_rows)
                rows |= int(is_close[row] != 0) << row
                store(saved, row, 0, products[row])
            while rows:
                row, rows = pop_bit(rows)
                i, columns = own * size + row, is_close[row]
                while columns:
                    column, columns = pop_bit(columns)
                    j = theirs * size + column
                    if i < j < len(best):
                        value = halves[own, row] + halves[theirs, column] - saved[row, column]
                        offer(i, j, value)
                        offer(j, i, value)
