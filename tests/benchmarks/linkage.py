"""Time `match` on two synthetic tables: python tests/benchmarks/linkage.py 20000 200000"""

import resource
import runpy
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl

from metricframe import PairLearner

EXAMPLES = Path(__file__).parents[2] / "docs/examples"
KNOWN_MATCH_COUNT = 500


def measure_matching(row_count):
    make_tables = runpy.run_path(str(EXAMPLES / "make_customers.py"))["make_tables"]
    (left, right), (left_people, right_people) = make_tables(row_count)
    _, *rows = np.intersect1d(left_people, right_people, return_indices=True)
    known = np.c_[rows[0], row_count + rows[1]][:KNOWN_MATCH_COUNT]
    start = time.process_time()
    model = PairLearner(verbose=sys.stderr.isatty()).fit(known, X=pl.concat([left, right]))
    fitted = time.process_time()
    result = model.match(left, right)
    matched = time.process_time()
    found, candidates = (
        np.sum(left_people[pairs[:, 0]] == right_people[pairs[:, 1]])
        for pairs in (result.pairs, result.candidates)
    )
    print(
        f"{row_count:,} rows: fit {fitted - start:.0f} s, match {matched - fitted:.0f} s, "
        f"peak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.1f} GB, "
        f"{len(result.candidates):,} candidates with {candidates / len(rows[0]):.1%} of matches, "
        f"precision {found / len(result.pairs):.1%}, recall {found / len(rows[0]):.1%}",
        flush=True,
    )


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        measure_matching(int(argument))
