"""Bisecting k-means, by the greatest fall in cost."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from m3._core.checks import Array, check_count, validate_rows
from m3._core.progress import progress, stage
from m3._core.seeds import Seed, as_generator
from m3._core.threads import threads
from m3.cluster._base import CenterClusterer
from m3.cluster._kmeans import Recipe, make_recipe
from m3.cluster._lloyd import Solution, Stop, lloyd
from m3.cluster._points import Points, Units
from m3.cluster._problem import Problem, nearest_centers
from m3.cluster._seeding import summarize

# Every cluster gets a trial split, from starts compared on a summary; only the one chosen is finished.
_TRIAL_ROWS, _TRIAL_STOP = 2000, Stop(max_iter=50, gain=3e-4)


class _Leaf(NamedTuple):
    """A cluster, and the best way found to split it (None if its rows are all equal)."""

    points: Points
    center: Array
    cost: float
    split: Solution | None

    @property
    def fall(self) -> float:
        return -np.inf if self.split is None else self.cost - self.split.cost


def _trial_split(points: Points, recipe: Recipe, n_init: int, rng: np.random.Generator) -> Solution | None:
    if len(points.distinct(2)) < 2:
        return None
    summary = summarize(points, 2, _TRIAL_ROWS, rng)
    split = recipe._replace(stop=_TRIAL_STOP).best_of(n_init, summary, 2, rng)
    if summary is not points:
        split = lloyd(points, split.centers, _TRIAL_STOP, recipe.median)
    return split if np.ptp(split.nearest.labels) else None  # rows may differ by less than costs can show


def _grow(
    points: Points, n_clusters: int, recipe: Recipe, n_init: int, rng: np.random.Generator
) -> tuple[Array, list[tuple[int, Array, float]]]:
    """The leaves' centres, and each split: the cluster, its two centres, and the total cost before it."""
    splits: list[tuple[int, Array, float]] = []

    def leaf(members: Points, center: Array, costs: Array) -> _Leaf:
        trial = _trial_split(members, recipe, n_init, rng) if len(splits) < n_clusters - 1 else None
        return _Leaf(members, center, float(members.weights @ costs), trial)

    root = lloyd(points, points.dense([0]), Stop(max_iter=1), recipe.median)
    leaves = [leaf(points, root.centers[0], root.nearest.costs)]
    while len(leaves) < n_clusters:
        chosen = int(np.argmax([candidate.fall for candidate in leaves]))
        members, _, _, trial = leaves[chosen]
        if trial is None:
            break
        split = lloyd(members, trial.centers, recipe.stop, recipe.median)
        splits.append((chosen, split.centers, sum(candidate.cost for candidate in leaves)))
        sides = [np.flatnonzero(split.nearest.labels == side) for side in (0, 1)]
        leaves[chosen], new = (
            leaf(members.subset(rows), center, split.nearest.costs[rows])
            for rows, center in zip(sides, split.centers, strict=True)
        )
        leaves.append(new)
    return np.array([final.center for final in leaves]), splits


def _as_linkage(parents: Array, heights: Array) -> Array:
    """Split i made cluster i + 1 out of ``parents[i]``; read backwards, the splits are merges."""
    n_leaves = len(parents) + 1
    nodes, sizes = np.arange(n_leaves), np.ones(n_leaves)
    tree = np.empty((len(parents), 4))
    for step, child in enumerate(range(n_leaves - 1, 0, -1)):
        parent = parents[child - 1]
        sizes[parent] += sizes[child]
        tree[step] = *sorted([nodes[parent], nodes[child]]), heights[child - 1], sizes[parent]
        nodes[parent] = n_leaves + step
    return tree


class BisectingKMeans(CenterClusterer):
    """A divisive tree: again and again, split in two the cluster whose split lowers the cost most.

    New rows go down the tree, to the nearer of the two centres at each split.

    Parameters
    ----------
    n_clusters : int, default=8
        With fewer distinct rows than this it warns, and makes one cluster for each.
    metric : {"euclidean", "manhattan", "cosine"}, default="euclidean"
        As in `KMeans`; Manhattan uses median centres.
    n_init : int, default=3
        Runs of 2-means for each split.
    random_state : int, RandomState, Generator or None, default=None
    n_jobs : int or None, default=None
    verbose : bool, default=False

    Attributes
    ----------
    cluster_centers_, labels_, inertia_
        As in `KMeans`.
    linkage_ : ndarray of shape (n_clusters − 1, 4)
        The tree in SciPy's form. Its leaves are the clusters, and a merge's height is the total cost
        once it is made. ``cut_tree(linkage_, m)[labels_]`` gives the rows' labels at m clusters.
    split_clusters_ : ndarray of shape (n_clusters − 1,)
        Split i divided this cluster into itself and cluster i + 1.
    split_centers_ : ndarray of shape (n_clusters − 1, 2, n_columns)
        The centres of those two at the time.

    Examples
    --------
    >>> BisectingKMeans(3, random_state=0).fit([[0], [2], [10], [14]]).linkage_[:, 2]
    array([ 10., 131.])
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        metric: str = "euclidean",
        n_init: int = 3,
        random_state: Seed = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.metric = metric
        self.n_init = n_init
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: None = None, sample_weight: ArrayLike | None = None) -> Self:
        """Grow the tree."""
        with threads(self.n_jobs), progress(self.verbose), stage("bisecting k-means"):
            problem = Problem(validate_rows(self, X, reset=True), sample_weight, self.metric)
            units, n_clusters = problem.units, problem.feasible_clusters(self.n_clusters)
            recipe = make_recipe(problem, 2, algorithm="lloyd")
            n_init, rng = check_count("n_init", self.n_init), as_generator(self.random_state)
            centers, splits = _grow(problem.points, n_clusters, recipe, n_init, rng)

            parents, pairs, totals = zip(*splits, strict=True) if splits else ((), (), ())
            self.cluster_centers_ = centers * units.scale
            self.split_clusters_ = np.array(parents, np.int32)
            self.split_centers_ = (
                np.array(pairs, centers.dtype).reshape(-1, 2, centers.shape[1]) * units.scale
            )
            self.linkage_ = _as_linkage(self.split_clusters_, units.cost(np.array(totals)))
            self.labels_, costs = self._assign(problem.every, centers, units)
            self.inertia_ = units.cost(float(problem.every.weights @ costs))
        return self

    def _assign(self, points: Points, centers: Array, units: Units) -> tuple[Array, Array]:
        labels, costs, _ = nearest_centers(points, centers[:1])
        for child, (parent, pair) in enumerate(
            zip(self.split_clusters_, self.split_centers_, strict=True), 1
        ):
            members = np.flatnonzero(labels == parent)
            if len(members):
                sides, costs[members], _ = nearest_centers(points.subset(members), pair / units.scale)
                labels[members[sides == 1]] = child
        return labels, costs
