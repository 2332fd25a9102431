"""Splitting and merging whole clusters, each by what it does to the criterion."""

import numpy as np

from m3._core.checks import Array
from m3._core.compile import kernel
from m3.graph._contract import contract
from m3.spectral._cuts import Cut
from m3.spectral._moves import BOUNDARY, SIZE, VOLUME, Nodes, term


@kernel
def _sweep(
    nodes: Nodes, labels: Array, totals: Array, cut: Cut, order: Array, rises: Array, ends: Array
) -> None:
    """For each cluster, the prefix of its nodes in `order` whose split raises the criterion least."""
    heads = np.zeros((len(totals), 4))  # size, volume, boundary, and the weight to the rest of the cluster
    passed = np.zeros(len(labels))
    for position in range(len(order)):
        node = order[position]
        home, to_head, to_tail, away = labels[node], 0.0, 0.0, 0.0
        for at in range(nodes.starts[node], nodes.starts[node + 1]):
            other = nodes.columns[at]
            if labels[other] != home:
                away += nodes.values[at]
            elif passed[other]:
                to_head += nodes.values[at]
            else:
                to_tail += nodes.values[at]
        passed[node] = 1
        head, whole = heads[home], totals[home]
        head[SIZE] += nodes.sizes[node]
        head[VOLUME] += nodes.volumes[node]
        head[BOUNDARY] += away + to_tail - to_head
        head[3] += to_tail - to_head
        if head[SIZE] < whole[SIZE]:
            tail_boundary = whole[BOUNDARY] - head[BOUNDARY] + 2 * head[3]
            rise = term(cut, head[SIZE], head[VOLUME], head[BOUNDARY])
            rise += term(cut, whole[SIZE] - head[SIZE], whole[VOLUME] - head[VOLUME], tail_boundary)
            rise -= term(cut, whole[SIZE], whole[VOLUME], whole[BOUNDARY])
            if rise < rises[home]:
                rises[home], ends[home] = rise, position


def split(
    nodes: Nodes, labels: Array, cut: Cut, orders: list[Array], count: int, jitter: Array | float = 1.0
) -> Array:
    """Split up to `count` clusters, each along its best of `orders`; the cheapest first, times `jitter`."""
    totals, labels = nodes.totals(labels), labels.astype(np.int32)
    rises, ends = np.full((len(orders), len(totals)), np.inf), np.zeros((len(orders), len(totals)), np.intp)
    for order, order_rises, order_ends in zip(orders, rises, ends, strict=True):
        _sweep(nodes, labels, totals, cut, order, order_rises, order_ends)
    cheapest = np.argsort(rises.min(axis=0) * jitter)[: min(count, np.sum(totals[:, SIZE] > 1))]
    for new, cluster in enumerate(cheapest, start=len(totals)):
        best = rises[:, cluster].argmin()
        head = orders[best][: ends[best, cluster] + 1]
        labels[head[labels[head] == cluster]] = new
    return labels


@kernel
def _merge_falls(totals: Array, links: Array, cut: Cut, falls: Array) -> None:
    for a in range(len(totals)):
        falls[a, a] = -np.inf
        for b in range(a):
            one, other = totals[a], totals[b]
            boundary = one[BOUNDARY] + other[BOUNDARY] - 2 * links[a, b]
            falls[a, b] = falls[b, a] = (
                term(cut, one[SIZE], one[VOLUME], one[BOUNDARY])
                + term(cut, other[SIZE], other[VOLUME], other[BOUNDARY])
                - term(cut, one[SIZE] + other[SIZE], one[VOLUME] + other[VOLUME], boundary)
            )


def merge(nodes: Nodes, labels: Array, cut: Cut, n_clusters: int, kept_apart: Array | None = None) -> Array:
    """Merge the pair that lowers the criterion most, until `n_clusters` are left.

    Clusters with the same value in `kept_apart` merge only as a last resort.
    """
    totals = nodes.totals(labels)
    links, clusters = contract(nodes.weights, labels, len(totals)).toarray(), np.arange(len(totals))
    kin = clusters.copy() if kept_apart is None else kept_apart
    while len(totals) > n_clusters:
        falls = np.empty_like(links)
        _merge_falls(totals, links, cut, falls)
        falls[(kin[:, None] == kin) & np.isfinite(falls)] = -np.finfo(float).max
        kept, gone = sorted(divmod(int(falls.argmax()), len(falls)))
        totals[kept] += totals[gone]
        totals[kept, BOUNDARY] -= 2 * links[kept, gone]
        links[kept] += links[gone]
        links[:, kept] += links[:, gone]
        stays = np.arange(len(totals)) != gone
        totals, links, kin = totals[stays], links[np.ix_(stays, stays)], kin[stays]
        clusters = np.where(clusters == gone, kept, clusters - (clusters > gone))
    return clusters.astype(np.int32)[labels]
