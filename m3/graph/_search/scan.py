"""Search by comparing queries with whole cells of points. With one cell, that is exhaustive and exact."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from m3._core.checks import Array
from m3._core.compile import kernel
from m3._core.distances import GROUP, as_tiles, group_costs
from m3._core.lanes import LANES, from_bits, load
from m3._core.threads import run_blocks
from m3.graph._search.shortlist import cheaper_lanes, new_shortlists, number_mask, offer

# A block of queries stays in the second-level cache while the tiles stream past it.
_QUERY_BLOCK_BYTES = 2**18
_TABLE_BLOCK = 2**16


@kernel
def _visitors(visits: Array, starts: Array, visitors: Array) -> None:
    """Turn each query's cells (-1 for none) into each cell's queries. `starts` comes as zeros."""
    for query in range(visits.shape[0]):
        for v in range(visits.shape[1]):
            starts[visits[query, v] + 2] += visits[query, v] >= 0
    for cell in range(2, len(starts)):
        starts[cell] += starts[cell - 1]
    for query in range(visits.shape[0]):
        for v in range(visits.shape[1]):
            cell = visits[query, v]
            if cell >= 0:
                visitors[starts[cell + 1]] = query
                starts[cell + 1] += 1


@kernel
def _scan(
    tiles: Array,
    cell_tiles: Array,
    queries: Array,
    starts: Array,
    visitors: Array,
    manhattan: bool,
    lists: Array,
    length: int,
    mask: int,
) -> None:
    group = np.empty(GROUP, np.intp)
    found = np.empty((GROUP, LANES), tiles.dtype)
    bounds = np.empty(len(queries), tiles.dtype)
    for query in range(len(queries)):
        bounds[query] = from_bits(lists[query, length - 1] & ~mask)
    for cell in range(len(cell_tiles) - 1):
        start, stop = starts[cell], starts[cell + 1]
        for tile in range(cell_tiles[cell], cell_tiles[cell + 1] if stop > start else 0):
            for first in range(start, stop, GROUP):
                for g in range(GROUP):
                    group[g] = visitors[min(first + g, stop - 1)]
                group_costs(tiles, tile, queries, group, manhattan, found)
                for g in range(min(GROUP, stop - first)):
                    query = group[g]
                    lanes = cheaper_lanes(load(found, g * LANES), bounds[query])
                    if lanes:
                        bounds[query] = offer(lists, query, length, mask, found[g], lanes, tile * LANES)


def scan_cells(
    tiles: Array, cell_tiles: Array, queries: Array, visits: Array, manhattan: bool, lists: Array, length: int
) -> None:
    """Improve each query's shortlist with the points of the cells that it `visits`."""
    starts = np.zeros(len(cell_tiles) + 1, np.intp)
    visitors = np.empty(visits.size, np.int32)
    _visitors(np.ascontiguousarray(visits, dtype=np.int32), starts, visitors)
    _scan(tiles, cell_tiles, queries, starts, visitors, manhattan, lists, length, slot_mask(tiles))


def scan_all(tiles: Array, queries: Array, manhattan: bool, length: int) -> Array:
    """Each query's shortlist among all the points."""
    lists = new_shortlists(len(queries), length)
    everyone = np.arange(len(queries), dtype=np.int32)
    one_cell, starts = np.array([0, len(tiles)]), np.array([0, len(queries)])
    _scan(tiles, one_cell, queries, starts, everyone, manhattan, lists, length, slot_mask(tiles))
    return lists[:, :length]


@kernel
def _all_costs(tiles: Array, queries: Array, manhattan: bool, costs: Array) -> None:
    group = np.empty(GROUP, np.intp)
    found = np.empty((GROUP, LANES), tiles.dtype)
    for tile in range(len(tiles)):
        for first in range(0, len(queries), GROUP):
            for g in range(GROUP):
                group[g] = min(first + g, len(queries) - 1)
            group_costs(tiles, tile, queries, group, manhattan, found)
            for g in range(GROUP):
                for lane in range(min(LANES, costs.shape[1] - tile * LANES)):
                    costs[group[g], tile * LANES + lane] = found[g, lane]


def all_costs(tiles: Array, n_points: int, queries: Array, manhattan: bool) -> Array:
    """The float64 table of costs from each query to each point."""
    costs = np.empty((len(queries), n_points))
    step = GROUP * max(4, _TABLE_BLOCK // n_points // GROUP)
    run_blocks(lambda a, b: _all_costs(tiles, queries[a:b], manhattan, costs[a:b]), len(queries), step)
    return costs


def slot_mask(tiles: Array) -> int:
    """The bits of a shortlist entry that hold a position in `tiles`."""
    return number_mask(len(tiles) * LANES)


@dataclass
class Exhaustive:
    tiles: Array
    n_rows: int
    manhattan: bool

    @classmethod
    def build(cls, rows: Array, manhattan: bool) -> Self:
        return cls(as_tiles(rows), len(rows), manhattan)

    def own_order(self) -> Array:
        return np.arange(self.n_rows, dtype=np.int32)

    def block_rows(self) -> int:
        fitting = _QUERY_BLOCK_BYTES // (self.tiles.shape[1] * self.tiles.itemsize)
        return GROUP * int(np.clip(fitting // GROUP, 4, 40))

    def candidates(self, queries: Array, numbers: Array, count: int, own: bool) -> Array:
        lists = scan_all(self.tiles, queries[numbers], self.manhattan, count)
        return (lists & slot_mask(self.tiles)).astype(np.int32)
