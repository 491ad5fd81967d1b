import pytest

from metricframe.evaluation import one_minus_eer


# --8<-- [start:known]
def test_a_case_worked_by_hand():
    # Between 3 and 4, half of the dissimilar pairs and two of three similar ones are accepted.
    assert one_minus_eer([1, 2, 4, 3, 5], [1, 1, 1, 0, 0]) == pytest.approx(2 / 3)
    # --8<-- [end:known]


# --8<-- [start:ends]
def test_perfect_useless_and_reversed_distances():
    labels = [True, True, False, False]
    assert one_minus_eer([1, 2, 3, 4], labels) == 1
    assert one_minus_eer([7, 7, 7, 7], labels) == 0.5
    assert one_minus_eer([4, 3, 2, 1], labels) == 0
    # --8<-- [end:ends]
