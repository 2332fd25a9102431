"""The best split in two of some rows: 2-means from several starts."""

from typing import NamedTuple

import numpy as np

from m3._core.checks import Array
from m3._core.compile import inlined, kernel
from m3.cluster._lloyd import Stop, lloyd
from m3.cluster._points import Points
from m3.cluster._seeding import plus_plus, summarize

# Starts are compared after loose runs, on a summary of so many rows if there are more. The best is finished.
_TRIAL_ROWS, _TRIAL_STOP, _FINAL_STOP = 2000, Stop(max_iter=50, gain=3e-4), Stop(gain=1e-6)
# Most clusters of a tree are small, and the general iteration would spend its time in Python on them.
# Up to so many values, which stay in the processor's cache, one kernel makes the whole split.
_CACHED_VALUES = 2**17


class Halves(NamedTuple):
    """Two centres, whether each row goes to the second, and each row's cost."""

    centers: Array
    is_second: Array
    costs: Array


@inlined
def _measure(columns: Array, center: Array, costs: Array) -> None:
    for row in range(len(costs)):
        costs[row] = 0
    for j in range(len(columns)):
        value = center[j]
        for row in range(len(costs)):
            costs[row] += (columns[j, row] - value) ** 2


@inlined
def _draw_center(columns: Array, chances: Array, draw: float, center: Array) -> None:
    """Put `center` on the row at which the running sum of the chances passes the share `draw` of all."""
    left, chosen = 0.0, 0
    for row in range(len(chances)):
        left += chances[row] * draw
    while chosen < len(chances) - 1 and left >= chances[chosen]:
        left -= chances[chosen]
        chosen += 1
    for j in range(len(columns)):
        center[j] = columns[j, chosen]


@inlined
def _move_to_mean(columns: Array, pulls: Array, unit_length: bool, center: Array) -> None:
    total = squares = 0.0
    for row in range(len(pulls)):
        total += pulls[row]
    for j in range(len(columns) if total > 0 else 0):
        value, shift = center[j], 0.0
        for row in range(len(pulls)):
            shift += pulls[row] * (columns[j, row] - value)
        center[j] += shift / total
        squares += center[j] ** 2
    for j in range(len(columns) if unit_length and squares > 0 else 0):
        center[j] /= np.sqrt(squares)


@kernel
def _iterate(
    columns: Array, weights: Array, unit_length: bool, stop: Stop, centers: Array, costs: Array, pulls: Array
) -> float:
    """Lloyd's iteration for two `centers`. It leaves the rows' `costs` to both, and returns their sum."""
    cost = np.inf
    for n_iter in range(stop.max_iter + 1):
        for side in range(2):
            if n_iter:
                _move_to_mean(columns, pulls[side], unit_length, centers[side])
            _measure(columns, centers[side], costs[side])
        before, cost = cost, 0.0
        for row in range(len(weights)):
            first, second = costs[0, row], costs[1, row]
            pulls[1, row] = weights[row] if second < first else 0
            pulls[0, row] = weights[row] - pulls[1, row]
            cost += weights[row] * (second if second < first else first)
        if before - cost <= stop.gain * cost:
            break
    return cost


@kernel
def _best_start(
    columns: Array, weights: Array, unit_length: bool, draws: Array, starts: Array, costs: Array, pulls: Array
) -> int:
    """Fill `starts` by k-means++ from `draws` and a loose run each, and say which is cheapest."""
    best, lowest = 0, np.inf
    for run in range(len(starts)):
        _draw_center(columns, weights, draws[run, 0], starts[run, 0])
        _measure(columns, starts[run, 0], costs[0])
        for row in range(len(weights)):
            costs[0, row] *= weights[row]
        _draw_center(columns, costs[0], draws[run, 1], starts[run, 1])
        cost = _iterate(columns, weights, unit_length, _TRIAL_STOP, starts[run], costs, pulls)
        if cost < lowest:
            best, lowest = run, cost
    return best


def _split_small(rows: Array, weights: Array, unit_length: bool, draws: Array) -> Halves:
    columns = np.ascontiguousarray(rows.T, dtype=np.float64)  # so that the loops run along the rows
    starts, (costs, pulls) = np.empty((len(draws), 2, len(columns))), np.empty((2, 2, len(rows)))
    centers = starts[_best_start(columns, weights, unit_length, draws, starts, costs, pulls)]
    _iterate(columns, weights, unit_length, _FINAL_STOP, centers, costs, pulls)
    return Halves(centers.astype(rows.dtype), costs[1] < costs[0], np.minimum(*costs))


def _split_any(points: Points, n_starts: int, rng: np.random.Generator) -> Halves:
    summary, median = summarize(points, 2, _TRIAL_ROWS, rng), points.metric.manhattan
    trials = [lloyd(summary, plus_plus(summary, 2, rng), _TRIAL_STOP, median) for _ in range(n_starts)]
    best = lloyd(points, min(trials, key=lambda trial: trial.cost).centers, _FINAL_STOP, median)
    return Halves(best.centers, best.nearest.labels == 1, best.nearest.costs)


def split_in_two(points: Points, members: Array, n_starts: int, rng: np.random.Generator) -> Halves | None:
    """The best split found of the rows numbered in `members`; None if costs cannot tell them apart."""
    rows, (manhattan, unit_length, _) = points.rows, points.metric
    if isinstance(rows, np.ndarray) and not manhattan and len(members) * rows.shape[1] <= _CACHED_VALUES:
        halves = _split_small(rows[members], points.weights[members], unit_length, rng.random((n_starts, 2)))
    else:
        halves = _split_any(points.subset(members), n_starts, rng)
    return halves if 0 < np.count_nonzero(halves.is_second) < len(members) else None
