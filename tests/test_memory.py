"""Free memory, inside control groups made for the test."""

import os
import subprocess
import sys

import pytest

from metricframe import _memory
from support.commands import WINE

VERSION_2 = "0::/jobs/ours", "", "memory.max", "max", "anon 300\nfile 900\nshmem 100"
VERSION_1 = (
    "5:cpu:/\n4:memory:/jobs/ours",
    "memory",
    "memory.limit_in_bytes",
    str(2**63 - 4096),
    "total_cache 900\ntotal_rss 300\ntotal_shmem 100",
)


@pytest.mark.parametrize("limited", ["", "jobs", "jobs/ours"])
@pytest.mark.parametrize("version", [VERSION_1, VERSION_2], ids=["v1", "v2"])
def test_any_enclosing_limit_holds_and_file_pages_are_free(tmp_path, monkeypatch, version, limited):
    membership, controller, limit_file, unlimited, usage = version
    for level in "", "jobs", "jobs/ours":
        folder = tmp_path / controller / level
        folder.mkdir(exist_ok=True)
        (folder / limit_file).write_text("1000" if level == limited else unlimited)
        (folder / "memory.stat").write_text(usage)
    (tmp_path / "own").write_text(membership)
    monkeypatch.setattr(_memory, "OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(_memory, "CGROUP_ROOT", tmp_path)
    assert _memory.get_available_memory() == 600


def test_a_system_without_control_groups(tmp_path, monkeypatch):
    monkeypatch.setattr(_memory, "OWN_CGROUPS", tmp_path / "absent")
    assert _memory.get_available_memory() > 1e6


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
def test_address_space_limit_gives_the_memory_error():
    command = [sys.executable, "-m", "metricframe", "fit", WINE, "--target", "cultivar"]
    result = subprocess.run(
        ["sh", "-c", 'ulimit -v 1200000; exec "$@"', "sh", *command],
        env=os.environ | {"OMP_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 1
    assert "memory, and the address-space limit is 1.23 GB" in result.stderr
