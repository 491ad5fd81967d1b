"""Splitting rows, and searching a regularization path by validation scores."""

from metricframe.model_selection.path_search import SplitSelector
from metricframe.model_selection.splits import assign_folds, make_split

__all__ = ["SplitSelector", "assign_folds", "make_split"]
