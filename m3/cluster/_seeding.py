"""k-means++, and the summaries of large inputs that it and the swaps work on."""

import numpy as np

from m3._core.checks import Array
from m3._core.compile import kernel
from m3._core.lanes import LANES, at_most, lane_min, load, lowest_bit, minimum, multiply_add, splat
from m3.cluster._points import Points

# k-means++ makes a pass for every centre, so it runs on a summary of this size: at least, and a cluster.
_SEEDING_ROWS, _SEEDING_ROWS_A_CLUSTER = 2000, 30


@kernel
def _take_best_offer(offers: Array, weights: Array, costs: Array) -> int:
    """Of 16 candidates, the one that leaves the least cost. The rows' `costs` fall to what it offers."""
    totals = splat(offers, 0)
    for row in range(len(costs)):
        left = minimum(load(offers, row * LANES), splat(offers, costs[row]))
        totals = multiply_add(left, splat(offers, weights[row]), totals)
    best = lowest_bit(at_most(totals, splat(offers, lane_min(totals)))) % LANES
    for row in range(len(costs)):
        costs[row] = min(costs[row], offers[row, best])
    return best


def _draw(chances: Array, count: int, rng: np.random.Generator) -> Array:
    running = chances.cumsum()
    return running[:-1].searchsorted(rng.random(count) * running[-1], side="right")


def add_centers(points: Points, costs: Array, count: int, rng: np.random.Generator) -> Array:
    """`count` more centres for rows whose present `costs` are given, by greedy k-means++.

    Each is the best of several rows, drawn with chances in proportion to their cost.
    """
    weights, costs = points.weights / points.weights.max(), costs.copy()
    chosen = np.empty((count, points.rows.shape[1]), points.rows.dtype)
    for at in range(count):
        candidates = points.dense(_draw(weights * costs, LANES, rng))  # a tile takes no longer than one row
        chosen[at] = candidates[_take_best_offer(points.costs(candidates), weights, costs)]
    return chosen


def greedy_seeds(points: Points, n_clusters: int, rng: np.random.Generator) -> Array:
    """Rows that lie far apart: k-means++, on all the rows."""
    first = points.dense(_draw(points.weights, 1, rng))
    return np.concatenate([first, add_centers(points, points.nearest(first).costs, n_clusters - 1, rng)])


def uniform_sample(points: Points, size: int, rng: np.random.Generator) -> Points:
    """At most `size` of the rows, in their order."""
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
    rough = greedy_seeds(uniform_sample(points, _seeding_rows(n_clusters), rng), n_clusters, rng)
    costs = points.weights * points.nearest(rough).costs
    shares = points.weights / points.weights.sum() + costs / (costs.sum() or 1)
    chances = np.minimum(shares * size / 2, 1)
    kept = np.flatnonzero(rng.random(len(points)) < chances)
    summary = points.subset(kept, points.weights[kept] / chances[kept])
    return summary if len(summary.distinct(n_clusters)) == n_clusters else points


def seeding_summary(points: Points, n_clusters: int, rng: np.random.Generator) -> Points:
    """A summary that is large enough to seed from."""
    return summarize(points, n_clusters, _seeding_rows(n_clusters), rng)


def plus_plus(points: Points, n_clusters: int, rng: np.random.Generator) -> Array:
    """k-means++, on a summary if the rows are many."""
    return greedy_seeds(seeding_summary(points, n_clusters, rng), n_clusters, rng)
