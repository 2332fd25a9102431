"""Scores for a clustering: against known groups, and by its own compactness."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike
from scipy.optimize import linear_sum_assignment

from m3._core.checks import Array, check_rows
from m3._core.groups import Groups

__all__ = [
    "best_matching",
    "centroid_displacement",
    "percent_correct",
    "sum_of_distances",
    "sum_of_squared_distances",
]

# Matching takes a dense table of groups by clusters, and cubic time.
_MAX_TABLE_CELLS = 10**8


class _Match(NamedTuple):
    """The codes of the matched groups and clusters, and how many rows they share."""

    truth: Groups
    found: Groups
    groups: Array
    clusters: Array
    n_shared: int


def _match(true_labels: ArrayLike, labels: ArrayLike, n_rows: int | None = None) -> _Match:
    truth = Groups.of(true_labels, n_rows)
    found = Groups.of(labels, len(truth.codes))
    n_groups, n_clusters = len(truth.names), len(found.names)
    if n_groups * n_clusters > _MAX_TABLE_CELLS:
        raise ValueError(
            f"{n_groups:,} groups and {n_clusters:,} clusters are too many to match. "
            "Check that both arguments are labels, not measurements."
        )
    cells = truth.codes * n_clusters + found.codes
    table = np.bincount(cells, minlength=n_groups * n_clusters).reshape(n_groups, n_clusters)
    groups, clusters = linear_sum_assignment(table, maximize=True)
    return _Match(truth, found, groups, clusters, int(table[groups, clusters].sum()))


def _means(rows: Any, groups: Groups) -> Array:
    members = sp.csr_array((np.ones(rows.shape[0]), (groups.codes, np.arange(rows.shape[0]))))
    sums = members @ rows
    return (sums.toarray() if sp.issparse(sums) else sums) / np.bincount(groups.codes)[:, None]


def _as_float64(X: Any) -> Any:
    """A copy, measured from the first row so that an offset costs no digits. Sparse rows stay as sparse."""
    rows = check_rows(X).astype(np.float64, copy=False)
    if not sp.issparse(rows):
        return rows - rows[0]
    is_full = np.bincount(rows.indices, minlength=rows.shape[1]) == rows.shape[0]
    origin = rows[:1].toarray()[0] * is_full
    return sp.csr_array((rows.data - origin[rows.indices], rows.indices, rows.indptr), rows.shape)


def _squared_distances(X: Any, labels: ArrayLike) -> Array:
    rows = _as_float64(X)
    groups = Groups.of(labels, rows.shape[0])
    means = _means(rows, groups)
    if not sp.issparse(rows):
        rows -= means[groups.codes]
        return np.einsum("ij,ij->i", rows, rows)
    owners = np.repeat(np.arange(rows.shape[0]), np.diff(rows.indptr))
    facing = means[groups.codes[owners], rows.indices]
    elsewhere = (means**2).sum(axis=1)[groups.codes] - np.bincount(owners, facing**2, rows.shape[0])
    return np.bincount(owners, (rows.data - facing) ** 2, rows.shape[0]) + np.maximum(elsewhere, 0)


def best_matching(truth: ArrayLike, labels: ArrayLike) -> dict[Any, Any]:
    """The one-to-one map from clusters to true groups that gets the most rows right.

    Clusters beyond the number of groups are left out.

    Examples
    --------
    >>> best_matching(["cat", "cat", "dog"], [1, 1, 0])
    {1: 'cat', 0: 'dog'}
    """
    true, found, groups, clusters, _ = _match(truth, labels)
    return dict(zip(found.names[clusters].tolist(), true.names[groups].tolist(), strict=True))


def percent_correct(truth: ArrayLike, labels: ArrayLike) -> float:
    """The percentage of rows in their true group, under `best_matching`.

    Noise (−1) is matched like any other cluster.

    Examples
    --------
    >>> percent_correct([0, 0, 1, 1], [1, 1, 0, 1])
    75.0
    """
    match = _match(truth, labels)
    return 100 * match.n_shared / len(match.truth.codes)


def centroid_displacement(X: Any, truth: ArrayLike, labels: ArrayLike) -> Array:
    """The distance from each true group's mean to the mean of its cluster under `best_matching`.

    Groups come in sorted order. One that is left without a cluster gets NaN.

    Examples
    --------
    >>> centroid_displacement([[0], [2], [10], [12]], [0, 0, 1, 1], [0, 0, 0, 1])
    array([3., 1.])
    """
    rows = _as_float64(X)
    true, found, groups, clusters, _ = _match(truth, labels, rows.shape[0])
    displacements = np.full(len(true.names), np.nan)
    displacements[groups] = np.linalg.norm(_means(rows, true)[groups] - _means(rows, found)[clusters], axis=1)
    return displacements


def sum_of_squared_distances(X: Any, labels: ArrayLike) -> float:
    """Σd², Ward's criterion, where d is the Euclidean distance from a row to its cluster's mean.

    Examples
    --------
    >>> sum_of_squared_distances([[0], [4], [9]], [0, 0, 1])
    8.0
    """
    return float(_squared_distances(X, labels).sum())


def sum_of_distances(X: Any, labels: ArrayLike) -> float:
    """Σd, where d is the Euclidean distance from a row to its cluster's mean.

    Examples
    --------
    >>> sum_of_distances([[0], [4], [9]], [0, 0, 1])
    4.0
    """
    return float(np.sqrt(_squared_distances(X, labels)).sum())
