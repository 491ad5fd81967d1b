"""`kneighbors(within=...)`, against a masked distance matrix."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

from metricframe import MetricRegressor, load
from metricframe.kernel import SettingError

SETTINGS = {"alpha": np.inf, "features": "linear", "scale": "standard", "predictor": "neighbors"}


def make_table(row_count, seed, tenants=("a", "b", None)):
    generator = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "size": generator.normal(size=row_count),
            "tenant": generator.choice(np.array(tenants), row_count),
            "store": 2**40 + generator.integers(3, size=row_count),
        }
    )


@pytest.mark.filterwarnings("ignore:The new rows differ")
@pytest.mark.parametrize("index", ["exact", "approximate"])
@pytest.mark.parametrize("within", ["tenant", ["store", "tenant"]])
def test_neighbors_are_the_nearest_equal_rows_after_edits(index, within, tmp_path):
    X, added = make_table(150, 0), make_table(12, 1, ["c", "d"])
    queries = make_table(60, 2, ["a", "c", "d", "unseen", None])
    model = MetricRegressor(**SETTINGS, index=index).fit(X, np.arange(len(X)) % 7)
    model.kneighbors(queries, within=within)
    model.add(added, np.ones(12)).remove(range(0, 150, 5)).save(tmp_path / "model.npz")
    X = pd.concat([X, added], ignore_index=True)
    distances = cdist(model.transform(queries), model.transform(X))
    distances[:, 0:150:5] = np.inf
    for name in np.atleast_1d(within):
        query_values, values = (each[name].fillna("missing").to_numpy() for each in (queries, X))
        distances[query_values[:, None] != values] = np.inf
    expected = np.sort(distances)[:, :4]
    for each in model, load(tmp_path / "model.npz"):
        found, rows = each.kneighbors(queries, 4, within=within)
        np.testing.assert_allclose(found, expected, atol=3e-3)
        np.testing.assert_array_equal(rows == -1, np.isinf(expected))
        is_found = rows >= 0
        np.testing.assert_allclose(
            np.take_along_axis(distances, rows, 1)[is_found], expected[is_found], atol=3e-3
        )


def test_unusable_columns_are_named():
    X = make_table(60, 0)
    model = MetricRegressor(**SETTINGS).fit(X, np.arange(len(X)) % 7)
    with pytest.raises(SettingError, match="cannot use column 'size'"):
        model.kneighbors(X, within="size")
    with pytest.raises(SettingError, match="tenant"):
        model.kneighbors(X, within="tenat")
    with pytest.raises(SettingError, match="fitted on a frame"):
        model.fit(X[["size"]].to_numpy(), np.arange(len(X)) % 7).kneighbors([[0]], within="0")
