import re
from base64 import b64decode
from html.parser import HTMLParser
from io import BytesIO
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from sklearn.metrics import f1_score, recall_score
from sklearn.model_selection import PredefinedSplit

from metricframe import (
    MetricClassifier,
    MetricLearner,
    MetricRegressor,
    PairLearner,
    RankingLearner,
    from_config,
    load,
)
from metricframe.evaluation.intervals import score_micro_f1
from metricframe.kernel import DataError, Labels
from metricframe.report import canvas, write_report
from metricframe.report.figures import render_curves
from metricframe.report.interactions import find_interactions
from metricframe.report.predictions import compute_tag_scores
from metricframe.tasks.convert import draw_pairs, draw_triplets

FAST = {"scale": "none", "robust": False}
y = np.arange(150) % 3
X = np.random.default_rng(0).normal(size=(150, 6)) * [1, 1, 9, 9, 9, 9]
X[:, :2] += 6 * np.eye(3)[y, :2]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts, self.images, self.urls = set(), [], {}, []
        self.feed(path.read_text("utf-8"))
        self.text = " ".join(" ".join(self.texts).split())

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        self.tags.add(tag)
        self.urls += [attributes[key] for key in ("src", "href") if key in attributes]
        if "download" in attributes:
            self.download = attributes["href"]
        if tag == "img":
            self.images[attributes["alt"]] = attributes["src"].partition(",")[2]

    def handle_data(self, text):
        self.texts.append(text)

    def get_plot_texts(self, image):
        return list(ElementTree.fromstring(b64decode(self.images[image])).itertext())


def assert_omitted(phrase, content):
    """The templates must hold the phrase, or rewording it would make this pass."""
    templates = (Path(canvas.__file__).parent / "templates").glob("*.html")
    assert any(phrase in " ".join(path.read_text("utf-8").split()) for path in templates)
    assert phrase not in content


@pytest.fixture
def report(tmp_path):
    def write(*arguments, **options):
        write_report(tmp_path / "report.html", *arguments, **options)
        return Page(tmp_path / "report.html")

    return write


@pytest.fixture
def without_plots(monkeypatch):
    monkeypatch.setattr(canvas, "render_plot", lambda *_: b"")


def test_a_report_is_self_contained_and_escapes_user_strings(report, tmp_path):
    names = ["<script>a()</script>", "=1+1", r"$\bad{$", "_hidden", "温度\x00", "</style><img>"]
    labels = np.array(names[:3])[np.r_[y[1:11], y[10:]]]
    model = MetricClassifier(alpha=[0.1, 10], selector="holdout", scale="standard").fit(X, labels)
    rows = [f"<i>{row}" for row in range(150)]
    page = report(
        model, X, labels, column_names=names, row_names=rows, title=names[0], command=names[5]
    )
    assert not page.tags & {"script", "i", "svg", "iframe", "object"}
    assert all(url.startswith("data:") for url in page.urls)
    assert not re.search(r"url\(|@import|https?:", page.text)
    assert f"<i>0 =1+1 {names[0]}" in page.text  # A flipped row, its label and the suggested one.
    assert all(name in page.text for name in names)
    assert set(page.images) == {
        "Euclidean distance",
        "Learned metric",
        "Calibration",
        "Trust in all rows",
        "Validation score over alpha",
        "Convergence",
        "Spectrum",
    }
    (tmp_path / "run.toml").write_text(next(t for t in page.texts if "estimator =" in t))
    assert from_config(tmp_path / "run.toml").get_params() == model.get_params()


def test_a_clear_win_is_announced(report, without_plots):
    page = report(MetricLearner(alpha=0.1, **FAST).fit(X, y), X, y)
    assert "The learned metric beats Euclidean distance" in page.text


