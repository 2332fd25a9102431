"""k-means as a function: a start, the escape from local minima, and Lloyd's iteration."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from m3._core.checks import Array, check_count, check_number, check_rows, choose
from m3._core.seeds import Seed, as_generator
from m3._core.threads import run_each, threads
from m3.cluster._lloyd import Solution, Stop, evaluate, lloyd
from m3.cluster._points import Metric, Points
from m3.cluster._problem import Problem, nearest_centers
from m3.cluster._search import search, settle_on_summary
from m3.cluster._starts import STARTS, Start

# On fewer values a run is mostly Python, and threads only queue for the interpreter.
_THREADED_VALUES = 200_000
# With tol="auto": scikit-learn's default from given centres, and otherwise a share of the cost,
# which an outlier or wide gaps between the clusters cannot inflate.
_GIVEN_CENTERS_TOL, _AUTO_GAIN = 1e-4, 1e-7


class KMeansResult(NamedTuple):
    """Each row's cluster, the centres, the weighted sum of the rows' costs, and the last run's steps."""

    labels: Array
    centers: Array
    cost: float
    n_iter: int


class Recipe(NamedTuple):
    """How to make one run."""

    start: Start
    swaps: bool
    stop: Stop
    median: bool

    def run(self, points: Points, n_clusters: int, rng: np.random.Generator) -> Solution:
        """One run, on points that have at least `n_clusters` distinct rows."""
        centers = self.start(points, n_clusters, rng)
        if self.swaps:
            centers = search(points, centers, self.median, rng)
        elif self.start is STARTS["k-means++"]:
            centers = settle_on_summary(points, centers, self.median, rng)
        return lloyd(points, centers, self.stop, self.median)


def repeat(
    run: Callable[[np.random.Generator], Any], n_runs: int, points: Points, rng: np.random.Generator
) -> list[Any]:
    """The results of `n_runs` runs on `points`, each with a generator of its own."""
    generators = map(np.random.default_rng, rng.integers(2**63, size=n_runs))
    return run_each(run, generators) if points.rows.size >= _THREADED_VALUES else list(map(run, generators))


def _spread(points: Points) -> float:
    """The mean cost from the mean, a column: under the Euclidean metric, the mean variance."""
    overall = evaluate(points, points.means(np.zeros(len(points), np.int32), 1))
    return overall.cost / points.weights.sum() / points.rows.shape[1]


def takes_medians(center: str, metric: Metric) -> bool:
    """Whether the option `center` makes the centres medians."""
    return choose("center", center, {"auto": metric.best_center == "median", "mean": False, "median": True})


def make_stop(
    is_plain: bool, max_iter: int, tol: float | str, changed_share: float, spread: Callable[[], float]
) -> Stop:
    """The stopping rules, checked. A plain run is Lloyd's iteration alone, from given centres."""
    stop = Stop(check_count("max_iter", max_iter), check_number("changed_share", changed_share, 0, 1))
    if tol == "auto" and not is_plain:
        return stop._replace(gain=_AUTO_GAIN)
    share = _GIVEN_CENTERS_TOL if tol == "auto" else check_number("tol", tol)
    return stop._replace(movement=share * spread()) if share else stop


def make_recipe(
    problem: Problem,
    n_clusters: int,
    *,
    center: str = "auto",
    init: Any = "k-means++",
    algorithm: str = "auto",
    max_iter: int = 300,
    tol: float | str = "auto",
    changed_share: float = 0.0,
) -> Recipe:
    """Check the options of `kmeans`, and settle those left at ``"auto"``."""
    given = not (isinstance(init, str) or callable(init))
    centers = problem.given_centers(init, n_clusters) if given else np.empty(0)
    start = (lambda *_: centers) if given else choose("init", init, STARTS)
    swaps = choose("algorithm", algorithm, {"auto": not given, "swap": True, "lloyd": False, "elkan": False})
    stop = make_stop(given and not swaps, max_iter, tol, changed_share, partial(_spread, problem.points))
    return Recipe(start, swaps, stop, takes_medians(center, problem.units.metric))


def as_result(problem: Problem, solution: Solution) -> KMeansResult:
    """A solution in the user's units, with labels for the rows that took no part too."""
    every, centers = problem.every, solution.centers
    nearest = solution.nearest if problem.points is every else nearest_centers(every, centers)
    cost = problem.units.cost(float(every.weights @ nearest.costs))
    return KMeansResult(nearest.labels, centers * problem.units.scale, cost, solution.n_iter)


def solve(
    problem: Problem, n_clusters: int, n_init: int | str, random_state: Seed, **options: Any
) -> KMeansResult:
    """`kmeans`, on rows that are already checked."""
    n_feasible = problem.feasible_clusters(n_clusters)
    recipe = make_recipe(problem, n_clusters, **options)
    n_runs = 1 if n_init == "auto" else check_count("n_init", n_init)
    points = problem.points
    if n_feasible < n_clusters:  # the spare centres repeat the first, which wins every tie
        firsts = points.distinct(n_feasible)
        return as_result(problem, evaluate(points, points.dense(firsts + [0] * (n_clusters - n_feasible))))
    runs = repeat(partial(recipe.run, points, n_clusters), n_runs, points, as_generator(random_state))
    return as_result(problem, min(runs, key=lambda run: run.cost))


def kmeans(
    X: Any,
    n_clusters: int,
    *,
    sample_weight: ArrayLike | None = None,
    metric: str = "euclidean",
    n_init: int | str = "auto",
    random_state: Seed = None,
    **options: Any,
) -> KMeansResult:
    """Group rows around `n_clusters` centres.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_rows, n_columns)
    n_clusters, metric, n_init, random_state
        As in `KMeans`.
    sample_weight : array-like of shape (n_rows,), optional
    **options
        `center`, `init`, `algorithm`, `max_iter`, `tol` and `changed_share`, as in `KMeans`.
        ``algorithm="lloyd"`` skips the escape from local minima, and is the cheap setting.

    Returns
    -------
    KMeansResult
        ``labels``, ``centers``, ``cost`` and ``n_iter``.

    Examples
    --------
    >>> result = kmeans([[0.0], [2.0], [10.0], [12.0]], 2, random_state=0)
    >>> sorted(result.centers.ravel().tolist()), result.cost
    ([1.0, 11.0], 4.0)
    """
    with threads():
        problem = Problem(check_rows(X), sample_weight, metric)
        return solve(problem, n_clusters, n_init, random_state, **options)
