"""What the user should know of how the rows depend on each other, and of leaking columns."""

from collections.abc import Mapping
from typing import Any

from metricframe._text import listed
from metricframe._warnings import warn_user
from metricframe.fitting.fit import FitResult
from metricframe.kernel import Indices
from metricframe.tasks.base import Task
from metricframe.tasks.rows import RowTask


def describe_dependence(task: Task, result: FitResult, validation: Mapping[str, Any]) -> list[str]:
    """Notes on the excluded columns, and on how the validation rows were chosen."""
    notes = []
    if len(task.serial_columns):
        notes.append(
            f"Left out {_list_columns(task, task.serial_columns)}: a serial number or date that "
            "was assigned after the rows were sorted by the target, and so leaks it."
        )
    if len(task.time_columns) and result.search.tried and not result.config.selector:
        notes.append("The rows are a time series, so they were validated on later periods.")
    if not result.params.uses_time:
        notes.append(
            f"Left out {_list_columns(task, task.time_columns)}, which holds the time and did not "
            "improve the score on other periods."
        )
    if "blocked_score" in validation:
        notes.append(
            "Consecutive rows have similar targets, and no time column explains it. The score is "
            f"{validation['shuffled_score']:.3f} on random rows and "
            f"{validation['blocked_score']:.3f} on held-out blocks of rows; validation_ has the "
            "lower. Give groups or time_column if new rows will come from other groups or times."
        )
    if len(result.reserved_units):
        notes.append(
            f"{len(result.reserved_units):,} rows were held out to validate the final model."
        )
    return notes


def warn_of_leaks(task: Task, result: FitResult) -> None:
    """Name the columns that alone predict the target almost perfectly."""
    if not (isinstance(task, RowTask) and result.search.tried):
        return
    columns = task.find_leaking_columns()
    if len(columns) and len(task.columns.expand_to_sources(columns[:1])) < task.shape[1]:
        message = (
            f"Possible target leakage: {_list_columns(task, columns)} alone predicts the target "
            "almost perfectly. Drop it if it will not be known at prediction time."
        )
        warn_user(message)


def _list_columns(task: Task, columns: Indices) -> str:
    return listed(list(dict.fromkeys(map(task.columns.name, columns))))