def test_random_labels_give_no_win(report, without_plots):
    noise = np.random.default_rng(1).normal(size=(150, 60))
    model = MetricLearner(regularizer=None, **FAST).fit(noise, y)
    page = report(model, noise, y)
    assert_omitted("beats Euclidean distance", page.text)
    assert float(re.search(r"Learned accuracy ([\d.]+)%", page.text)[1]) < 55
    assert_omitted("Validation score over alpha", page.images)


def test_tuples_are_reported_and_the_reversed_one_listed(report, without_plots):
    triplets = draw_triplets(Labels(X, y)).tuples[:, [0, 1, 3]]
    triplets[0] = 0, 1, 3
    model = RankingLearner(alpha=0.1, **FAST).fit(triplets, X)
    page = report(model, X, tuples=triplets)
    assert re.search(r"Row Trust 0 0\.\d\d 1 3", page.text)
    assert "Learned metric" in page.images


def test_an_unlearned_metric_is_stated(report, without_plots):
    page = report(MetricLearner(alpha=np.inf, **FAST).fit(X, y), X, y)
    assert "Euclidean distance was kept" in page.text


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_what_cannot_be_shown_is_explained(report, without_plots):
    folds = PredefinedSplit(np.arange(150) % 2)
    model = MetricLearner(alpha=[0.1, 1], selector=folds, max_iter=1, **FAST).fit(X, y)
    page = report(model, X, y)
    assert "could not be tested on held-out rows" in page.text
    assert "stopped before it converged" in page.text
    assert f"Validation accuracy {model.validation_['accuracy']:.1%}" in page.text


def test_other_data_than_the_training_set_is_rejected(report, tmp_path):
    model = MetricLearner(alpha=np.inf, **FAST).fit(X, y)
    with pytest.raises(DataError, match="needs y as it was given to fit: 150 entries"):
        report(model, X)
    with pytest.raises(ValueError, match="X has 5 features"):
        report(model, X[:, 1:], y)
    assert not (tmp_path / "report.html").exists()


def test_pairs_get_the_threshold_and_both_rates(report):
    drawn = draw_pairs(Labels(X, y))
    signs = np.where(drawn.similar, 1, -1)
    model = PairLearner("mahal", None, selector="holdout", **FAST).fit(drawn.pairs, signs, X)
    page, rates = report(model, X, signs, pairs=drawn.pairs), model.calibration_
    assert "The learned metric beats Euclidean distance" in page.text
    assert f"distance is under {model.threshold_:.4g}" in page.text
    assert f"False accepts {rates['false_accept_rate']:.1%}" in page.text
    assert f"False rejects {rates['false_reject_rate']:.1%}" in page.text
    assert f"threshold {model.threshold_:.4g}" in page.get_plot_texts(
        "The threshold on its ROC curve"
    )
    with pytest.raises(DataError, match="needs y as it was given"):
        report(model, X, pairs=drawn.pairs)
    with pytest.raises(DataError, match="row indices of X, from 0 to 99"):
        report(model, X[:100], signs, pairs=drawn.pairs)


def test_matches_alone_are_scored_by_recall(report, without_plots):
    random = np.random.default_rng(0)
    rows = np.tile(random.normal(size=(90, 6)), (2, 1))
    rows += random.normal(size=rows.shape) * [0.05, 0.05, 0.05, 4, 4, 4]
    matches = np.arange(180).reshape(2, -1).T
    model = PairLearner(alpha=1e-3, selector="holdout", **FAST).fit(matches, X=rows)
    page = report(model, rows, pairs=matches)
    assert "beats Euclidean distance" in page.text
    assert float(re.search(r"Learned recall at 1 ([\d.]+)%", page.text)[1]) > 80
    assert "of random pairs" in page.text


