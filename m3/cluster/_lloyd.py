"""Lloyd's iteration: give each row to its nearest centre, move each centre to its rows, repeat.

The result is the plain method's, but a step looks only at rows that might change sides. Each row
keeps a *lead*, by which its centre is nearer than any other, and moving centres wear it down
(G. Hamerly's bounds, folded into one number).
"""

from typing import NamedTuple

import numpy as np

from m3._core.centers import Nearest
from m3._core.checks import Array
from m3._core.compile import kernel
from m3.cluster._points import Points

# Leads are understated by more than float32 rounding, so that no near tie is skipped.
_LEAD_SAFETY = 1 - 1e-4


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


@kernel
def _wear_leads(labels: Array, drifts: Array, wear: Array, leads: Array, doubtful: Array) -> int:
    """Reduce the leads by how far centres drifted; list the rows with none left, and count them."""
    fastest, top, second = 0, 0.0, 0.0
    for c in range(len(drifts)):
        if drifts[c] > top:
            fastest, top, second = c, drifts[c], top
        elif drifts[c] > second:
            second = drifts[c]
    for c in range(len(drifts)):
        wear[c] = drifts[c] + (second if c == fastest else top)
    count = 0
    for row in range(len(labels)):
        lead = leads[row] - wear[np.uintp(labels[row])]
        leads[row] = lead
        doubtful[np.uintp(count)] = row
        count += not lead > 0
    return count


@kernel
def _relabel(
    picks: Array, found: tuple[Array, Array, Array], manhattan: bool, state: tuple[Array, ...], moves: Array
) -> int:
    """Record what was `found` for the picked rows. List (row, from, to) in `moves`, and count them."""
    winners, costs, runner_up = found
    labels, leads, weights, totals, counts = state
    n_moves = 0
    for at in range(len(picks)):
        row = np.uintp(picks[at])
        near, far = (costs[at], runner_up[at]) if manhattan else (np.sqrt(costs[at]), np.sqrt(runner_up[at]))
        leads[row] = far * _LEAD_SAFETY - near
        old, new = labels[row], winners[at]
        if old != new:
            moves[0, n_moves], moves[1, n_moves], moves[2, n_moves] = row, old, new
            n_moves += 1
            labels[row] = new
            totals[new] += weights[row]
            counts[new] += 1
            if old >= 0:
                totals[old] -= weights[row]
                counts[old] -= 1
    return n_moves


@kernel
def _place_means(
    sums: Array, totals: Array, touched: Array, origin: Array, unit_length: bool, out: Array
) -> None:
    for c in range(len(sums)):
        if not touched[c]:
            continue
        squares = 0.0 if unit_length else 1.0
        for j in range(len(origin) if unit_length else 0):
            mean = origin[j] + sums[c, j] / totals[c]
            squares += mean * mean
        if squares > 0:  # else opposite rows cancel, and any direction serves them equally
            factor = 1 / np.sqrt(squares)
            for j in range(len(origin)):
                out[c, j] = (origin[j] + sums[c, j] / totals[c]) * factor


@kernel
def _measure_drifts(
    old: Array, new: Array, totals: Array, manhattan: bool, drifts: Array
) -> tuple[float, float]:
    """Fill in how far each centre went. Return the sum of those costs, plain and weighted."""
    movement = gain = 0.0
    for c in range(len(old)):
        cost = 0.0
        for j in range(old.shape[1]):
            gap = np.float64(new[c, j]) - old[c, j]
            cost += abs(gap) if manhattan else gap * gap
        drifts[c] = cost if manhattan else np.sqrt(cost)
        movement += cost
        gain += cost * totals[c]
    return movement, gain


