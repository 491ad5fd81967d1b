"""A prior or a basis that is given as a matrix on the user's own columns."""

from dataclasses import replace

import numpy as np
import pytest

from metricframe.kernel import DataError, SettingError, installed, toy_data
from support.pairs import L, M

SETTINGS = [("itml", "prior"), ("sdml", "prior"), ("lsml", "prior"), ("scml", "basis")]


def bound(name, option, matrix, column_map=np.eye(4)):  # noqa: B008
    loss = installed().create("loss", {"name": name, option: matrix})
    data = toy_data(loss.supervision[0])
    X = data.X if column_map is None else data.X @ column_map.T
    return loss.bind(replace(data, X=X, column_map=column_map))


@pytest.mark.parametrize("name", ["itml", "sdml", "lsml"])
def test_a_list_of_rows_that_spells_a_named_prior_acts_as_it(name):
    covariance = np.cov(toy_data("pairs").X.T)
    for word, matrix in ("identity", np.eye(4)), ("covariance", np.linalg.inv(covariance)):
        spelled = bound(name, "prior", matrix.tolist())
        assert spelled.value(L) == pytest.approx(bound(name, "prior", word).value(L))


def test_on_fewer_columns_the_prior_is_the_least_distance_that_it_allows():
    kept, dropped = slice(2), slice(2, 4)
    schur = M[kept, kept] - M[kept, dropped] @ np.linalg.solve(
        M[dropped, dropped], M[dropped, kept]
    )
    factor = bound("itml", "prior", M, np.eye(4)[kept]).prior.factor
    assert factor.T @ factor == pytest.approx(schur)


def test_a_basis_keeps_its_directions_through_scaling():
    scaling = np.diag([1, 10, 0.1, 3])
    found = bound("scml", "basis", L, scaling).basis() @ scaling
    assert found / found[:, :1] == pytest.approx(L / L[:, :1])


@pytest.mark.parametrize(("name", "option"), SETTINGS)
def test_a_matrix_that_does_not_fit_the_columns_is_refused(name, option):
    with pytest.raises(SettingError, match="has 3 columns, but the data has 4"):
        bound(name, option, np.eye(3)).start()
    with pytest.raises(DataError, match='features="linear"'):
        bound(name, option, M, column_map=None)


@pytest.mark.parametrize(
    ("prior", "words"),
    [
        (L, "symmetric"),
        (np.diag([1, 0]), "positive definite"),
        (np.ones((2, 3)), "square"),
        ([[1, 0], [0]], "rows of equal length"),
        ([[np.nan]], "finite"),
        (None, "a string, or a matrix"),
    ],
)
def test_a_bad_prior_is_refused_before_any_data(prior, words):
    with pytest.raises(SettingError, match=words):
        installed().create("loss", {"name": "itml", "prior": prior})
