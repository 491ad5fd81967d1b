import ast
import builtins
import re
import symtable
from pathlib import Path
from textwrap import dedent

import pytest

pytest.importorskip("markdown", reason="needs the docs extra")

from metricframe_docs.followable import INCLUDED_TEST, expand_snippet

ROOT = Path(__file__).parents[2]
PAGES = [page.read_text("utf-8") for page in sorted((ROOT / "docs").rglob("*.md"))]


def global_names(table):
    names = {s.get_name() for s in table.get_symbols() if s.is_referenced() and s.is_global()}
    return names.union(*map(global_names, table.get_children()))


def test_every_included_test_is_found():
    found = sum(len(INCLUDED_TEST.findall(page)) for page in PAGES)
    assert found == sum(page.count('--8<-- "tests/') for page in PAGES) > 0


def test_every_included_test_has_its_command_and_every_name_that_it_uses(monkeypatch):
    monkeypatch.chdir(ROOT)
    for match in (match for page in PAGES for match in INCLUDED_TEST.finditer(page)):
        path, label, text = Path(match[3]), match[4], expand_snippet(match)
        own = path.read_text("utf-8").split(f"[start:{label}]")[1].split(f"[end:{label}]")[0]
        for node in ast.parse(own).body:
            if getattr(node, "name", "").startswith("test_"):
                assert re.search(rf"pytest {path}\W.*{node.name}\b", text)
        helpers = re.findall(r"```{.python title.*?\n(.*?)\n *```", text, re.S)[1:]
        table = symtable.symtable("\n".join([own, *map(dedent, helpers)]), str(path), "exec")
        defined = {s.get_name() for s in table.get_symbols() if s.is_assigned() or s.is_imported()}
        assert global_names(table) - defined - set(dir(builtins)) == set(), match[0]