class _Partition:
    """The rows' labels and leads, and each cluster's running sums."""

    def __init__(self, points: Points, start: Solution, median: bool) -> None:
        n_rows, n_clusters = len(points), len(start.centers)
        self.points, self.centers, self.median = points, start.centers, median
        self.labels, self.leads = np.full(n_rows, -1, np.int32), np.empty(n_rows)
        self.totals, self.counts = np.zeros(n_clusters), np.zeros(n_clusters, np.intp)
        self.sums = np.zeros(start.centers.shape)
        self.drifts, self.wear = np.zeros(n_clusters), np.zeros(n_clusters)
        self.doubtful, self.moves = np.empty(n_rows, np.int32), np.empty((3, n_rows), np.int32)
        self.touched = np.zeros(n_clusters, bool)
        self.record(points.everyone, start.nearest, first=True)

    def record(self, picks: Array, found: Nearest, first: bool = False) -> int:
        """Give the picked rows their new labels; return how many changed."""
        state = self.labels, self.leads, self.points.weights, self.totals, self.counts
        n_moves = _relabel(picks, tuple(found), self.points.metric.manhattan, state, self.moves)
        rows, old, new = self.moves[0, :n_moves], self.moves[1, :n_moves], self.moves[2, :n_moves]
        self.touched[new] = self.touched[old] = True
        if not self.median:
            self.points.add_rows(self.sums, rows, new)
            if not first:
                self.points.add_rows(self.sums, rows, old, -1.0)
        return n_moves

    def reassign(self) -> int:
        """Give every row its nearest centre; return how many changed."""
        picks = self.doubtful[: _wear_leads(self.labels, self.drifts, self.wear, self.leads, self.doubtful)]
        return self.record(picks, self.points.nearest(self.centers, picks))

    def refill(self) -> None:
        """Give each empty cluster the row farthest from its centre that its own cluster can spare."""
        costs = self.points.nearest(self.centers).costs
        spare = (row for row in np.argsort(-costs, kind="stable") if self.counts[self.labels[row]] > 1)
        no_lead = np.zeros(1, costs.dtype)
        for empty, row in zip(np.flatnonzero(self.counts == 0), spare, strict=False):
            self.sums[empty] = self.totals[empty] = 0  # rounding may have left crumbs
            self.record(np.array([row], np.int32), Nearest(np.array([empty], np.int32), no_lead, no_lead))

    def move_centers(self) -> tuple[float, float]:
        """Move each centre to its rows; return the movement and the gain, as `Stop` defines them."""
        points, old, new = self.points, self.centers, self.centers.copy()
        if self.median:
            new[self.touched] = points.medians(self.labels, len(new))[self.touched]
        else:
            _place_means(self.sums, self.totals, self.touched, points.origin, points.metric.unit_rows, new)
        self.centers = new
        self.touched.fill(False)
        return _measure_drifts(old, new, self.totals, points.metric.manhattan, self.drifts)


def lloyd(points: Points, centers: Array, stop: Stop, median: bool = False) -> Solution:
    """Iterate from `centers` until a rule of `stop` holds, or the labels come round again."""
    latest = evaluate(points, centers)
    partition = _Partition(points, latest, median)
    # Only the centre that minimises the cost guarantees that the cost falls.
    may_cycle = median != points.metric.manhattan
    visited: dict[int, int] = {}
    trail: list[Array] = []
    has_empty = not partition.counts.all()
    for n_iter in range(1, stop.max_iter + 1):
        if has_empty:
            partition.refill()
        movement, gain = partition.move_centers()
        n_changed = partition.reassign()
        has_empty = not partition.counts.all()
        if not has_empty and (movement <= stop.movement or n_changed <= stop.changed_share * len(points)):
            break
        if not has_empty and gain <= stop.gain * latest.cost:
            latest = evaluate(points, partition.centers, n_iter)  # a poor start's cost is no yardstick
            if gain <= 2 * stop.gain * latest.cost:
                return latest
        if may_cycle or has_empty:
            trail.append(partition.centers)
            since = visited.setdefault(hash(partition.labels.tobytes()), len(trail))
            if since < len(trail):
                return min((evaluate(points, step, n_iter) for step in trail[since:]), key=lambda s: s.cost)
    return evaluate(points, partition.centers, n_iter)
