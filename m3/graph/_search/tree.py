"""Exact search among few columns: a balanced k-d tree whose leaves are tiles."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from m3._core.checks import Array
from m3._core.compile import inlined, kernel
from m3._core.distances import as_tiles, tile_costs
from m3._core.lanes import LANES, lowest_bit, store
from m3._core.threads import run_each
from m3.graph._search.shortlist import cheaper_lanes, new_shortlists, number_mask, offer

# Two tiles a leaf: scanning a tile costs less than deciding whether to.
_LEAF = 2 * LANES
# The top levels are split first, so that threads can build the subtrees below them.
_SHARED_NODES = 4
_MAX_DEPTH = 64
# A ball reaches many leaves, so it scans larger nodes whole. Room for this many points is tried first.
_BALL_LEAF, _USUAL_BALL = 4 * _LEAF, 1024


@inlined
def _select(points: Array, order: Array, column: int, low: int, high: int, middle: int) -> None:
    """Rearrange rows low..high so that none before `middle` exceeds any after it in `column`."""
    while low < high:
        pivot = points[middle, column]
        left, right = low, high
        while left <= right:
            while points[left, column] < pivot:
                left += 1
            while points[right, column] > pivot:
                right -= 1
            if left <= right:
                for j in range(points.shape[1]):
                    points[left, j], points[right, j] = points[right, j], points[left, j]
                order[left], order[right] = order[right], order[left]
                left += 1
                right -= 1
        if right < middle:
            low = left
        if middle < left:
            high = right


@kernel
def _split(points: Array, order: Array, spans: Array, boxes: Array, root: int, node_limit: int) -> None:
    """Bound and halve the nodes under `root`, level by level. Node i has children 2i and 2i + 1."""
    first, count = root, 1
    while first < node_limit:
        for node in range(first, first + count):
            start, stop = spans[node, 0], spans[node, 1]
            widest, width = 0, -1.0
            for j in range(points.shape[1]):
                low, high = np.inf, -np.inf
                for i in range(start, stop):
                    low, high = min(low, points[i, j]), max(high, points[i, j])
                boxes[node, 0, j], boxes[node, 1, j] = low, high
                if high - low > width:
                    widest, width = j, high - low
            if stop - start > _LEAF:
                middle = start + (stop - start + 2 * _LEAF - 1) // (2 * _LEAF) * _LEAF
                _select(points, order, widest, start, stop - 1, middle)
                spans[2 * node, 0], spans[2 * node, 1] = start, middle
                spans[2 * node + 1, 0], spans[2 * node + 1, 1] = middle, stop
        first, count = 2 * first, 2 * count


@inlined
def _box_cost(boxes: Array, node: int, queries: Array, query: int, manhattan: bool) -> float:
    total = 0.0
    for j in range(queries.shape[1]):
        gap = max(boxes[node, 0, j] - queries[query, j], queries[query, j] - boxes[node, 1, j], 0.0)
        total += gap if manhattan else gap * gap
    return total


@kernel
def _search(
    tiles: Array,
    spans: Array,
    boxes: Array,
    queries: Array,
    manhattan: bool,
    lists: Array,
    length: int,
    mask: int,
) -> None:
    nodes = np.empty(_MAX_DEPTH, np.intp)
    floors = np.empty(_MAX_DEPTH)
    found = np.empty(LANES)
    for query in range(len(queries)):
        bound = np.inf
        nodes[0], floors[0], pending = 1, 0.0, 1
        while pending:
            pending -= 1
            node, floor = nodes[pending], floors[pending]
            while floor < bound and spans[node, 1] - spans[node, 0] > _LEAF:
                left = _box_cost(boxes, 2 * node, queries, query, manhattan)
                right = _box_cost(boxes, 2 * node + 1, queries, query, manhattan)
                node, floor = 2 * node + (right < left), min(left, right)
                nodes[pending], floors[pending] = node ^ 1, max(left, right)
                pending += floors[pending] < bound
            if floor < bound:
                for first in range(spans[node, 0], spans[node, 1], LANES):
                    costs = tile_costs(tiles, first // LANES, queries, query, manhattan)
                    store(found, 0, costs)
                    bound = offer(lists, query, length, mask, found, cheaper_lanes(costs, bound), first)


@kernel
def _gather_balls(
    tiles: Array,
    spans: Array,
    boxes: Array,
    queries: Array,
    manhattan: bool,
    bound: float,
    counts: Array,
    members: Array,
) -> int:
    """Count each query's points that cost under `bound`, and list them while `members` has room."""
    nodes, total = np.empty(_MAX_DEPTH, np.intp), 0
    for query in range(len(queries)):
        nodes[0], pending, before = 1, 1, total
        while pending:
            pending -= 1
            node = nodes[pending]
            if _box_cost(boxes, node, queries, query, manhattan) >= bound:
                continue
            if spans[node, 1] - spans[node, 0] > _BALL_LEAF:
                nodes[pending], nodes[pending + 1] = 2 * node + 1, 2 * node
                pending += 2
                continue
            for first in range(spans[node, 0], spans[node, 1], LANES):
                lanes = cheaper_lanes(tile_costs(tiles, first // LANES, queries, query, manhattan), bound)
                while lanes:
                    if total < len(members):
                        members[total] = first + lowest_bit(lanes)
                    lanes &= lanes - 1
                    total += 1
        counts[query] = total - before
    return total


@dataclass
class Tree:
    tiles: Array
    order: Array
    spans: Array
    boxes: Array
    manhattan: bool

    @classmethod
    def build(cls, rows: Array, manhattan: bool) -> Self:
        points = np.array(rows, dtype=np.float64)
        order = np.arange(len(rows), dtype=np.int32)
        n_nodes = max(2 * _SHARED_NODES, 2 ** (((len(rows) - 1) // _LEAF).bit_length() + 1))
        spans = np.zeros((n_nodes, 2), np.int32)
        spans[1] = 0, len(rows)
        boxes = np.empty((n_nodes, 2, rows.shape[1]))
        _split(points, order, spans, boxes, 1, _SHARED_NODES)
        run_each(
            lambda root: _split(points, order, spans, boxes, root, n_nodes),
            range(_SHARED_NODES, 2 * _SHARED_NODES),
        )
        return cls(as_tiles(points), order, spans, boxes, manhattan)

    def own_order(self) -> Array:
        return self.order

    def adopt_own_order(self) -> None:
        self.order = np.arange(len(self.order), dtype=np.int32)

    def block_rows(self) -> int:
        return 2048

    def candidates(self, queries: Array, numbers: Array, count: int, own: bool) -> Array:
        points = np.asarray(queries[numbers], dtype=np.float64)
        lists, mask = new_shortlists(len(points), count), number_mask(len(self.order))
        _search(self.tiles, self.spans, self.boxes, points, self.manhattan, lists, count, mask)
        return self.order[lists[:, :count] & mask]

    def balls(self, queries: Array, bound: float) -> tuple[Array, Array]:
        """How many rows cost each query less than `bound`, and those rows, query after query."""
        points, counts = np.asarray(queries, dtype=np.float64), np.empty(len(queries), np.int32)
        total = _USUAL_BALL * len(points)
        while True:
            members = np.empty(total, np.int32)
            total = _gather_balls(
                self.tiles, self.spans, self.boxes, points, self.manhattan, bound, counts, members
            )
            if total <= len(members):
                return counts, self.order.take(members[:total])
