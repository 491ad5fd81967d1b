import pytest
from sklearn.model_selection import LeaveOneOut, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from support.labelled import base, one_solve


# --8<-- [start:mean]
def test_the_score_is_that_of_refitting_without_each_row_in_turn():
    X, y = base(30)
    settings = {"regularizer": "frobenius", "tol": 1e-3}
    search = one_solve(alpha=[1, 1e9], selector="loo", scoring="accuracy", **settings).fit(X, y)
    pipeline = make_pipeline(one_solve(alpha=1, **settings), KNeighborsClassifier(3))
    expected = cross_val_score(pipeline, X, y, cv=LeaveOneOut()).mean()
    assert search.cv_results_["mean_test_score"][1] == pytest.approx(expected, abs=1.1 / 30)


# --8<-- [end:mean]
