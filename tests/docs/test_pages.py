import ast
import re
from pathlib import Path

import pytest

from metricframe_plugins import metricframe_components

ROOT = Path(__file__).parents[2]
PAGES = sorted((ROOT / "docs").rglob("*.md"))
SNIPPETS = {
    (path, label)
    for page in PAGES
    for path, label in re.findall(r'--8<-- "([^":]+):?([^"]*)"', page.read_text("utf-8"))
}


def lines_of(path, label):
    """The line numbers that a snippet shows."""
    lines = (ROOT / path).read_text("utf-8").splitlines()
    if not label:
        return range(1, len(lines) + 1)
    start, end = (
        [number for number, line in enumerate(lines, 1) if f"--8<-- [{side}:{label}]" in line]
        for side in ("start", "end")
    )
    assert len(start) == len(end) == 1, f"{path} needs one start and one end marker for {label}"
    return range(start[0], end[0])


@pytest.mark.parametrize("record", metricframe_components(), ids=lambda record: record.name)
def test_every_component_has_a_page_with_its_settings(record):
    directory = "features" if record.kind == "features" else record.target.split(".")[1]
    page = (ROOT / "docs" / directory / f"{record.name}.md").read_text("utf-8")
    assert f"::: {record.target.replace(':', '.')}" in page


def test_every_snippet_has_both_markers_in_order():
    assert SNIPPETS
    assert [snippet for snippet in SNIPPETS if not lines_of(*snippet)] == []


def test_every_equation_test_is_shown():
    shown = {(ROOT / path, line) for path, label in SNIPPETS for line in lines_of(path, label)}
    tests = [
        (path, node)
        for path in (ROOT / "tests/equations").glob("test_*.py")
        for node in ast.parse(path.read_text("utf-8")).body
        if isinstance(node, ast.FunctionDef) and node.name.startswith("test_")
    ]
    assert tests
    hidden = [
        f"{path.name}::{node.name}"
        for path, node in tests
        if not {(path, node.lineno), (path, node.end_lineno)} <= shown
    ]
    assert hidden == []
