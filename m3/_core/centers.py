"""The nearest centre of each dense row: shared by k-means and the cells of the neighbour search."""

import numpy as np

from m3._core.checks import Array
from m3._core.compile import kernel
from m3._core.distances import GROUP, as_tiles, group_costs
from m3._core.lanes import LANES, at_most, lane_min, load, lowest_bit, splat
from m3._core.threads import run_blocks

# Row-by-centre-by-column steps in a block: long enough to hide the cost of handing it to a thread.
_BLOCK_WORK = 2**24


@kernel
def _nearest_center(rows: Array, tiles: Array, manhattan: bool, labels: Array, costs: Array) -> None:
    group = np.empty(GROUP, np.intp)
    found = np.empty((GROUP, LANES), tiles.dtype)
    for first in range(0, len(rows), GROUP):
        for g in range(GROUP):
            group[g] = min(first + g, len(rows) - 1)
        for tile in range(len(tiles)):
            group_costs(tiles, tile, rows, group, manhattan, found)
            for g in range(GROUP):
                lanes = load(found, g * LANES)
                lowest = lane_min(lanes)
                if lowest < costs[group[g]]:
                    costs[group[g]] = lowest
                    labels[group[g]] = tile * LANES + lowest_bit(at_most(lanes, splat(lanes, lowest)))


def nearest_center(rows: Array, centers: Array, manhattan: bool = False) -> tuple[Array, Array]:
    """Each row's nearest centre (the first, in a tie) and its cost."""
    tiles = as_tiles(centers, rows.dtype)
    labels = np.zeros(len(rows), np.int32)
    costs = np.full(len(rows), np.inf, rows.dtype)
    run_blocks(
        lambda a, b: _nearest_center(rows[a:b], tiles, manhattan, labels[a:b], costs[a:b]),
        len(rows),
        max(GROUP * LANES, _BLOCK_WORK // tiles.size),
    )
    return labels, costs
