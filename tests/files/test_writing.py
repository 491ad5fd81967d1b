"""Outputs are whole or absent, and text in them stays text."""

import csv
import errno
import os
import signal
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from python_calamine import CalamineWorkbook

from metricframe.files.atomic import check_output, lock_output, write_text, writing
from metricframe.files.output import write_table
from metricframe.kernel import DataError, SettingError

FORMULAS = ["=1+1", "+A1", "-A1", "@SUM(A1)", " =1", "\t=1"]
HARMLESS = ["-1", "+2.5", "-", "a=b", "<script>"]


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left")])
def test_a_failure_leaves_the_previous_file_intact(tmp_path, failure):
    write_text(tmp_path / "out", "before")

    def fail():
        with writing(tmp_path / "out") as file:
            file.write(b"half")
            raise failure

    with pytest.raises(type(failure)):
        fail()
    assert [file.read_text() for file in tmp_path.iterdir()] == ["before"]


def test_a_link_and_permissions_survive(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    real.touch(0o600)
    link.symlink_to(real)
    write_text(link, "new")
    assert (link.is_symlink(), real.read_text(), real.stat().st_mode & 0o777) == (
        True,
        "new",
        0o600,
    )


def test_temporary_file_of_a_killed_writer_is_private_and_then_removed(tmp_path):
    (target := tmp_path / "model").touch(0o600)
    source = (
        "import os, sys; from metricframe.files.atomic import writing\n"
        "with writing(sys.argv[1]): os.kill(os.getpid(), 9)"
    )
    result = subprocess.run([sys.executable, "-c", source, target], umask=0o022)
    assert result.returncode == -signal.SIGKILL
    assert [path.stat().st_mode & 0o777 for path in tmp_path.glob(".*.part")] == [0o600]
    write_text(target, "new")
    assert list(tmp_path.iterdir()) == [target]


def test_overwrite_succeeds_without_chmod(tmp_path, monkeypatch):
    def reject_chmod(*_, **__):
        raise PermissionError(errno.EPERM, "Operation not permitted")

    write_text(tmp_path / "out", "before")
    monkeypatch.setattr(os, "chmod", reject_chmod)
    write_text(tmp_path / "out", "after")
    assert (tmp_path / "out").read_text() == "after"


def test_lock_serializes_read_modify_write(tmp_path):
    def increment_counter(_):
        with lock_output(path):
            write_text(path, str(int(path.read_text()) + 1))

    (path := tmp_path / "counter").write_text("0")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(increment_counter, range(40)))
    assert [file.read_text() for file in tmp_path.iterdir()] == ["40"]


def test_missing_directory_is_not_created(tmp_path):
    with pytest.raises(FileNotFoundError, match="out"):
        write_text(tmp_path / "missing" / "out", "text")
    assert not list(tmp_path.iterdir())


def test_invalid_paths_are_rejected(tmp_path):
    data = tmp_path / "data.csv"
    data.touch()
    os.link(data, tmp_path / "alias.csv")
    causes = {
        "x/../data.csv": "also uses",
        "alias.csv": "also uses",
        "": "directory",
        "x/y": "no directory",
    }
    for name, cause in causes.items():
        with pytest.raises(SettingError, match=cause):
            check_output(tmp_path / name, [data])
    check_output(tmp_path / "new.csv", [data, None])
    assert len(list(tmp_path.iterdir())) == 2


def test_csv_holds_no_formula(tmp_path):
    write_table(tmp_path / "t.csv", {"=x": FORMULAS + HARMLESS, "n": [-1.5] * 11})
    with open(tmp_path / "t.csv", newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["'=x", "n"]
    assert rows == [[text, "-1.5"] for text in [f"'{text}" for text in FORMULAS] + HARMLESS]


def test_a_workbook_holds_text_as_text(tmp_path):
    texts = ["=1+1", "{=1+1}", "https://example.org", "007"]
    write_table(tmp_path / "t.xlsx", {"=x": texts})
    sheet = CalamineWorkbook.from_path(tmp_path / "t.xlsx").get_sheet_by_index(
        0, load_merged_cells=False
    )
    assert sheet.to_python() == [[text] for text in ["=x", *texts]]
    with zipfile.ZipFile(tmp_path / "t.xlsx") as archive:
        xml = archive.read("xl/worksheets/sheet1.xml")
    assert b"<f" not in xml
    assert b"hyperlink" not in xml


def test_a_workbook_loses_no_digit_and_no_text(tmp_path):
    columns = {"long": [123456789012345678], "odd": ["<r>a & b</r>"], "short": [7]}
    write_table(tmp_path / "t.xlsx", columns)
    sheet = CalamineWorkbook.from_path(tmp_path / "t.xlsx").get_sheet_by_index(
        0, load_merged_cells=False
    )
    assert sheet.to_python()[1] == ["123456789012345678", "<r>a & b</r>", 7]
    with pytest.raises(DataError, match="'id' has text of over 32,767 characters"):
        write_table(tmp_path / "t.xlsx", {"id": ["x" * 32_768]})


def test_a_locked_file_is_found_before_the_work(tmp_path, monkeypatch):
    def locked(*_):  # As Windows answers while a spreadsheet has the file open.
        raise PermissionError(errno.EACCES, "Permission denied")

    (tmp_path / "t.xlsx").touch()
    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", locked)
        with pytest.raises(SettingError, match="open in another program"):
            check_output(tmp_path / "t.xlsx")


def test_a_byte_order_mark_only_where_excel_needs_one(tmp_path):
    for text, expected in ("rose", "x\nrose\n"), ("rosé", "\ufeffx\nrosé\n"):
        write_table(tmp_path / "t.csv", {"x": [text]})
        assert (tmp_path / "t.csv").read_text("utf-8") == expected
