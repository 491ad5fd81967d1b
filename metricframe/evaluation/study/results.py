"""The results of a study: means, standard deviations and paired tests."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats

from metricframe._text import aligned, counted
from metricframe.evaluation.study.config import Study
from metricframe.files.output import write_table
from metricframe.kernel import Vector
from metricframe.tasks.catalog import get_score_title

NOISE_TITLES = {
    "flips": "labels flipped",
    "confusions": "labels confused",
    "features": "feature noise",
    "outliers": "outliers added",
}


@dataclass(frozen=True, eq=False)
class Comparison:
    """The results of a study.

    Attributes:
        runs: A dict for each method, level and repeat.
        folder: The directory of the CSV files and plots.
    """

    study: Study
    runs: list[dict[str, Any]]
    folder: Path

    @cached_property
    def summary(self) -> list[dict[str, Any]]:
        """A dict for each level and method. What does not apply is `None`."""
        rows = []
        levels = dict.fromkeys(run["level"] for run in self.runs)
        for level, method in product(levels, self.study.method_settings):
            row = {"level": level, "method": method}
            for score in self.study.protocol.score_names:
                row |= self._summarize_score(score, method, level)
            row["seconds"] = np.median(self.get_values("seconds", method, level))
            row["not_converged"] = np.sum(self.get_values("converged", method, level) == 0)
            rows.append({key: _serialize(value) for key, value in row.items()})
        return rows

    def get_values(self, key: str, method: str, level: float) -> Vector:
        """Return one field of the runs of a method at a level, with an entry per repeat."""
        own = (run for run in self.runs if (run["method"], run["level"]) == (method, level))
        return np.array([run.get(key, np.nan) for run in own], float)

    def _summarize_score(self, score: str, method: str, level: float) -> dict[str, Any]:
        values = self.get_values(score, method, level)
        gains = values - self.get_values(score, self.study.baseline, level)
        if method == self.study.baseline:
            gains *= np.nan
        ratio = float(self.get_values("test_ratio", method, level).mean())
        return {
            score: values.mean(),
            f"{score}_std": values.std(ddof=1) if len(values) > 1 else np.nan,
            f"{score}_gain": gains.mean(),
            f"{score}_p": compute_p_value(gains, ratio),
        }

    def table(self) -> str:
        """The summary as a Markdown table, aligned for a terminal, and how to read it."""
        scores, noise = self.study.protocol.score_names, NOISE_TITLES[self.study.protocol.noise]
        first, *others = map(get_score_title, scores)
        lines = [[noise, "method", first, "gain", "p", *others, "seconds"]]
        for row in self.summary:
            main, *rest = (
                _format_number(row[score], "{:.1f}", 100)
                + _format_number(row[f"{score}_std"], " ± {:4.1f}", 100)
                for score in scores
            )
            gain, p = row[f"{scores[0]}_gain"], row[f"{scores[0]}_p"]
            test = (
                _format_number(gain, "{:+z.1f}", 100),
                _format_number(p, "{:.3f}").replace("0.000", "<0.001"),
            )
            name = row["method"] + " *" * bool(row["not_converged"])
            lines.append([f"{row['level']:g}", name, main, *test, *rest, f"{row['seconds']:.2f}"])
        if not any(self.study.levels):
            lines = [line[1:] for line in lines]
        key = (
            f"Percent, as mean ± standard deviation over {counted(self.study.repeats, 'split')}; "
            f"seconds of CPU a fit.\ngain: points of {first} over {self.study.baseline}. "
            "p: its paired test, corrected for overlapping splits."
        )
        if any(row["not_converged"] for row in self.summary):
            key += "\n* Some fits stopped before they converged: see runs.csv."
        return f"{_format_markdown(lines)}\n\n{key}"

    def plot(self, ax: Any = None) -> Any:
        """The first score against the level of noise or, at a single level, by method."""
        from metricframe.report import studies  # Here, so that workers never load matplotlib.

        return studies.plot_scores(self, ax)

    def plot_roc(self, ax: Any = None) -> Any:
        """For verification, each method's mean ROC curve at the first level of noise."""
        from metricframe.report import studies

        return studies.plot_mean_roc(self, ax)

    def save(self) -> None:
        """Write the CSV files and the plots."""
        from metricframe.report import studies

        for name, rows in ("summary", self.summary), ("runs", self.runs):
            keys = dict.fromkeys(key for row in rows for key in row if key != "roc")
            columns = {key: [row.get(key) for row in rows] for key in keys}
            write_table(self.folder / f"{name}.csv", columns)
        studies.write_plots(self)


def compute_p_value(gains: Vector, test_ratio: float) -> float:
    """The two-sided p of Nadeau and Bengio's corrected resampled t-test; NaN if there is none.

    Random splits of one table overlap, so their gains are not independent, and an ordinary
    t-test would call any gain significant given enough repeats. `test_ratio` is test rows over
    training rows.
    """
    if len(gains) < 2 or np.isnan(gains).any():
        return np.nan
    error = np.sqrt((1 / len(gains) + test_ratio) * gains.var(ddof=1))
    if np.isclose(error, 0):  # A few coarse scores can agree by chance, which is no evidence.
        return np.nan if gains.any() else 1.0
    return float(2 * stats.t.sf(abs(gains.mean()) / error, len(gains) - 1))


def _serialize(value: Any) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and np.isnan(value) else value


def _format_number(value: float | None, form: str, scale: float = 1) -> str:
    return "" if value is None else form.format(scale * value)


def _format_markdown(lines: list[list[str]]) -> str:
    """Names to the left and numbers to the right."""
    right = [title != "method" for title in lines[0]]
    rule = ["--:" if is_right else "---" for is_right in right]
    titles, rule, *rows = aligned([lines[0], rule, *lines[1:]], right)
    rule = [cell.replace(" ", "-") for cell in rule]
    return "\n".join(f"| {' | '.join(line)} |" for line in (titles, rule, *rows))
