"""Lloyd's iteration: give each row to its nearest centre, move each centre to its rows, repeat."""

from typing import NamedTuple

import numpy as np

from m3._core.centers import Nearest, block_rows, read_only, search_scratch
from m3._core.checks import Array
from m3._core.distances import as_tiles
from m3.cluster._points import Points
from m3.cluster._steps import Ledger, move_centers, place_means, relabel, take_steps, wear_leads


class Stop(NamedTuple):
    """When to stop, besides when no label changes. Any one rule suffices."""

    max_iter: int = 300
    #: The share of the rows that changed label is at most this.
    changed_share: float = 0.0
    #: The centres' movements, as costs, sum to at most this.
    movement: float = 0.0
    #: The same sum, weighted by cluster, is at most this share of the cost. For means, that sum is
    #: the fall in cost.
    gain: float = 0.0


class Solution(NamedTuple):
    """Centres, and how the rows fall to them."""

    centers: Array
    nearest: Nearest
    cost: float
    n_iter: int


def evaluate(points: Points, centers: Array, n_iter: int = 0) -> Solution:
    """The solution that these centres make."""
    nearest = points.nearest(centers)
    return Solution(centers, nearest, float(points.weights @ nearest.costs), n_iter)


def _is_serial(points: Points, centers: Array, median: bool) -> bool:
    """Whether a run is one kernel on one thread. On so few rows, Python would outlast the steps."""
    return isinstance(points.rows, np.ndarray) and not median and len(points) <= block_rows(centers)


class _Run:
    """The centres, and the ledger of their rows."""

    def __init__(self, points: Points, start: Solution, median: bool) -> None:
        self.points, self.median = points, median
        self.centers, self.targets = start.centers.copy(), start.centers.copy()
        self.found = tuple(start.nearest)  # once it is in the ledger, it is room for later steps
        self._open_ledger(start.nearest)

    def _open_ledger(self, nearest: Nearest) -> None:
        points = self.points
        self.ledger = Ledger.blank(points.weights, self.centers.shape)
        relabel(self.ledger, points.everyone, tuple(nearest), points.metric.manhattan)
        if not self.median:
            points.add_rows(self.ledger.sums, points.everyone, nearest.labels)

    def refill(self) -> None:
        """Give each empty cluster the row farthest from its centre that its own cluster can spare."""
        (labels, costs, runner_up), counts = self.points.nearest(self.centers), self.ledger.counts
        spare = (row for row in np.argsort(-costs, kind="stable") if counts[labels[row]] > 1)
        for empty, row in zip(np.flatnonzero(counts == 0), spare, strict=False):
            counts[labels[row]] -= 1
            labels[row], runner_up[row] = empty, 0
        # Sums are made anew: taking a far outlier out of one would leave nothing of its other rows.
        self._open_ledger(Nearest(labels, costs, runner_up))

    def advance(self, limits: tuple[int, float, float, float]) -> tuple[int, float, float, int]:
        """Take one step, or as many as `take_steps` does; the result is as it says."""
        points, ledger, centers, targets = self.points, self.ledger, self.centers, self.targets
        manhattan, unit_length, _ = points.metric
        if _is_serial(points, centers, self.median):
            space = read_only(points.rows), points.origin, manhattan, unit_length
            tiles = as_tiles(centers, points.rows.dtype)
            scratch = search_scratch(tiles)
            return take_steps(ledger, space, centers, targets, tiles, scratch, self.found, limits)
        if self.median:
            targets = points.medians(ledger.labels, len(centers))
        else:
            place_means(ledger.sums, ledger.totals, ledger.touched, points.origin, unit_length, targets)
        movement, gain = move_centers(ledger, centers, targets, manhattan)
        picks = ledger.doubtful[: wear_leads(ledger)]
        n_moves = relabel(ledger, picks, tuple(points.nearest(centers, picks)), manhattan)
        if not self.median:
            moved = ledger.moves[0, :n_moves]
            points.add_rows(ledger.sums, moved, ledger.moves[2])
            points.add_rows(ledger.sums, moved, ledger.moves[1], -1.0)
        return 1, movement, gain, n_moves


def lloyd(points: Points, centers: Array, stop: Stop, median: bool = False) -> Solution:
    """Iterate from `centers` until a rule of `stop` holds, or the labels come round again."""
    start = evaluate(points, centers)
    run, cost, n_iter = _Run(points, start, median), start.cost, 0
    # Only the centre that minimises the cost guarantees that the cost falls.
    may_cycle = median != points.metric.manhattan
    visited: dict[int, int] = {}
    trail: list[Array] = []
    few_rows, has_empty = stop.changed_share * len(points), 0 in run.ledger.counts
    while n_iter < stop.max_iter:
        if has_empty:
            run.refill()
        most_steps = 1 if may_cycle else stop.max_iter - n_iter
        n_steps, movement, gain, n_changed = run.advance(
            (most_steps, stop.movement, stop.gain * cost, few_rows)
        )
        n_iter, has_empty = n_iter + n_steps, 0 in run.ledger.counts
        if not has_empty and (movement <= stop.movement or n_changed <= few_rows):
            break
        if not has_empty and gain <= stop.gain * cost:
            latest = evaluate(points, run.centers, n_iter)  # a poor start's cost is no yardstick
            if gain <= 2 * stop.gain * (cost := latest.cost):
                return latest
        if may_cycle or has_empty:
            trail.append(run.centers.copy())
            since = visited.setdefault(hash(run.ledger.labels.tobytes()), len(trail))
            if since < len(trail):
                return min((evaluate(points, step, n_iter) for step in trail[since:]), key=lambda s: s.cost)
    return evaluate(points, run.centers, n_iter)
