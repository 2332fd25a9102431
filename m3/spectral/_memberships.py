"""Soft memberships: where a two-step random walk ends."""

import numpy as np
import scipy.sparse as sp

from m3._core.checks import Array
from m3.extension import nystrom_weights

# A node's own cluster leads by at least this factor, so that the largest share names its label.
_LEAD = 1.01


def _columns_in_use(matrix: sp.csr_array) -> tuple[Array, sp.csr_array]:
    """The columns that hold anything, and the matrix of those alone."""
    used = np.zeros(matrix.shape[1], bool)
    used[matrix.indices] = True
    columns = np.flatnonzero(used)
    places = np.empty(matrix.shape[1], np.int32)
    places[columns] = np.arange(len(columns))
    return columns, sp.csr_array(
        (matrix.data, places[matrix.indices], matrix.indptr), shape=(matrix.shape[0], len(columns))
    )


def memberships(weights: sp.csr_array, labels: Array, mixtures: sp.csr_array | None = None) -> Array:
    """The share in each cluster of every node, or of each row of `mixtures` of nodes. Label -1 has none."""
    nodes = np.arange(len(labels))
    if mixtures is not None:
        nodes, mixtures = _columns_in_use(mixtures)
    reached, first_step = _columns_in_use(nystrom_weights(weights[nodes]))
    second_step = nystrom_weights(weights[reached])
    shape = len(reached), int(labels.max()) + 2
    by_cluster = sp.csr_array(
        (second_step.data, labels[second_step.indices] + 1, second_step.indptr), shape=shape
    )
    shares = first_step @ by_cluster.toarray()
    own = np.arange(len(nodes)), labels[nodes] + 1
    own_shares, shares[own] = shares[own], 0
    shares[own] = np.maximum(own_shares, _LEAD * shares.max(axis=1, initial=1e-9))
    shares = nystrom_weights(shares[:, 1:])
    return shares if mixtures is None else nystrom_weights(mixtures @ shares)
