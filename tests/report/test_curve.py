import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from metricframe import MetricClassifier, MetricLearner, MetricRegressor, report
from metricframe.kernel import SettingError

FAST = {"alpha": 0.01, "scale": "standard", "robust": False}
random = np.random.default_rng(0)
AGE, DAYS = random.normal(size=300), random.integers(900, size=300)
TABLE = pd.DataFrame(
    {
        "age": np.where(random.random(300) < 0.1, np.nan, AGE),
        "color": random.choice(["red", "green", None], 300),
        "when": pd.Timestamp("2020") + pd.to_timedelta(DAYS, "D"),
    }
)
TARGETS = (TABLE.age**2).fillna(5) + 3 * (TABLE.color == "red") + DAYS / 450


def create_axes():
    return Figure().add_subplot()


def test_the_curves_are_the_effects_that_made_the_targets():
    model = MetricRegressor(**FAST, features="curves").fit(TABLE, TARGETS)
    curve, missing = report.plot_curve(model, "age", create_axes()).lines[:2]
    at_zero, at_one = np.interp([0, 1], *curve.get_data())
    assert at_one - at_zero == pytest.approx(1, abs=0.3)
    assert missing.get_ydata()[0] - at_zero == pytest.approx(5, abs=0.3)

    ax = report.plot_curve(model, 1, create_axes())
    names = [tick.get_text() for tick in ax.get_yticklabels()]
    effects = dict(zip(names, ax.lines[0].get_xdata(), strict=True))
    assert effects["red"] - effects["(missing)"] == pytest.approx(3, abs=0.2)

    dates = report.plot_curve(model, "when", create_axes()).lines[0].get_xdata()
    margins = np.array([TABLE.when.min() - dates[0], dates[-1] - TABLE.when.max()])
    assert all(0 <= margin.days <= 900 / 32 for margin in margins)  # The range is rounded outward.
    with pytest.raises(SettingError, match="shade"):
        report.plot_curve(model, "shade", create_axes())


def test_curves_keep_their_classes_after_add_and_remove():
    y = np.array(["b", "c", "d"])[np.digitize(TARGETS, [2, 4.5])]
    model = MetricClassifier(**FAST, features="curves").fit(TABLE, y)
    model.add(TABLE[:1], ["a"]).remove(np.flatnonzero(y == "c"))
    texts = report.plot_curve(model, "when", create_axes()).get_legend().get_texts()
    assert [text.get_text() for text in texts] == ["b", "(removed)", "d"]


@pytest.mark.parametrize(("features", "side"), [("linear", 3), ("curves", 3), ("kernel", 15)])
def test_the_metric_is_drawn_whatever_the_features(features, side):
    model = MetricLearner(**FAST, features=features).fit(TABLE, TARGETS > 3)
    assert report.plot_metric(model, create_axes()).images[0].get_array().shape == (side, side)
    bars = report.plot_spectrum(model, create_axes()).patches
    assert sum(bar.get_height() for bar in bars) == pytest.approx(1)
    assert len(report.plot_importances(model, create_axes()).patches) == 3
    if features != "curves":
        with pytest.raises(SettingError, match="no curve"):
            report.plot_curve(model, "age", create_axes())
