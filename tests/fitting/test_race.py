import numpy as np
import pytest
from scipy.stats import ttest_rel
from sklearn.neighbors import KNeighborsClassifier, NearestNeighbors

from metricframe import MetricClassifier, MetricLearner
from metricframe.fitting.search.presets import PRESETS, Preset
from metricframe.label_noise.labels import LabeledRows
from metricframe.label_noise.predictors import create_class_mean_predictor
from metricframe.model_selection.significance import compute_lead
from metricframe_plugins.regularizers.frobenius import Frobenius


def make_blobs(n_rows, n_columns, n_classes=6, seed=0):
    """A blob for each class, under a few loud directions that say nothing."""
    shared, random = np.random.default_rng(0), np.random.default_rng(seed + 1)
    centres = shared.normal(size=(n_classes, n_columns)) * 5 / np.sqrt(n_columns)
    loud = shared.normal(size=(5, n_columns))
    y = random.permutation(n_rows) % n_classes
    noise = random.normal(size=(n_rows, n_columns))
    return centres[y] + noise + random.normal(size=(n_rows, 5)) @ loud, y


@pytest.mark.parametrize("shape", [(120, 300), (400, 300), (1300, 1100)])
def test_blobs_need_only_the_closed_form(shape):
    (X, y), test = make_blobs(*shape), make_blobs(500, shape[1], seed=1)
    model = MetricClassifier(predictor="neighbors").fit(X, y)
    assert model.loss_ == "lda"
    assert model.score(*test) > 0.88 > KNeighborsClassifier().fit(X, y).score(*test)
    assert model.transform(X) == pytest.approx((X - model.mean_) @ model.components_.T)


def test_the_best_params_give_the_same_metric():
    X, y = make_blobs(400, 300)
    model = MetricClassifier().fit(X, y)
    again = MetricClassifier().set_params(**model.best_params_).fit(X, y)
    scaled = again.get_mahalanobis_matrix()
    assert scaled == pytest.approx(model.get_mahalanobis_matrix())


def test_label_errors_are_found():
    X, y = make_blobs(400, 300)
    wrong = np.arange(400) % 4 == 0
    shifts = np.random.default_rng(0).integers(1, 6, 400)
    model = MetricClassifier().fit(X, (y + wrong * shifts) % 6)
    assert np.mean((model.label_trust_ < 0.5) == wrong) > 0.92


def test_classes_with_several_modes_go_on_to_lmnn():
    X, modes = make_blobs(120, 260)
    X[:, :3] += 60 * np.r_[np.eye(3), -np.eye(3)][modes]
    model = MetricClassifier(scale="common", predictor="neighbors").fit(X, modes % 3)
    assert get_outcome(model, "linear") in ("won", "lost")


def test_a_named_regularizer_or_the_learner_keeps_to_lmnn():
    X, y = make_blobs(48, 260)
    for model in (
        MetricLearner(selector="holdout"),
        MetricClassifier("auto", "trace", selector="holdout"),
    ):
        assert model.fit(X, y).loss_ == "lmnn"


def test_class_means_never_hold_the_label_that_they_judge():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(200, 500)).repeat(2, axis=0), (np.arange(200) % 4).repeat(2)
    ones, groups = np.ones(400), np.arange(200).repeat(2)
    (shares,) = create_class_mean_predictor(X, LabeledRows(y, ones, groups, groups))(ones)
    assert np.mean(shares.argmax(axis=1) == y) < 0.35


def test_classes_held_out_whole_give_a_metric_for_new_classes():
    X, y = make_blobs(500, 260, n_classes=40)
    seen = y < 20
    model = MetricLearner(normalize=True, selector="holdout").fit(X[seen], y[seen], groups=y[seen])
    ours, plain = (
        np.mean(y[~seen][NearestNeighbors(n_neighbors=1).fit(Z).kneighbors()[1][:, 0]] == y[~seen])
        for Z in (model.transform(X[~seen]), X[~seen])
    )
    assert ours > plain + 0.1


def get_outcome(model, preset):
    trials = [
        each for each in model.race_ if (each["preset"], each["change"]) == (preset, "preset")
    ]
    return trials[-1]["outcome"]


@pytest.mark.parametrize(
    "parameters",
    [
        {"regularizer": {"name": "frobenius"}},
        {"regularizer": [{"name": "frobenius", "toward": "zero", "weight": 1}]},
        {"regularizer": Frobenius(), "selector": {"name": "kfold", "n_splits": 5}},
    ],
)
def test_a_default_that_is_written_out_gives_the_default_model(parameters):
    X, y = make_blobs(60, 260)
    default, explicit = (MetricClassifier(**each).fit(X, y) for each in ({}, parameters))
    assert np.array_equal(explicit.components_, default.components_)


def test_the_same_presets_enter_on_both_sides_of_256_columns():
    X, y = make_blobs(200, 257)
    narrow, wide = (MetricClassifier().fit(X[:, :width], y) for width in (256, 257))
    for preset in PRESETS["labels"]:
        assert get_outcome(narrow, preset) == get_outcome(wide, preset)


def test_the_record_of_the_race_explains_the_winner():
    model = MetricClassifier(predictor="neighbors").fit(*make_blobs(120, 40))
    decided = [trial for trial in model.race_ if trial["outcome"] in ("won", "lost")]
    assert decided
    assert all((t["lead"] > t["margin"]) == (t["outcome"] == "won") for t in decided)
    leaders = [t for t in model.race_ if t["outcome"] in ("incumbent", "won")]
    leaders = [t["preset"] for t in leaders if t["change"] == "preset"]
    assert model.loss_ == PRESETS["labels"][leaders[-1]].loss


def test_any_loss_becomes_a_default_through_a_preset(monkeypatch):
    preset = Preset("linear", "nca", "neighbors", lambda shape: 0.1, is_general=True)
    monkeypatch.setitem(PRESETS, "labels", {"own": preset})
    assert MetricClassifier().fit(*make_blobs(60, 8)).loss_ == "nca"


def test_the_lead_is_the_paired_t_statistic():
    first, second = np.random.default_rng(0).normal(size=(2, 12))
    assert compute_lead(first, second) == pytest.approx(ttest_rel(first, second).statistic)


def test_the_refit_divides_the_ridge_by_its_multiple_of_the_searched_rows():
    X, y = make_blobs(6000, 40)
    model = MetricClassifier(predictor="neighbors", features="linear").fit(X, y)
    assert model.loss_ == "lda"
    ridge = model.best_params_["loss__ridge"]
    assert model.cv_results_["param_loss__ridge"][model.best_index_] == ridge
    searched = PRESETS["labels"]["discriminant"].loss_options["ridge"][1]
    assert any(ridge * 5250 / 2000 == pytest.approx(each, rel=0.05) for each in searched)
    again = MetricClassifier().set_params(**model.best_params_).fit(X, y)
    assert again.get_mahalanobis_matrix() == pytest.approx(model.get_mahalanobis_matrix())
