"""The escape from local minima: add centres where the cost is high, then drop the least useful.

This follows the idea of B. Fritzke's breathing k-means, with new centres placed by k-means++.
"""

import numpy as np

from m3._core.checks import Array
from m3.cluster._lloyd import Solution, Stop, lloyd
from m3.cluster._points import Points
from m3.cluster._seeding import add_centers

# Centres swapped in a round. Each failed round moves on to the next number.
_SWAP_COUNTS = 8, 6, 4, 3, 2, 1
# With its extra centres, a solution need only show which centres are least useful.
_GROWN_STOP = Stop(max_iter=10, gain=1e-3)
#: A round that lowers the cost by less than this share counts as failed.
WORTHWHILE = 1e-4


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
        losses[np.where(kept, gaps, np.inf).argmin()] += grown.cost
    return centers[kept]


def swap_centers(
    points: Points, best: Solution, most: float, stop: Stop, median: bool, rng: np.random.Generator
) -> Solution:
    """The cheapest solution that swaps of at `most` so many centres reach; each trial runs until `stop`."""
    n_clusters = len(best.centers)
    n_spare = len(points.distinct(n_clusters + _SWAP_COUNTS[0])) - n_clusters
    counts = [count for count in _SWAP_COUNTS if count <= min(most, n_spare, 2 * (n_clusters - 1))]
    while counts:
        added = add_centers(points, best.nearest.costs, counts[0], rng)
        grown = lloyd(points, np.vstack([best.centers, added]), _GROWN_STOP, median)
        trial = lloyd(points, _drop_centers(points, grown, counts[0]), stop, median)
        if not trial.cost < best.cost * (1 - WORTHWHILE):
            del counts[0]
        best = trial if trial.cost < best.cost else best
    return best
