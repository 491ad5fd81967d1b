"""Studies: methods × levels of noise × repeats on held-out splits, always beside Euclidean."""

from metricframe.evaluation.study.results import Comparison
from metricframe.evaluation.study.runner import compare

__all__ = ["Comparison", "compare"]
