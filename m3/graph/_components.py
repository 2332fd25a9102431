"""Connected components, found by a walk whose order also puts neighbours near each other in memory."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from m3._core.checks import Array
from m3._core.compile import kernel
from m3.graph._convert import as_graph


class Components(NamedTuple):
    """Each node's component, numbered from the largest; their sizes; the nodes in breadth-first order."""

    labels: Array
    sizes: Array
    order: Array


@kernel
def _walk(starts: Array, columns: Array, labels: Array, order: Array) -> None:
    done = queued = count = 0
    for root in range(len(labels)):
        if labels[root] >= 0:
            continue
        labels[root], order[queued] = count, root
        queued += 1
        while done < queued < len(labels):
            node = order[done]
            done += 1
            for at in range(starts[node], starts[node + 1]):
                if labels[columns[at]] < 0:
                    labels[columns[at]], order[queued] = count, columns[at]
                    queued += 1
        count += 1


def find_components(weights: sp.csr_array, node_sizes: Array | None = None) -> Components:
    """`components` of a graph that is already checked, where a node may stand for several."""
    labels, order = np.full(weights.shape[0], -1, np.int32), np.empty(weights.shape[0], np.int32)
    _walk(weights.indptr, weights.indices, labels, order)
    sizes = np.bincount(labels, node_sizes)
    by_size = np.argsort(-sizes, kind="stable")
    return Components(np.argsort(by_size).astype(np.int32)[labels], sizes[by_size], order)


def components(W: Any) -> Components:
    """The connected components of a graph, largest first.

    Examples
    --------
    >>> components([[0, 0, 0], [0, 0, 1], [0, 1, 0]]).labels.tolist()
    [1, 0, 0]
    """
    return find_components(as_graph(W))
