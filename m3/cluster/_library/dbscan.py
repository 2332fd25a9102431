"""scikit-learn's DBSCAN, with a radius taken from the data."""

from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils.validation import check_is_fitted

from m3._core.checks import Array, check_count, check_number, validate_rows
from m3._core.copying import evenly_spaced
from m3._core.progress import progress, stage
from m3._core.threads import threads
from m3.cluster._points import Units
from m3.graph import NeighborIndex, Neighbors, build_index, nearest_neighbors
from m3.graph._distinct import distinct_rows

# scikit-learn holds every pair within the radius, at eight bytes each. A few rows' pairs predict the count.
_MAX_PAIRS, _PROBE_ROWS = 5 * 10**8, 64
# Up to so many pairs, m3's faster search finds them. Handed over as a graph, they take six times the memory.
_GRAPH_PAIRS = 2 * 10**7
# Above so many columns, or on sparse rows, it compares all pairs; so many steps of that take minutes.
_TREE_COLUMNS, _MAX_STEPS = 15, 10**13
# Radii are tried on lists of this many times `min_samples` neighbours, which link nearly what DBSCAN would.
_LIST_FACTOR = 3
# The shares of the rows that the radii tried make core rows.
_CORE_SHARES = np.r_[np.linspace(0.05, 0.95, 19), 0.97, 0.99, 1]
# A wider radius leaves less noise, so it wins while its smallest wanted cluster has this share of the best.
_GOOD_ENOUGH = 0.5
# Keeps a distance that equals the radius inside it, however it is rounded.
_MARGIN = 1 + 1e-5


