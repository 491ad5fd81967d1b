import numpy as np
from sklearn import config_context

from metricframe.report.embedding import project_to_plane


def test_scikit_learns_output_setting_changes_nothing():
    rows = np.random.default_rng(0).normal(size=(30, 5))
    with config_context(transform_output="pandas"):
        points = project_to_plane(rows, "tsne")
    np.testing.assert_array_equal(points, project_to_plane(rows, "tsne"))
