"""Covering rows with balls: the centres of canopies, and a radius that suits the data.

Radii here are costs, in the kernels' units.
"""

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.distance import squareform

from m3._core.checks import Array
from m3._core.lanes import LANES
from m3.cluster._points import Points
from m3.cluster._trees import pair_costs

#: Each canopy takes a pass over the rows, and a coarse grouping has no use for more.
MAX_CANOPIES = 10_000
# Radii are chosen from all pairs among this many rows.
_SURVEY_ROWS = 1000
# In a survey, a canopy needs this share of the rows; smaller ones are stragglers.
_SMALLEST_SHARE = 0.01
# The histogram of distances: its bins, its smoothing in bins, and the share of pairs it spans.
_BINS, _SMOOTHING, _SPAN = 64, 1.5, 0.98
# A valley is under this share of the peaks on both sides, with between these shares of the pairs before it.
_VALLEY_DEPTH, _FEWEST_PAIRS, _MOST_PAIRS = 0.7, 0.01, 0.6
# Of valleys whose depths differ by less than this, the first is taken.
_EQUAL_DEPTH = 0.02
# To get more canopies, the radius is lowered to leave this share of the pairs within it, so many times.
_SHRINK, _MAX_SHRINKS = 0.7, 20


def cover(points: Points, radius: float) -> tuple[Array, Array]:
    """Go through the rows in order: one that no centre has bound becomes a centre, and binds all near it.

    Returns the centres' row numbers, and the weight that each bound.
    """
    free, centers, sizes = points.everyone, [], []
    while len(free):
        rest = points.subset(free)
        near = rest.costs(rest.dense(slice(LANES))) <= radius
        unbound = np.ones(len(free), bool)
        for at in range(near.shape[1]):
            if unbound[at]:
                near[at, at] = True
                centers.append(free[at])
                sizes.append(rest.weights[unbound & near[:, at]].sum())
                unbound &= ~near[:, at]
        free = free[unbound]
        if len(centers) > MAX_CANOPIES:
            raise ValueError(f"The tight radius gives more than {MAX_CANOPIES:,} canopies. Make it larger.")
    return np.array(centers), np.array(sizes)


class Survey:
    """A fixed sample of the rows, with the costs of all its pairs."""

    def __init__(self, points: Points) -> None:
        picks = np.random.default_rng(0).permutation(len(points))[:_SURVEY_ROWS]
        self.sample = points.subset(np.sort(picks))
        self.pairs = pair_costs(self.sample)

    def natural_radius(self) -> float:
        """The deepest valley among the distances, which parts pairs within groups from pairs between them.

        Without a valley, it is the median distance.
        """
        if not self.pairs.any():
            return 0.0
        power = 1 if self.sample.metric.manhattan else 2
        distances = self.pairs ** (1 / power)
        counts, edges = np.histogram(distances, _BINS, (0, np.quantile(distances[distances > 0], _SPAN)))
        density = gaussian_filter1d(counts.astype(float), _SMOOTHING)
        peaks = np.minimum(np.maximum.accumulate(density), np.maximum.accumulate(density[::-1])[::-1])
        depths = np.divide(density, peaks, out=np.ones(_BINS), where=peaks > 0)
        before = counts.cumsum() / len(distances)
        depths[(before < _FEWEST_PAIRS) | (before > _MOST_PAIRS)] = 1
        if depths.min() > _VALLEY_DEPTH:
            return float(np.median(self.pairs))
        bottom = np.argmax(depths <= depths.min() + _EQUAL_DEPTH)
        return float(edges[bottom : bottom + 2].mean() ** power)

    def canopies(self, radius: float) -> Array:
        """Centres, largest canopy first. The most crowded rows go first, and stragglers are dropped."""
        crowds = squareform(self.pairs <= radius) @ self.sample.weights
        crowded_first = self.sample.subset(np.argsort(-crowds, kind="stable"))
        centers, sizes = cover(crowded_first, radius)
        order = np.argsort(-sizes, kind="stable")
        kept = sizes[order] >= min(_SMALLEST_SHARE * sizes.sum(), sizes.max())
        return crowded_first.dense(centers[order[kept]])


def largest_canopies(points: Points, count: int) -> Array:
    """The centres of at most `count` canopies, at the widest radius tried that gives the most."""
    survey = Survey(points)
    radius = survey.natural_radius()
    centers = survey.canopies(radius)
    for _ in range(_MAX_SHRINKS):
        if len(centers) >= count or radius == 0:
            break
        radius = float(np.quantile(survey.pairs[survey.pairs <= radius], _SHRINK))
        centers = max(centers, survey.canopies(radius), key=len)
    return centers[:count]
