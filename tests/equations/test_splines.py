import numpy as np
import pytest

from metricframe.kernel import FeatureData
from metricframe.preprocessing.feature_maps.splines import SplineMap

x = np.random.default_rng(0).uniform(0, 10, size=(501, 1))


def fit_splines(X, **options):
    return SplineMap(**options).fit(FeatureData(X, np.zeros(X.shape[1], bool)))


# --8<-- [start:basis]
def test_the_basis_spans_the_piecewise_linear_functions_on_its_knots():
    splines = fit_splines(x, segments=4)
    knots = np.quantile(x, [0, 0.25, 0.5, 0.75, 1], method="inverted_cdf")
    knots[[0, -1]] = splines.basis.ramp_ends[[1, -1], [0, 1]]
    heights = np.array([0, 3, -1, 2, 7])
    basis = splines.transform(x)[:, splines.groups == 1]
    assert basis @ np.diff(heights) == pytest.approx(np.interp(x[:, 0], knots, heights))


# --8<-- [end:basis]


# --8<-- [start:number]
def test_a_number_extrapolates_and_one_huge_value_does_not_change_its_scale():
    splines = fit_splines(np.r_[x, [[1e12]]])
    number = splines.transform(np.array([[5.0], [10], [15], [1e3], [1e12]]))[:, 0]
    assert np.diff(number)[:2] == pytest.approx([5 / x.std()] * 2, rel=0.05)
    assert number[3] == number[4]


# --8<-- [end:number]


# --8<-- [start:width]
@pytest.mark.parametrize(("column_count", "segments"), [(10, 16), (40, 8), (400, 0)])
def test_wide_tables_get_fewer_segments(column_count, segments):
    splines = fit_splines(np.random.default_rng(0).normal(size=(200, column_count)))
    assert len(splines.sources) == column_count * (1 + segments)


# --8<-- [end:width]
