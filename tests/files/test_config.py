import tomllib
from math import inf

import pytest

from metricframe import MetricClassifier, MetricLearner, PairLearner, from_config
from metricframe.files.config import to_toml
from metricframe.kernel import MetricFrameError
from metricframe_plugins.regularizers.fantope import Fantope

RUN = 'alpha = [0.1, inf]\nmax_dim = "none"\n\n[regularizer]\nname = "fantope"\nrank = 5\n'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_keys_are_parameters(tmp_path, encoding):
    (tmp_path / "run.toml").write_text("# Rosé\n" + RUN, encoding, newline="\r\n")
    expected = MetricLearner(
        alpha=[0.1, inf], max_dim=None, regularizer={"name": "fantope", "rank": 5}
    )
    assert from_config(tmp_path / "run.toml").get_params() == expected.get_params()


def test_the_keys_say_which_estimator():
    assert type(from_config({})) is MetricLearner
    assert type(from_config({"n_neighbors": 3})) is MetricClassifier
    assert type(from_config({"estimator": "pairs"})) is PairLearner


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("alhpa = 1", "Unknown key 'alhpa'. Did you mean 'alpha'"),
        ('loss = "lmn"', "key 'loss': .*Did you mean 'lmnn'"),
        ('tol = 0.1\nloss = {name = "lmnn", mu = 5}', "key 'loss': mu must be"),
        ('[regularizer]\nname = "fantope"\nrnak = 2', "key 'regularizer': .*Did you mean 'rank'"),
        ('[loss]\nname = "lmnn"\nalpha = 2', r"put its line above \[loss\]"),
        ("alpha = -1", "key 'alpha'"),
        ('alpha = "0.5"', "without quotes: alpha = 0.5"),
        ('estimator = "pair"', "Did you mean 'pairs'"),
        ('regularizer = "gmd"\nsolver = "lbfgs"', "Solvers that can: em"),
        ("tol = 0.1\nloss = “nca”", "line 2.*“nca”"),
    ],
)
def test_errors_name_the_file_the_key_and_the_nearest_name(tmp_path, text, message):
    (tmp_path / "run.toml").write_text(text, "utf-8")
    with pytest.raises(MetricFrameError, match=rf"run\.toml.*{message}"):
        from_config(tmp_path / "run.toml")


def test_an_estimator_is_rebuilt_from_its_toml():
    original = MetricClassifier(regularizer=Fantope(rank=2), alpha=[1.0, inf], max_dim=None)
    rebuilt = from_config(tomllib.loads(to_toml(original)))
    spelt = {"regularizer": {"name": "fantope", "rank": 2}}
    assert type(rebuilt) is MetricClassifier
    assert rebuilt.get_params(deep=False) == original.get_params(deep=False) | spelt
