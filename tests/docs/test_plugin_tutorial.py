import re
import subprocess
import sys
import tomllib
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs/guide/writing-a-plugin.md"
FILES = dict(re.findall(r'```\w+ title="(\S+)"\n(.*?)```', PAGE.read_text("utf-8"), re.DOTALL))


def test_the_tutorial_is_short():
    assert len("".join(FILES.values()).splitlines()) < 40


def test_the_tutorials_package_is_found_and_passes_its_own_test(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text, "utf-8")
    # The metadata that pip would write, so that the test needs no build tools and no network.
    project, info = tomllib.loads(FILES["pyproject.toml"])["project"], tmp_path / "x-0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(f"Name: {project['name']}\n")
    points = (" = ".join(point) for point in project["entry-points"]["metricframe"].items())
    (info / "entry_points.txt").write_text("\n".join(["[metricframe]", *points]))
    command = [sys.executable, "-m", "pytest", "-q"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "1 passed" in run.stdout, run.stdout
