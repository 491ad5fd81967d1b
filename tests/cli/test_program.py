"""The command line as a program: start-up, failures, plugins and clusters."""

import subprocess
import sys
from importlib.metadata import EntryPoint, entry_points

import numpy as np
import pytest

from metricframe import MetricClassifier, kernel, load
from metricframe.kernel.registry import Registry
from support.commands import attempt, refusal, run

FIT = ("fit", "wine.csv", "--target", "cultivar", "--id", "bottle")


@pytest.mark.parametrize(
    ("words", "needed"),
    [
        ("--help", set()),
        ("plugins", set()),
        ("transform model.npz wine.csv", set()),
        ("neighbors model.npz wine.csv --explain", {"numba"}),
        ("predict model.npz wine.csv --reject 0.05", {"numba"}),
    ],
)
def test_start_up_is_light(words, needed):
    command = [sys.executable, "-X", "importtime", "-m", "metricframe", *words.split()]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip().split(".")[0] for line in done.stderr.splitlines()}
    assert done.stdout
    assert "click" in imported
    assert imported & {"numba", "cvxpy", "sklearn"} == needed


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("fit absent.csv --target y", "absent.csv: no such file"),
        ("fit wine.csv", "--target"),
        ("fit wine.csv --target cultivr", "Did you mean 'cultivar'"),
        ("fit wine.csv --targt cultivar", "--target"),
        ("transform wine.csv model.npz", "wine.csv is truncated, damaged or not"),
        ("transform model.npz wine.csv --out model.npz", "also uses that file"),
        ("predict model.npz wine.csv --out x.npy", "Unknown output format"),
        ("compare absent.toml", "absent.toml: no such file"),
    ],
)
def test_errors_are_one_line(words, message):
    assert message in refusal(*words.split())


def test_a_bad_output_path_is_refused_before_fitting(monkeypatch):
    monkeypatch.setattr(MetricClassifier, "fit", lambda *_, **__: pytest.fail("it was fitted"))
    assert "also uses" in refusal(*FIT, "--out", "./wine.csv")
    assert "also uses" in refusal(*FIT, "--out", "same", "--report", "same")
    assert "no directory" in refusal(*FIT, "--report", "absent/report.html")


@pytest.mark.parametrize(
    ("failure", "status"),
    [(KeyboardInterrupt(), 130), (MemoryError(), 1), (RuntimeError("?"), 1), (EOFError(), 1)],
)
def test_a_failed_fit_leaves_the_previous_model(folder, monkeypatch, failure, status):
    def fail(*_, **__):
        raise failure

    before = {file: file.read_bytes() for file in folder.iterdir()}
    monkeypatch.setattr(MetricClassifier, "fit", fail)
    result = attempt(*FIT, "--out", "model.npz")
    assert (result.status, len(result.err.strip().splitlines())) == (status, 1)
    assert {file: file.read_bytes() for file in folder.iterdir()} == before


def test_a_full_disk_leaves_the_previous_output(folder):
    resource = pytest.importorskip("resource")
    (folder / "z.csv").write_text("before")
    done = subprocess.run(
        [
            sys.executable,
            "-B",
            "-m",
            "metricframe",
            *["transform", "model.npz", "wine.csv", "--out", "z.csv"],
        ],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000)),
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (1, "error: z.csv: File too large.\n")
    assert (folder / "z.csv").read_text() == "before"
    assert not list(folder.glob(".*"))


def test_a_report_under_a_notebooks_back_end(folder, monkeypatch):
    monkeypatch.setenv("MPLBACKEND", "module://matplotlib_inline.backend_inline")
    words = [*FIT, "--config", "quick.toml", "--report", "report.html"]
    subprocess.run([sys.executable, "-m", "metricframe", *words], check=True)
    assert "<img" in (folder / "report.html").read_text("utf-8")


def test_plugins_lists_options_combinations_and_failures(monkeypatch):
    broken = EntryPoint("broken", "no_such_module", "metricframe")
    registry = Registry([*entry_points(group="metricframe"), broken])
    monkeypatch.setattr(kernel, "installed", lambda: registry)
    found = run("plugins", "--json").json
    assert {c["name"]: c["options"] for c in found["components"]}["lmnn"]["mu"] == 0.5
    assert found["combinations"]["lmnn"]["gmd"] == ["em"]
    assert "No module named 'no_such_module'" in run("plugins").out.partition("Failed to load")[2]


def test_a_cluster_makes_the_same_choice(folder):
    from distributed import LocalCluster

    (folder / "grid.toml").write_text('alpha = [0.1, 10]\nscale = "standard"\nrobust = false')
    run(*FIT, "--config", "grid.toml", "--out", "here.npz")
    place = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, processes=False, **place) as cluster:
        address = cluster.scheduler_address
        run(*FIT, "--config", "grid.toml", "--out", "there.npz", "--scheduler", address)
        assert sum(worker.state.executed_count for worker in cluster.workers.values()) > 2
    np.testing.assert_allclose(load("there.npz").components_, load("here.npz").components_)
