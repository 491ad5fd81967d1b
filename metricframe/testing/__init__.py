"""Contract checks for plugin authors. Each raises an `AssertionError` that says what is wrong.

A component is given as the estimators take it: an instance, a name, or a table with a "name".
"""

from metricframe.testing._component_checks import (
    check_loss,
    check_regularizer,
    check_selector,
    check_solver,
)
from metricframe.testing._feature_checks import check_features

__all__ = ["check_features", "check_loss", "check_regularizer", "check_selector", "check_solver"]
