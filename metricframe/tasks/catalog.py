"""The built-in tasks, for code that has a fitted model and no task."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from metricframe.tasks.labels import LabelTask
from metricframe.tasks.matches import MatchTask
from metricframe.tasks.pairs import PairTask
from metricframe.tasks.regression import RegressionTask
from metricframe.tasks.row_data import Outputs, Targets
from metricframe.tasks.rows import RowTask
from metricframe.tasks.tags import TagTask
from metricframe.tasks.tuples import TupleTask

TASK_TYPES = (LabelTask, RegressionTask, TagTask, PairTask, MatchTask, TupleTask)


def get_score_title(name: str) -> str:
    """Return the printed name of a score. A user's own scorer keeps its `name`."""
    return next((s.title for task in TASK_TYPES for s in task.scorers if s.name == name), name)


def find_task_type(known: Targets) -> type[RowTask]:
    """Return the task that read the targets of a model with these classes and outputs."""
    if known.classes is not None:
        return LabelTask
    has_tags = known.outputs is not None and known.outputs.indicator_values is not None
    return TagTask if has_tags else RegressionTask


def read_added_targets(
    y: Any, row_count: int, classes: NDArray[Any] | None, outputs: Outputs | None
) -> NDArray[Any]:
    """Validate the targets of new rows, for a model with these `classes` and `outputs`."""
    known = Targets(np.empty(0), classes, outputs)
    return find_task_type(known).read_targets(y, row_count, known).values
