"""What the family shares at its edges: rows made ready for a fit, and rows measured against centres."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning

from m3._core.centers import Nearest
from m3._core.checks import Array, Rows, check_count, check_rows, check_weights
from m3.cluster._points import Points, Units

# The kernels' cost between unit vectors at right angles, which is how a row of zeros is scored.
_RIGHT_ANGLE = 2


def nearest_centers(points: Points, centers: Array) -> Nearest:
    """`Points.nearest`, where a row without a direction ties with every centre, and so gets the first."""
    nearest = points.nearest(centers)
    if points.metric.unit_rows:
        blank = points.directionless()
        nearest.labels[blank], nearest.costs[blank] = 0, _RIGHT_ANGLE
    return nearest


def all_costs(points: Points, centers: Array) -> Array:
    """`Points.costs`, where a row without a direction ties with every centre."""
    costs = points.costs(centers)
    costs[points.directionless()] = _RIGHT_ANGLE
    return costs


def against_centers(rows: Rows, centers: Array, metric: str) -> tuple[Units, Points, Array]:
    """New rows and fitted centres in common units, which depend on the centres alone."""
    units = Units.of(centers, metric)
    points = units.points(rows.astype(np.result_type(rows.dtype, centers.dtype), copy=False))
    return units, points, centers / units.scale


class Problem:
    """The rows of one fit: `every` row, and the `points` that may pull on a centre."""

    def __init__(self, rows: Rows, sample_weight: ArrayLike | None, metric: str) -> None:
        self.units = Units.of(rows, metric)
        self.every = self.units.points(rows, check_weights(sample_weight, rows.shape[0]))
        active = (self.every.weights > 0) & ~self.every.directionless()
        if not active.any():
            raise ValueError("Every row is all zeros, so none has a direction. Use metric='euclidean'.")
        self.points = self.every if active.all() else self.every.subset(np.flatnonzero(active))

    def feasible_clusters(self, n_clusters: Any) -> int:
        """`n_clusters`, checked; or, with a warning, the number of distinct rows if that is lower."""
        if check_count("n_clusters", n_clusters) > len(self.every):
            raise ValueError(
                f"n_clusters={n_clusters} is more than the number of rows (n_samples={len(self.every)}). "
                "Ask for fewer clusters."
            )
        n_distinct = len(self.points.distinct(n_clusters))
        if n_distinct < n_clusters:
            warnings.warn(
                f"The data has only {n_distinct} distinct row(s), so it gives {n_distinct} cluster(s), "
                f"not the {n_clusters} asked for.",
                ConvergenceWarning,
                stacklevel=4,
            )
        return n_distinct

    def given_centers(self, init: Any, n_clusters: int) -> Array:
        """The user's starting centres, checked, in the kernels' units."""
        centers = check_rows(init)
        expected = n_clusters, self.every.rows.shape[1]
        if centers.shape != expected:
            raise ValueError(f"init has shape {centers.shape}; give one centre a cluster: shape {expected}.")
        centers = centers if isinstance(centers, np.ndarray) else centers.toarray()
        return self.units.inward(centers).astype(self.every.rows.dtype)
