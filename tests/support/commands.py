"""Running the command line in this process, and making the files that it reads."""

import csv
import io
import json
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple

import numpy as np

from metricframe.cli import DEBUG, main

WINE = Path(__file__).parents[2] / "docs" / "examples" / "wine.csv"
QUICK = 'alpha = 0.3\nscale = "standard"\nrobust = false\n'


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def records(self):
        return list(csv.DictReader(io.StringIO(self.out)))

    @property
    def json(self):
        return json.loads(self.out, parse_constant=lambda word: 1 / 0)  # Strict: no NaN.


def attempt(*words):
    out, err = io.TextIOWrapper(io.BytesIO(), "utf-8"), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err):
        try:
            main([str(word) for word in words])
        except SystemExit as exit:
            status = exit.code or 0
    out.flush()
    return Result(status, out.buffer.getvalue().decode(), err.getvalue())


def run(*words):
    """The result of a command that must succeed."""
    result = attempt(*words)
    assert result.status == 0, result.err
    return result


def refusal(*words):
    """The one line with which a command must fail."""
    status, out, err = attempt(*words)
    lines = [line for line in err.splitlines() if not line.startswith("note: ")]
    assert status
    assert not out
    assert len(lines) == 1
    assert lines[0].startswith("error: ")
    assert DEBUG not in lines[0]
    return lines[0]


def wine_rows():
    """The example's header and rows, as lists of text."""
    return list(csv.reader(WINE.read_text().splitlines()))


def wine_arrays():
    rows = wine_rows()[1:]
    return np.array([row[:-1] for row in rows], float), np.array([row[-1] for row in rows])


def write_rows(path, rows, encoding="utf-8", **dialect):
    with open(path, "w", newline="", encoding=encoding) as file:
        csv.writer(file, **dialect).writerows(rows)
    return path