def _knee(reaches: Array) -> float:
    """Where the sorted distances lie farthest below their chord. Far outliers would tilt it, so are cut."""
    curve = np.sort(reaches)[: int(np.ceil(0.99 * len(reaches)))]
    sag = np.linspace(curve[0], curve[-1], len(curve)) - curve
    return float(curve[len(curve) // 2 :][sag[len(curve) // 2 :].argmax()])


def _cluster_sizes(neighbors: Neighbors, reaches: Array, radius: float) -> Array:
    """The core rows in each cluster that a radius would give, largest first."""
    core = reaches <= radius
    rows, ranks = np.nonzero((neighbors.distances <= radius) & core[:, None] & core[neighbors.indices])
    links = sp.csr_array((np.ones(len(rows), bool), (rows, neighbors.indices[rows, ranks])), (len(core),) * 2)
    return -np.sort(-np.bincount(connected_components(links, directed=False)[1][core]))


def _choose_radius(rows: Any, metric: str, min_samples: int, n_clusters: int | None) -> float:
    if rows.shape[0] == 1:
        return 0.0
    length = min_samples if n_clusters is None else _LIST_FACTOR * min_samples
    neighbors = nearest_neighbors(rows, min(length, rows.shape[0] - 1), metric=metric)
    # The radius at which each row, counting itself, has `min_samples` rows around it.
    reaches = neighbors.distances[:, min(max(min_samples - 2, 0), neighbors.distances.shape[1] - 1)]
    if n_clusters is None:
        return _knee(reaches) * _MARGIN
    radii = np.quantile(reaches, _CORE_SHARES)[::-1]
    sizes = [
        _cluster_sizes(neighbors, reaches, radius)[n_clusters - 1 : n_clusters].sum() for radius in radii
    ]
    return float(radii[np.argmax(np.array(sizes) >= _GOOD_ENOUGH * max(sizes))]) * _MARGIN


def _default_min_samples(n_rows: int) -> int:
    return max(1, round(2 * np.log(n_rows)))


def _refuse_long_search(rows: Any) -> None:
    steps = rows.shape[0] * rows.size
    if steps > _MAX_STEPS and (sp.issparse(rows) or rows.shape[1] > _TREE_COLUMNS):
        raise ValueError(
            f"DBSCAN would compare every pair of {rows.shape[0]:,} rows of {rows.shape[1]:,} columns. "
            "Use a sample, fewer columns, or the method 'spectral'."
        )


def _count_pairs(index: NeighborIndex, rows: Any, radius: float) -> float:
    """About how many pairs of rows lie within the radius. Too many are refused."""
    probes = evenly_spaced(rows, _PROBE_ROWS)
    n_pairs = np.mean(index.distances(probes) <= radius) * rows.shape[0] ** 2
    if n_pairs > _MAX_PAIRS:
        raise ValueError(
            f"About {n_pairs:.1g} pairs of rows lie within DBSCAN's radius, which would take "
            f"{8 * n_pairs / 1e9:.0f} GB. Use a smaller eps, drop repeated rows, or use a sample."
        )
    return n_pairs


def _dbscan(
    index: NeighborIndex, rows: Any, eps: float, min_samples: int, n_jobs: int
) -> tuple[Array, Array]:
    from sklearn.cluster import dbscan  # slow to import, and every spectral fit loads this file

    if _count_pairs(index, rows, eps) <= _GRAPH_PAIRS:
        return dbscan(index.within(None, eps, _MAX_PAIRS), 1, min_samples=min_samples, metric="precomputed")
    # Under cosine the indexed rows have length 1, so 1 − cos is half their squared distance.
    radius, metric = (np.sqrt(2 * eps), "euclidean") if index.metric == "cosine" else (eps, index.metric)
    units = Units.of(index.rows, metric)
    centered = units.points(index.rows.astype(np.float64, copy=False)).centered()
    radius = max(radius / units.scale, np.finfo(float).tiny)
    return dbscan(centered, radius, min_samples=min_samples, metric=metric, n_jobs=n_jobs)


class DBSCAN(ClusterMixin, BaseEstimator):
    """Dense regions as clusters and the rest as noise (−1), by `sklearn.cluster.dbscan`.

    A new row gets the label of its nearest training row, or −1 if that is farther than the radius.

    Parameters
    ----------
    eps : float, optional
        The radius. By default, the knee of the sorted distances at which rows become core rows.
    min_samples : int, optional
        The rows within the radius, itself included, that make a core row. By default ``2 ln(n_rows)``,
        since chance clumps grow with the logarithm.
    n_clusters : int, optional
        A wish, used only to choose the radius: the widest at which so many clusters are of
        a good size. There may still be more clusters, or fewer.
    metric : {"euclidean", "manhattan", "cosine"}, default="euclidean"
    n_jobs : int or None, default=None
    verbose : bool, default=False

    Attributes
    ----------
    labels_, core_sample_indices_ : ndarray
    eps_ : float
    min_samples_, n_clusters_ : int

    Examples
    --------
    >>> DBSCAN(min_samples=2).fit([[0], [1], [2], [10], [11], [12], [50]]).labels_.tolist()
    [0, 0, 0, 1, 1, 1, -1]
    """

    def __init__(
        self,
        eps: float | None = None,
        *,
        min_samples: int | None = None,
        n_clusters: int | None = None,
        metric: str = "euclidean",
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.eps = eps
        self.min_samples = min_samples
        self.n_clusters = n_clusters
        self.metric = metric
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: None = None) -> Self:
        """Choose the radius if none is given, and find the clusters."""
        with threads(self.n_jobs) as n_threads, progress(self.verbose), stage("DBSCAN"):
            rows = validate_rows(self, X, reset=True)
            _refuse_long_search(rows)
            self._settle_parameters(rows)
            self.index_ = build_index(rows.copy(), 1, metric=self.metric, algorithm="exact")
            found = _dbscan(self.index_, rows, self.eps_, self.min_samples_, n_threads)
            self.core_sample_indices_, self.labels_ = found
            self.n_clusters_ = int(self.labels_.max()) + 1
        return self

    def _settle_parameters(self, rows: Any) -> None:
        given = _default_min_samples(rows.shape[0]) if self.min_samples is None else self.min_samples
        self.min_samples_ = check_count("min_samples", given)
        wish = None if self.n_clusters is None else check_count("n_clusters", self.n_clusters)
        if self.eps is not None:
            self.eps_ = check_number("eps", self.eps, above=True)
            return
        self.eps_ = _choose_radius(rows, self.metric, self.min_samples_, wish)
        if self.eps_ == 0:  # copies alone make core rows, which says nothing about the gaps between groups
            firsts = distinct_rows(rows).firsts
            if len(firsts) > self.min_samples_:
                self.eps_ = _choose_radius(rows[firsts], self.metric, _default_min_samples(len(firsts)), wish)

    def predict(self, X: Any) -> Array:
        """The label of each row's nearest training row, or −1 if that is farther than `eps_`."""
        check_is_fitted(self)
        with threads(self.n_jobs):
            indices, distances = self.index_.query(validate_rows(self, X, reset=False), 1)
        return np.where(distances[:, 0] <= self.eps_, self.labels_[indices[:, 0]], -1)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
