"""Distances inside kernels. A *cost* is the squared Euclidean distance, or the Manhattan distance.

Costs are summed from differences, never from ``‖a‖² + ‖b‖² − 2ab``: they lose nothing to
cancellation, and a pair's cost does not depend on what else is in the batch.
"""

import numpy as np

from m3._core.checks import Array
from m3._core.compile import inlined
from m3._core.copying import copy_into
from m3._core.lanes import LANES, aligned_empty, load, multiply_add, splat, store

#: Rows compared with a tile at once: as many running sums as AVX2's registers hold.
GROUP = 6


def as_tiles(points: Array, dtype: np.dtype | type | None = None) -> Array:
    """Points in tiles of shape (columns, 16), so that one load gets one column of 16 points.

    The last tile is padded with infinity, which is never nearest.
    """
    n_points, n_columns = points.shape
    full, rest = divmod(n_points, LANES)
    tiles = aligned_empty((full + (rest > 0), n_columns, LANES), dtype or points.dtype)
    copy_into(tiles[:full], points[: full * LANES].reshape(full, LANES, n_columns).transpose(0, 2, 1))
    tiles[full:] = np.inf
    tiles[full:, :, :rest] = points[full * LANES :].T
    return tiles


@inlined
def add_gap(total: Array, column: Array, value: float, manhattan: bool) -> Array:
    """Lanes of running costs, after one more column."""
    gap = column - splat(column, value)
    return total + abs(gap) if manhattan else multiply_add(gap, gap, total)


@inlined
def tile_costs(tiles: Array, tile: int, rows: Array, row: int, manhattan: bool) -> Array:
    """Lanes of the costs from one row to the 16 points of a tile."""
    n_columns = tiles.shape[1]
    total = splat(tiles, 0)
    for j in range(n_columns):
        total = add_gap(total, load(tiles, (tile * n_columns + j) * LANES), rows[row, j], manhattan)
    return total


@inlined
def group_costs(tiles: Array, tile: int, rows: Array, group: Array, manhattan: bool, out: Array) -> None:
    """Fill `out` (GROUP, 16) with the costs from the rows numbered in `group` to a tile's points."""
    n_columns = tiles.shape[1]
    # Unsigned, so that Numba adds no test for negative indices.
    r0, r1, r2 = np.uintp(group[0]), np.uintp(group[1]), np.uintp(group[2])
    r3, r4, r5 = np.uintp(group[3]), np.uintp(group[4]), np.uintp(group[5])
    t0 = t1 = t2 = t3 = t4 = t5 = splat(tiles, 0)
    for j in range(n_columns):
        column = load(tiles, (tile * n_columns + j) * LANES)
        t0 = add_gap(t0, column, rows[r0, j], manhattan)
        t1 = add_gap(t1, column, rows[r1, j], manhattan)
        t2 = add_gap(t2, column, rows[r2, j], manhattan)
        t3 = add_gap(t3, column, rows[r3, j], manhattan)
        t4 = add_gap(t4, column, rows[r4, j], manhattan)
        t5 = add_gap(t5, column, rows[r5, j], manhattan)
    store(out, 0, t0)
    store(out, LANES, t1)
    store(out, 2 * LANES, t2)
    store(out, 3 * LANES, t3)
    store(out, 4 * LANES, t4)
    store(out, 5 * LANES, t5)


@inlined
def pair_cost(left: Array, i: int, right: Array, j: int, manhattan: bool) -> float:
    """The cost between row i of `left` and row j of `right`, in the precision of `left`."""
    total = left.dtype.type(0)
    if manhattan:
        for column in range(left.shape[1]):
            total += abs(left[i, column] - right[j, column])
    else:
        for column in range(left.shape[1]):
            gap = left[i, column] - right[j, column]
            total += gap * gap
    return total
