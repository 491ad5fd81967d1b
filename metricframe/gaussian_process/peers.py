"""Leave-group-out predictions from the factors of one inference.

The precision of the observations is `A − S Sᵀ`, where `A` is block diagonal. A group `g` has
held-out residuals `(A − S Sᵀ)_gg⁻¹ α_g`, which Woodbury's identity splits into a part per block and
a part per group.
"""

from typing import NamedTuple

import numpy as np

from metricframe.gaussian_process.cholesky import invert_covariance
from metricframe.kernel import Indices, Mask, Matrix, Vector


class PeerTerms(NamedTuple):
    """For the rows that have peers, with `C = A_gg⁻¹`."""

    rows: Indices
    leverage: Matrix
    """`S`."""
    influence: Matrix
    """`C S`."""
    residuals: Matrix
    """`C α`."""
    variances: Vector
    """The diagonal of `C`."""


def compute_peer_terms(
    rows: Indices, peers: Indices, has_peers: Mask, factor: Matrix, leverage: Matrix, dual: Matrix
) -> PeerTerms:
    """The terms of one block of `rows`, whose `A` is `factorᵀ factor`."""
    selected = has_peers[rows]
    rows, columns, leverage = rows[selected], factor[:, selected], leverage[selected]
    precision = (columns.T @ columns) * (peers[rows, None] == peers[rows])
    covariance = invert_covariance(precision, np.zeros(len(rows)))[0]
    influence, residuals = covariance @ leverage, covariance @ dual[rows]
    return PeerTerms(rows, leverage, influence, residuals, covariance.diagonal().copy())


def predict_without_peers(
    terms: list[PeerTerms], peers: Indices, residuals: Matrix, variances: Matrix
) -> None:
    """Write the held-out residuals and variances of the rows in `terms`."""
    joined = PeerTerms(*map(np.concatenate, zip(*terms, strict=True)))
    order = np.argsort(peers[joined.rows], kind="stable")
    _, starts, sizes = np.unique(peers[joined.rows[order]], return_index=True, return_counts=True)
    width = joined.leverage.shape[1]
    for size in np.unique(sizes):
        members = order[starts[sizes == size, None] + np.arange(size)]
        S, H, local = joined.leverage[members], joined.influence[members], joined.residuals[members]
        # Both are H (I − SᵀH)⁻¹, solved on the smaller side.
        if size <= width:
            gain = np.linalg.inv(np.eye(size) - H @ S.mT) @ H
        else:
            gain = H @ np.linalg.inv(np.eye(width) - S.mT @ H)
        rows = joined.rows[members]
        residuals[rows] = local + gain @ (S.mT @ local)
        variances[rows, 0] = joined.variances[members] + np.vecdot(gain, H)
