"""A whole weight acts as that many copies."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from metricframe.kernel import Labels, Pairs, installed, toy_data
from support.labelled import base, random_metric, target_pairs
from support.methods import LOSS_FORMS
from support.pairs import M
from support.problems import least_objective, solve, toy_problem

PUSHES = {
    "lmnn": lambda z: z.clip(0).sum(),
    "huber": lambda z: np.where(z > 1, z - 0.5, z.clip(0) ** 2 / 2).sum(),
    "tukey": lambda z: (16 / 6 * (1 - (1 - (z.clip(0, 4) / 4) ** 2) ** 3)).sum(),
}


def weighted_rows(rows):
    return Labels(*base(rows), weights=np.random.default_rng(0).integers(1, 5, rows).astype(float))


def bound(name, data):
    return installed().create("loss", LOSS_FORMS[name]).bind(data)


def copied_triplets(data, factor):
    """`z` and the targets' distances, with each anchor and each impostor listed once a copy."""
    D = cdist(data.X @ factor.T, data.X @ factor.T, "sqeuclidean")
    y, copies = data.y, data.weights.astype(int)
    pairs = [(i, j) for i, j in target_pairs(data.X, y) for _ in range(copies[i])]
    z = [np.repeat(1 + D[i, j] - D[i], copies * (y != y[i])) for i, j in pairs]
    return np.concatenate(z), np.array([D[pair] for pair in pairs])


@pytest.mark.parametrize("name", ["itml", "ldml", "kissme", "mahal", "ranking"])
def test_a_weighted_pair_or_tuple_is_that_many_copies(name):
    data = toy_data("tuples" if name == "ranking" else "pairs")
    fields = ["pairs", "similar"] if isinstance(data, Pairs) else ["tuples"]
    copies = np.random.default_rng(0).integers(1, 5, len(getattr(data, fields[0])))
    repeated = {field: getattr(data, field).repeat(copies, axis=0) for field in fields}
    weighted = bound(name, replace(data, weights=copies.astype(float)))
    copied = bound(name, replace(data, **repeated))
    for ours, expected in zip(
        weighted.value_and_gradient(M), copied.value_and_gradient(M), strict=True
    ):
        assert ours == pytest.approx(expected)
    assert weighted.start() == pytest.approx(copied.start())


@pytest.mark.parametrize("rows", [30, 300])
@pytest.mark.parametrize("name", PUSHES)
def test_lmnn_counts_a_row_as_anchor_and_as_impostor(name, rows):
    data, factor = weighted_rows(rows), np.linalg.cholesky(random_metric(6)).T
    z, near = copied_triplets(data, factor)
    expected = (near.sum() + PUSHES[name](z)) / 2 / len(near)
    assert bound(name, data).value(factor) == pytest.approx(expected)


def test_the_trimmed_push_leaves_out_the_largest_copies():
    data, factor = weighted_rows(30), np.linalg.cholesky(random_metric(6)).T
    loss = bound("trimmed", data)
    left_out = int(0.01 * np.sum(copied_triplets(data, loss.start())[0] > 0))
    z, near = copied_triplets(data, factor)
    expected = (near.sum() + np.sort(z.clip(0))[:-left_out].sum()) / 2 / len(near)
    assert loss.value(factor) == pytest.approx(expected)


def test_nca_counts_every_copy_as_a_voter_but_for_a_rows_own():
    data = weighted_rows(30)
    rows = np.arange(30).repeat(data.weights.astype(int))
    X, y = 0.3 * data.X[rows], data.y[rows]
    votes = np.exp(-cdist(X, X, "sqeuclidean")) * (rows[:, None] != rows)
    right = (votes * (y[:, None] == y)).sum(axis=1) / votes.sum(axis=1)
    assert bound("nca", data).value(0.3 * np.eye(6)) == pytest.approx(1 - right.mean())


@pytest.mark.parametrize(("name", "tol"), [("huber", 1e-6), ("nca", 1e-3)])
def test_the_working_set_is_weighted_as_the_whole_loss_is(name, tol):
    loss, factor = bound(name, weighted_rows(1300)), np.eye(6)
    whole, listed = loss.on_factor(factor), loss.approximate(factor, tol).on_factor(factor)
    assert listed[0] == pytest.approx(whole[0], rel=10 * tol)
    assert np.linalg.norm(listed[1] - whole[1]) < 50 * tol * np.linalg.norm(whole[1])


def test_a_weighted_fit_reaches_the_optimum_of_cvxpy():
    problem = toy_problem("lmnn", ["frobenius"], data=weighted_rows(21))
    assert problem.objective(solve(problem).factor) == pytest.approx(least_objective(problem), 1e-4)


@pytest.mark.parametrize("name", ["lmnn", "nca"])
@pytest.mark.parametrize("rows", [300, 2100])
def test_a_surrogate_leaves_its_loss_as_it_was(name, rows):
    data, factor = weighted_rows(rows), np.eye(6)
    expected = bound(name, data).value(factor)
    for tol in (1e-2, 1e-6):
        loss = bound(name, data)
        loss.approximate(factor, tol)
        assert loss.value(factor) == pytest.approx(expected, rel=1e-12 if rows < 2000 else 1e-6)
