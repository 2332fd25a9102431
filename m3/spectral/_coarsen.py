"""Small groups of strongly linked nodes, which become the nodes of a coarser graph."""

import numpy as np
import scipy.sparse as sp

from m3._core.checks import Array
from m3._core.compile import kernel

# An edge is strong if it has this share of the weight of its node's heaviest.
_STRONG = 0.35


@kernel
def _gather(starts: Array, columns: Array, values: Array, visits: Array, largest: int, groups: Array) -> int:
    count = 0
    for node in visits:
        if groups[node] >= 0:
            continue
        heaviest = 0.0
        for at in range(starts[node], starts[node + 1]):
            heaviest = max(heaviest, values[at])
        strong = free = 0
        for at in range(starts[node], starts[node + 1]):
            if values[at] >= _STRONG * heaviest:
                strong += 1
                free += groups[columns[at]] < 0
        if 2 * free < strong and free < largest - 1:
            continue  # hemmed in: it joins a neighbour's group below
        groups[node], size = count, 1
        while size < min(largest, free + 1):
            best, weight = -1, 0.0
            for at in range(starts[node], starts[node + 1]):
                if values[at] > weight and groups[columns[at]] < 0:
                    best, weight = columns[at], values[at]
            groups[best] = count
            size += 1
        count += 1
    for node in visits:
        if groups[node] < 0:
            best, weight = -1, 0.0
            for at in range(starts[node], starts[node + 1]):
                if values[at] > weight and groups[columns[at]] >= 0:
                    best, weight = groups[columns[at]], values[at]
            groups[node] = best
    for node in range(len(groups)):
        if groups[node] < 0:
            groups[node] = count
            count += 1
    return count


def aggregate(weights: sp.csr_array, largest: int, visits: Array) -> tuple[Array, int]:
    """Each node's group, and their number, for a graph without loops or zero weights.

    Each free node in `visits` takes up to ``largest − 1`` of its strongest free neighbours. A node that
    is not visited stays alone unless it is taken.
    """
    n_nodes = weights.shape[0]
    groups = np.full(n_nodes, -1, np.int32)
    visits = visits.astype(np.int32, copy=False)
    return groups, _gather(weights.indptr, weights.indices, weights.data, visits, largest, groups)
