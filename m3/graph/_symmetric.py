"""From each row's choice of neighbours to an undirected graph."""

import numpy as np
import scipy.sparse as sp

from m3._core.checks import Array
from m3._core.compile import kernel
from m3._core.threads import run_blocks


@kernel
def _find_mutual(chosen: Array, mutual: Array, first: int, stop: int) -> None:
    for row in range(first, stop):
        for at in range(chosen.shape[1]):
            other, matches = np.uintp(chosen[row, at]), 0
            for theirs in range(chosen.shape[1]):
                matches += chosen[other, theirs] == row
            mutual[row, at] = matches


@kernel
def _count_unreturned(chosen: Array, mutual: Array, counts: Array) -> None:
    for row in range(len(chosen)):
        for at in range(chosen.shape[1]):
            counts[np.uintp(chosen[row, at])] += 1 - mutual[row, at]


@kernel
def _fill_rows(
    chosen: Array,
    weights: Array,
    mutual: Array,
    one_way: float,
    graph: tuple[Array, Array, Array],
    cursors: Array,
    first: int,
    stop: int,
) -> None:
    """Rows first..stop: each row's own choices, then the rows that chose it in vain."""
    starts, columns, values = graph
    for row in range(len(chosen)):
        for at in range(chosen.shape[1]):
            other = chosen[row, at]
            if first <= row < stop:
                columns[starts[row] + at] = other
                values[starts[row] + at] = weights[row, at] * (1.0 if mutual[row, at] else one_way)
            if first <= other < stop and not mutual[row, at]:
                columns[cursors[other]], values[cursors[other]] = row, weights[row, at] * one_way
                cursors[other] += 1


def symmetric_graph(directed: sp.csr_array, one_way: float) -> sp.csr_array:
    """The graph, in unsorted rows, of equally long lists whose weights agree where two rows chose each other.

    An edge that only one end chose weighs `one_way` times as much.
    """
    n_rows = directed.shape[0]
    chosen, weights = directed.indices.reshape(n_rows, -1), directed.data.reshape(n_rows, -1)
    mutual, starts = np.empty(chosen.shape, np.uint8), np.full(n_rows + 1, chosen.shape[1], np.int32)
    run_blocks(lambda a, b: _find_mutual(chosen, mutual, a, b), n_rows, 4096)
    _count_unreturned(chosen, mutual, starts[1:])
    starts[0] = 0
    graph = np.cumsum(starts, out=starts), np.empty(starts[-1], np.int32), np.empty(starts[-1])
    cursors = starts[:-1] + np.int32(chosen.shape[1])
    # Every block reads all the lists, so there are only two.
    half = max(4096, -(-n_rows // 2))
    run_blocks(
        lambda a, b: _fill_rows(chosen, weights, mutual, float(one_way), graph, cursors, a, b), n_rows, half
    )
    undirected = sp.csr_array(graph[::-1], shape=directed.shape)
    if not one_way:
        undirected.eliminate_zeros()
    return undirected
