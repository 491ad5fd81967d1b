"""Plugins import only public names, and the reference has them all."""

import ast
import re
from dataclasses import fields
from importlib import import_module
from pathlib import Path

import pytest

from metricframe.kernel import Amounts, Labels, Pairs, Tuples

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/reference/plugin-api.md").read_text("utf-8")
PACKAGES = [
    f"metricframe.{name}"
    for name in ("kernel", "geometry", "optimize", "model_selection", "gaussian_process")
]
PUBLIC = {f"{package}.{name}" for package in PACKAGES for name in import_module(package).__all__}


def imported_names(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def test_plugins_import_only_public_names():
    paths = ROOT.glob("plugins/**/*.py")
    names = {name for path in paths for name in imported_names(path)}
    ours = {name for name in names if name.split(".")[0] == "metricframe"}
    assert ours
    assert ours - PUBLIC == set()


def test_every_public_name_has_an_entry():
    generated = set(re.findall(r"^::: (\S+)", PAGE, re.MULTILINE))
    # The kernel's aliases, errors and marker have no docstring to show here, so the text has them.
    written = {f"metricframe.kernel.{name}" for name in re.findall(r"`(\w+)`", PAGE)}
    assert generated <= PUBLIC
    assert PUBLIC - generated - written == set()


@pytest.mark.parametrize("data", [Labels, Amounts, Pairs, Tuples])
def test_every_field_and_supervision_word_has_a_row(data):
    assert f'| `"{data.kind}"` | `{data.__name__}` |' in PAGE
    for field in fields(data):
        assert re.search(rf"\| `{field.name}` \| (All|[^|]*`{data.__name__}`[^|]*) \|", PAGE), (
            field.name
        )
