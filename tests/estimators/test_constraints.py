"""What the estimators on pairs, matches and tuples have in common."""

import numpy as np
import pandas as pd
import pytest

from metricframe import PairLearner, RankingLearner, load
from metricframe.kernel import DataError
from support.pairs import draw_pairs, people

X, IDENTITY = people(30, junk=2)
PAIRS, Y = draw_pairs(IDENTITY, 150)
TRIPLETS = np.c_[PAIRS[Y == 1], (PAIRS[Y == 1, 0] + 5 * np.arange(150) % 140 + 5) % 150]
QUICK = {"selector": "holdout", "scale": "common"}
KINDS = {
    "pairs": (PairLearner, PAIRS, Y),
    "matches": (PairLearner, PAIRS[Y == 1], None),
    "tuples": (RankingLearner, TRIPLETS, None),
}
each_kind = pytest.mark.parametrize(("cls", "items", "y"), KINDS.values(), ids=KINDS)


@each_kind
def test_fit_transform_embeds_the_rows_or_the_members(cls, items, y):
    by_number, by_value = cls(**QUICK), cls(**QUICK)
    assert np.array_equal(by_number.fit_transform(items, y=y, X=X), by_number.transform(X))
    assert by_value.fit_transform(X[items], y=y) == pytest.approx(by_value.transform(X)[items])


def test_tuples_take_no_labels():
    with pytest.raises(DataError, match="y must be None"):
        RankingLearner().fit(X[TRIPLETS], y=np.ones(len(TRIPLETS)))


@each_kind
def test_a_whole_weight_is_that_many_copies(cls, items, y):
    counts = np.random.default_rng(0).integers(4, size=len(items))
    weighted = cls(**QUICK).fit(items, y=y, X=X, sample_weight=counts)
    labels = None if y is None else y.repeat(counts)
    repeated = cls(**QUICK).fit(items.repeat(counts, axis=0), y=labels, X=X)
    assert weighted.components_ == pytest.approx(repeated.components_)
    assert not np.allclose(weighted.transform(X), cls(**QUICK).fit_transform(items, y=y, X=X))
    assert weighted.decision_function(items, X) == pytest.approx(
        repeated.decision_function(items, X)
    )
    trust = "tuple_trust_" if cls is RankingLearner else "pair_trust_"
    assert getattr(weighted, trust).repeat(counts) == pytest.approx(getattr(repeated, trust))


@each_kind
@pytest.mark.parametrize("features", ["linear", "curves", "kernel"])
def test_a_frame_with_categories_and_gaps(cls, items, y, features, tmp_path):
    frame = pd.DataFrame(X, columns=list("abcdef"))
    frame["town"] = np.array(["Ely", "Rye", "Wick"])[IDENTITY % 3]
    frame.loc[::9, "b"] = np.nan
    model = cls(**QUICK, features=features).fit(items, y=y, X=frame)
    distances = model.pair_distance(PAIRS, frame)
    assert np.mean(distances[Y == 1, None] < distances[Y == 0]) > 0.88
    model.save(tmp_path / "model.npz")
    assert load(tmp_path / "model.npz").pair_distance(PAIRS, frame) == pytest.approx(distances)
