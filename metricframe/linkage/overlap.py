"""How much of one record's text the other record contains, weighted by IDF.

A token's coverage is the IDF-weighted fraction of its character n-grams that the other record has.
"""

import numpy as np

from metricframe.geometry import compiled
from metricframe.kernel import Indices, Mask, Matrix, Vector

MAX_TEXT_COLUMNS = 63
"""A term's columns are the bits of one 64-bit integer."""
(
    WEIGHT,
    EXACT,
    SAME_COLUMN,
    ANY_COLUMN,
    SHARED,
    MAX_UNSHARED,
    CODE_WEIGHT,
    CODE_COVERED,
    MAX_CODE_COVERAGE,
    QUANTITY_WEIGHT,
    QUANTITY_COVERED,
) = range(STATISTIC_COUNT := 11)
"""The statistics of one value against the other record. All but the maxima are sums of IDF."""


@compiled
def measure_overlap(
    pairs: Indices,
    column_count: int,
    ignored_column: int,
    value_starts: Indices,
    value_tokens: Indices,
    token_idf: Vector,
    is_code: Mask,
    is_quantity: Mask,
    ngram_starts: Indices,
    ngram_indices: Indices,
    ngram_idf: Vector,
) -> Matrix:
    """Return the statistics, with shape `(pairs, 2 directions, columns, STATISTIC_COUNT)`.

    `ignored_column` is treated as missing in both records; -1 ignores none.
    """
    statistics = np.zeros((len(pairs), 2, column_count, STATISTIC_COUNT), np.float32)
    token_columns = np.zeros(len(token_idf), np.int64)
    ngram_columns = np.zeros(len(ngram_idf), np.int64)
    for pair in range(len(pairs)):
        for side in range(2):
            own, other = pairs[pair, side] * column_count, pairs[pair, 1 - side] * column_count
            for column in range(column_count):
                bit = 0 if column == ignored_column else 1 << column
                for index in range(value_starts[other + column], value_starts[other + column + 1]):
                    token = value_tokens[index]
                    token_columns[token] |= bit
                    for entry in range(ngram_starts[token], ngram_starts[token + 1]):
                        ngram_columns[ngram_indices[entry]] |= bit

            for column in range(column_count):
                if column == ignored_column:
                    continue
                sums = statistics[pair, side, column]
                for index in range(value_starts[own + column], value_starts[own + column + 1]):
                    token = value_tokens[index]
                    is_exact = token_columns[token] >> column & 1
                    in_column = in_record = 1.0
                    if not is_exact:
                        total = in_column = in_record = 0.0
                        for entry in range(ngram_starts[token], ngram_starts[token + 1]):
                            ngram = ngram_indices[entry]
                            total += ngram_idf[ngram]
                            in_column += ngram_idf[ngram] * (ngram_columns[ngram] >> column & 1)
                            in_record += ngram_idf[ngram] * (ngram_columns[ngram] != 0)
                        in_column, in_record = in_column / total, in_record / total
                    weight = token_idf[token]
                    sums[WEIGHT] += weight
                    sums[EXACT] += weight * is_exact
                    sums[SAME_COLUMN] += weight * in_column
                    sums[ANY_COLUMN] += weight * in_record
                    sums[SHARED] += weight * in_record**3  # Coincidental n-grams add little.
                    sums[MAX_UNSHARED] = max(sums[MAX_UNSHARED], weight * (1 - in_record))
                    if is_code[token]:
                        sums[CODE_WEIGHT] += weight
                        sums[CODE_COVERED] += weight * in_record
                        sums[MAX_CODE_COVERAGE] = max(sums[MAX_CODE_COVERAGE], in_record)
                    if is_quantity[token]:
                        sums[QUANTITY_WEIGHT] += weight
                        sums[QUANTITY_COVERED] += weight * (in_record > 0.99)

            for index in range(value_starts[other], value_starts[other + column_count]):
                token = value_tokens[index]
                token_columns[token] = 0
                for entry in range(ngram_starts[token], ngram_starts[token + 1]):
                    ngram_columns[ngram_indices[entry]] = 0
    return statistics
