"""The search for good centres, on stand-ins for the data that are cheaper than the data itself."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from m3._core.checks import Array
from m3._core.threads import run_each
from m3.cluster._lloyd import Solution, Stop, evaluate, lloyd
from m3.cluster._points import METRICS, Points
from m3.cluster._seeding import greedy_seeds, seeding_summary, summarize
from m3.cluster._swaps import WORTHWHILE, swap_centers
from m3.graph import principal_axes


class _Effort(NamedTuple):
    """How hard to search."""

    #: The summary's rows: at least, and a cluster.
    rows: int
    rows_a_cluster: int
    #: With few clusters a fresh start finds optima that swaps do not lead to; with many it is never the
    #: best. So there are as many starts as make up `starting_centers`, up to `max_starts`.
    starting_centers: int
    max_starts: int
    #: Trials need only be good enough to compare.
    stop: Stop

    def size(self, n_clusters: int) -> int:
        return max(self.rows, self.rows_a_cluster * n_clusters)


_ON_ROWS = _Effort(12_000, 150, starting_centers=50, max_starts=5, stop=Stop(max_iter=60, gain=2e-5))
# Such a summary cannot rank optima that differ by under about 0.1%. Wide rows are therefore searched a
# second time on their principal components, where five times the rows take no longer.
_ON_SKETCH = _Effort(60_000, 750, starting_centers=120, max_starts=12, stop=Stop(max_iter=100, gain=3e-6))
_SKETCH_COLUMNS, _WIDE_COLUMNS = 48, 240
# When so many starts end equally well, and none better, more starts and larger swaps than these gain nothing.
_AGREEING_STARTS, _SMALL_SWAP = 3, 3


def _search(points: Points, start: Array, effort: _Effort, median: bool, rng: np.random.Generator) -> Array:
    """Swaps on a summary, from the best of `start` and a few fresh starts."""
    n_clusters = len(start)
    summary = summarize(points, n_clusters, effort.size(n_clusters), rng)
    n_starts = min(effort.starting_centers // n_clusters, effort.max_starts)
    seeding = seeding_summary(summary, n_clusters, rng) if n_starts > 1 else summary
    runs = [lloyd(summary, start, effort.stop, median)]
    while len(runs) < n_starts and not _agree(runs):
        runs.append(lloyd(summary, greedy_seeds(seeding, n_clusters, rng), effort.stop, median))
    best, most = min(runs, key=lambda run: run.cost), _SMALL_SWAP if _agree(runs) else np.inf
    return swap_centers(summary, best, most, effort.stop, median, rng).centers


def _agree(runs: list[Solution]) -> bool:
    lowest = min(run.cost for run in runs)
    return sum(run.cost <= lowest * (1 + WORTHWHILE) for run in runs) >= _AGREEING_STARTS


def _search_sketch(
    points: Points, start: Array, n_axes: int, effort: _Effort, rng: np.random.Generator
) -> Array:
    """`_search` on the rows' principal components."""
    # A sparse matrix is centred only implicitly there, so a large offset is taken off here.
    rows, offset = (points.centered(), points.origin) if sp.issparse(points.rows) else (points.rows, 0)
    axes = principal_axes(rows, n_axes, rng)
    sketch = Points(axes.project(rows), points.weights, METRICS["euclidean"])
    if len(sketch.distinct(len(start))) < len(start):
        return start
    centers = _search(sketch, axes.project(start - offset), effort, False, rng)
    return points.means(sketch.nearest(centers).labels, len(start))


def _search_sparse(points: Points, start: Array, rng: np.random.Generator) -> Array:
    """Sparse rows are about equally far from each other, so a centre put on one draws few others to it.

    Their principal components do not have that flaw, and are far cheaper to search.
    """
    n_clusters, stop = len(start), _ON_ROWS.stop
    summary = summarize(points, n_clusters, _ON_ROWS.size(n_clusters), rng)
    best = lloyd(summary, _search_sketch(summary, start, 2 * n_clusters, _ON_ROWS, rng), stop)
    return swap_centers(summary, best, 1, stop, False, rng).centers


def _suits_sketch(points: Points, n_clusters: int, median: bool) -> bool:
    return (
        not (median or points.metric.manhattan)
        and points.rows.shape[1] >= _WIDE_COLUMNS
        and 2 * n_clusters <= _SKETCH_COLUMNS  # k centres span k − 1 directions
    )


def search(points: Points, start: Array, median: bool, rng: np.random.Generator) -> Array:
    """Centres that are better than `start`, and near a minimum."""
    if len(start) == 1:
        return start
    suits_sketch = _suits_sketch(points, len(start), median)
    if suits_sketch and sp.issparse(points.rows):
        return _search_sparse(points, start, rng)
    if not suits_sketch or len(points) <= 2 * _ON_ROWS.size(len(start)):
        return _search(points, start, _ON_ROWS, median, rng)
    first, second = map(np.random.default_rng, rng.integers(2**63, size=2))
    ways = (
        lambda: _search_sketch(points, start, _SKETCH_COLUMNS, _ON_SKETCH, first),
        lambda: _search(points, start, _ON_ROWS, median, second),
    )
    return min(run_each(lambda way: way(), ways), key=lambda centers: evaluate(points, centers).cost)


def settle_on_summary(points: Points, start: Array, median: bool, rng: np.random.Generator) -> Array:
    """If the rows are many, take Lloyd's long first steps on a summary of them."""
    summary = summarize(points, len(start), _ON_ROWS.size(len(start)), rng)
    return start if summary is points else lloyd(summary, start, _ON_ROWS.stop, median).centers
