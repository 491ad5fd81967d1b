"""Validation should predict what new rows score."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import PredefinedSplit

from metricframe import MetricClassifier, MetricLearner, MetricRegressor
from metricframe.metrics.uncertainty import compute_standard_error
from support.imbalanced import overlapping
from support.labelled import base
from support.samples import sampling


def test_noise_with_a_rare_class_shows_no_skill():
    found = MetricClassifier().fit(*overlapping(600, 0.05, 0)).validation_
    assert found["score"] < 0.03
    assert found["accuracy"] == pytest.approx(found["majority_accuracy"], abs=0.01)
    assert found["auc"] < 0.65
    assert found["recall"][1] < 0.1


@pytest.mark.parametrize("selector", ["kfold", "holdout"])
def test_the_best_of_many_candidates_is_not_flattered(selector):
    fits = [
        MetricClassifier(selector=selector).fit(*overlapping(40, 0.5, 0, seed, n_columns=15))
        for seed in range(10)
    ]
    assert np.mean([fit.cv_results_["mean_test_score"].max() for fit in fits]) > 0.02
    assert np.mean([fit.validation_["score"] for fit in fits]) < 0.02


@pytest.mark.parametrize("copy", [lambda X: X.round(2), lambda X: X + 0.02 * np.cos(1e3 * X)])
def test_near_copies_stay_together(copy):
    X, y = overlapping(300, 0.5, 1.5)
    model = MetricClassifier().fit(np.r_[X, copy(X)], np.r_[y, y])
    accuracy = model.score(*overlapping(3000, 0.5, 1.5, seed=1))
    assert accuracy > 0.72
    assert model.validation_["accuracy"] == pytest.approx(accuracy, abs=0.06)
    assert any("nearly equal" in note for note in model.notes_)


def test_near_copies_go_unmentioned_and_change_nothing_where_no_row_is_validated():
    X, y = overlapping(300, 0.5, 1.5)
    X, y, settings = np.r_[X, X.round(2)], np.r_[y, y], {"scale": "none", "robust": False}
    learner = MetricLearner(alpha=0.1, **settings).fit(X, y)
    classifier = MetricClassifier("lmnn", alpha=0.1, **settings).fit(X, y)
    assert np.array_equal(learner.components_, classifier.components_)
    assert learner.notes_ == []
    for validated in classifier, MetricLearner(alpha=[0.1, 1], **settings).fit(X, y):
        assert any("nearly equal" in note for note in validated.notes_)


def test_discrete_rows_validate_as_they_predict():
    random = np.random.default_rng(0)
    codes = random.integers(20, size=3000)
    y = np.where(random.random(3000) < 0.1, random.integers(3, size=3000), codes % 3)
    X = np.eye(20)[codes]
    model = MetricClassifier().fit(X[:800], y[:800])
    assert model.validation_["accuracy"] == pytest.approx(model.score(X[800:], y[800:]), abs=0.04)
    assert model.validation_["accuracy"] > 0.9


def test_a_row_that_every_group_has_does_not_join_them_all():
    X, y = overlapping(300, 0.5, 2)
    X[::15] = 0
    model = MetricLearner().fit(X, y, groups=np.arange(300) // 15)
    assert np.isfinite(model.cv_results_["split4_test_score"]).all()


def test_small_columns_are_not_silenced_by_chance():
    X, y = overlapping(800, 0.06, 1.5)
    assert MetricLearner().fit(X * [0.1, 50, 50, 50, 1, 1], y).scale_ == "standard"


def test_validation_rows_play_no_part_in_carrying_listed_alphas_to_a_sample():
    X, y = base(900)
    split = PredefinedSplit(np.where(np.arange(900) < 600, -1, 0))

    def fitted(X, scale):
        seen = []
        learner = sampling(MetricLearner, search=300, validation=50)
        settings = {"alpha": [1, 100], "selector": split, "robust": False, "scale": scale}
        learner(**settings, scoring=lambda train, *_: seen.append(train.sum(axis=1)) or 0).fit(X, y)
        return {rows.round(6).tobytes() for rows in seen}

    X *= [1, 1, 1e3, 1, 1, 1]
    other = np.r_[X[:600], 2 * X[600:]]
    assert fitted(X, "standard") == fitted(other, "standard")


def test_a_listed_alpha_on_a_sample_does_what_it_will_do_on_all_the_rows():
    X, y = base(1600)
    X *= [1, 1, 1e3, 1, 1, 1]
    radii = []

    def spy(train, *_):
        radii.append(train.std(axis=0).max())
        return 0.0

    settings = {"alpha": [3e3, 1e4], "robust": False, "selector": "holdout", "scoring": spy}
    model = sampling(MetricLearner, search=200)(**settings).fit(X, y)
    assert model.alpha_ == 1e4
    refit = model.transform(X).std(axis=0).max() / model.distance_scale_
    assert any(radius == pytest.approx(refit, rel=0.4) for radius in radii)


@pytest.mark.parametrize(
    "parameters", [{"predictor": "gaussian_process"}, {"predictor": "neighbors"}, {"loss": "lmnn"}]
)
def test_best_params_give_the_same_model_again(parameters):
    (X, y), fresh = base(120), base(50, seed=1)[0]
    model = MetricClassifier(**parameters).fit(X, y)
    again = clone(model).set_params(**model.best_params_).fit(X, y)
    first, second = (m.get_mahalanobis_matrix() / m.distance_scale_**2 for m in (model, again))
    assert second == pytest.approx(first, rel=1e-4)
    assert again.predict_proba(fresh) == pytest.approx(model.predict_proba(fresh), abs=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_distances_are_of_order_one_after_a_search(seed):
    X, y = overlapping(200, 0.5, 1 + 3 * seed, seed)
    embedded = MetricLearner().fit(1e4**seed * X, y).transform(1e4**seed * X)
    assert 0.6 < np.median(np.linalg.norm(embedded[:100] - embedded[100:], axis=1)) < 1.5


@pytest.mark.parametrize("scoring", ["purity", "auc", "balanced_accuracy"])
def test_a_score_that_needs_two_classes_is_refused_for_single_rows(scoring):
    with pytest.raises(ValueError, match=f"{scoring}.*cannot tell candidates apart"):
        MetricLearner(selector="loo", scoring=scoring).fit(*base(30))


def test_a_fit_that_could_not_be_validated_says_why():
    model = MetricLearner(scoring=lambda *_: np.nan).fit(*base(30))
    assert any("not defined on the held-out rows" in note for note in model.notes_)


@pytest.mark.parametrize(("n_columns", "max_dim"), [(40, "auto"), (60, 32)])
def test_a_quiet_direction_that_separates_the_classes_is_found(n_columns, max_dim):
    X, y = overlapping(1500, 0.5, 6, n_columns=n_columns)
    X[:, 0] *= 0.03
    X = X @ np.linalg.qr(np.random.default_rng(1).normal(size=(n_columns, n_columns)))[0]
    model = MetricClassifier(max_dim=max_dim).fit(X[:500], y[:500])
    assert model.score(X[500:], y[500:]) > 0.95


def test_directions_outside_the_span_of_a_few_rows_keep_a_weight():
    X, y = overlapping(24, 0.5, 5, n_columns=60)
    assert np.linalg.matrix_rank(MetricLearner().fit(X, y).components_) == 60


def test_the_euclidean_baseline_uses_every_column():
    X, y = base(120)
    whole, cut = (MetricLearner(scale="common", max_dim=d).fit(X, y) for d in ("auto", 2))
    assert cut.validation_["euclidean_score"] == pytest.approx(whole.validation_["euclidean_score"])


@pytest.mark.parametrize(
    "stack",
    [
        lambda X: np.vstack([X + 0.01 * np.cos(1e3 * copy * X) for copy in range(1, 11)]),
        lambda X: np.r_[X, X.round()],
        lambda X: np.tile(np.sign(X.round()), (2, 1)),
    ],
    ids=["ten copies", "coarse copies", "discrete rows twice"],
)
def test_copies_of_noise_validate_at_chance(stack):
    X, y = overlapping(100, 0.5, 0, n_columns=7)
    rows = stack(X)
    assert MetricClassifier().fit(rows, np.resize(y, len(rows))).validation_["accuracy"] < 0.64


def test_the_vote_that_answers_is_the_one_that_the_score_chose():
    fresh, truth = overlapping(5000, 0.1, 1.5, seed=1)
    model = MetricClassifier(scoring="balanced_accuracy").fit(*overlapping(1000, 0.1, 1.5))
    recall = model.predict(fresh[truth == 1]).mean()
    assert model.validation_["recall"][1] == pytest.approx(recall, abs=0.12)


def test_tied_targets_do_not_inflate_the_estimate():
    generator = np.random.default_rng(0)
    X = generator.normal(size=(3000, 3))
    y = (0.5 * X[:, 0] + generator.normal(size=3000)).round(1)
    found = sampling(MetricRegressor, search=400, validation=1000)().fit(X, y).validation_
    assert 0.01 < found["standard_error"] < 0.04
    assert found["r2"] == pytest.approx(0.2, abs=2.5 * found["standard_error"])


@pytest.mark.parametrize("predictor", ["auto", "neighbors"])
def test_large_data_is_validated_as_the_final_model_and_not_as_a_sample(predictor):
    X = np.random.default_rng(0).random((5000, 2))
    y = (8 * X).astype(int).sum(axis=1) % 2  # A checkerboard, which needs many rows.
    model = sampling(MetricClassifier, search=250)(predictor=predictor).fit(X[:2000], y[:2000])
    found, accuracy = model.validation_, model.score(X[2000:], y[2000:])
    assert model.cv_results_["mean_test_accuracy"][model.best_index_] < accuracy - 0.08
    assert found["accuracy"] == pytest.approx(accuracy, abs=3 * found["accuracy_standard_error"])
    assert found["euclidean_accuracy"] > 0.8


def test_reserved_rows_do_not_reach_the_metric():
    X, y = overlapping(800, 0.5, 2)
    estimator = sampling(MetricClassifier, search=200, validation=100)(predictor="neighbors")
    reserved = np.random.default_rng([1, 1 << 20]).permutation(800) < 100
    first = clone(estimator).fit(X, y).components_
    assert np.array_equal(first, estimator.fit(X, np.where(reserved, 1 - y, y)).components_)


def test_the_standard_error_matches_the_scatter_of_repeated_samples():
    generator, peers = np.random.default_rng(0), np.arange(60).repeat(4)
    weights = generator.uniform(0.5, 2, size=240)
    samples = generator.normal(size=(2000, 60))[:, peers] + generator.normal(size=(2000, 240))
    errors = [compute_standard_error(values, weights, peers) for values in samples[:100]]
    assert np.mean(errors) == pytest.approx(np.std(samples @ weights / weights.sum()), rel=0.06)
