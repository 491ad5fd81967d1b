"""Whatever the state of numba's cache, a compiled function gives its answer."""

import os
import runpy
import subprocess
import sys

import numba
import pytest
from numba.core.caching import IndexDataCacheFile

from metricframe.geometry import compiling

SOURCE = """
from metricframe.geometry.compiling import compiled

@compiled
def double(x):
    return 2 * x
"""


@pytest.fixture
def fresh(tmp_path, monkeypatch):
    """Gives the function as a new process would find it."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "loops.py").write_text(SOURCE)
    return lambda: runpy.run_module("loops", run_name="__main__")["double"]


@pytest.mark.parametrize("files", ["*.nbi", "*.nbc"])
def test_a_damaged_cache_is_mended(fresh, tmp_path, files):
    fresh()(1)
    (damaged,) = tmp_path.rglob(files)
    damaged.write_bytes(b"")
    assert fresh()(2) == 4
    again = fresh()
    assert again(3) == 6
    assert again.dispatcher.stats.cache_hits


def test_a_cache_that_cannot_be_written(fresh, monkeypatch):
    def fail(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr(IndexDataCacheFile, "save", fail)
    assert fresh()(2) == 4


def test_failed_write_does_not_activate_stale_code(fresh, tmp_path, monkeypatch):
    def fail(*_):
        raise OSError("No space left on device")

    assert fresh()(1) == 2
    (tmp_path / "loops.py").write_text(SOURCE.replace("2 * x", "200 * x"))
    with monkeypatch.context() as patch:
        patch.setattr(IndexDataCacheFile, "_save_data", fail)
        assert fresh()(1) == 200
    assert fresh()(1) == 200


def test_change_in_geometry_invalidates_the_cache(fresh, monkeypatch):
    fresh()(1)
    monkeypatch.setattr(compiling, "_hash_geometry_sources", lambda: b"changed")
    function = fresh()
    assert function(1) == 2
    assert not function.dispatcher.stats.cache_hits


@pytest.mark.parametrize(
    "setting",
    [
        # Only the locator for IPython cells is allowed, so numba finds no place for a cache.
        {"NUMBA_CACHE_LOCATOR_CLASSES": "IPythonCacheLocator"},
        {"NUMBA_DISABLE_JIT": "1"},
    ],
)
def test_with_no_cache_or_no_compiler(tmp_path, setting):
    (tmp_path / "loops.py").write_text(SOURCE + "print(double(2))")
    command = [sys.executable, tmp_path / "loops.py"]
    assert subprocess.check_output(command, env=os.environ | setting).strip() == b"4"
