"""Canopy clustering."""

from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from m3._core.checks import Array, check_number, validate_rows
from m3._core.progress import progress, stage
from m3._core.threads import run_blocks, threads
from m3.cluster._base import CenterClusterer
from m3.cluster._cover import Survey, cover
from m3.cluster._points import Points
from m3.cluster._problem import Problem, all_costs, nearest_centers

# The loose radius over the tight one, when either is not given.
_LOOSENESS = 1.5
# Row-by-canopy costs held at a time.
_BLOCK_COSTS = 2**22


def _within(points: Points, centers: Array, radius: float) -> sp.csr_array:
    def block(start: int, stop: int) -> sp.csr_array:
        costs = all_costs(points.subset(slice(start, stop)), centers)
        return sp.csr_array(costs <= np.maximum(costs.min(axis=1, keepdims=True), radius))

    return sp.vstack(run_blocks(block, len(points), _BLOCK_COSTS // len(centers)), format="csr")


class Canopy(CenterClusterer):
    """Coarse, overlapping groups in one pass, which also suggest a number of clusters and their centres.

    A row that is not within the `tight` radius of a centre becomes a centre. A canopy holds the rows
    within the `loose` radius of its centre, and every row is in its nearest centre's canopy.

    Parameters
    ----------
    loose, tight : float, optional
        Distances, with ``loose >= tight``; one that is left out is 1.5 times, or two thirds of, the other.
        Given either, rows are taken in order. Given neither, `tight` is the deepest valley among the
        distances in a sample of 1,000 rows, the most crowded of which are taken first, and a canopy that
        binds under 1% of them is dropped.
    metric : {"euclidean", "manhattan", "cosine"}, default="euclidean"
    n_jobs : int or None, default=None
    verbose : bool, default=False

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters_, n_columns)
        Rows of the input. They can be the `init` of `KMeans` or `FuzzyCMeans`.
    n_clusters_ : int
    labels_ : ndarray of shape (n_rows,)
        The nearest centre.
    canopies_ : boolean csr_array of shape (n_rows, n_clusters_)
    loose_, tight_ : float

    Examples
    --------
    >>> Canopy(loose=3, tight=2).fit([[0], [1], [3], [9]]).canopies_.toarray().astype(int).tolist()
    [[1, 1, 0], [1, 1, 0], [1, 1, 0], [0, 0, 1]]
    """

    def __init__(
        self,
        loose: float | None = None,
        tight: float | None = None,
        *,
        metric: str = "euclidean",
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.loose = loose
        self.tight = tight
        self.metric = metric
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: None = None) -> Self:
        """Find the canopies."""
        with threads(self.n_jobs), progress(self.verbose), stage("canopies"):
            problem = Problem(validate_rows(self, X, reset=True), None, self.metric)
            centers, self.tight_ = self._find_centers(problem)
            self.loose_ = _LOOSENESS * self.tight_ if self.loose is None else float(self.loose)
            self.cluster_centers_, self.n_clusters_ = centers * problem.units.scale, len(centers)
            self.labels_ = nearest_centers(problem.every, centers).labels
            self.canopies_ = _within(problem.every, centers, problem.units.cost_at(self.loose_))
        return self

    def _find_centers(self, problem: Problem) -> tuple[Array, float]:
        points, units = problem.points, problem.units
        if self.loose is None and self.tight is None:
            survey = Survey(points)
            radius = survey.natural_radius()
            return survey.canopies(radius), float(units.distance(radius))
        loose = np.inf if self.loose is None else check_number("loose", self.loose)
        tight = loose / _LOOSENESS if self.tight is None else check_number("tight", self.tight)
        if tight > loose:
            raise ValueError(f"The tight radius ({tight}) is above the loose one ({loose}). Swap them.")
        return points.dense(cover(points, units.cost_at(tight))[0]), tight

    def predict_canopies(self, X: Any) -> sp.csr_array:
        """Which canopies each row is in, as in `canopies_`."""
        with threads(self.n_jobs):
            units, points, centers = self._against_centers(X)
            return _within(points, centers, units.cost_at(self.loose_))
