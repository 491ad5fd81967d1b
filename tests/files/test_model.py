"""The model file: what goes in comes out, and nothing in it is trusted."""

import io
import json
import zipfile
from pathlib import Path
from runpy import run_path

import numpy as np
import pandas as pd
import pytest
from numpy.lib import format as npy
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import StratifiedKFold

from metricframe import MetricClassifier, MetricLearner, load
from metricframe.kernel import DataError, toy_data
from metricframe.model.archive import read_model, write_model
from metricframe.model.archive.serialization import serialize
from metricframe.model.settings import ESTIMATOR_NAMES
from metricframe_plugins.regularizers.gmd import GMD

MODELS = Path(__file__).with_name("models")
FORMATS = sorted(folder.name for folder in MODELS.glob("format[0-9]"))
KEPT = MODELS / "format1"
TOY = toy_data("labels")


def rewritten(tmp_path, edit=lambda metadata: None, **replacements):
    """The kept classifier, with its metadata edited or some arrays replaced."""
    arrays = dict(np.load(KEPT / "classifier.npz"))
    edit(metadata := json.loads(arrays["metadata"].item()))
    np.savez(tmp_path / "model.npz", **arrays | {"metadata": json.dumps(metadata)} | replacements)
    return tmp_path / "model.npz"


@pytest.fixture(scope="module", params=[*FORMATS, "written now"])
def kept(request, tmp_path_factory):
    """A folder of models, and their answers."""
    folder = MODELS / request.param
    if request.param not in FORMATS:
        folder = tmp_path_factory.mktemp("models")
        run_path(MODELS / "make.py")["write_models"](folder)
    return folder, np.load(folder / "answers.npz")


def test_the_models_of_each_format_load_and_answer_the_same(kept):
    folder, answers = kept
    kinds = [kind for kind in ESTIMATOR_NAMES if f"{kind}_embedding" in answers]
    assert len(kinds) == len(ESTIMATOR_NAMES) - (folder == KEPT)  # Format 1 had no regressor.
    for kind in kinds:
        model = load(folder / f"{kind}.npz")
        assert type(model).__name__ == ESTIMATOR_NAMES[kind]
        assert_same(model.transform(answers["X"]), answers[f"{kind}_embedding"], 1e-12)
        if kind != "learner":
            assert_same(model.predict(answers[f"{kind}_question"]), answers[f"{kind}_answer"])
    for path in folder.glob("table-*.npz"):
        model, rows = load(path), pd.read_csv(folder / "table.csv", index_col="name")
        assert_same(model.transform(rows), answers[f"{path.stem}_embedding"], 1e-9)
        assert_same(model.predict_proba(rows), answers[f"{path.stem}_answer"])
        assert_same(model.novelty(rows), answers[f"{path.stem}_novelty"])
        assert_same(model.kneighbors(rows, 1, names=True)[1], answers[f"{path.stem}_nearest"])


def test_a_format1_classifier_counts_duplicates_even_after_saving_again(tmp_path):
    original, counts = load(KEPT / "classifier.npz"), np.r_[4, np.ones(23, int)]
    X = np.load(KEPT / "answers.npz")["X"]
    model = load(rewritten(tmp_path, embedding_counts_=counts))
    model.save(tmp_path / "format3.npz")
    expected = original.predict_proba(X)
    expected[0] = (expected[0] + 4 * np.eye(2)[model.model_.reference_set.targets[0]]) / 5
    for each in model, load(tmp_path / "format3.npz"):
        assert_same(each.predict_proba(X), expected)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"converged": "yes"}, "model.summary.converged has an unexpected type"),
        ({"importances": {"$array": "model.classes"}}, "importances has an unexpected type"),
        ({"@type": "Popen"}, r"model.summary has an unexpected type or value \(Popen\)"),
        ({"novel_field": 1}, "novel_field is unknown"),
    ],
)
def test_each_field_is_checked_against_its_annotation(tmp_path, change, message):
    load(KEPT / "learner.npz").save(path := tmp_path / "model.npz")
    arrays = dict(np.load(path))
    metadata = json.loads(arrays["metadata"].item())
    metadata["model"]["summary"] |= change
    np.savez(path, **arrays | {"metadata": json.dumps(metadata)})
    with pytest.raises(DataError, match=message):
        load(path)


def assert_same(found, expected, tolerance=1e-5):
    if expected.dtype.kind == "f":
        np.testing.assert_allclose(found, expected, atol=tolerance)
    else:
        np.testing.assert_equal(found, expected)


def test_the_numpy_recipe_gives_the_embedding_or_names_the_way_out(tmp_path, monkeypatch):
    page = (MODELS.parents[2] / "docs/reference/model-file.md").read_text("utf-8")
    recipe, names = page.split("```")[1].removeprefix("py"), {"X": TOY.X}
    monkeypatch.chdir(tmp_path)
    for normalize in False, True:
        (model := MetricLearner(alpha=0.1, normalize=normalize).fit(TOY.X, TOY.y)).save("model.npz")
        exec(recipe, names)
        assert_same(names["embedding"], model.transform(TOY.X))
    MetricLearner(alpha=0.1, features="curves").fit(TOY.X, TOY.y).save("model.npz")
    with pytest.raises(AssertionError, match='features="linear"'):
        exec(recipe, names)


