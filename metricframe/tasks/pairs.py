"""Learning from pairs that are labeled similar or not."""

from typing import ClassVar

import numpy as np

from metricframe.kernel import DataError, Indices, Mask, Matrix, Pairs, Vector
from metricframe.metrics.scorers import Scorer
from metricframe.metrics.verification import one_minus_eer, roc_auc
from metricframe.model_selection.groups import communities
from metricframe.preprocessing.duplicates import find_distinct_tuples
from metricframe.tasks.constraints import ConstraintTask
from metricframe.tasks.members import Constraints


class PairTask(ConstraintTask[Pairs]):
    """A constraint is two rows, and its label says whether they are similar."""

    kind = "pairs"
    scorers: ClassVar[tuple[Scorer, ...]] = (
        Scorer.from_function("auc", "AUC", roc_auc, is_weighted=True),
        Scorer.from_function("eer", "1 − EER", one_minus_eer, is_weighted=True),
    )
    fold_count = 5
    needs_fold_embeddings = True

    def make_data(self, X: Matrix, constraints: Constraints) -> Pairs:
        pairs, similar, weights, _ = constraints
        if similar.all() or not similar.any():
            raise DataError("Both similar and dissimilar pairs are needed.")
        return Pairs(X, pairs, similar, self.seed, weights)

    def _list_link_subsets(self) -> list[Indices]:
        # Similar pairs link one identity, but a few wrong ones can chain many identities together.
        similar = self.constraints.members[self.constraints.labels]
        first, second = communities(self.X.shape[0], similar)[similar].T
        return [similar, similar[first == second]]

    @staticmethod
    def get_constraints(data: Pairs) -> Constraints:
        return Constraints(data.pairs, data.similar, data.weights)

    @staticmethod
    def find_conflicts(constraints: Constraints) -> Mask:
        pairs, similar, *_ = constraints
        codes = find_distinct_tuples(pairs)[1]
        has_both_labels = np.isin(codes, codes[similar]) & np.isin(codes, codes[~similar])
        return has_both_labels | (~similar & (pairs[:, 0] == pairs[:, 1]))

    @staticmethod
    def compute_statistics(distances: Matrix, labels: Mask) -> tuple[Vector, Mask]:
        return distances[:, 0], labels

    get_scorer_arguments = compute_statistics
