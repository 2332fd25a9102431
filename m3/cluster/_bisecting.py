"""Bisecting k-means, by the greatest fall in cost."""

import heapq
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from m3._core.checks import Array, check_count, validate_rows
from m3._core.progress import progress, stage
from m3._core.seeds import Seed, as_generator
from m3._core.threads import threads
from m3.cluster._base import CenterClusterer
from m3.cluster._halves import Halves, split_in_two
from m3.cluster._lloyd import Stop, lloyd
from m3.cluster._points import Points, Units
from m3.cluster._problem import Problem, nearest_centers


class _Split(NamedTuple):
    """The cluster that was split, its two centres, and the total cost before."""

    cluster: int
    centers: Array
    total: float


def _grow(
    points: Points, n_clusters: int, n_init: int, rng: np.random.Generator
) -> tuple[Array, list[_Split]]:
    """The leaves' centres, and the splits in order."""
    root = lloyd(points, points.dense([0]), Stop(max_iter=1), median=points.metric.manhattan)
    centers, costs = root.centers.repeat(n_clusters, axis=0), np.zeros(n_clusters)
    costs[0] = root.cost
    splits: list[_Split] = []
    # By the fall in cost, greatest first. Until a cluster's split is tried, its whole cost stands in for
    # the fall, which cannot be more; so a cluster that could not win is never tried.
    queue: list[tuple[float, int, Array, Halves | None]] = [(-root.cost, 0, points.everyone, None)]
    while queue and len(splits) < n_clusters - 1:
        _, cluster, members, halves = heapq.heappop(queue)
        if halves is None:
            if halves := split_in_two(points, members, n_init, rng):
                fall = costs[cluster] - points.weights[members] @ halves.costs
                heapq.heappush(queue, (-fall, cluster, members, halves))
            continue
        splits.append(_Split(cluster, halves.centers, costs.sum()))
        sides = ~halves.is_second, halves.is_second
        for child, center, side in zip((cluster, len(splits)), halves.centers, sides, strict=True):
            rows = members[side]
            centers[child], costs[child] = center, points.weights[rows] @ halves.costs[side]
            heapq.heappush(queue, (-costs[child], child, rows, None))
    return centers[: len(splits) + 1], splits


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
            n_init, rng = check_count("n_init", self.n_init), as_generator(self.random_state)
            centers, splits = _grow(problem.points, n_clusters, n_init, rng)

            parents, pairs, totals = zip(*splits, strict=True) if splits else ((), (), ())
            self.cluster_centers_ = centers * units.scale
            self.split_clusters_ = np.array(parents, np.int32)
            self.split_centers_ = np.array(pairs, centers.dtype).reshape(-1, 2, centers.shape[1])
            self.split_centers_ *= units.scale
            self.linkage_ = _as_linkage(self.split_clusters_, units.cost(np.array(totals)))
            self.labels_, costs = self._assign(problem.every, centers, units)
            self.inertia_ = units.cost(float(problem.every.weights @ costs))
        return self

    def _assign(self, points: Points, centers: Array, units: Units) -> tuple[Array, Array]:
        labels, costs, _ = nearest_centers(points, centers[:1])
        members = [points.everyone[~points.directionless()]]
        for parent, pair in zip(self.split_clusters_, self.split_centers_ / units.scale, strict=True):
            rows = members[parent]
            sides, costs[rows], _ = points.nearest(pair, rows)
            members[parent] = rows[sides == 0]
            members.append(rows[sides == 1])
        for cluster, rows in enumerate(members):
            labels[rows] = cluster
        return labels, costs
