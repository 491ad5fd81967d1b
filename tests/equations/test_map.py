import numpy as np
import pytest

from metricframe.evaluation import mean_average_precision


# --8<-- [start:precision]
def test_precision_is_averaged_at_the_relevant_rows():
    gallery, relevant = [[1], [2], [3], [4]], [1, 0, 1, 0]
    score = mean_average_precision(gallery, relevant, [[0]], [1])
    assert score == pytest.approx((1 / 1 + 2 / 3) / 2)
    # --8<-- [end:precision]


# --8<-- [start:collapse]
def test_a_collapsed_metric_scores_the_share_of_the_class():
    labels = ["a", "b", "b", "b"]
    assert mean_average_precision(np.zeros((4, 2)), labels, np.zeros((1, 2)), ["a"]) == 1 / 4
    # --8<-- [end:collapse]
