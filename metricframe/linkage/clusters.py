"""From scored pairs to clusters that one wrong link cannot chain together."""

import numpy as np
from scipy.sparse import csr_array, eye_array

from metricframe.geometry.classes import graph_components
from metricframe.kernel import Indices, Mask, Vector
from metricframe.linkage.candidates import deduplicate_pairs, select_largest

WITNESS_COUNT = 3
"""A link is checked against this many of the other links of each of its rows."""


def list_implied_pairs(links: Indices, strengths: Vector, row_count: int) -> Indices:
    """Return pairs that must match if the links do: from one end's partners to the other's."""
    graph = csr_array((strengths, tuple(links.T)), (row_count, row_count))
    graph = csr_array(graph + graph.T)
    sources, partners = select_largest(graph, WITNESS_COUNT)
    witnesses = csr_array((np.ones(len(sources)), (sources, partners)), graph.shape)
    witnesses += eye_array(row_count)
    implied = (witnesses.T @ graph @ witnesses).tocoo()
    return deduplicate_pairs(np.column_stack(implied.coords), row_count)


def cluster_by_majority(
    pairs: Indices, probabilities: Vector, is_accepted: Mask, row_count: int
) -> Indices:
    """Merge two clusters if more than half of the scored pairs between them are accepted.

    Links within densely linked groups go first, so that a wrong link meets complete clusters.
    """
    links = pairs[is_accepted]
    components = graph_components(row_count, *links.T)
    is_relevant = components[pairs[:, 0]] == components[pairs[:, 1]]
    margins: dict[int, dict[int, int]] = {row: {} for row in np.unique(links).tolist()}
    signs = np.where(is_accepted, 1, -1)[is_relevant].tolist()
    for (first, second), sign in zip(pairs[is_relevant].tolist(), signs, strict=True):
        margins[first][second] = margins[second][first] = sign
    partners = {row: {row, *(k for k, v in each.items() if v > 0)} for row, each in margins.items()}
    overlaps = [_compute_jaccard(partners[a], partners[b]) for a, b in links.tolist()]
    parents = list(range(row_count))

    def find_root(row: int) -> int:
        while parents[row] != row:
            parents[row] = parents[parents[row]]
            row = parents[row]
        return row

    for link in links[np.argsort(-probabilities[is_accepted] * overlaps, kind="stable")].tolist():
        absorbed, kept = sorted(map(find_root, link), key=lambda root: len(margins[root]))
        if margins[kept].get(absorbed, 0) <= 0:
            continue
        parents[absorbed] = kept
        for other, margin in margins.pop(absorbed).items():
            del margins[other][absorbed]
            if other != kept:
                margins[kept][other] = margins[other][kept] = margins[kept].get(other, 0) + margin
    return graph_components(row_count, np.arange(row_count), np.array(parents))


def cluster_one_to_one(links: Indices, strengths: Vector, row_count: int) -> Indices:
    """Take the links from the strongest down, skipping those with a row that is already taken."""
    partners = list(range(row_count))
    for first, second in links[np.argsort(-strengths, kind="stable")].tolist():
        if partners[first] == first and partners[second] == second:
            partners[first], partners[second] = second, first
    return graph_components(row_count, np.arange(row_count), np.array(partners))


def _compute_jaccard(first: set[int], second: set[int]) -> float:
    shared_count = len(first & second)
    return shared_count / (len(first) + len(second) - shared_count)
