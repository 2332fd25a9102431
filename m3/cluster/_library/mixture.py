"""scikit-learn's Gaussian mixture, started from m3's k-means and free of the data's units."""

from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils.validation import check_is_fitted

from m3._core.checks import Array, Rows, choose, validate_rows
from m3._core.lengths import unit_rows
from m3._core.progress import progress, stage
from m3._core.seeds import Seed
from m3._core.threads import threads
from m3.cluster._kmeans import solve
from m3.cluster._problem import Problem

# EM works on several dense copies of the rows, and this many values take 2 GB each.
_MAX_VALUES = 25 * 10**7
# A full covariance is estimated only from this many rows a column, in the average cluster.
_ROWS_A_COLUMN = 3
# Added to every variance, as a share of the column's variance within the k-means clusters.
_VARIANCE_FLOOR = 1e-3


def _column_scales(gaps: Array, centered: Array) -> Array:
    """Each column's spread within the clusters, from the rows' `gaps` to their centres."""
    scales = gaps.std(axis=0)
    # A column that is all but constant within them borrows a scale from its typical value, which unlike
    # its variance is deaf to outliers.
    for j in np.flatnonzero(scales <= _VARIANCE_FLOOR * centered.std(axis=0)):
        sizes = abs(centered[centered[:, j] != 0, j])
        scales[j] = max(scales[j], _VARIANCE_FLOOR * np.median(sizes)) if len(sizes) else 1
    return scales


def _starting_model(rows: Array, labels: Array, full: bool) -> Any:
    """A mixture that will start from the clusters in `labels`."""
    groups = [rows[labels == cluster] for cluster in np.unique(labels)]
    if full:
        floor = _VARIANCE_FLOOR * np.eye(rows.shape[1])
        precisions = [np.linalg.inv(np.cov(group.T, bias=True) + floor) for group in groups]
        precisions = [(precision + precision.T) / 2 for precision in precisions]
    else:
        precisions = [1 / (group.var(axis=0) + _VARIANCE_FLOOR) for group in groups]
    from sklearn.mixture import GaussianMixture  # slow to import, and every spectral fit loads this file

    return GaussianMixture(
        len(groups),
        covariance_type="full" if full else "diag",
        reg_covar=_VARIANCE_FLOOR,
        max_iter=300,
        weights_init=np.array([len(group) / len(rows) for group in groups]),
        means_init=np.array([group.mean(axis=0) for group in groups]),
        precisions_init=np.array(precisions),
    )


class Mixture(ClusterMixin, BaseEstimator):
    """A mixture of Gaussians fitted by EM, by `sklearn.mixture.GaussianMixture`.

    Parameters
    ----------
    n_clusters : int, default=2
    covariance_type : {"auto", "full", "diag"}, default="auto"
        "auto" is "full" if the average cluster has three rows for each column.
    metric : {"euclidean", "cosine"}, default="euclidean"
        Cosine scales the rows to unit length first.
    random_state : int, RandomState, Generator or None, default=None
    n_jobs : int or None, default=None
    verbose : bool, default=False

    Attributes
    ----------
    labels_ : ndarray of shape (n_rows,)
    memberships_ : ndarray of shape (n_rows, n_clusters)
    cluster_centers_ : ndarray of shape (n_clusters, n_columns)
    mixture_ : GaussianMixture
        Fitted on ``(rows − offset_) / scale_``.

    Examples
    --------
    >>> sorted(Mixture(2).fit([[0], [1], [2], [9], [10], [11]]).cluster_centers_.round(3).ravel().tolist())
    [1.0, 10.0]
    """

    def __init__(
        self,
        n_clusters: int = 2,
        *,
        covariance_type: str = "auto",
        metric: str = "euclidean",
        random_state: Seed = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.covariance_type = covariance_type
        self.metric = metric
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: None = None) -> Self:
        """Run k-means, then EM."""
        with threads(self.n_jobs), progress(self.verbose), stage("EM"):
            rows = self._dense(validate_rows(self, X, reset=True, min_rows=2))
            problem = Problem(rows, None, "euclidean")
            start = solve(problem, self.n_clusters, 1, self.random_state)
            enough = len(rows) >= _ROWS_A_COLUMN * rows.shape[1] * self.n_clusters
            full = choose(
                "covariance_type", self.covariance_type, {"auto": enough, "full": True, "diag": False}
            )
            unit = problem.units.scale
            gaps = (rows - start.centers[start.labels]) / unit
            self.offset_ = problem.every.origin * unit
            self.scale_ = _column_scales(gaps, problem.every.centered()) * unit
            standard = (rows - self.offset_) / self.scale_
            self.mixture_ = _starting_model(standard, start.labels, full).fit(standard)
            self.memberships_ = self.mixture_.predict_proba(standard)
            self.labels_ = self.memberships_.argmax(axis=1)
            self.cluster_centers_ = self.mixture_.means_ * self.scale_ + self.offset_
        return self

    def _dense(self, rows: Rows) -> Array:
        if rows.shape[0] * rows.shape[1] > _MAX_VALUES:
            raise ValueError(
                f"EM needs dense rows, and {rows.shape[0]:,} × {rows.shape[1]:,} is over its limit of "
                f"{_MAX_VALUES:,} values. Reduce the columns first, or use the method 'fuzzy'."
            )
        dense = (rows.toarray() if sp.issparse(rows) else rows).astype(np.float64, copy=False)
        is_cosine = choose("metric", self.metric, {"euclidean": False, "cosine": True})
        return unit_rows(dense) if is_cosine else dense

    def predict_memberships(self, X: Any) -> Array:
        """The probability that each row came from each cluster."""
        check_is_fitted(self)
        with threads(self.n_jobs):
            rows = self._dense(validate_rows(self, X, reset=False))
            return self.mixture_.predict_proba((rows - self.offset_) / self.scale_)

    def predict(self, X: Any) -> Array:
        """Each row's most probable cluster."""
        return self.predict_memberships(X).argmax(axis=1)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
