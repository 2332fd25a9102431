"""Search among sparse rows, through the rows that share a column with the query.

The approximate form reads only the heaviest entries of each column; how many is measured on a sample.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.sparse as sp

from m3._core.checks import Array
from m3._core.compile import inlined, kernel
from m3._core.lanes import LANES, load, maximum, splat, store, whole_lanes
from m3._core.threads import run_blocks
from m3.graph._search.recall import TARGET_RECALL, sample_rows
from m3.graph._search.shortlist import cheaper_lanes, new_shortlists, number_mask, offer, place

_FIRST_DEPTH = 256
# Candidates for each neighbour, when columns are cut short.
_SURPLUS = 4
# Expanding the square costs digits, so even the exact search ranks a few more than it needs.
_SPARE = 4

Csr = tuple[Array, Array, Array]


def _parts(matrix: sp.csr_array) -> Csr:
    return matrix.indptr, matrix.indices, matrix.data


@inlined
def _size(value: float, manhattan: bool) -> float:
    return abs(value) if manhattan else value * value


@kernel
def _search(
    columns: Csr,
    sizes: Array,
    depth: int,
    queries: Csr,
    numbers: Array,
    manhattan: bool,
    lists: Array,
    length: int,
    mask: int,
) -> None:
    starts, rows, values = columns
    query_starts, query_columns, query_values = queries
    costs = sizes.copy()
    found = np.empty(LANES)
    for q in range(len(numbers)):
        own_size = 0.0
        for entry in range(query_starts[numbers[q]], query_starts[numbers[q] + 1]):
            column, a = query_columns[entry], query_values[entry]
            own_size += _size(a, manhattan)
            for at in range(
                np.uintp(starts[column]), np.uintp(min(starts[column + 1], starts[column] + depth))
            ):
                b = values[at]
                costs[np.uintp(rows[at])] -= abs(a) + abs(b) - abs(a - b) if manhattan else 2 * a * b
        bound = np.inf
        for first in range(0, len(costs), LANES):
            totals = maximum(load(costs, first) + splat(costs, own_size), splat(costs, 0))
            store(costs, first, load(sizes, first))
            lanes = cheaper_lanes(totals, bound)
            if lanes:
                store(found, 0, totals)
                bound = offer(lists, q, length, mask, found, lanes, first)


@kernel
def _rank(
    queries: Csr,
    numbers: Array,
    rows: Csr,
    candidates: Array,
    manhattan: bool,
    spread: Array,
    indices: Array,
    costs: Array,
) -> None:
    query_starts, query_columns, query_values = queries
    starts, columns, values = rows
    for q in range(len(numbers)):
        query = numbers[q]
        own_size, own_count = 0.0, 0
        for entry in range(query_starts[query], query_starts[query + 1]):
            spread[query_columns[entry]] = query_values[entry]
            own_size += _size(query_values[entry], manhattan)
            own_count += query_values[entry] != 0
        for c in range(candidates.shape[1]):
            row = candidates[q, c]
            cost, shared_size, shared_count = 0.0, 0.0, 0
            for at in range(np.uintp(starts[row]), np.uintp(starts[row + 1])):
                a = spread[np.uintp(columns[at])]
                cost += _size(a - values[at], manhattan)
                shared_size += _size(a, manhattan)
                shared_count += a != 0
            if shared_count < own_count:  # else equal rows would be a rounding error apart
                cost += max(own_size - shared_size, 0.0)
            place(indices[query], costs[query], c, row, cost)
        for entry in range(query_starts[query], query_starts[query + 1]):
            spread[query_columns[entry]] = 0


def rank_sparse(
    queries: sp.csr_array,
    numbers: Array,
    rows: sp.csr_array,
    candidates: Array,
    manhattan: bool,
    indices: Array,
    costs: Array,
) -> None:
    """The sparse twin of `rank_dense`."""
    _rank(
        _parts(queries), numbers, _parts(rows), candidates, manhattan, np.zeros(rows.shape[1]), indices, costs
    )


@dataclass
class Postings:
    columns: Csr  # each column's entries, heaviest first if `depth` cuts them short
    sizes: Array  # each row's cost from the origin, padded with infinity
    n_rows: int
    manhattan: bool
    depth: int

    @classmethod
    def build(cls, rows: sp.csr_array, manhattan: bool) -> Self:
        n_rows = rows.shape[0]
        sizes = np.full(whole_lanes(n_rows), np.inf)
        sizes[:n_rows] = (abs(rows) if manhattan else rows.power(2)).sum(axis=1)
        return cls(_parts(rows.T.tocsr()), sizes, n_rows, manhattan, n_rows)

    def shorten(self, rows: sp.csr_array, count: int, rng: np.random.Generator) -> Self:
        """Read as little of each column as reaches the target recall on a sample."""
        starts, members, values = self.columns
        lengths = np.diff(starts)
        for column in np.flatnonzero(lengths > _FIRST_DEPTH):
            span = slice(starts[column], starts[column + 1])
            heaviest = np.argsort(-np.abs(values[span]), kind="stable")
            members[span], values[span] = members[span][heaviest], values[span][heaviest]
        sample = sample_rows(self.n_rows, rng)
        reach = self._sample_costs(rows, sample, count)[:, -1:]
        self.depth = _FIRST_DEPTH
        while 2 * self.depth < lengths.max():
            if (
                np.mean(self._sample_costs(rows, sample, count)[:, min(1, count - 1) :] <= reach)
                >= TARGET_RECALL
            ):
                return self
            self.depth *= 2
        self.depth = self.n_rows
        return self

    def _sample_costs(self, rows: sp.csr_array, sample: Array, count: int) -> Array:
        indices, costs = np.empty((self.n_rows, count), np.int32), np.empty((self.n_rows, count))

        def search(start: int, stop: int) -> None:
            candidates = self.candidates(rows, sample[start:stop], count, True)
            rank_sparse(rows, sample[start:stop], rows, candidates, self.manhattan, indices, costs)

        run_blocks(search, len(sample), 48)
        return costs[sample]

    def own_order(self) -> Array:
        return np.arange(self.n_rows, dtype=np.int32)

    def block_rows(self) -> int:
        return 256

    def candidates(self, queries: sp.csr_array, numbers: Array, count: int, own: bool) -> Array:
        length = min(self.n_rows, count + _SPARE if self.depth == self.n_rows else _SURPLUS * count)
        lists, mask = new_shortlists(len(numbers), length), number_mask(self.n_rows)
        _search(
            self.columns,
            self.sizes,
            self.depth,
            _parts(queries),
            numbers,
            self.manhattan,
            lists,
            length,
            mask,
        )
        return (lists[:, :length] & mask).astype(np.int32)
