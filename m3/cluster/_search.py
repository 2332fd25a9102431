"""The search for good centres, on stand-ins for the data that are cheaper than the data itself."""

from typing import NamedTuple

import numpy as np

from m3._core.checks import Array
from m3._core.threads import run_each
from m3.cluster._lloyd import Stop, evaluate, lloyd
from m3.cluster._points import METRICS, Points
from m3.cluster._seeding import plus_plus, summarize
from m3.cluster._swaps import swap_centers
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


def _search(points: Points, start: Array, effort: _Effort, median: bool, rng: np.random.Generator) -> Array:
    """Swaps on a summary, from the best of `start` and a few fresh starts."""
    n_clusters = len(start)
    summary = summarize(points, n_clusters, effort.size(n_clusters), rng)
    n_starts = min(effort.starting_centers // n_clusters, effort.max_starts)
    starts = [start, *(plus_plus(summary, n_clusters, rng) for _ in range(n_starts - 1))]
    best = min((lloyd(summary, centers, effort.stop, median) for centers in starts), key=lambda run: run.cost)
    return swap_centers(summary, best, effort.stop, median, rng).centers


def _search_sketch(points: Points, start: Array, rng: np.random.Generator) -> Array:
    axes = principal_axes(points.rows, _SKETCH_COLUMNS, rng)
    sketch = Points(axes.project(points.rows), points.weights, METRICS["euclidean"])
    if len(sketch.distinct(len(start))) < len(start):
        return start
    centers = _search(sketch, axes.project(start), _ON_SKETCH, False, rng)
    return points.means(sketch.nearest(centers).labels, len(start))


def _suits_sketch(points: Points, n_clusters: int, median: bool) -> bool:
    return (
        isinstance(points.rows, np.ndarray)
        and not (median or points.metric.manhattan)
        and len(points) > 2 * _ON_ROWS.size(n_clusters)
        and points.rows.shape[1] >= _WIDE_COLUMNS
        and 2 * n_clusters <= _SKETCH_COLUMNS  # k centres span k − 1 directions
    )


def search(points: Points, start: Array, median: bool, rng: np.random.Generator) -> Array:
    """Centres that are better than `start`, and near a minimum."""
    if len(start) == 1:
        return start
    if not _suits_sketch(points, len(start), median):
        return _search(points, start, _ON_ROWS, median, rng)
    first, second = map(np.random.default_rng, rng.integers(2**63, size=2))
    ways = (
        lambda: _search_sketch(points, start, first),
        lambda: _search(points, start, _ON_ROWS, median, second),
    )
    return min(run_each(lambda way: way(), ways), key=lambda centers: evaluate(points, centers).cost)


def settle_on_summary(points: Points, start: Array, median: bool, rng: np.random.Generator) -> Array:
    """If the rows are many, take Lloyd's long first steps on a summary of them."""
    summary = summarize(points, len(start), _ON_ROWS.size(len(start)), rng)
    return start if summary is points else lloyd(summary, start, _ON_ROWS.stop, median).centers
