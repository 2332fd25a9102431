"""Lowering a criterion by chains of single-node moves, on the graph and on coarser versions of it."""

import numpy as np
import scipy.sparse as sp

from m3._core.checks import Array
from m3._core.compile import kernel
from m3.graph._contract import contract
from m3.graph._laplacian import degrees
from m3.spectral._coarsen import aggregate
from m3.spectral._cuts import Cut
from m3.spectral._minimize.heap import Heap, clear, pop, set_key
from m3.spectral._moves import Nodes, best_move, descend, move

# A chain is given up after looking at this many edges without a new best.
_PATIENCE_EDGES = 1500
# Chains start from nodes with at least this share of their edges in other clusters.
_SEED_SHARE = 0.25
_PASSES = 3
# A chain's step costs the square of the degree, so a large graph denser than this gets greedy moves only.
_CHAIN_DEGREE, _CHEAP_EDGES = 12, 20_000
_GROUP_SIZE = 3
# Coarsening stops when a level keeps this share of the nodes.
_STALLED = 0.9


@kernel
def _chains(
    nodes: Nodes, labels: Array, totals: Array, cut: Cut, seeds: Array, heap: Heap, patience: int
) -> float:
    """Fiduccia and Mattheyses: from each seed, move the best node near, even uphill; keep the best run."""
    pulls, touched = np.zeros(len(totals)), np.empty(len(totals) + 1, np.int32)
    tried = np.zeros(len(labels))  # the number of the last chain that moved each node
    trail, changes = np.empty((len(labels), 2), np.int32), np.empty((len(labels), 2))
    gained = 0.0
    for chain in range(1, len(seeds) + 1):
        if tried[seeds[chain - 1]]:
            continue
        set_key(heap, seeds[chain - 1], 0.0)
        length = kept = wasted = 0
        total = best = 0.0
        while heap.nodes[0] and wasted < patience:
            node = pop(heap)
            target, gain, leaving, joining = best_move(nodes, labels, totals, cut, 0.5, node, pulls, touched)
            if target < 0:
                continue
            trail[length, 0], trail[length, 1] = node, labels[node]
            changes[length, 0], changes[length, 1] = leaving, joining
            move(nodes, labels, totals, node, target, leaving, joining)
            tried[node], length, total = chain, length + 1, total + gain
            if total > best:
                best, kept, wasted = total, length, 0
            for at in range(nodes.starts[node], nodes.starts[node + 1]):
                other = nodes.columns[at]
                if tried[other] != chain and labels[other] != target:
                    wasted += nodes.starts[other + 1] - nodes.starts[other]
                    set_key(heap, other, best_move(nodes, labels, totals, cut, 0.5, other, pulls, touched)[1])
        clear(heap)
        for step in range(length - 1, kept - 1, -1):
            move(nodes, labels, totals, trail[step, 0], trail[step, 1], -changes[step, 1], -changes[step, 0])
        gained += best
    return gained


def _crosses(nodes: Nodes, labels: Array) -> Array:
    return np.repeat(labels, np.diff(nodes.starts)) != labels[nodes.columns]


def climb(nodes: Nodes, labels: Array, cut: Cut, rng: np.random.Generator) -> Array:
    """New labels that are no worse, with every cluster kept."""
    if len(nodes.values) > max(_CHAIN_DEGREE * len(labels), _CHEAP_EDGES):
        return descend(nodes, labels, cut)
    labels, heap = labels.astype(np.int32), Heap.empty(len(labels))
    linked = degrees(nodes.weights)
    for _ in range(_PASSES):
        crosses = _crosses(nodes, labels)
        away = np.bincount(nodes.columns[crosses], nodes.values[crosses], len(labels))
        border = np.flatnonzero(away > _SEED_SHARE * linked)
        if not _chains(
            nodes, labels, nodes.totals(labels), cut, rng.permutation(border), heap, _PATIENCE_EDGES
        ):
            break
    return labels


def refine(
    nodes: Nodes, labels: Array, cut: Cut, rng: np.random.Generator, zones: Array | None = None
) -> Array:
    """`climb` at each level from the coarsest, where a move shifts a whole group of nodes.

    Groups stay within `zones`, which subdivide the clusters; the overlaps with another partition let
    this one take over that one's better borders.
    """
    zones = labels if zones is None else zones
    within = ~_crosses(nodes, zones)
    starts = np.concatenate([[0], np.cumsum(within)]).astype(np.int32)[nodes.starts]
    inner = sp.csr_array((nodes.values[within], nodes.columns[within], starts), shape=nodes.weights.shape)
    groups, n_groups = aggregate(inner, _GROUP_SIZE, rng.permutation(len(labels)))
    if n_groups < _STALLED * len(labels):
        sizes, volumes = np.bincount(groups, nodes.sizes), np.bincount(groups, nodes.volumes)
        members = np.empty(n_groups, np.intp)
        members[groups] = np.arange(len(groups))
        coarse = Nodes.of(contract(nodes.weights, groups, n_groups), sizes, volumes)
        labels = refine(coarse, labels[members], cut, rng, zones[members])[groups]
    return climb(nodes, labels, cut, rng)
