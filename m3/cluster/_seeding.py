"""k-means++, and the summaries of large inputs that it and the swaps work on."""

import numpy as np

from m3._core.checks import Array
from m3._core.lanes import LANES
from m3.cluster._points import Points

# k-means++ makes a pass for every centre, so it runs on a summary of this size: at least, and a cluster.
_SEEDING_ROWS, _SEEDING_ROWS_A_CLUSTER = 2000, 30


def _draw(chances: Array, count: int, rng: np.random.Generator) -> Array:
    running = chances.cumsum()
    return np.minimum(running.searchsorted(rng.random(count) * running[-1], side="right"), len(chances) - 1)


def add_centers(points: Points, costs: Array, count: int, rng: np.random.Generator) -> Array:
    """`count` more centres for rows whose present `costs` are given, by greedy k-means++.

    Each is the best of several rows, drawn with chances in proportion to their cost.
    """
    weights = (points.weights / points.weights.max()).astype(costs.dtype)
    chosen = np.empty(count, np.intp)
    for at in range(count):
        candidates = _draw(points.weights * costs, LANES, rng)  # a full tile takes no longer than one row
        offers = points.costs(points.dense(candidates))
        np.minimum(offers, costs[:, None], out=offers)
        best = (weights @ offers).argmin()
        chosen[at], costs = candidates[best], offers[:, best].copy()
    return points.dense(chosen)


def _greedy_seeds(points: Points, n_clusters: int, rng: np.random.Generator) -> Array:
    first = points.dense(_draw(points.weights, 1, rng))
    return np.vstack([first, add_centers(points, points.nearest(first).costs, n_clusters - 1, rng)])


def uniform_sample(points: Points, size: int, rng: np.random.Generator) -> Points:
    if len(points) <= size:
        return points
    return points.subset(np.sort(rng.choice(len(points), size, replace=False)))


def _seeding_rows(n_clusters: int) -> int:
    return max(_SEEDING_ROWS, _SEEDING_ROWS_A_CLUSTER * n_clusters)


def summarize(points: Points, n_clusters: int, size: int, rng: np.random.Generator) -> Points:
    """About `size` reweighted rows on which any centres cost about what they cost on all.

    Half are drawn by weight and half by cost under rough centres, so small, far groups are kept.
    """
    if len(points) <= 2 * size:
        return points
    rough = _greedy_seeds(uniform_sample(points, _seeding_rows(n_clusters), rng), n_clusters, rng)
    costs = points.weights * points.nearest(rough).costs
    shares = points.weights / points.weights.sum() + costs / (costs.sum() or 1)
    chances = np.minimum(shares * size / 2, 1)
    kept = np.flatnonzero(rng.random(len(points)) < chances)
    summary = points.subset(kept, points.weights[kept] / chances[kept])
    return summary if len(summary.distinct(n_clusters)) == n_clusters else points


def plus_plus(points: Points, n_clusters: int, rng: np.random.Generator) -> Array:
    """Rows that lie far apart: k-means++."""
    return _greedy_seeds(summarize(points, n_clusters, _seeding_rows(n_clusters), rng), n_clusters, rng)