def test_a_rare_class_is_scored_by_auc_and_weights_count(report, without_plots):
    rare, weights = np.where(np.arange(150) % 15, "common", "rare"), np.arange(150) % 4
    model = MetricLearner(alpha=0.1, **FAST).fit(X, rare, sample_weight=weights)
    page = report(model, X, rare, sample_weight=weights)
    assert re.findall(r"Learned (\w+) [01]\.\d{3} ", page.text) == ["AUC"]
    assert_omitted("class_weight", page.text.partition("Reproducing")[0])  # A learner has none.
    assert f"On {np.count_nonzero(weights)} held-out rows" in page.text


def test_a_mixed_table_gets_curves_neighbors_and_errors_in_the_targets_units(report):
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {"age": random.uniform(20, 80, 150), "region": np.array(["north", "east", "west"])[y]},
        index=[f"C{row}" for row in range(150)],
    )
    targets = 1e3 * (table.age - 50) ** 2 + 4e5 * (y == 1) + random.normal(0, 1e4, 150)
    table.loc["C7", "age"] = np.nan
    model = MetricRegressor(alpha=0.1, features="curves", selector="holdout").fit(table, targets)
    page = report(model, table, targets.rename("price"))
    errors = re.search(r"price MAE RMSE This model (\S+) .* Best constant (\S+) (\S+)", page.text)
    error, constant_error, deviation = (float(each.replace(",", "")) for each in errors.groups())
    assert constant_error == pytest.approx((targets - targets.median()).abs().mean(), abs=1)
    assert deviation == pytest.approx(targets.std(ddof=0), abs=1)
    assert error < constant_error / 3
    assert 75 < float(re.search(r"intervals cover ([\d.]+)%", page.text)[1]) < 100
    assert "east" in page.get_plot_texts("region")
    assert "1,000,000" in page.get_plot_texts("Predicted against actual")
    example, nearest = re.findall(r"C\d+", page.text.partition("Nearest neighbors")[2])[:2]
    assert model.kneighbors(table.loc[[example]], 2, names=True)[1].tolist() == [[example, nearest]]


def test_a_few_outliers_do_not_decide_the_verdict(report, without_plots):
    targets = X[:, 0] + 500 * (np.arange(150) == 40)
    page = report(MetricRegressor(alpha=0.1, features="linear").fit(X, targets), X, targets)
    assert "Learned error reduction" in page.text
    assert_omitted("better than chance", page.text)
    assert "Without the outliers" in page.images


def test_a_handful_of_rows_is_too_little_to_tell(report, without_plots):
    page = report(MetricLearner(alpha=0.1, **FAST).fit(X[:18], y[:18]), X[:18], y[:18])
    assert "Too little data to tell" in page.text


def test_labels_without_signal_get_no_error_rate(report, without_plots):
    noise = np.random.default_rng(2).normal(size=(150, 3))
    page = report(MetricLearner(alpha=0.1).fit(noise, y), noise, y)
    assert "The label error rate was not estimated" in page.text
    assert_omitted("The estimated label error rate", page.text)
    assert "clearly better than chance" in page.text
    assert "Nothing is flagged" in page.text


def test_a_low_trust_without_a_suggestion_is_counted(report, without_plots):
    model = MetricLearner(alpha=0.1, **FAST).fit(X, y)
    model.label_trust_[5] = 0.0006
    assert "For 1 unflagged label, trust is low" in report(model, X, y).text


def test_a_hundred_classes_with_long_names_and_many_columns(report, without_plots):
    classes = np.arange(400) % 100
    random = np.random.default_rng(0)
    rows = random.normal(size=(400, 40)) + 2 * random.normal(size=(100, 40))[classes]
    labels = np.char.add("a name that goes on and on " * 3, classes.astype(str))
    names = [f"the reading of the sensor with number {column}" for column in range(40)]
    model = MetricLearner("lfda", None, **FAST).fit(rows, labels)
    page = report(model, rows, labels, column_names=names)
    assert all(f"{label} 4 " in page.text for label in labels[:100])
    assert all(f"{name} " in page.text for name in names)


