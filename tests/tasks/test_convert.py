import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from metricframe.kernel import DataError, IncompatibleError, Labels, toy_data
from metricframe.preprocessing.duplicates import find_distinct_tuples
from metricframe.tasks.convert import convert, is_convertible

KINDS = ("labels", "pairs", "tuples")
quick = settings(max_examples=40, derandomize=True, deadline=None)


def make_labels(y, seed=0):
    return Labels(np.zeros((len(y), 1)), np.asarray(y), seed)


@quick
@given(st.lists(st.integers(0, 6), min_size=3, max_size=30))
def test_drawn_pairs_and_triplets_agree_with_the_labels(y):
    assume(1 < len(set(y)) < len(y))
    data = make_labels(y)
    drawn = convert(data, ("pairs",))
    first, second = drawn.pairs.T
    assert np.array_equal(data.y[first] == data.y[second], drawn.similar)
    assert (first != second).all()
    assert len({frozenset(pair) for pair in drawn.pairs.tolist()}) == len(drawn.pairs)
    assert set(drawn.pairs[~drawn.similar].ravel()) == set(range(len(y)))
    a, b, c, d = convert(data, ("tuples",)).tuples.T
    assert ((a == c) & (a != b) & (data.y[a] == data.y[b]) & (data.y[a] != data.y[d])).all()


@pytest.mark.parametrize("classes", [2, 1000])
def test_the_number_of_pairs_grows_with_rows_and_not_with_classes(classes):
    drawn = convert(make_labels(np.arange(4000) % classes), ("pairs",))
    assert 4000 <= len(drawn.pairs) <= 10 * 4000


def test_the_draw_follows_the_seed():
    y = np.arange(60) % 3
    first, again, other = (convert(make_labels(y, seed), ("tuples",)) for seed in (1, 1, 2))
    assert np.array_equal(first.tuples, again.tuples)
    assert not np.array_equal(first.tuples, other.tuples)


def test_quadruplets_set_every_similar_pair_against_a_dissimilar_one():
    data = toy_data("pairs")
    tuples = convert(data, ("tuples",)).tuples
    for drawn, side in ((tuples[:, :2], data.similar), (tuples[:, 2:], ~data.similar)):
        assert np.array_equal(np.unique(drawn, axis=0), np.unique(data.pairs[side], axis=0))


@pytest.mark.parametrize("target_kind", KINDS)
@pytest.mark.parametrize("given", KINDS)
def test_is_convertible_predicts_the_conversion(given, target_kind):
    if is_convertible(given, (target_kind,)):
        assert convert(toy_data(given), (target_kind,)).kind == target_kind
    else:
        with pytest.raises(IncompatibleError, match=f"cannot use {given}"):
            convert(toy_data(given), (target_kind,))


@pytest.mark.parametrize("y", [[0, 0, 0], [0, 1, 2]])
def test_labels_that_imply_one_kind_of_pair_are_rejected(y):
    with pytest.raises(DataError, match="two classes"):
        convert(make_labels(y), ("pairs",))


@quick
@given(st.lists(st.lists(st.integers(0, 3), min_size=4, max_size=4), min_size=1))
def test_distinct_matches_numpy(items):
    found, places = find_distinct_tuples(np.array(items))
    assert np.array_equal(found, np.unique(items, axis=0))
    assert np.array_equal(found[places], items)
