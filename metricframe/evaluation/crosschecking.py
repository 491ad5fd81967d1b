"""The documented import path of `metricframe.testing.crosschecking`."""

from metricframe.testing.crosschecking import CrossCheck, crosscheck

__all__ = ["CrossCheck", "crosscheck"]
