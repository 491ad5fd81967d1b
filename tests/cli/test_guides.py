"""The commands in the guides work as written."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from support.commands import run

DOCS = Path(__file__).parents[2] / "docs"


# The `py` block of search.md downloads a model, and its commands need its `python` blocks' files.
@pytest.mark.parametrize(
    ("page", "fence"), [("command-line.md", "py"), ("search.md", "python"), ("linkage.md", "py")]
)
def test_the_commands_of_a_guide_run(folder, monkeypatch, page, fence):
    shutil.copytree(DOCS / "examples", folder / "docs/examples")
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # With a smaller study, to keep this quick.
    study = folder / "docs/examples/study.toml"
    study.write_text('data = "wine.csv"\ntarget = "cultivar"\nlosses = ["mahal"]\nrepeats = 2\n')
    text, names = (DOCS / "guide" / page).read_text("utf-8"), {}
    fences = re.findall(r"^```(\w+)\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    for language, code in fences:
        if language == fence:
            exec(code, names)
        for line in code.splitlines() if language == "sh" else ():
            program, *words = shlex.split(line)
            result = run(*words)
            assert program == "metricframe"
            assert (
                Path(words[words.index("--out") + 1]).exists() if "--out" in words else result.out
            )
