"""Hard non-matches for training, taken from the unlabeled candidates of matched rows."""

import numpy as np

from metricframe.kernel import Mask, Matrix

FOLD_COUNT = 5
MATCH_QUANTILE = 0.4
"""Above this quantile of the known matches' scores, a candidate is assumed to be a match."""


def find_unlabeled_matches(matches: Matrix, candidates: Matrix, seed: int) -> Mask:
    """Return which unlabeled candidates are probably matches, from the features of both sets.

    A cross-validated classifier scores known matches against candidates. The count of candidates
    that score as high as most known matches gives the total, and that many are flagged.
    """
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import StratifiedKFold, cross_val_predict
    from sklearn.preprocessing import scale

    is_flagged = np.zeros(len(candidates), bool)
    if min(len(matches), len(candidates)) < FOLD_COUNT:
        return is_flagged
    features = scale(np.r_[matches, candidates])
    is_known = np.arange(len(features)) < len(matches)
    folds = StratifiedKFold(FOLD_COUNT, shuffle=True, random_state=seed)
    classifier = LogisticRegression(alpha=30, solver="newton-cholesky", class_weight="balanced")
    scores = cross_val_predict(classifier, features, is_known, cv=folds, method="decision_function")
    high_count = np.sum(scores[~is_known] >= np.quantile(scores[is_known], MATCH_QUANTILE))
    is_flagged[np.argsort(-scores[~is_known])[: round(high_count / (1 - MATCH_QUANTILE))]] = True
    return is_flagged
