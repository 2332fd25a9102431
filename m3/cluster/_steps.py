"""The kernels of Lloyd's iteration.

A step looks only at rows that might change sides. Each row keeps a *lead*, by which its centre is
nearer than any other, and moving centres wear it down (G. Hamerly's bounds, folded into one number).
"""

from typing import NamedTuple

import numpy as np

from m3._core.centers import fill_two_nearest
from m3._core.checks import Array
from m3._core.compile import kernel
from m3._core.lanes import LANES
from m3.cluster._points import add_dense_rows

# Leads are understated by more than float32 rounding, so that no near tie is skipped.
_LEAD_SAFETY = 1 - 1e-4


class Ledger(NamedTuple):
    """What the iteration keeps from step to step."""

    # For each row:
    weights: Array
    labels: Array
    leads: Array
    # For each cluster: its weight, its number of rows, their weighted sum, whether they have changed
    # since its centre last moved, and how far that moved.
    totals: Array
    counts: Array
    sums: Array
    touched: Array
    drifts: Array
    # Room for the rows that have no lead left, and for the (row, from, to) of those that changed sides.
    doubtful: Array
    moves: Array

    @classmethod
    def blank(cls, weights: Array, shape: tuple[int, ...]) -> "Ledger":
        """No row has a label yet. `shape` is that of the centres."""
        n_rows, n_clusters = len(weights), shape[0]
        return cls(
            weights,
            labels=np.full(n_rows, -1, np.int32),
            leads=np.empty(n_rows),
            totals=np.zeros(n_clusters),
            counts=np.zeros(n_clusters, np.intp),
            sums=np.zeros(shape),
            touched=np.zeros(n_clusters, bool),
            drifts=np.zeros(n_clusters),
            doubtful=np.empty(n_rows, np.int32),
            moves=np.empty((3, n_rows), np.int32),
        )


@kernel
def place_means(
    sums: Array, totals: Array, touched: Array, origin: Array, unit_length: bool, out: Array
) -> None:
    """Set the `touched` rows of `out` to the means, from `sums` that are measured from `origin`."""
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
def move_centers(ledger: Ledger, centers: Array, targets: Array, manhattan: bool) -> tuple[float, float]:
    """Move the touched centres to their `targets`. Return the moves' summed cost, plain and weighted."""
    movement = gain = 0.0
    for c in range(len(centers)):
        cost = 0.0
        for j in range(centers.shape[1] if ledger.touched[c] else 0):
            gap = np.float64(targets[c, j]) - centers[c, j]
            cost += abs(gap) if manhattan else gap * gap
            centers[c, j] = targets[c, j]
        ledger.drifts[c], ledger.touched[c] = cost if manhattan else np.sqrt(cost), False
        movement += cost
        gain += cost * ledger.totals[c]
    return movement, gain


@kernel
def wear_leads(ledger: Ledger) -> int:
    """Reduce the leads by how far centres drifted; list the rows with none left, and count them."""
    labels, leads, drifts, doubtful = ledger.labels, ledger.leads, ledger.drifts, ledger.doubtful
    fastest, top, second = 0, 0.0, 0.0
    for c in range(len(drifts)):
        if drifts[c] > top:
            fastest, top, second = c, drifts[c], top
        elif drifts[c] > second:
            second = drifts[c]
    for c in range(len(drifts)):  # a row's centre may have left it, and the fastest other neared it
        drifts[c] += second if c == fastest else top
    count = 0
    for row in range(len(labels)):
        lead = leads[row] - drifts[np.uintp(labels[row])]
        leads[row] = lead
        doubtful[np.uintp(count)] = row
        count += not lead > 0
    return count


@kernel
def relabel(ledger: Ledger, picks: Array, found: tuple[Array, Array, Array], manhattan: bool) -> int:
    """Record the two nearest centres `found` for the picked rows; list the moves, and count them."""
    winners, costs, runner_up = found
    weights, labels, leads, totals, counts, _, touched, _, _, moves = ledger
    n_moves = 0
    for at in range(len(picks)):
        row = np.uintp(picks[at])
        near, far = (costs[at], runner_up[at]) if manhattan else (np.sqrt(costs[at]), np.sqrt(runner_up[at]))
        leads[row] = far * _LEAD_SAFETY - near
        old, new = labels[row], winners[at]
        if old != new:
            moves[0, n_moves], moves[1, n_moves], moves[2, n_moves] = row, old, new
            n_moves += 1
            labels[row], touched[new] = new, True
            totals[new] += weights[row]
            counts[new] += 1
            if old >= 0:
                touched[old] = True
                totals[old] -= weights[row]
                counts[old] -= 1
    return n_moves


@kernel
def take_steps(
    ledger: Ledger,
    space: tuple[Array, Array, bool, bool],
    centers: Array,
    targets: Array,
    tiles: Array,
    scratch: tuple[Array, ...],
    found: tuple[Array, Array, Array],
    limits: tuple[int, float, float, float],
) -> tuple[int, float, float, int]:
    """Whole steps for dense rows and mean centres, until a cluster empties or one of the `limits` is met.

    The limits and the result are each: the steps, the movement, the gain and the rows that changed.
    """
    rows, origin, manhattan, unit_length = space
    n_steps = 0
    while True:
        place_means(ledger.sums, ledger.totals, ledger.touched, origin, unit_length, targets)
        movement, gain = move_centers(ledger, centers, targets, manhattan)
        for c in range(len(centers)):
            for j in range(centers.shape[1]):
                tiles[c // LANES, j, c % LANES] = centers[c, j]
        picks = ledger.doubtful[: wear_leads(ledger)]
        fill_two_nearest(rows, picks, tiles, manhattan, scratch, found)
        n_moves = relabel(ledger, picks, found, manhattan)
        moved = ledger.moves[0, :n_moves]
        add_dense_rows(rows, origin, moved, ledger.moves[2], ledger.weights, 1.0, ledger.sums)
        add_dense_rows(rows, origin, moved, ledger.moves[1], ledger.weights, -1.0, ledger.sums)
        n_steps += 1
        is_met = n_steps >= limits[0] or movement <= limits[1] or gain <= limits[2] or n_moves <= limits[3]
        if is_met or 0 in ledger.counts:
            return n_steps, movement, gain, n_moves
