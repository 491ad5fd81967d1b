"""Each kind of report, written by the command line and opened in Chromium."""

import os
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import sync_playwright

from support.commands import run

MARKUP = "<img src=x onerror=a()><b>=1"
EMPTY_SVG = b'<svg xmlns="http://www.w3.org/2000/svg" width="400" height="300"/>'
PHONE_WIDTH = 360
ROW_COUNT, CLASS_COUNT = 120, 20
CHROMIUM_ARGUMENTS = ["--disable-gpu", "--disable-quic"]

# By kind: the arguments of `fit`, a heading of the report, and the columns of its download.
CASES = {
    "classes": ("--target label", "Results by class", {"label", "verified_label", "neighbor_1"}),
    "regression": ("--target price", "Regression error", {"target", "expected", "lower"}),
    "tags": ("--target tags --tag-separator |", "Results by tag", {"output", "likelier_label"}),
    "outputs": ("--target price --target weight", "Regression error", {"output", "expected"}),
    "pairs": ("--pairs pairs.csv --target same", "Decision threshold", {"row_2", "pair_label"}),
    "tuples": ("--tuples tuples.csv", "Nearest neighbors", {"row_3", "trust"}),
    "records": ("--pairs pairs.csv --target same", "Pairs near the threshold", {"pair_label"}),
}
TARGETS = ("label", "price", "weight", "tags")


@pytest.fixture
def browser_page():
    executable = shutil.which("chromium") or shutil.which("chromium-browser")
    if executable is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on PATH.")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable, args=CHROMIUM_ARGUMENTS)
        yield browser.new_page(viewport={"width": PHONE_WIDTH, "height": 800})
        browser.close()


def write_inputs():
    """Write data in which the first few targets, pair labels and tuples are wrong."""
    random, rows = np.random.default_rng(0), np.arange(ROW_COUNT)
    entities = rows % CLASS_COUNT
    signal = entities + 10 * (entities % 2) * CLASS_COUNT + random.normal(0, 0.02, ROW_COUNT)
    is_positive = (entities % 2 == 1) ^ (rows < 6)
    names = ["".join(random.choice(list("abdeiklmnorstu"), 9)) for _ in range(CLASS_COUNT)]
    ids = np.array([f"<i>{row}" for row in rows])
    table = {
        "id": ids,
        MARKUP: signal,
        "name": [
            f"{names[entity]} {names[entity - 1]} w{row}" for row, entity in enumerate(entities)
        ],
        "label": np.where(is_positive, MARKUP, "plain"),
        "price": signal + random.normal(size=ROW_COUNT) + 1e4 * (rows == 0),
        "weight": random.normal(-signal),
        "tags": np.where(is_positive, f"{MARKUP}|red", "blue"),
    }
    pl.DataFrame(table).write_csv("table.csv")
    similar, dissimilar = (rows + CLASS_COUNT) % ROW_COUNT, (rows ^ 1)
    same = np.r_[rows >= 6, rows >= ROW_COUNT - 6].astype(int)
    pairs = {"a": np.tile(ids, 2), "b": ids[np.r_[similar, dissimilar]], "same": same}
    pl.DataFrame(pairs).write_csv("pairs.csv")
    near, far = np.where(rows < 6, [dissimilar, similar], [similar, dissimilar])
    pl.DataFrame({"a": ids, "b": ids[near], "c": ids[far]}).write_csv("tuples.csv")
    Path("fast.toml").write_text('alpha = 0.1\nscale = "standard"\nfeatures = "linear"')


def build_command(kind):
    arguments = CASES[kind][0].split()
    dropped = [name for name in TARGETS if name not in arguments]
    if kind != "records":
        arguments += ["--drop", "name"]
    if kind not in ("records", "tags"):
        arguments += ["--config", "fast.toml"]
    return ["fit", "table.csv", "--id", "id", *arguments, *(f"--drop={name}" for name in dropped)]


def test_each_kind_of_report_works_in_a_browser(browser_page, subtests, tmp_path, monkeypatch):
    """One test for all kinds, so that one browser serves them under xdist too."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("metricframe.evaluation.holdout.SUFFICIENT_SAMPLES", 1)  # One fold.
    write_inputs()
    page, requests = browser_page, []
    page.on("request", lambda request: requests.append(request.url))
    for kind, (_, heading, columns) in CASES.items():
        with subtests.test(kind), monkeypatch.context() as patch:
            if kind not in ("classes", "tags"):  # Plots take most of the time.
                patch.setattr("metricframe.report.canvas.render_plot", lambda *_: EMPTY_SVG)
            run(*build_command(kind), "--report", f"{kind}.html", "--report-rows")
            page.emulate_media(media="screen")
            page.goto((tmp_path / f"{kind}.html").as_uri())
            text = page.inner_text("main")
            assert heading in text
            assert "could not be tested" not in text
            assert MARKUP in text
            assert page.locator("a[download]").count() == 1
            assert page.locator("td *:not(div), th *, script, img:not([src^=data])").count() == 0
            assert page.evaluate("[...document.images].every(image => image.naturalWidth)")
            assert page.evaluate("document.documentElement.scrollWidth") == PHONE_WIDTH
            with page.expect_download() as download:
                page.click("a[download]")
            download.value.save_as(f"{kind}-review.csv")
            assert columns <= set(pl.read_csv(f"{kind}-review.csv").columns)
            page.emulate_media(media="print")
            is_clipped = "box => getComputedStyle(box).overflow != 'visible'"
            assert not page.evaluate(
                f"[...document.querySelectorAll('.scroll')].some({is_clipped})"
            )
    assert {url.partition(":")[0] for url in requests} <= {"file", "data"}

    page.goto((tmp_path / "classes.html").as_uri())
    assert page.locator(".rows td").get_by_text(MARKUP, exact=True).count()
    review = pl.read_csv("classes-review.csv")[:6]
    assert set(review["id"]) == {f"<i>{row}" for row in range(6)}
    review.with_columns(verified_label="likelier_label").write_csv("review.csv")
    facts = run(*build_command("classes"), "--verified", "review.csv", "--json").json
    assert (facts["verified_labels"], facts["suspect_labels"]) == (6, 0)
