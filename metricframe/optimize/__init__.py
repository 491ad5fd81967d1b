"""Common code of solvers and convex losses."""

from metricframe.optimize.closed_form import ClosedFormTerm
from metricframe.optimize.duality import linearize
from metricframe.optimize.logistic import LinearScores, fit_logistic
from metricframe.optimize.majorization import majorised, majorised_skeleton
from metricframe.optimize.surrogates import RoundResult, minimize_with_surrogates

__all__ = [
    "ClosedFormTerm",
    "LinearScores",
    "RoundResult",
    "fit_logistic",
    "linearize",
    "majorised",
    "majorised_skeleton",
    "minimize_with_surrogates",
]
