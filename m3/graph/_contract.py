"""The graph between groups of nodes. Groups of one node renumber a graph, or take a part of it."""

import numpy as np
import scipy.sparse as sp

from m3._core.checks import Array
from m3._core.compile import kernel
from m3._core.threads import run_blocks, run_each

# Each block needs a table as long as the groups, so there are only a few, and one for a small graph.
_MOST_BLOCKS, _BLOCK_EDGES = 4, 2**17


@kernel
def _list_members(groups: Array, starts: Array, member_starts: Array, members: Array, room: Array) -> None:
    """Sort the nodes by group, and add up each group's edges. `member_starts` and `room` come as zeros."""
    for node in range(len(groups)):
        if groups[node] >= 0:
            member_starts[groups[node] + 2] += 1
            room[groups[node]] += starts[node + 1] - starts[node]
    for group in range(2, len(member_starts)):
        member_starts[group] += member_starts[group - 1]
    for node in range(len(groups)):
        if groups[node] >= 0:
            members[member_starts[groups[node] + 1]] = node
            member_starts[groups[node] + 1] += 1


@kernel
def _merge_edges(
    graph: tuple[Array, Array, Array],
    groups: Array,
    member_starts: Array,
    members: Array,
    first_group: int,
    places: Array,
    merged: tuple[Array, Array, Array],
) -> int:
    starts, columns, values = graph
    counts, new_columns, new_values = merged
    filled = 0
    for group in range(first_group, first_group + len(counts)):
        row_start = filled
        for member in range(member_starts[group], member_starts[group + 1]):
            node = members[member]
            for at in range(np.uintp(starts[node]), np.uintp(starts[node + 1])):
                other = groups[np.uintp(columns[at])]
                if other == group or other < 0:
                    continue
                if places[other] < row_start:
                    places[other], new_columns[filled], new_values[filled] = filled, other, values[at]
                    filled += 1
                else:
                    new_values[places[other]] += values[at]
        counts[group - first_group] = filled - row_start
    return filled


def contract(weights: sp.csr_array, groups: Array, n_groups: int) -> sp.csr_array:
    """The summed weights between different groups, in unsorted rows. Nodes of group -1 are left out."""
    groups = groups.astype(np.int32, copy=False)
    member_starts, members = np.zeros(n_groups + 2, np.int32), np.empty(len(groups), np.int32)
    room = np.zeros(n_groups, np.int32)
    _list_members(groups, weights.indptr, member_starts, members, room)
    starts = np.zeros(n_groups + 1, np.int32)
    graph = weights.indptr, weights.indices, weights.data

    def merge_block(first: int, stop: int) -> tuple[Array, Array]:
        size = room[first:stop].sum()
        columns, values, places = np.empty(size, np.int32), np.empty(size), np.full(n_groups, -1, np.int32)
        merged = starts[first + 1 : stop + 1], columns, values
        filled = _merge_edges(graph, groups, member_starts, members, first, places, merged)
        return columns[:filled], values[:filled]

    n_blocks = min(_MOST_BLOCKS, 1 + weights.nnz // _BLOCK_EDGES)
    blocks = run_blocks(merge_block, n_groups, -(-n_groups // n_blocks))
    columns, values = run_each(np.concatenate, zip(*blocks, strict=True)) if n_blocks > 1 else blocks[0]
    return sp.csr_array((values, columns, np.cumsum(starts, out=starts)), shape=(n_groups, n_groups))


def subgraph(weights: sp.csr_array, nodes: Array) -> sp.csr_array:
    """The graph among `nodes`, numbered in that order, without loops."""
    places = np.full(weights.shape[0], -1, np.int32)
    places[nodes] = np.arange(len(nodes), dtype=np.int32)
    return contract(weights, places, len(nodes))
