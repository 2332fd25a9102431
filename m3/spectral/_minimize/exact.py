"""The cases that can be solved exactly: any criterion on a tiny graph, and Min Cut in two on any graph."""

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from m3._core.checks import Array
from m3._core.compile import kernel
from m3.graph._contract import contract
from m3.graph._laplacian import degrees
from m3.spectral._cuts import Cut
from m3.spectral._minimize.heap import Heap, pop, set_key
from m3.spectral._moves import Nodes, term

#: The search over subsets takes 3^n steps for each cluster.
MOST_EXACT_NODES = 14


@kernel
def _best_subsets(
    sizes: Array, volumes: Array, boundaries: Array, cut: Cut, costs: Array, firsts: Array
) -> None:
    """``costs[j, s]``: the least value of the node set s in j + 1 clusters; `firsts`: one of them."""
    for subset in range(1, len(sizes)):
        costs[0, subset], firsts[0, subset] = (
            term(cut, sizes[subset], volumes[subset], boundaries[subset]),
            subset,
        )
    for j in range(1, len(costs)):
        for subset in range(1, len(sizes)):
            rest = part = subset & (subset - 1)  # the lowest node stays behind, so each split is seen once
            while part:
                total = costs[0, part] + costs[j - 1, subset ^ part]
                if total < costs[j, subset]:
                    costs[j, subset], firsts[j, subset] = total, part
                part = (part - 1) & rest


def best_of_all(nodes: Nodes, n_clusters: int, cut: Cut) -> Array:
    """The optimal labels, by dynamic programming over subsets of the nodes."""
    n_nodes = len(nodes.sizes)
    members = (np.arange(2**n_nodes)[:, None] >> np.arange(n_nodes)) & 1
    boundaries = np.sum((members @ nodes.weights.toarray()) * (1 - members), axis=1)
    costs, firsts = (
        np.full((n_clusters, len(members)), np.inf),
        np.zeros((n_clusters, len(members)), np.int64),
    )
    _best_subsets(members @ nodes.sizes, members @ nodes.volumes, boundaries, cut, costs, firsts)
    labels, left = np.empty(n_nodes, np.int32), len(members) - 1
    for cluster in reversed(range(n_clusters)):
        labels[members[firsts[cluster, left]] > 0] = cluster
        left ^= firsts[cluster, left]
    return labels


@kernel
def _mark_safe_edges(nodes: Nodes, bound: float, heap: Heap, safe: Array) -> None:
    """Mark edges that can be contracted without losing every cut lighter than `bound`.

    Nagamochi and Ibaraki: in maximum-adjacency order, a node's attachment so far is a lower bound on
    the cut between it and the node being scanned.
    """
    attachments = np.zeros(len(nodes.sizes))
    set_key(heap, 0, 0.0)
    last = 0
    while heap.nodes[0]:
        node = pop(heap)
        attachments[node] = -1
        for at in range(nodes.starts[node], nodes.starts[node + 1]):
            other = nodes.columns[at]
            if attachments[other] >= 0:
                attachments[other] += nodes.values[at]
                safe[at], last = attachments[other] >= bound, at
                set_key(heap, other, min(attachments[other], bound))
    safe[last] = True  # it completes a node's whole degree, which only rounding keeps from the bound


@kernel
def _mark_heavy_edges(nodes: Nodes, safe: Array) -> None:
    """Padberg and Rinaldi: an edge with half of a node's degree can be contracted, if no two such touch."""
    taken = np.zeros(len(nodes.sizes))
    for node in range(len(taken)):
        for at in range(nodes.starts[node], nodes.starts[node + 1]):
            other = nodes.columns[at]
            if 2 * nodes.values[at] >= nodes.volumes[node] and not taken[node] and not taken[other]:
                safe[at], taken[node], taken[other] = True, 1, 1


def minimum_cut(weights: sp.csr_array) -> tuple[float, Array]:
    """The weight of the lightest cut of a connected graph without loops, and a mask of one side."""
    groups = np.arange(weights.shape[0])
    lightest, side, by_order = np.inf, groups == 0, True
    while weights.shape[0] > 1:
        nodes = Nodes.of(weights, volumes=degrees(weights))
        if nodes.volumes.min() < lightest:
            lightest, side = nodes.volumes.min(), groups == nodes.volumes.argmin()
        safe = np.zeros(weights.nnz, bool)
        if by_order:
            _mark_safe_edges(nodes, lightest, Heap.empty(len(nodes.sizes)), safe)
        else:
            _mark_heavy_edges(nodes, safe)
        joined = sp.csr_array((safe, weights.indices, weights.indptr), shape=weights.shape, copy=True)
        joined.eliminate_zeros()
        n_groups, merged = connected_components(joined, directed=False)
        weights, groups, by_order = contract(weights, merged, n_groups), merged[groups], not by_order
    return float(lightest), side
