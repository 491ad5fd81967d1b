"""A Markdown extension that gives each included test its file, its command and its helpers."""

import ast
import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from symtable import SymbolTable, symtable
from textwrap import indent
from typing import Any, NamedTuple

from markdown import Markdown
from markdown.extensions import Extension
from markdown.preprocessors import Preprocessor

BEFORE_SNIPPETS = 33
TESTS = Path("tests")
"""Test modules import from here, as pytest's `pythonpath` says."""
UNSEARCHABLE = 'data-search-exclude="true"'
"""Keeps a test's identifiers out of the search index, where they would outrank the guides."""
INCLUDED_TEST = re.compile(r'^( *)```python\n *(--8<-- "(tests/[^":]+):([^"]+)")\n *```$', re.M)


class Statement(NamedTuple):
    """A top-level statement of a file."""

    path: Path
    node: ast.stmt

    @property
    def source(self) -> str:
        first = min(each.lineno for each in [self.node, *getattr(self.node, "decorator_list", [])])
        return "\n".join(read_lines(self.path)[first - 1 : self.node.end_lineno])

    @property
    def defines(self) -> set[str]:
        node = self.node
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            return {node.name}
        if isinstance(node, ast.Import | ast.ImportFrom):
            return {(name.asname or name.name).partition(".")[0] for name in node.names}
        # `X[0] = 1` is part of what X is, so every name on the left counts.
        targets = getattr(node, "targets", [getattr(node, "target", node)])
        return {n.id for target in targets for n in ast.walk(target) if isinstance(n, ast.Name)}

    @property
    def uses(self) -> set[str]:
        """The names that it reads. A test's arguments count, since they may be fixtures."""
        module = symtable(self.source, str(self.path), "exec")
        fixtures = self.node.args.args if self.is_test else []
        return _global_names(module) | {argument.arg for argument in fixtures}

    @property
    def is_test(self) -> bool:
        return isinstance(self.node, ast.FunctionDef) and self.node.name.startswith("test_")


def _global_names(scope: SymbolTable) -> set[str]:
    symbols = scope.get_symbols()
    names = {each.get_name() for each in symbols if each.is_global() and each.is_referenced()}
    return names.union(*map(_global_names, scope.get_children()))


def read_lines(path: Path) -> list[str]:
    return path.read_text("utf-8").splitlines()


@cache
def _parse(text: str) -> list[ast.stmt]:
    return ast.parse(text).body


def list_statements(path: Path) -> list[Statement]:
    return [Statement(path, node) for node in _parse(path.read_text("utf-8"))]


def find_snippet(path: Path, label: str) -> list[Statement]:
    """The statements between a snippet's two markers."""
    start, end = (
        next(
            number for number, line in enumerate(read_lines(path), 1) if f"[{side}:{label}]" in line
        )
        for side in ("start", "end")
    )
    return [each for each in list_statements(path) if start < each.node.lineno < end]


def collect_definitions(path: Path, names: set[str], found: set[Statement]) -> set[Statement]:
    """Add to `found` what defines these names, and all that it needs, from other test files too."""
    for statement in list_statements(path):
        required = statement.defines & names
        module = getattr(statement.node, "module", None) or ""
        if required and (source := TESTS / f"{module.replace('.', '/')}.py").is_file():
            collect_definitions(source, required, found)
        if required and statement not in found:
            found.add(statement)
            collect_definitions(path, statement.uses, found)
    return found


def format_helpers(path: Path, helpers: Iterable[Statement]) -> str:
    """Format the helpers that one file defines as a code block."""
    own = sorted((each for each in helpers if each.path == path), key=lambda each: each.node.lineno)
    lines, last_line = [], own[0].node.lineno
    for statement in own:
        is_apart = read_lines(path)[last_line : statement.node.lineno - 1].count("") > 0
        lines += ["", statement.source] if is_apart else [statement.source]
        last_line = statement.node.end_lineno or 0
    return format_code_block(path, "\n".join(lines))


def format_code_block(path: Path, code: str) -> str:
    return f'```{{.python title="{path.as_posix()}" {UNSEARCHABLE}}}\n{code}\n```'


def expand_snippet(match: re.Match[str]) -> str:
    margin, include, name, label = match.groups()
    path = Path(name)
    visible = find_snippet(path, label)
    blocks = [format_code_block(path, include)]
    if tests := [test for each in visible if each.is_test for test in each.defines]:
        chosen = f"::{tests[0]}" if len(tests) == 1 else f' -k "{" or ".join(tests)}"'
        blocks.append(f"```{{.sh .command {UNSEARCHABLE}}}\npytest {name}{chosen}\n```")
    names = set().union(*(each.uses for each in visible))
    if helpers := collect_definitions(path, names, set()) - set(visible):
        files = sorted({each.path for each in helpers}, key=lambda file: (file != path, file))
        listings = "\n\n".join(format_helpers(file, helpers) for file in files)
        blocks.append(f'??? helpers "Its imports, data and helpers"\n\n{indent(listings, "    ")}')
    return indent("\n\n".join(blocks), margin) + "\n"


class Expander(Preprocessor):
    def run(self, lines: list[str]) -> list[str]:
        return INCLUDED_TEST.sub(expand_snippet, "\n".join(lines)).split("\n")


class Followable(Extension):
    def extendMarkdown(self, md: Markdown) -> None:
        md.preprocessors.register(Expander(md), "followable", BEFORE_SNIPPETS)


def makeExtension(**settings: Any) -> Followable:
    return Followable(**settings)
