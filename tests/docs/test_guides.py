import re
import shutil
import sys
from pathlib import Path
from textwrap import dedent
from types import ModuleType

import pytest

ROOT = Path(__file__).parents[2]
FENCE = re.compile(r"^( *)```python\b[^\n]*\n(.*?)^\1```", re.MULTILINE | re.DOTALL)
PAGES = [ROOT / "README.md", ROOT / "docs/index.md", *sorted((ROOT / "docs/guide").glob("*.md"))]
PAGES.remove(ROOT / "docs/guide/search.md")  # cli/test_guides.py runs its code, then its commands.


def examples(page):
    """The page's code, padded so that a traceback gives its line in the page."""
    text = page.read_text("utf-8")
    return [
        "\n" * text.count("\n", 0, fence.start(2)) + dedent(fence[2])
        for fence in FENCE.finditer(text)
        if "--8<--" not in fence[2]  # A snippet is tested where it comes from.
    ]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if page.exists() and examples(page)], ids=lambda page: page.stem
)
def test_the_code_of_a_guide_runs(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "docs/examples", tmp_path / "docs/examples")
    monkeypatch.chdir(tmp_path)
    script = ModuleType("__main__")  # A real module, so that a guide's classes can be pickled.
    monkeypatch.setitem(sys.modules, "__main__", script)
    for code in examples(page):
        exec(compile(code, page, "exec"), vars(script))
