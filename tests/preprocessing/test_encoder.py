import numpy as np
from numpy.testing import assert_array_equal

from metricframe.kernel import FeatureData
from metricframe.preprocessing.feature_maps import Linear, TableEncoder

nan = np.nan


def encoder_of(values, counts, categorical=True, weights=None, **options):
    column = np.repeat(np.array(values, dtype=float), counts)[:, None]
    return Linear(**options).fit(FeatureData(column, np.array([categorical]), weights=weights))


def coded(encoder, *cells):
    return encoder.transform(np.array(cells, dtype=float)[:, None]).tolist()


def test_complete_numeric_rows_are_returned_unchanged():
    X = np.random.default_rng(0).normal(size=(9, 3))
    assert Linear().fit(FeatureData(X, np.zeros(3, bool))).transform(X) is X


def test_missing_values_get_the_median_and_an_indicator_only_if_frequent():
    few, many = (encoder_of([1, 3, nan], [30, 30, gaps], categorical=False) for gaps in (4, 5))
    assert coded(few, 7, nan) == [[7], [2]]
    assert coded(many, 7, nan) == [[7, 0], [2, 1]]
    assert many.indicators.tolist() == [False, True]


def test_rare_and_unseen_categories_share_a_feature():
    encoder = encoder_of([0, 1, 2, 3, nan], [30, 30, 3, 3, 9])
    names = encoder.feature_names(["c"], [["a", "b", "c", "d"]])
    assert names == ["c is missing", "c=a", "c=b", "c is rare"]
    assert_array_equal(coded(encoder, nan, 0, 1, 2, 4), np.eye(4)[[0, 1, 2, 3, 3]])


def test_two_categories_take_one_feature():
    assert coded(encoder_of([0, 1], [30, 30]), 0, 1, 2, nan) == [[0], [1], [0.5], [0.5]]


def test_the_cap_keeps_the_commonest_categories():
    encoder = encoder_of(range(20), range(10, 30), max_category_features=4)
    assert encoder.feature_names(["c"]) == ["c=17", "c=18", "c=19", "c is rare"]


def test_the_cap_holds_for_equally_common_categories():
    assert len(encoder_of(range(20), 10, max_category_features=8).sources) == 8


def test_weights_that_sum_to_one_do_not_make_categories_rare():
    assert len(encoder_of([0, 1, 2], 20, weights=np.full(60, 1 / 60)).sources) == 3


def test_the_coding_of_format_1():
    encoder = TableEncoder.from_format1([0, 2, 3, 1], np.array([9, 1, 0, 1, 0, 1.0]))
    rows = np.array([[4, 0, 2, 0], [nan, nan, nan, nan], [4, 2, 3, 1], [4, 1, 0, 0]])
    expected = [[4, 0, 0, 0, 1, 1], [9, 1, 0, 1, 0, 1], [4, 1, 0, 1, 0, 1], [4, 1, 1, 0, 0, 1]]
    assert_array_equal(encoder.transform(rows), expected)
