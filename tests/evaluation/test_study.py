import csv
import os
import sys
from dataclasses import replace
from subprocess import Popen

import joblib
import numpy as np
import pytest
from scipy import stats
from sklearn.neighbors import KNeighborsClassifier

from metricframe.evaluation.samples import Samples
from metricframe.evaluation.study import compare, runner
from metricframe.evaluation.study.config import read_study
from metricframe.evaluation.study.results import Comparison, compute_p_value
from metricframe.evaluation.study.sampling import draw_repeat
from metricframe.kernel import DataError

QUICK = """
data = "rows.npz"
n_neighbors = 3
repeats = 2
{}
[settings]
alpha = 0.1
scale = "none"
robust = false
"""
y = np.arange(90) % 3
X = np.random.default_rng(0).normal(size=(90, 6)) * [1, 1, 5, 5, 5, 5]
X[:, :2] += 4 * np.eye(3)[y, :2]


@pytest.fixture
def study(tmp_path, monkeypatch):
    """Writes the study, with more lines, and gives its path."""
    monkeypatch.chdir(tmp_path)
    np.savez("rows.npz", X=X, y=y)

    def write(lines="", text=QUICK):
        (tmp_path / "study.toml").write_text(text.format(lines), "utf-8")
        return "study.toml"

    return write


@pytest.fixture
def executed_runs(monkeypatch):
    """The runs that are carried out in this process."""
    runs, execute_run = [], runner.execute_run
    monkeypatch.setattr(
        runner, "execute_run", lambda data, run: runs.append(run) or execute_run(data, run)
    )
    return runs


@pytest.fixture
def no_plots(monkeypatch):
    monkeypatch.setattr("metricframe.report.canvas.render_plot", lambda *_: b"")


def untimed(comparison):
    return [{**run, "seconds": None} for run in comparison.runs]


def test_a_study_reports_every_method_beside_euclidean(study):
    path = study('levels = [0, 0.2]\nsvm = true\nmethods."=1+1".loss = "nca"\nlosses = ["lmnn"]')
    found = compare(path, n_jobs=1)
    clean = {row["method"]: row for row in found.summary if row["level"] == 0}
    assert list(clean) == ["Euclidean", "linear SVM", "lmnn", "=1+1"]
    assert min(clean["lmnn"]["accuracy_gain"], clean["linear SVM"]["accuracy_gain"]) > 0.1

    splits = [
        draw_repeat(Samples("labels", X, y), found.study.protocol, 0, repeat) for repeat in range(2)
    ]
    expected = [KNeighborsClassifier(3).fit(a.X, a.y).score(b.X, b.y) for a, b in splits]
    assert clean["Euclidean"]["accuracy"] == pytest.approx(np.mean(expected))
    assert clean["Euclidean"]["accuracy_std"] == pytest.approx(np.std(expected, ddof=1))
    assert f"{100 * np.mean(expected):.1f} ±" in found.table()

    with open("study-results/runs.csv", encoding="utf-8-sig") as file:
        runs = list(csv.DictReader(file))
    assert len(runs) == 4 * 2 * 2
    assert runs[3]["method"] == "'=1+1"
    assert (found.folder / "scores.png").read_bytes().startswith(b"\x89PNG")


def test_other_scores_are_reported_on_request(study):
    path = study('scores = ["map", "purity", "stability"]\nnoise = "outliers"\nlevels = [0.02]')
    euclidean, learned = compare(path, n_jobs=1).summary
    assert learned["map"] > euclidean["map"]
    assert learned["purity"] > euclidean["purity"]
    assert learned["stability"] < euclidean["stability"] == pytest.approx(1)


def test_verification_gives_a_roc_curve(study):
    people = np.arange(120) % 20
    random = np.random.default_rng(0)
    faces = np.c_[5 * random.normal(size=(20, 2))[people], np.zeros((120, 2))]
    np.savez("rows.npz", X=faces + random.normal(size=(120, 4)) * [1, 1, 9, 9], y=people)
    found = compare(study('task = "verification"\nlosses = ["mahal"]'), n_jobs=1)
    assert found.summary[1]["eer_gain"] > 0.1
    roc = np.array(found.runs[1]["roc"])
    crossing = np.interp(1, np.linspace(0, 1, len(roc)) + roc, roc)
    assert crossing == pytest.approx(found.runs[1]["eer"], abs=0.01)
    assert (found.folder / "roc.png").exists()


