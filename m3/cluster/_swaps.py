"""The escape from local minima: add centres where the cost is high, then drop the least useful.

This follows the idea of B. Fritzke's breathing k-means, with new centres placed by k-means++.
"""

import numpy as np

from m3._core.checks import Array
from m3.cluster._lloyd import Solution, Stop, lloyd
from m3.cluster._points import Points
from m3.cluster._seeding import add_centers

# Centres swapped in one round, at first. Each failed round swaps one fewer.
_FIRST_SWAP = 5
# Trial solutions need only be good enough to compare.
_GROWN_STOP = Stop(max_iter=10, gain=1e-3)
_TRIAL_STOP = Stop(max_iter=50, gain=1e-4)
# A round that lowers the cost by less than this share counts as failed.
_WORTHWHILE = 1e-4


def _drop_centers(points: Points, grown: Solution, count: int) -> Array:
    """All centres but the `count` whose rows would lose least by going to their next nearest."""
    centers, (labels, costs, runner_up) = grown.centers, grown.nearest
    losses = np.bincount(labels, points.weights * (runner_up - costs), len(centers))
    among_centers = Points(centers, losses, points.metric)
    kept = np.ones(len(centers), bool)
    for _ in range(count):
        candidates = np.flatnonzero(kept)
        dropped = candidates[losses[candidates].argmin()]
        kept[dropped] = False
        # Two close centres each look useless, but only while the other stays.
        gaps = among_centers.costs(centers[[dropped]])[:, 0]
        losses[np.where(kept, gaps, np.inf).argmin()] = np.inf
    return centers[kept]


def swap_search(points: Points, centers: Array, median: bool, rng: np.random.Generator) -> Solution:
    """The best solution found by rounds of swaps, starting from `centers`."""
    best = lloyd(points, centers, _TRIAL_STOP, median)
    n_clusters = len(centers)
    count = len(points.distinct(n_clusters + min(_FIRST_SWAP, n_clusters))) - n_clusters
    while count > 0 and n_clusters > 1:
        added = add_centers(points, best.nearest.costs, count, rng)
        grown = lloyd(points, np.vstack([best.centers, added]), _GROWN_STOP, median)
        trial = lloyd(points, _drop_centers(points, grown, count), _TRIAL_STOP, median)
        if not trial.cost < best.cost * (1 - _WORTHWHILE):
            count -= 1
        best = trial if trial.cost < best.cost else best
    return best
