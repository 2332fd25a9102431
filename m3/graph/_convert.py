"""Graphs in and out: any matrix or networkx graph to a checked `csr_array`, and back to networkx."""

import sys
import warnings
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.spatial.distance import pdist

from m3._core.checks import Array, canonical_csr, check_index_range, check_rows, rows_of_entries
from m3._core.compile import kernel

# A matrix computed in float32 is symmetric only to about this share of its largest weight.
_ROUNDING = 1e-5
# A table of distances is recognised on this many nodes, and needs at least a quarter of them.
_PROBED_NODES = 48
#: A weight under this share of the largest counts as none.
SPECK = 1e-100


def is_networkx(graph: Any) -> bool:
    # Whoever holds such a graph has imported networkx; nobody else should wait for it.
    return "networkx" in sys.modules and isinstance(graph, sys.modules["networkx"].Graph)


def entries_where(kept: Array, table: Array) -> sp.csr_array:
    """Part of a dense table as CSR, without the pairs of indices that SciPy's conversion holds meanwhile."""
    starts = np.append(0, np.cumsum(np.count_nonzero(kept, axis=1)))
    check_index_range(int(starts[-1]))
    columns = np.broadcast_to(np.arange(table.shape[1], dtype=np.int32), table.shape)
    return sp.csr_array((table[kept], columns[kept], starts.astype(np.int32)), shape=table.shape)


def check_affinities(matrix: Any) -> sp.csr_array:
    """A matrix of any shape as a float64 `csr_array` of positive weights."""
    weights = check_rows(matrix)
    weights = weights if sp.issparse(weights) else entries_where(weights != 0, weights)
    weights = weights.astype(np.float64, copy=False)
    lowest = weights.data.min(initial=np.inf)
    if lowest < 0:
        at = weights.data.argmin()
        row, column = rows_of_entries(weights, at), weights.indices[at]
        raise ValueError(
            f"Negative values in data: the weight in row {row}, column {column} is {lowest:.3g}, and a graph "
            "can have no negative weights. Clip them at zero, or turn them into similarities."
        )
    if lowest == 0:
        weights = weights.copy()
        weights.eliminate_zeros()
    return weights


def as_graph(graph: Any) -> sp.csr_array:
    """A dense or sparse weight matrix, or a networkx graph, as a symmetric float64 `csr_array`.

    The nodes of a networkx graph keep their order, and edges with no ``weight`` weigh 1. Directed
    weights are averaged with their reverse, with a warning.

    Examples
    --------
    >>> import networkx as nx
    >>> as_graph(nx.path_graph("abc")).toarray().tolist()
    [[0.0, 1.0, 0.0], [1.0, 0.0, 1.0], [0.0, 1.0, 0.0]]
    """
    if is_networkx(graph):
        if not len(graph):
            raise ValueError("The graph has no nodes.")
        graph = sys.modules["networkx"].to_scipy_sparse_array(graph, dtype=np.float64)
    weights = check_affinities(graph)
    if weights.shape[0] != weights.shape[1]:
        raise ValueError(
            f"A graph's weight matrix must be square, but this one has shape {weights.shape}. "
            "For rows of features, use a graph builder such as affinity='nearest_neighbors'."
        )
    if _is_symmetric(weights.indptr, weights.indices, weights.data, weights.indptr[:-1].copy()):
        return weights
    reverse = weights.T.tocsr()
    if abs(weights - reverse).max() > _ROUNDING * weights.data.max():
        warnings.warn("The graph is not symmetric; each weight is averaged with its reverse.", stacklevel=2)
    return canonical_csr((weights + reverse) / 2)


@kernel
def _is_symmetric(starts: Array, columns: Array, values: Array, cursors: Array) -> bool:
    """Rows are sorted, so the mirror of each entry above the diagonal is the next unread one of its row."""
    for row in range(len(cursors)):
        for at in range(cursors[row], starts[row + 1]):
            column = columns[at]
            mirror = cursors[column]
            if (
                column < row
                or mirror == starts[column + 1]
                or columns[mirror] != row
                or values[mirror] != values[at]
            ):
                return False
            cursors[column] += 1
    return True


def without_loops(weights: sp.csr_array) -> sp.csr_array:
    if not weights.diagonal().any():
        return weights
    rows = np.repeat(np.arange(weights.shape[0], dtype=np.int32), np.diff(weights.indptr))
    return without_edges(weights, weights.indices == rows)


def without_edges(weights: sp.csr_array, dropped: Array) -> sp.csr_array:
    """The graph without the stored values that the mask `dropped` marks."""
    if not dropped.any():
        return weights
    arrays = weights.data * ~dropped, weights.indices.copy(), weights.indptr.copy()
    pruned = sp.csr_array(arrays, shape=weights.shape)
    pruned.eliminate_zeros()
    return pruned


def without_specks(weights: sp.csr_array) -> sp.csr_array:
    """The graph without the weights so far below its largest that dividing by them would overflow."""
    largest = weights.data.max(initial=0)
    if largest and not SPECK <= largest <= 1 / SPECK:
        raise ValueError(
            f"The graph's largest weight is {largest:.3g}; it must be from {SPECK:g} to {1 / SPECK:g}. "
            "Divide all the weights by it."
        )
    return without_edges(weights, weights.data < SPECK * largest)


def holds_distances(weights: sp.csr_array) -> bool:
    """Whether this is clearly a table of distances (or their squares) rather than of similarities."""
    n_nodes = weights.shape[0]
    if (
        4 * n_nodes < _PROBED_NODES
        or weights.nnz < 0.9 * n_nodes * (n_nodes - 1)
        or weights.diagonal().max() > _ROUNDING * weights.data.max()
    ):
        return False
    nodes = np.unique(np.linspace(0, n_nodes - 1, _PROBED_NODES).astype(int))
    table = weights[nodes][:, nodes].toarray()
    table /= table.max() or 1
    roots = np.sqrt(table)
    if (roots > (roots[:, None] + roots[None]).min(axis=2) + _ROUNDING).any():
        return False
    # Between nodes whose rows differ most, distances are largest and similarities smallest.
    entries = table[np.triu_indices(len(nodes), 1)]
    differences = np.sqrt(np.maximum(pdist(table, "sqeuclidean") - 2 * entries**2, 0))
    return bool(
        min(np.ptp(entries), np.ptp(differences)) > _ROUNDING
        and np.corrcoef(entries, differences)[0, 1] > 0.5
    )


def to_networkx(W: Any, nodes: Sequence[Hashable] | None = None) -> Any:
    """An undirected networkx graph with ``weight`` on its edges, its nodes numbered or named by `nodes`.

    Examples
    --------
    >>> list(to_networkx([[0, 2], [2, 0]], nodes="ab").edges(data="weight"))
    [('a', 'b', 2.0)]
    """
    import networkx as nx

    weights = sp.triu(as_graph(W), format="coo")
    names = list(range(weights.shape[0]) if nodes is None else nodes)
    if not len(set(names)) == len(names) == weights.shape[0]:
        raise ValueError(
            f"nodes must hold {weights.shape[0]} distinct names, one for each row of the matrix."
        )
    graph = nx.Graph()
    graph.add_nodes_from(names)
    edges = zip(weights.row.tolist(), weights.col.tolist(), weights.data.tolist(), strict=True)
    graph.add_weighted_edges_from((names[i], names[j], weight) for i, j, weight in edges)
    return graph
