"""Costs from sparse rows to dense centres, in time that grows with the stored values only."""

from collections.abc import Callable
from typing import Any

import numpy as np

from m3._core.centers import Nearest, read_only
from m3._core.checks import Array, Rows
from m3._core.compile import kernel
from m3._core.distances import add_gap, as_tiles
from m3._core.lanes import LANES, load, maximum, splat, store
from m3._core.threads import run_blocks

# Stored-value-by-centre steps in a block: long enough to hide the cost of handing it to a thread.
_BLOCK_WORK = 2**22


@kernel
def _zero_row_costs(tiles: Array, full: Array, manhattan: bool, out: Array) -> None:
    for tile in range(len(tiles)):
        total = splat(tiles, 0)
        for j in range(len(full)):
            if not full[j]:
                total = add_gap(total, load(tiles, (tile * len(full) + j) * LANES), 0, manhattan)
        store(out, tile * LANES, total)


@kernel
def _costs(
    csr: tuple[Array, Array, Array],
    picks: Array,
    tiles: Array,
    full: Array,
    zero_row: Array,
    manhattan: bool,
    out: Array,
) -> None:
    """The cost in a row's stored columns, plus a zero row's cost in the others."""
    values, columns, starts = csr
    zero = splat(tiles, 0)
    for tile in range(len(tiles)):
        for at in range(len(picks)):
            stored = covered = zero
            for entry in range(starts[picks[at]], starts[picks[at] + 1]):
                j = columns[entry]
                column = load(tiles, (tile * len(full) + j) * LANES)
                stored = add_gap(stored, column, values[entry], manhattan)
                if not full[j]:
                    covered = add_gap(covered, column, 0, manhattan)
            elsewhere = maximum(load(zero_row, tile * LANES) - covered, zero)
            store(out, (at * len(tiles) + tile) * LANES, stored + elsewhere)


@kernel
def add_sparse_rows(
    csr: tuple[Array, Array, Array], picks: Array, labels: Array, weights: Array, sign: float, sums: Array
) -> None:
    """Add the picked rows, weighted, to the sums that `labels` names for them."""
    values, columns, starts = csr
    for at in range(len(picks)):
        row = picks[at]
        for entry in range(starts[row], starts[row + 1]):
            sums[labels[at], columns[entry]] += sign * weights[row] * values[entry]


def _two_lowest(costs: Array) -> Nearest:
    each, labels = np.arange(len(costs)), costs.argmin(axis=1)
    lowest = costs[each, labels]
    costs[each, labels] = np.inf
    return Nearest(labels.astype(np.int32), lowest, costs[each, costs.argmin(axis=1)])


class SparseCosts:
    """Compares the rows of one float64 `csr_array` with centres."""

    def __init__(self, rows: Rows, manhattan: bool) -> None:
        self.csr = read_only(rows.data), read_only(rows.indices), read_only(rows.indptr)
        self.manhattan = manhattan
        self.values_a_row = max(1, rows.nnz // rows.shape[0])
        # A column that every row stores may carry a huge offset, so it is kept out of the subtraction.
        self.full = np.bincount(rows.indices, minlength=rows.shape[1]) == rows.shape[0]

    def _each_block(self, centers: Array, picks: Array, finish: Callable[[Array], Any]) -> list[Any]:
        """`finish` applied to the costs of each block of picked rows (of one block at least)."""
        tiles = as_tiles(centers, np.float64)
        zero_row = np.empty(len(tiles) * LANES)
        _zero_row_costs(tiles, self.full, self.manhattan, zero_row)

        def block(start: int, stop: int) -> Any:
            some = picks[start:stop]
            out = np.empty((len(some), len(zero_row)))
            _costs(self.csr, some, tiles, self.full, zero_row, self.manhattan, out)
            return finish(out[:, : len(centers)])

        return run_blocks(block, max(1, len(picks)), _BLOCK_WORK // (len(zero_row) * self.values_a_row))

    def costs(self, centers: Array, picks: Array) -> Array:
        """The cost from each picked row to every centre."""
        return np.concatenate(self._each_block(centers, picks, np.asarray))

    def two_nearest(self, centers: Array, picks: Array) -> Nearest:
        """The two nearest centres of each picked row."""
        return Nearest(*map(np.concatenate, zip(*self._each_block(centers, picks, _two_lowest), strict=True)))
