"""A query's best candidates so far, kept sorted without a single branch.

An entry is one int64: the bits of the cost, whose lowest few are replaced by the candidate's number.
"""

import numpy as np

from m3._core.checks import Array
from m3._core.compile import inlined, kernel
from m3._core.distances import pair_cost
from m3._core.lanes import (
    LANES,
    at_most,
    bits_of,
    from_bits,
    load,
    lowest_bit,
    maximum,
    minimum,
    shift_in,
    splat,
    store,
    whole_lanes,
)

#: The entry of a place not yet filled: the bits of infinity.
VACANT = int(np.float64(np.inf).view(np.int64))
_ALL_LANES = 2**LANES - 1


def new_shortlists(n_queries: int, length: int) -> Array:
    return np.full((n_queries, whole_lanes(length)), VACANT, np.int64)


def number_mask(n_candidates: int) -> int:
    """The bits of an entry that hold the candidate's number."""
    return 2 ** int(n_candidates).bit_length() - 1


@inlined
def cheaper_lanes(costs: Array, bound: float) -> int:
    """A mask of the lanes whose cost is below `bound`."""
    return at_most(splat(costs, bound), costs) ^ _ALL_LANES


@inlined
def offer(lists: Array, query: int, length: int, mask: int, costs: Array, lanes: int, first: int) -> float:
    """Enter candidates ``first + lane`` for the set bits of `lanes`. Returns the cost now to beat."""
    start = query * lists.shape[1]
    while lanes:
        lane = lowest_bit(lanes)
        lanes &= lanes - 1
        entry = splat(lists, (bits_of(costs[lane]) & ~mask) | (first + lane))
        before = splat(lists, 0)
        for offset in range(start, start + lists.shape[1], LANES):
            held = load(lists, offset)
            store(lists, offset, maximum(shift_in(before, held), minimum(held, entry)))
            before = held
    return from_bits(lists[query, length - 1] & ~mask)


@inlined
def place(indices: Array, costs: Array, filled: int, index: int, cost: float) -> None:
    """Insert into one query's results, of which `filled` are in use, by cost and then by row number."""
    spot = min(filled, len(costs))
    while spot > 0 and (costs[spot - 1] > cost or (costs[spot - 1] == cost and indices[spot - 1] > index)):
        if spot < len(costs):
            costs[spot], indices[spot] = costs[spot - 1], indices[spot - 1]
        spot -= 1
    if spot < len(costs):
        costs[spot], indices[spot] = cost, index


@kernel
def rank_dense(
    queries: Array,
    numbers: Array,
    rows: Array,
    candidates: Array,
    manhattan: bool,
    indices: Array,
    costs: Array,
) -> None:
    """For the queries with these `numbers`, keep the best of their `candidates` by exact cost."""
    for q in range(len(numbers)):
        query = numbers[q]
        for c in range(candidates.shape[1]):
            row = candidates[q, c]
            place(indices[query], costs[query], c, row, pair_cost(queries, query, rows, row, manhattan))
