import re
from pathlib import Path

import pytest

from metricframe.evaluation.study.config import read_study
from metricframe.kernel import MetricFrameError

EXAMPLES = Path(__file__).parents[2] / "docs/examples"


def read(tmp_path, lines):
    (tmp_path / "study.toml").write_text(f'data = "absent.npz"\n{lines}', "utf-8")
    return read_study(tmp_path / "study.toml")


def test_losses_are_crossed_with_regularizers(tmp_path):
    lines = """
        losses = ["lmnn", {name = "nca"}]
        regularizers = [{name = "fantope", rank = 2}, ["l1", "frobenius"]]
        settings = {scale = "none", n_components = 2}
        methods.scaled.scale = "standard"
    """
    methods = read(tmp_path, lines).method_settings
    assert list(methods) == [
        "Euclidean",
        "lmnn + fantope(rank=2)",
        "lmnn + l1 + frobenius",
        "nca + fantope(rank=2)",
        "nca + l1 + frobenius",
        "scaled",
    ]
    assert [settings["scale"] for settings in methods.values()] == [*["none"] * 5, "standard"]
    assert methods["Euclidean"]["n_components"] is None


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ("repeat = 3", "Unknown key 'repeat'. Did you mean 'repeats'?"),
        ("alpha = 3", "alpha is a setting of the estimator: put it under [settings]"),
        ("repeats = 0", "repeats must be an integer"),
        ('losses = "nca"', "losses must be a list"),
        ('losses = ["lmn"]', "method 'lmn': key 'loss': Unknown loss 'lmn'. Did you mean 'lmnn'?"),
        ("settings.sclae = 1", "[settings]: Unknown key 'sclae'. Did you mean 'scale'?"),
        ("levels = [0, 30]", "each of levels must be a number in [0, 1), not 30"),
        ("levels = []", "levels is empty"),
        ('svm = "no"', "svm must be true or false"),
        ("drop = [1]", "each of drop must be a string"),
        ('scores = ["eer"]', "Unknown score 'eer'"),
        ('baseline = "euclid"', "Did you mean 'Euclidean'?"),
        ("methods.Euclidean = {}", "'Euclidean' is taken"),
        ("methods.mine = 3", "methods.mine must be a table"),
        ("noisy_test = true", 'needs noise = "features"'),
        ('task = "verification"\nlosses = ["lmnn"]', "learns from labels, not from pairs"),
    ],
)
def test_a_mistake_is_named_before_the_data_is_read(tmp_path, lines, words):
    with pytest.raises(MetricFrameError, match=f"study.toml.*{re.escape(words)}"):
        read(tmp_path, lines)


def test_a_table_needs_a_target(tmp_path):
    (tmp_path / "study.toml").write_text('data = "wine.csv"')
    with pytest.raises(MetricFrameError, match="needs the column of labels"):
        read_study(tmp_path / "study.toml")


@pytest.mark.parametrize(
    "path", [EXAMPLES / "study.toml", *sorted(EXAMPLES.glob("papers/*.toml"))], ids=lambda p: p.stem
)
def test_the_shipped_studies_are_valid(path):
    assert len(read_study(path).method_settings) > 2
