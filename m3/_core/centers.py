"""Costs from dense rows to centres: shared by k-means and the cells of the neighbour search."""

from typing import NamedTuple

import numpy as np

from m3._core.checks import Array
from m3._core.compile import kernel
from m3._core.distances import GROUP, as_tiles, group_costs
from m3._core.lanes import (
    LANES,
    at_most,
    lane_min,
    load,
    lowest_bit,
    maximum,
    minimum,
    splat,
    store,
    whole_lanes,
)
from m3._core.threads import run_blocks

# Row-by-centre-by-column steps in a block: long enough to hide the cost of handing it to a thread.
_BLOCK_WORK = 2**24
# Picking the winner among a tile's costs takes about as long as this many more columns.
_PICKING_COLUMNS = 8
# The maximum of costs and row i of this table hides lane i.
_HIDE_LANE = {np.dtype(kind): np.diag(np.full(LANES, np.inf, kind)) for kind in (np.float32, np.float64)}


class Nearest(NamedTuple):
    """For each row: its nearest centre (the first, in a tie), that cost, and the next lowest cost."""

    labels: Array
    costs: Array
    runner_up: Array


@kernel
def fill_two_nearest(
    rows: Array,
    picks: Array,
    tiles: Array,
    manhattan: bool,
    scratch: tuple[Array, Array, Array],
    out: tuple[Array, Array, Array],
) -> None:
    """`two_nearest` for one block, with centres in `tiles`, and `scratch` from `search_scratch`."""
    (hide_lane, found, group), (labels, costs, runner_up) = scratch, out
    for first in range(0, len(picks), GROUP):
        for g in range(GROUP):
            group[g] = picks[min(first + g, len(picks) - 1)]
        for tile in range(len(tiles)):
            group_costs(tiles, tile, rows, group, manhattan, found[tile])
        for g in range(min(GROUP, len(picks) - first)):
            best = second = splat(tiles, np.inf)
            for tile in range(len(tiles)):
                lanes = load(found, (tile * GROUP + g) * LANES)
                second = minimum(second, maximum(best, lanes))
                best = minimum(best, lanes)
            lowest = lane_min(best)
            label = 0
            for tile in range(len(tiles) - 1, -1, -1):
                winners = at_most(load(found, (tile * GROUP + g) * LANES), splat(tiles, lowest))
                label = tile * LANES + lowest_bit(winners) if winners else label
            others = maximum(best, load(hide_lane, (label & (LANES - 1)) * LANES))
            at = np.uintp(first + g)
            labels[at], costs[at], runner_up[at] = label, lowest, lane_min(minimum(second, others))


@kernel
def _all_costs(rows: Array, tiles: Array, manhattan: bool, found: Array, group: Array, out: Array) -> None:
    for first in range(0, len(rows), GROUP):
        for g in range(GROUP):
            group[g] = min(first + g, len(rows) - 1)
        for tile in range(len(tiles)):
            group_costs(tiles, tile, rows, group, manhattan, found)
            for g in range(GROUP):
                store(out, (group[g] * len(tiles) + tile) * LANES, load(found, g * LANES))


def read_only(array: Array) -> Array:
    """A read-only view. Numba would compile a kernel once for writable input and again for the rest."""
    view = array.view()
    view.setflags(write=False)
    return view


def block_rows(centers: Array) -> int:
    """The rows that one thread compares with these centres at a time."""
    work = whole_lanes(len(centers)) * (centers.shape[1] + _PICKING_COLUMNS)
    return max(GROUP * LANES, _BLOCK_WORK // work)


def search_scratch(tiles: Array) -> tuple[Array, Array, Array]:
    """Room for one thread's `fill_two_nearest`."""
    found = np.empty((len(tiles), GROUP, LANES), tiles.dtype)
    return _HIDE_LANE[tiles.dtype], found, np.empty(GROUP, np.intp)


def two_nearest(rows: Array, centers: Array, manhattan: bool = False, picks: Array | None = None) -> Nearest:
    """The two nearest centres of every row, or of the rows numbered in `picks` (int32)."""
    rows, tiles = read_only(rows), as_tiles(centers, rows.dtype)
    chosen = np.arange(len(rows), dtype=np.int32) if picks is None else picks
    labels = np.empty(len(chosen), np.int32)
    costs, runner_up = np.empty(len(chosen), rows.dtype), np.empty(len(chosen), rows.dtype)

    def search(a: int, b: int) -> None:
        out = labels[a:b], costs[a:b], runner_up[a:b]
        fill_two_nearest(rows, chosen[a:b], tiles, manhattan, search_scratch(tiles), out)

    run_blocks(search, len(chosen), block_rows(centers))
    return Nearest(labels, costs, runner_up)


def nearest_center(rows: Array, centers: Array, manhattan: bool = False) -> tuple[Array, Array]:
    """Each row's nearest centre (the first, in a tie) and its cost."""
    return two_nearest(rows, centers, manhattan)[:2]


def center_costs(rows: Array, centers: Array, manhattan: bool = False) -> Array:
    """The cost from every row to every centre."""
    rows, tiles = read_only(rows), as_tiles(centers, rows.dtype)
    out = np.empty((len(rows), len(tiles) * LANES), rows.dtype)

    def fill(a: int, b: int) -> None:
        scratch = np.empty((GROUP, LANES), rows.dtype), np.empty(GROUP, np.intp)
        _all_costs(rows[a:b], tiles, manhattan, *scratch, out[a:b])

    run_blocks(fill, len(rows), block_rows(centers))
    return out[:, : len(centers)]
