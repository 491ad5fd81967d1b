import numpy as np
from scipy.spatial.distance import cdist

from metricframe.metrics.retrieval import rank_matches


# --8<-- [start:ranks]
def test_a_rank_counts_the_unlinked_rows_that_are_at_least_as_near():
    rows = np.random.default_rng(0).normal(size=(30, 2))
    rows[29] = rows[4]  # A tie.
    matches, groups = np.array([[0, 1], [1, 2], [3, 4], [5, 6]]), np.r_[0, 0, 0, 1, 1, 2, 2, 3:26]
    D = cdist(rows, rows)
    expected = [
        [1 + np.sum(D[a, groups != groups[a]] <= D[a, b]) for a, b in (match, match[::-1])]
        for match in matches
    ]
    assert rank_matches(rows, matches, depth=30).tolist() == expected
    shallow = np.where(np.array(expected) > 10, np.inf, expected)
    assert np.array_equal(rank_matches(rows, matches, depth=10), shallow)


# --8<-- [end:ranks]