def test_every_fitted_attribute_comes_back(tmp_path):
    frame = pd.DataFrame(TOY.X, columns=["a", "é", "$array", "d"])
    labels = pd.Series(["x", "y"], dtype=object)[TOY.y]
    model = MetricClassifier(alpha=[0.1, np.inf], scale="common").fit(frame, labels)
    model.save(tmp_path / "model")
    loaded = load(tmp_path / "model")
    np.testing.assert_equal(serialize(loaded.model_), serialize(model.model_))
    np.testing.assert_equal(loaded.predict_proba(frame), model.predict_proba(frame))
    with pytest.raises(ValueError, match="feature names should match"):
        loaded.transform(frame[frame.columns[::-1]])


def test_facts_that_format2_holds_only_as_notes_become_fields():
    assert not load(MODELS / "format2/learner.npz").has_signal_
    assert load(MODELS / "format2/classifier.npz").has_signal_ == (
        "foretell" not in "".join(load(MODELS / "format2/classifier.npz").notes_)
    )
    assert not load(MODELS / "format2/pairs.npz").matches_only_


def test_objects_among_the_settings_are_only_described(tmp_path):
    def my_score(*_):
        return 0.0

    settings = {"selector": StratifiedKFold(2), "scoring": my_score, "scale": "none"}
    model = MetricLearner(regularizer=GMD(block_size=2), alpha=0.01, robust=False, **settings)
    model.fit(TOY.X, TOY.y).save(tmp_path / "model.npz")
    loaded = load(tmp_path / "model.npz")
    assert loaded.regularizer == {"name": "gmd", **model.regularizer.get_params()}
    assert loaded.selector == "<StratifiedKFold>"
    assert loaded.scoring.endswith("my_score>")
    np.testing.assert_equal(loaded.fitted_state_, model.fitted_state_)


def test_awkward_plain_data(tmp_path):
    kept = read_model(KEPT / "learner.npz")
    odd = {"$array": ["$float"], "a": {"b": np.ones(2)}, "a.b": np.zeros(3), "n": [np.nan, None]}
    kept.summary.component_state = odd
    write_model(tmp_path / "m.npz", kept)
    np.testing.assert_equal(read_model(tmp_path / "m.npz").summary.component_state, odd)


def test_no_plugin_is_needed_and_no_method_can_be_replaced(tmp_path):
    def edit(metadata):
        metadata["settings"] |= {"loss": {"name": "not installed"}, "transform": 1}
        metadata["fitted"] |= {"transform": 1, "__class__": 1}

    assert load(rewritten(tmp_path, edit)).transform(TOY.X).shape == TOY.X.shape


def test_an_unfitted_estimator_is_not_saved(tmp_path):
    with pytest.raises(NotFittedError):
        MetricLearner().save(tmp_path / "model.npz")
    assert not list(tmp_path.iterdir())


def test_any_truncation_or_changed_byte_is_refused_or_harmless(tmp_path):
    whole, path = (KEPT / "learner.npz").read_bytes(), tmp_path / "model.npz"
    expected, refused = read_model(KEPT / "learner.npz").embedding_map.components, 0
    for place in range(0, len(whole), 211):
        path.write_bytes(whole[:place])
        with pytest.raises(DataError, match=r"truncated|empty"):
            read_model(path)
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0xFF]) + whole[place + 1 :])
        try:
            np.testing.assert_equal(read_model(path).embedding_map.components, expected)
        except DataError:
            refused += 1
    assert refused


def test_a_newer_format(tmp_path):
    with pytest.raises(DataError, match=r"format 4.*upgrade"):
        load(rewritten(tmp_path, lambda metadata: metadata.update(format=4)))


def test_a_pickle_is_never_opened(tmp_path):
    class Trace:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    with pytest.raises(DataError, match="'mean_' holds a pickle"):
        load(rewritten(tmp_path, mean_=np.array([Trace()])))
    assert not (tmp_path / "ran").exists()


def test_implausible_sizes(tmp_path):
    header = io.BytesIO()
    npy.write_array_header_1_0(header, {"descr": "<f8", "fortran_order": False, "shape": (10**14,)})
    with zipfile.ZipFile(rewritten(tmp_path), "a") as archive:
        archive.writestr("vast.npy", header.getvalue())
    np.savez_compressed(tmp_path / "packed.npz", zeros=np.zeros(10**6))
    for name in "model.npz", "packed.npz":
        with pytest.raises(DataError, match="implausible size"):
            load(tmp_path / name)


@pytest.mark.parametrize(
    "damage",
    [
        {"mean_": np.zeros(3)},
        {"components_": np.full((4, 4), np.nan)},
        {"embedding_labels_": np.full(24, 99)},
        {"metadata": "[1]"},
    ],
)
def test_parts_that_do_not_agree(tmp_path, damage):
    with pytest.raises(DataError, match="damaged model"):
        load(rewritten(tmp_path, **damage))