def test_every_flagged_row_is_listed_and_values_only_on_request(report, without_plots):
    rows = np.tile(X, (3, 1)) + np.arange(450)[:, None] / 1024
    labels = np.tile(y, 3)
    model = MetricLearner(alpha=np.inf, **FAST).fit(rows, labels)
    model.label_trust_[:103] = 0.1
    model.suggested_labels_[:103] = (labels[:103] + 1) % 3
    for include_rows in False, True:
        page = report(model, rows, labels, include_rows=include_rows)
        file = pd.read_csv(BytesIO(b64decode(page.download.partition(",")[2])))
        assert file.row[:103].tolist() == list(range(103))
        assert "0 35 150 23.3% 1 34 150 22.7%" in page.text
        assert page.text.count(" 0.10 ") == 103
        assert (f"{abs(rows[102, 2]):.6g}" in page.text) == ("x2" in file) == include_rows
    assert file.x2.to_numpy() == pytest.approx(rows[file.row, 2])


def test_interactions_are_those_of_the_generating_function():
    a, b, c, d = columns = np.random.default_rng(0).uniform(-1, 1, (4, 200))
    targets = 6 * a**2 + 3 * b**3 + 2 * c * d
    model = MetricRegressor(predictor="gaussian_process").fit(columns.T, targets)
    (interaction,) = find_interactions(model.model_, columns.T)
    assert {interaction.first, interaction.second} == {2, 3}
    assert interaction.strength == pytest.approx(np.var(2 * c * d) / np.var(targets), rel=0.4)


def test_every_important_column_has_a_curve(without_plots):
    rows = np.random.default_rng(0).normal(size=(150, 9))
    model = MetricRegressor(alpha=1, features="curves").fit(rows, rows[:, :8].sum(axis=1))
    assert {name for name, _ in render_curves(model.model_, None, list("abcdefghi"))} == set(
        "abcdefgh"
    )


def test_tags_are_scored_as_in_scikit_learn():
    random = np.random.default_rng(0)
    tags, probabilities = random.integers(2, size=(50, 3)), random.random((50, 3))
    weights, predicted = random.random(50), probabilities > 0.5
    expected = f1_score(tags, predicted, average="micro", sample_weight=weights)
    assert score_micro_f1(probabilities, tags, weights).value == pytest.approx(expected)
    scores = sorted(compute_tag_scores(list("abc"), tags, predicted, weights))
    expected = recall_score(tags, predicted, average=None, sample_weight=weights)
    assert [each.recall for each in scores] == pytest.approx(expected)


def test_gmd_shows_its_blocks(report, without_plots):
    page = report(MetricLearner(regularizer="gmd", alpha=0.1, **FAST).fit(X, y), X, y)
    assert "GMD’s block components" in page.images


@pytest.mark.parametrize("name", ["classifier", "learner", "pairs", "ranking"])
def test_models_of_format_1_are_reported(name, report, without_plots):
    model = load(Path(__file__).parents[1] / f"files/models/format1/{name}.npz")
    model.set_params(alpha=0.1, selector="holdout")  # Only to make the refits quick.
    random, count = np.random.default_rng(0), len(model.model_.audit.trust)
    rows = random.normal(size=(count, model.n_features_in_))
    constraints = random.integers(count, size=(count, 3))
    arguments = {
        "labels": {"y": np.resize(getattr(model, "classes_", 0), count)},
        "pairs": {"y": np.arange(count) % 2, "pairs": constraints[:, :2]},
        "tuples": {"tuples": constraints},
    }
    assert "% confidence intervals" in report(model, rows, **arguments[model.supervision]).text


@pytest.mark.parametrize("repeats", [1, 100])  # Only wide rows stay sparse.
def test_sparse_rows_are_reported(report, without_plots, repeats):
    rows = csr_array(np.tile(X * (np.abs(X) > 1), repeats))
    assert "Learned" in report(MetricLearner(alpha=0.1).fit(rows, y), rows, y).text
