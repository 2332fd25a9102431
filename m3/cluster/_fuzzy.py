"""Fuzzy c-means."""

import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning

from m3._core.centers import two_nearest
from m3._core.checks import Array, check_count, check_number, choose, validate_rows
from m3._core.progress import progress, stage
from m3._core.seeds import Seed, as_generator
from m3._core.threads import threads
from m3.cluster._base import CenterClusterer
from m3.cluster._kmeans import make_recipe
from m3.cluster._lloyd import Stop, lloyd
from m3.cluster._memberships import fuzzy_c_means, memberships
from m3.cluster._points import Points
from m3.cluster._problem import Problem, all_costs
from m3.cluster._seeding import summarize
from m3.cluster._starts import STARTS

# The exponents that m="auto" tries, from the customary one down to nearly hard k-means.
_EXPONENTS = [1 + 2.0**-halvings for halvings in range(7)]
# Each is tried for so many steps, on a summary of so many rows: at least, and a cluster.
_TRIAL_STEPS, _TRIAL_ROWS, _TRIAL_ROWS_A_CLUSTER = 40, 2000, 50
# Centres are crowding when one's distance to the next is below this share of what it is in k-means,
# and have merged when it is below this share of most rows' distances to their centres.
_CROWDED, _MERGED = 0.5, 0.02


def _gaps(centers: Array) -> Array:
    """Each centre's distance to the nearest other, smallest first."""
    return np.sqrt(np.sort(two_nearest(centers, centers).runner_up))


class FuzzyCMeans(CenterClusterer):
    """Soft k-means: each row has a membership u in every cluster, which minimise ``Σ uᵐ · cost``.

    Parameters
    ----------
    n_clusters : int, default=8
        With fewer distinct rows than this it warns, and makes one cluster for each.
    m : float above 1, or "auto", default="auto"
        The larger, the softer. On many columns the customary 2 draws the centres onto one point, so
        "auto" is 2 unless the centres crowd together, and else the softest value that keeps them apart.
    metric : {"euclidean", "cosine"}, default="euclidean"
    init : "k-means", a start of `KMeans`, or an array of centres, default="k-means"
    max_iter : int, default=300
    tol : float, default=1e-4
        Stop when no membership changes by more than this.
    random_state : int, RandomState, Generator or None, default=None
    n_jobs : int or None, default=None
    verbose : bool, default=False

    Attributes
    ----------
    memberships_ : ndarray of shape (n_rows, n_clusters)
        Each row sums to 1.
    labels_ : ndarray of shape (n_rows,)
        The cluster with the largest membership.
    cluster_centers_ : ndarray of shape (n_clusters, n_columns)
    m_, objective_ : float
    n_iter_ : int

    Examples
    --------
    >>> model = FuzzyCMeans(2, init=[[0], [10]]).fit([[0], [1], [9], [10]])
    >>> model.predict_memberships([[5], [2]]).round(2).tolist()
    [[0.5, 0.5], [0.96, 0.04]]
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        m: float | str = "auto",
        metric: str = "euclidean",
        init: Any = "k-means",
        max_iter: int = 300,
        tol: float = 1e-4,
        random_state: Seed = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.m = m
        self.metric = metric
        self.init = init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: None = None, sample_weight: ArrayLike | None = None) -> Self:
        """Find the centres and the memberships."""
        choose("metric", self.metric, dict.fromkeys(["euclidean", "cosine"]))
        limits = check_count("max_iter", self.max_iter), check_number("tol", self.tol)
        with threads(self.n_jobs), progress(self.verbose), stage("fuzzy c-means"):
            problem = Problem(validate_rows(self, X, reset=True), sample_weight, self.metric)
            start = self._start(problem, problem.feasible_clusters(self.n_clusters))
            self.m_ = self._exponent(problem.points, start)
            centers, self.n_iter_ = fuzzy_c_means(problem.points, start, self.m_, *limits)
            self._store(problem, centers)
        return self

    def _start(self, problem: Problem, n_clusters: int) -> Array:
        if not isinstance(self.init, str):
            return problem.given_centers(self.init, self.n_clusters)[:n_clusters]
        rng = as_generator(self.random_state)
        if start := choose("init", self.init, {"k-means": None, **STARTS}):
            # Centres that start equal would stay so; one step of Lloyd's parts them.
            return lloyd(problem.points, start(problem.points, n_clusters, rng), Stop(max_iter=1)).centers
        return make_recipe(problem, n_clusters).run(problem.points, n_clusters, rng).centers

    def _exponent(self, points: Points, start: Array) -> float:
        if self.m != "auto":
            return check_number("m", self.m, 1, above=True)
        size = max(_TRIAL_ROWS, _TRIAL_ROWS_A_CLUSTER * len(start))
        sample = summarize(points, len(start), size, as_generator(self.random_state))
        hard = lloyd(sample, start, Stop(_TRIAL_STEPS)).centers
        for m in _EXPONENTS[:-1]:
            soft, _ = fuzzy_c_means(sample, hard, m, _TRIAL_STEPS, float(self.tol))
            if (_gaps(soft) >= _CROWDED * _gaps(hard)).all():
                return m
        return _EXPONENTS[-1]

    def _store(self, problem: Problem, centers: Array) -> None:
        costs = all_costs(problem.every, centers)
        self.cluster_centers_ = centers * problem.units.scale
        self.memberships_ = memberships(costs, self.m_)
        self.labels_ = costs.argmin(axis=1).astype(np.int32)
        is_far = costs[problem.every.everyone, self.labels_] > (_gaps(centers)[0] / _MERGED) ** 2
        if np.count_nonzero(is_far) > len(costs) / 2:
            message = f"With m={self.m_} some centres have merged. Lower m, or ask for fewer clusters."
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        row_objectives = np.einsum("ij,ij->i", self.memberships_**self.m_, costs)
        self.objective_ = problem.units.cost(float(problem.every.weights @ row_objectives))

    def predict_memberships(self, X: Any) -> Array:
        """The memberships of new rows."""
        with threads(self.n_jobs):
            _, points, centers = self._against_centers(X)
            return memberships(all_costs(points, centers), self.m_)
