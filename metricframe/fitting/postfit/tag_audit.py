"""The audit of tags: each is a binary label, scored by its own held-out probabilities."""

from collections.abc import Callable

import numpy as np

from metricframe.fitting.fit import FitResult
from metricframe.kernel import Indices, Matrix
from metricframe.label_noise import TRUST_THRESHOLD
from metricframe.label_noise.labels import LabeledRows, audit_labels
from metricframe.model.fitted import Audit
from metricframe.model_selection.sampling import batches
from metricframe.neighbors.averaging import Neighbors
from metricframe.neighbors.weighting import NearestWeighting
from metricframe.tasks.tags import TagTask

NEIGHBOR_COUNT = 12
"""For a model whose predictor gives no held-out probabilities."""


def audit_tags(
    task: TagTask,
    result: FitResult,
    embed: Callable[[Indices], Matrix],
    held_out: Callable[[Indices], Matrix] | None,
) -> Audit:
    """Return a trust per row and tag. `embed` and `held_out` take indices into `task.rows`."""
    given, info, indices = task.given, task.info, np.arange(len(task.y))
    if held_out is None:
        probabilities = _average_neighbors(task, embed, result.config.sample_sizes.audit)
    else:
        probabilities = held_out(indices)
    entities = indices if task.is_discrete else info.duplicate_ids
    trust, intervals, has_signal = np.ones(task.y.shape), [], False
    for tag in np.flatnonzero(np.ptp(task.y, axis=0)):
        rows = LabeledRows(task.y[:, tag].astype(np.intp), info.counts, info.peers, entities)
        audit = audit_labels(np.c_[1 - probabilities[:, tag], probabilities[:, tag]][None], rows)
        trust[:, tag], has_signal = audit.trust, has_signal or audit.has_signal
        intervals.append(audit.interval)
    trust = np.where(task.sample_of_row[:, None] >= 0, trust[task.sample_of_row], 1)
    rate = float(np.average(1 - trust.mean(axis=1), weights=given.weights))
    lower, upper = np.mean(intervals or [(0, 1)], axis=0).tolist()
    suggested = given.y ^ (trust < TRUST_THRESHOLD)
    return Audit(trust, suggested, rate, bool(has_signal), (min(lower, rate), max(upper, rate)))


def _average_neighbors(task: TagTask, embed: Callable[[Indices], Matrix], size: int) -> Matrix:
    probabilities = np.empty(task.y.shape)
    for batch in batches(task.strata, size, task.seed):
        embedding, peers = embed(batch), task.info.peers[batch]
        targets = task.weight_targets(task.y[batch], task.info.weights[batch], None)
        neighbors = Neighbors(embedding, embedding, (peers, peers))
        averages = neighbors.compute_averages([NearestWeighting(NEIGHBOR_COUNT)], targets)
        probabilities[batch] = targets.restore_units(averages[0])
    return probabilities.clip(0, 1)
