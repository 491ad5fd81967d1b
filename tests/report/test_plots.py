import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy.spatial.distance import pdist
from sklearn.datasets import load_wine
from sklearn.decomposition import PCA

from metricframe import MetricLearner, report
from metricframe.kernel import SettingError
from metricframe.report.embedding import project_to_plane

X, y = load_wine(return_X_y=True)
SETTINGS = {"scale": "standard", "robust": False}


@pytest.fixture
def ax():
    return Figure().add_subplot()


@pytest.fixture(scope="module")
def model():
    selector = {"name": "kfold", "n_splits": 3, "n_repeats": 1}
    return MetricLearner(alpha=[0.1, 100], selector=selector, **SETTINGS).fit(X, y)


def standardize_metric(model):
    return model.get_mahalanobis_matrix() * np.outer(X.std(axis=0), X.std(axis=0))


def test_the_heat_map_is_the_metric_in_standardized_columns(model, ax):
    M = standardize_metric(model)
    assert report.plot_metric(model, ax).images[0].get_array().data == pytest.approx(M / M.max())


def test_the_spectrum_is_its_eigenvalues(model, ax):
    values = np.linalg.eigvalsh(standardize_metric(model))[::-1]
    heights = [bar.get_height() for bar in report.plot_spectrum(model, ax).patches]
    assert heights == pytest.approx(values / values.sum())


def test_importances_are_named_from_the_top(model, ax):
    names = load_wine().feature_names
    report.plot_importances(model, ax, names, top=3)
    expected = [names[column] for column in np.argsort(-model.feature_importances_)[:3]]
    assert [text.get_text() for text in ax.get_yticklabels()] == expected


def test_a_long_name_is_wrapped_and_is_not_mathtext(model, ax):
    name = r"the $\bad{$ reading of the sensor with the number 17"
    report.plot_importances(model, ax, [name] * 13, top=1).figure.draw_without_rendering()
    assert ax.get_yticklabels()[0].get_text().split() == name.replace("$", r"\$").split()


def test_the_validation_curve_marks_the_choice_and_euclidean(model, ax):
    lines = {line.get_label(): line for line in report.plot_validation(model, ax).lines}
    assert sorted(lines["learned"].get_xdata()) == [0.1, 100]
    assert list(lines["chosen"].get_xydata()[0]) == [model.alpha_, model.validation_["score"]]
    assert lines["Euclidean"].get_ydata()[0] == model.validation_["euclidean_score"]


def test_each_block_has_its_components_color(ax):
    model = MetricLearner(regularizer={"name": "gmd", "block_size": 4}, alpha=1e-4, **SETTINGS)
    components = model.fit(X, y).fitted_state_["responsibilities"].argmax(axis=-1)
    colors = report.plot_blocks(model, ax).images[0].get_array().data
    assert colors.shape == (4, 4, 3)
    assert np.array_equal(pdist(colors.reshape(16, 3)) > 0, pdist(components.reshape(16, 1)) > 0)


def test_a_plot_with_nothing_to_show_says_so(ax):
    model = MetricLearner(regularizer=None, **SETTINGS).fit(X, y)
    for plot, message in [
        (report.plot_validation, "did not search"),
        (report.plot_blocks, "gmd regularizer"),
        (report.plot_roc, "PairLearner"),
    ]:
        with pytest.raises(SettingError, match=message):
            plot(model, ax)


def test_the_projection_is_pca_rotated_to_match():
    expected = PCA(2).fit_transform(X) @ [[0.6, 0.8], [-0.8, 0.6]]
    points = project_to_plane(X, "pca", reference=expected)
    assert points / np.linalg.norm(points) == pytest.approx(expected / np.linalg.norm(expected))


@pytest.mark.parametrize("view", ["pca", "tsne"])
@pytest.mark.parametrize("rows", [np.zeros((8, 3)), X[:8, :1], X[:1]], ids=["zero", "line", "one"])
def test_degenerate_embeddings_are_drawn(ax, rows, view):
    report.plot_embedding(rows, ax=ax, view=view)
    points = ax.collections[0].get_offsets().data
    assert points.shape == (len(rows), 2)
    assert np.isfinite(points).all()


def test_forty_classes_look_different(ax):
    report.plot_embedding(np.random.default_rng(0).normal(size=(400, 3)), np.arange(400) % 40, ax)
    styles = {(*d.get_facecolor()[0], d.get_paths()[0].vertices.tobytes()) for d in ax.collections}
    assert len(styles) == 40
