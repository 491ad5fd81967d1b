"""Pairs, triplets and matches of TF-IDF rows in 2¹⁶ columns, beside their plain cosine."""

import argparse
import resource
import time

import numpy as np
from datasets import read
from scipy.sparse import csr_array, vstack
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics import roc_auc_score
from sklearn.metrics.pairwise import cosine_similarity, paired_cosine_distances

from metricframe import PairLearner, RankingLearner

N_COLUMNS = 1 << 16
N_ITEMS = 4000
TRAINING_SHARE = 2 / 3


def tf_idf(counts):
    """The words are spread over many columns, as hashing would leave them."""
    rows = TfidfTransformer(sublinear_tf=True).fit_transform(csr_array(counts))
    columns = np.random.default_rng(0).permutation(N_COLUMNS)[rows.indices]
    return csr_array((rows.data, columns, rows.indptr), (rows.shape[0], N_COLUMNS))


def sides(n_documents, random):
    return np.split(random.permutation(n_documents), [int(TRAINING_SHARE * n_documents)])


def cosine_distances(X, pairs):
    return paired_cosine_distances(X[pairs[:, 0]], X[pairs[:, 1]])


def pairs(counts, y, random):
    """The AUC of telling whether two documents are of one newsgroup."""
    X = tf_idf(counts)
    seen, unseen = (random.choice(side, (N_ITEMS, 2)) for side in sides(len(y), random))
    same, truth = (y[each[:, 0]] == y[each[:, 1]] for each in (seen, unseen))
    model = PairLearner(normalize=True).fit(seen, same, X)
    return model.score(unseen, truth, X), roc_auc_score(truth, -cosine_distances(X, unseen))


def triplets(counts, y, random):
    """The share of triplets in which a document is nearer one of its own newsgroup."""
    X = tf_idf(counts)
    drawn = (random.choice(side, (4 * N_ITEMS, 3)) for side in sides(len(y), random))
    seen, unseen = (t[(y[t[:, 0]] == y[t[:, 1]]) & (y[t[:, 0]] != y[t[:, 2]])] for t in drawn)
    in_order = cosine_distances(X, unseen[:, :2]) < cosine_distances(X, unseen[:, ::2])
    return RankingLearner(normalize=True).fit(seen, X).score(unseen, X), in_order.mean()


def matches(counts, y, random):
    """Recall at 1, in finding one half of a document's words from the other half."""
    half, n_documents = random.binomial(counts.astype(int), 0.5), len(y)
    X = tf_idf(vstack([csr_array(half), csr_array(counts - half)]))
    seen, unseen = sides(n_documents, random)
    rows = X[np.r_[seen, n_documents + seen]]
    model = PairLearner().fit(np.arange(2 * len(seen)).reshape(2, -1).T, X=rows)
    found = (cosine_similarity(Z[unseen], Z[n_documents:]) for Z in (model.transform(X), X))
    return [np.mean(each.argmax(axis=1) == unseen) for each in found]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="a folder with pcmac.npz")
    counts, y = read(parser.parse_args().data, "pcmac")
    print("| Given | Ours | Cosine | Seconds | Peak so far, GB |")
    for job in pairs, triplets, matches:
        began = time.process_time()
        ours, cosine = job(counts, y, np.random.default_rng(0))
        seconds = time.process_time() - began
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6  # Linux counts in kB.
        cells = f"{100 * ours:.1f} | {100 * cosine:.1f} | {seconds:.1f} | {peak:.1f}"
        print(f"| {job.__name__} | {cells} |", flush=True)
