"""What sets each cluster of documents apart: its telling terms, and its most typical members."""

from itertools import pairwise

import numpy as np
import scipy.sparse as sp

from m3._core.checks import Array, Rows
from m3._core.lengths import unit_rows


def _members(labels: Array, n_clusters: int) -> sp.csr_array:
    placed = np.flatnonzero(labels >= 0)
    return sp.csr_array(
        (np.ones(len(placed), np.float32), (labels[placed], placed)), (n_clusters, len(labels))
    )


def score_terms(counts: sp.csr_array, labels: Array, n_clusters: int) -> sp.csr_array:
    """``p log(p / q)`` where it is positive, a row a cluster.

    p is the share of the cluster's documents that use the term, and q that of all other documents.
    """
    used, members = counts.sign(), _members(labels, n_clusters)
    inside = (members @ used).tocoo()
    sizes = members.sum(axis=1)[inside.row]
    outside = used.sum(axis=0)[inside.col] - inside.data
    share = inside.data / sizes
    other_share = (outside + 0.5) / (len(labels) - sizes + 1)
    # A lone cluster has nothing to differ from, and is told by its commonest terms.
    scores = share * np.log(share / other_share) if n_clusters > 1 else share
    telling = scores > 0
    return sp.csr_array((scores[telling], (inside.row[telling], inside.col[telling])), inside.shape)


def best_terms(scores: sp.csr_array, terms: list[str], n_terms: int) -> list[list[str]]:
    """Each row's highest-scoring terms. Single characters are poor names, so they come after words."""
    is_character = np.array([len(term) == 1 for term in terms])
    best = []
    for start, stop in pairwise(scores.indptr):
        columns = scores.indices[start:stop]
        order = np.lexsort((columns, -scores.data[start:stop], is_character[columns]))
        best.append([terms[column] for column in columns[order[:n_terms]]])
    return best


def typicality(vectors: Rows, labels: Array, n_clusters: int) -> Array:
    """The cosine between each document and its cluster's mean; 0 for a document in no cluster."""
    vectors = unit_rows(vectors)
    cosines = np.zeros(len(labels))
    for members in cluster_members(labels, n_clusters):
        total = vectors[members].sum(axis=0)
        cosines[members] = vectors[members] @ total / (np.linalg.norm(total) or 1)
    return cosines


def cluster_members(labels: Array, n_clusters: int) -> list[Array]:
    """The positions of each cluster's documents."""
    order = np.argsort(labels, kind="stable")
    return [order[a:b] for a, b in pairwise(np.searchsorted(labels[order], np.arange(n_clusters + 1)))]
