"""What sets each cluster apart, by column name."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from m3._core.checks import Array, check_count, check_rows
from m3._core.groups import Groups
from m3._core.lanes import LANES
from m3._core.threads import run_blocks
from m3.cluster._points import METRICS, Points

# A difference below this many standard deviations is rounding, not a trait.
_NO_EFFECT = 1e-6
# The mean of the rest is a difference, so a zero comes out as this share of the overall mean at most.
_ROUNDING = 1e-10


class Trait(NamedTuple):
    """A column's mean in a cluster and in what it is compared with.

    `effect` is their difference, in standard deviations of the whole column.
    """

    name: str
    mean: float
    other_mean: float
    effect: float

    def __str__(self) -> str:
        # Enough digits to tell the two apart, as for years.
        size = max(abs(self.mean), abs(self.other_mean)) / (abs(self.mean - self.other_mean) or 1)
        digits = 3 + int(np.log10(max(size, 1)))
        own, other = (f"{float(f'{mean:.{digits}g}'):.15g}" for mean in (self.mean, self.other_mean))
        return f"{self.name} {own} vs {other}"


class Profile(NamedTuple):
    """A cluster's strongest traits, against all other rows and against the `nearest` cluster (or None)."""

    cluster: Any
    size: int
    nearest: Any
    against_rest: list[Trait]
    against_nearest: list[Trait]

    def __str__(self) -> str:
        lines = [f"Cluster {self.cluster} ({self.size} rows)"]
        if self.against_rest:
            lines.append("  against the rest: " + ", ".join(map(str, self.against_rest)))
        if self.against_nearest:
            lines.append(f"  against cluster {self.nearest}: " + ", ".join(map(str, self.against_nearest)))
        return "\n".join(lines)


def _column_names(X: Any, names: Sequence[str] | None, n_columns: int) -> list[str]:
    given = getattr(X, "columns", [f"x{j}" for j in range(n_columns)]) if names is None else names
    if len(given) != n_columns:
        raise ValueError(f"There are {len(given)} names for {n_columns} columns; give one for each.")
    return [str(name) for name in given]


def _deviations(points: Points, mean: Array) -> Array:
    """Each column's standard deviation; infinity for a constant column, which so has no effect."""
    rows = points.rows
    if isinstance(rows, np.ndarray):
        centered = rows - mean
        squares = np.einsum("ij,ij->j", centered, centered)
    else:
        n_zeros = len(points) - np.bincount(rows.indices, minlength=len(mean))
        squares = (
            np.bincount(rows.indices, (rows.data - mean[rows.indices]) ** 2, len(mean)) + n_zeros * mean**2
        )
    return np.where(squares > 0, np.sqrt(squares / len(points)), np.inf)


def _nearest_others(positions: Array) -> list[int]:
    """For each position, the number of the nearest other; its own, if it is alone."""
    points = Points(positions, np.ones(len(positions)), METRICS["euclidean"])

    def block(start: int, stop: int) -> Array:
        gaps = points.costs(positions[start:stop])
        np.fill_diagonal(gaps[start:], np.inf)
        return gaps.argmin(axis=0)

    return [int(at) for found in run_blocks(block, len(positions), LANES) for at in found]


def cluster_profiles(
    X: Any, labels: Any, names: Sequence[str] | None = None, *, n_traits: int = 5
) -> list[Profile]:
    """For each cluster, the columns that set it apart from the rest and from its nearest cluster.

    Differences are measured in each column's standard deviations, so units do not matter. The nearest
    cluster is the one with the nearest mean, so measured.

    Parameters
    ----------
    X : array-like, data frame or sparse matrix of shape (n_rows, n_columns)
    labels : array-like of shape (n_rows,)
        From any method. Noise (−1) gets no profile, but counts among the rest.
    names : sequence of str, optional
        By default a data frame's column names, or x0, x1, ...
    n_traits : int, default=5
        The most traits in each list.

    Examples
    --------
    >>> print(cluster_profiles([[4, 1], [4, 1], [2, 1]], [0, 0, 1], ["legs", "tail"])[0])
    Cluster 0 (2 rows)
      against the rest: legs 4 vs 2
      against cluster 1: legs 4 vs 2
    """
    rows = check_rows(X).astype(np.float64, copy=False)
    columns, n_traits = _column_names(X, names, rows.shape[1]), check_count("n_traits", n_traits)
    found, codes = Groups.of(labels, rows.shape[0])
    clusters, sizes = found.tolist(), np.bincount(codes)
    points = Points(rows, np.ones(len(codes)), METRICS["euclidean"])
    means, overall = points.means(codes, len(clusters)), points.means(np.zeros_like(codes), 1)[0]
    deviations = _deviations(points, overall)

    def traits(own: Array, other: Array) -> list[Trait]:
        effects = (own - other) / deviations
        strongest = np.argsort(-abs(effects), kind="stable")[:n_traits]
        strongest = strongest[abs(effects[strongest]) > _NO_EFFECT]
        return [Trait(columns[j], float(own[j]), float(other[j]), float(effects[j])) for j in strongest]

    real = [c for c, name in enumerate(clusters) if name != -1]
    standard = (means - overall) / deviations
    # A lone cluster has no rest, and is compared with itself.
    rests = overall - (means - overall) * (sizes / np.maximum(len(codes) - sizes, 1))[:, None]
    rests[abs(rests) < _ROUNDING * abs(overall)] = 0
    profiles = []
    for c, at in zip(real, _nearest_others(standard[real]), strict=True):
        nearest = real[at]
        against = traits(means[c], rests[c]), traits(means[c], means[nearest])
        profiles.append(
            Profile(clusters[c], int(sizes[c]), None if nearest == c else clusters[nearest], *against)
        )
    return profiles