def test_an_interrupted_study_resumes(study, executed_runs, monkeypatch, no_plots):
    whole = compare(study(), "whole", n_jobs=1)
    execute_run = runner.execute_run
    with monkeypatch.context() as patch:
        patch.setattr(
            runner, "execute_run", lambda data, run: 1 / (1 - run.repeat) and execute_run(data, run)
        )
        with pytest.raises(ZeroDivisionError):
            compare(study(), n_jobs=1)
    executed_runs.clear()
    assert untimed(compare(study(), n_jobs=1)) == untimed(whole)
    assert [run.repeat for run in executed_runs] == [1, 1]


@pytest.mark.parametrize(
    ("lines", "text", "again"),
    [
        ("# a comment", QUICK, 0),
        ("levels = [0, 0.1]", QUICK, 4),
        ("", QUICK.replace("repeats = 2", "repeats = 3"), 2),
        ("", QUICK.replace("0.1", "0.2"), 2),
        ("", QUICK.replace('"none"', '"standard"'), 4),
        ("seed = 1", QUICK, 4),
    ],
    ids=["comment", "levels", "repeats", "alpha", "scale", "seed"],
)
def test_only_runs_that_an_edit_leaves_alone_are_reused(
    study, executed_runs, no_plots, lines, text, again
):
    compare(study(), n_jobs=1)
    executed_runs.clear()
    compare(study(lines, text), n_jobs=1)
    assert len(executed_runs) == again


def test_changed_data_is_never_answered_from_old_runs(study, executed_runs, no_plots):
    compare(study(), n_jobs=1)
    np.savez("rows.npz", X=X, y=np.r_[1, y[1:]])
    compare(study(), n_jobs=1)
    assert len(executed_runs) == 8


def test_a_failed_run_is_named(study):
    with pytest.raises(DataError, match=r"Euclidean, at noise 0 in repeat 0: .* 0 to test"):
        compare(study("train_per_class = 30"), n_jobs=1)


def test_the_paired_test_is_the_t_test_widened_for_overlap():
    gains = np.random.default_rng(0).normal(0.5, size=12)
    plain = stats.ttest_1samp(gains, 0)
    assert compute_p_value(gains, 0) == pytest.approx(plain.pvalue)
    assert compute_p_value(gains, 1 / 4) == pytest.approx(2 * stats.t.sf(plain.statistic / 2, 11))
    assert compute_p_value(np.zeros(3), 0.4) == 1
    assert np.isnan([compute_p_value(np.full(3, 0.1), 0.4), compute_p_value(np.ones(1), 0.4)]).all()


def test_the_table_flags_fits_that_did_not_converge(study):
    one = replace(read_study(study()), repeats=1)
    run = {"level": 0.0, "accuracy": 0.5, "seconds": 1, "test_ratio": 0.4}
    runs = [run | {"method": "Euclidean"}, run | {"method": "learned", "converged": False}]
    table = Comparison(one, runs, None).table()
    assert "learned *" in table
    assert "Euclidean *" not in table


@pytest.fixture
def cluster():
    """A client and its two worker processes, which nothing restarts."""
    distributed = pytest.importorskip("distributed")
    hidden = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=0, host="127.0.0.1", scheduler_kwargs=hidden) as empty,
        distributed.Client(empty) as client,
    ):
        command = [sys.executable, "-m", "distributed.cli.dask_worker", empty.scheduler_address]
        command += ["--host", "127.0.0.1", "--nthreads", "1", "--no-nanny"]
        command += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        workers = {worker.pid: worker for worker in (Popen(command) for _ in range(2))}
        try:
            client.wait_for_workers(2, timeout=120)
            yield client, workers
        finally:
            for worker in workers.values():
                worker.kill()
                worker.wait()


def test_a_cluster_agrees_though_a_worker_is_killed(study, cluster, monkeypatch, no_plots):
    path, (client, workers) = study("levels = [0, 0.1, 0.2]"), cluster
    local = compare(path, "local", n_jobs=1)
    sent, killed, write = [], [], runner.write_text

    def kill_a_holder_of_the_data(file, text):
        if not killed:
            holders = next(found for key, found in client.who_has().items() if "Opaque" in key)
            killed.extend(client.run(os.getpid, workers=holders[:1]).values())
            workers[killed[0]].kill()
        write(file, text)

    monkeypatch.setattr(runner, "write_text", kill_a_holder_of_the_data)
    monkeypatch.setattr(Samples, "__getstate__", lambda self: sent.append(1) or vars(self))
    with joblib.parallel_config("dask"):
        remote = compare(path, "remote")
    assert killed
    assert untimed(remote) == untimed(local)
    # Pickled for its fingerprint, for the scheduler, and for each worker at most; not once a run.
    assert len(sent) <= 4 < len(remote.runs)
    fetches = client.run(lambda dask_worker: str(dask_worker.transfer_incoming_log).count("Opaque"))
    assert max(fetches.values()) <= 1
