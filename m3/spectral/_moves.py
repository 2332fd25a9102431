"""Moving single nodes between clusters so as to lower a criterion."""

from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from m3._core.checks import Array
from m3._core.compile import inlined, kernel
from m3.graph._laplacian import degrees
from m3.spectral._cuts import Cut, cluster_weights

#: What a cluster with no inner edge costs under Min-Max Cut while searching: more than any other can.
HOPELESS = 1e9
#: A move must gain this share of the two clusters' terms, so that rounding cannot cause a cycle.
LEAST_GAIN = 1e-10
_VISITS_PER_NODE = 3
SIZE, VOLUME, BOUNDARY = range(3)


class Nodes(NamedTuple):
    """A graph without loops whose nodes may each stand for several, with their inner edges in `volumes`."""

    starts: Array
    columns: Array
    values: Array
    sizes: Array
    volumes: Array

    @classmethod
    def of(cls, weights: sp.csr_array, sizes: Array | None = None, volumes: Array | None = None) -> Self:
        sizes = np.ones(weights.shape[0]) if sizes is None else sizes.astype(np.float64)
        return cls(
            weights.indptr,
            weights.indices,
            weights.data,
            sizes,
            degrees(weights) if volumes is None else volumes,
        )

    @property
    def weights(self) -> sp.csr_array:
        return sp.csr_array((self.values, self.columns, self.starts), shape=(len(self.sizes),) * 2)

    def totals(self, labels: Array) -> Array:
        """Each cluster's size, volume and boundary, as a row."""
        boundary = cluster_weights(self.weights, labels)[1]
        return np.column_stack([np.bincount(labels, self.sizes), np.bincount(labels, self.volumes), boundary])


@inlined
def term(cut: Cut, size: float, volume: float, boundary: float) -> float:
    """One cluster's part of the objective."""
    if boundary <= 0:
        return 0.0
    divisor = cut.constant + cut.per_node * size + cut.per_volume * volume - cut.less_boundary * boundary
    return boundary / max(divisor, boundary / HOPELESS) if cut.per_volume else boundary / divisor


@inlined
def best_move(
    nodes: Nodes,
    labels: Array,
    totals: Array,
    cut: Cut,
    least_size: float,
    node: int,
    pulls: Array,
    touched: Array,
) -> tuple[int, float, float, float]:
    """The best neighbouring cluster (-1 if none), the gain, and how the two clusters' boundaries change.

    `pulls` and `touched` are scratch space, as long as the clusters; `pulls` comes and is left as zeros.
    """
    home, size, volume = labels[node], nodes.sizes[node], nodes.volumes[node]
    count, inside, outside = 0, 0.0, 0.0
    for at in range(np.uintp(nodes.starts[node]), np.uintp(nodes.starts[node + 1])):
        other = labels[np.uintp(nodes.columns[at])]
        if other == home:
            inside += nodes.values[at]
        else:
            touched[count] = other
            count += pulls[other] == 0
            pulls[other] += nodes.values[at]
            outside += nodes.values[at]
    target, gain, joining = -1, -np.inf, 0.0
    leaving = inside - outside
    if count and totals[home, SIZE] - size >= least_size:
        before = term(cut, totals[home, SIZE], totals[home, VOLUME], totals[home, BOUNDARY])
        after = term(
            cut, totals[home, SIZE] - size, totals[home, VOLUME] - volume, totals[home, BOUNDARY] + leaving
        )
        for other in touched[:count]:
            change = inside + outside - 2 * pulls[other]
            old = term(cut, totals[other, SIZE], totals[other, VOLUME], totals[other, BOUNDARY])
            new = term(
                cut,
                totals[other, SIZE] + size,
                totals[other, VOLUME] + volume,
                totals[other, BOUNDARY] + change,
            )
            saved = (before + old) * (1 - LEAST_GAIN) - after - new
            if saved > gain:
                target, gain, joining = other, saved, change
    for other in touched[:count]:
        pulls[other] = 0
    return target, gain, leaving, joining


@inlined
def move(
    nodes: Nodes, labels: Array, totals: Array, node: int, target: int, leaving: float, joining: float
) -> None:
    home, labels[node] = labels[node], target
    totals[home, SIZE] -= nodes.sizes[node]
    totals[target, SIZE] += nodes.sizes[node]
    totals[home, VOLUME] -= nodes.volumes[node]
    totals[target, VOLUME] += nodes.volumes[node]
    totals[home, BOUNDARY] += leaving
    totals[target, BOUNDARY] += joining


@kernel
def _move_greedily(
    nodes: Nodes, labels: Array, totals: Array, cut: Cut, least_size: float, queue: Array
) -> None:
    """Visit every node, then again those whose neighbours have moved. `queue` is a ring, full at first."""
    pulls, touched = np.zeros(len(totals)), np.empty(len(totals) + 1, np.int32)
    settled, n_waiting, head = np.zeros(len(labels)), len(queue), 0
    for _ in range(_VISITS_PER_NODE * len(queue)):
        if not n_waiting:
            break
        node, head, n_waiting = queue[head], head + 1 if head + 1 < len(queue) else 0, n_waiting - 1
        settled[node] = 1
        target, gain, leaving, joining = best_move(
            nodes, labels, totals, cut, least_size, node, pulls, touched
        )
        if gain > 0:
            move(nodes, labels, totals, node, target, leaving, joining)
            for at in range(nodes.starts[node], nodes.starts[node + 1]):
                other = nodes.columns[at]
                if settled[other]:
                    queue[(head + n_waiting) % len(queue)], settled[other] = other, 0
                    n_waiting += 1


def descend(nodes: Nodes, labels: Array, cut: Cut, least_size: float = 1) -> Array:
    """New labels after greedy moves, none of which shrinks a cluster below `least_size`."""
    labels, queue = labels.astype(np.int32), np.arange(len(labels), dtype=np.int32)
    _move_greedily(nodes, labels, nodes.totals(labels), cut, float(least_size), queue)
    return labels
