"""Estimators that sample small data as they would large data."""

from dataclasses import replace

from metricframe.fitting.config import SampleSizes


def sampling(estimator_class, **sizes):
    """A subclass whose fits use these `SampleSizes`."""

    class Sampling(estimator_class):
        def _read_parameters(self, supervision):
            return replace(super()._read_parameters(supervision), sample_sizes=SampleSizes(**sizes))

    return Sampling
