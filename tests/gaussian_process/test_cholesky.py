import numpy as np
import pytest

from metricframe.gaussian_process.cholesky import invert_cholesky, invert_covariance, multiply_lower


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("size", [1, 7, 16, 33, 150])
def test_the_inverse_and_the_determinant_match_numpy(size, dtype):
    rows = np.random.default_rng(size).normal(size=(size, 5)).astype(dtype)
    matrix, diagonal = rows @ rows.T, np.linspace(1, 2, size)
    inverse, log_determinant = invert_covariance(matrix, diagonal)
    total = matrix + np.diag(diagonal)
    assert inverse == pytest.approx(np.linalg.inv(total), abs=1e-4)
    assert log_determinant == pytest.approx(np.linalg.slogdet(total)[1], abs=1e-3)

    factor = invert_cholesky(matrix, diagonal)
    assert multiply_lower(factor, rows) == pytest.approx(factor @ rows, abs=1e-4)
    assert multiply_lower(factor, rows, transpose=True) == pytest.approx(factor.T @ rows, abs=1e-4)


def test_a_singular_matrix_gets_jitter_and_an_indefinite_one_raises():
    assert np.isfinite(invert_cholesky(np.ones((20, 20), np.float32), np.zeros(20))).all()
    with pytest.raises(np.linalg.LinAlgError, match="not positive definite"):
        invert_cholesky(np.array([[1, 3], [3, 1]], np.float32), np.zeros(2))
