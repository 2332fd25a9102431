"""Weighted column medians: the centres with the lowest Manhattan cost.

Each column is sorted once. After that, one sweep down it gives the medians of all the clusters.
Zeros are not stored, so sparse and dense rows share the code, and mostly blank images are quick.
"""

import numpy as np
import scipy.sparse as sp

from m3._core.checks import Array, Rows
from m3._core.compile import inlined, kernel
from m3._core.threads import run_blocks

# Stored values in a block of columns: enough to hide the cost of handing it to a thread.
_BLOCK_VALUES = 2**19


@inlined
def _pass_value(value: float, weight: float, cluster: int, to_half: Array, medians: Array) -> None:
    """The values that reach and that pass half of a cluster's weight each give half of its median."""
    before = to_half[cluster]
    after = to_half[cluster] = before - weight
    if before >= 0 >= after:
        medians[cluster] += value * (0.5 * (before > 0) + 0.5 * (after < 0))


@kernel
def _sweep(
    starts: Array, owners: Array, values: Array, labels: Array, weights: Array, totals: Array, out: Array
) -> None:
    to_half, zeros = np.empty_like(totals), np.empty_like(totals)
    for j in range(len(out)):
        medians, at, stop = out[j], starts[j], starts[j + 1]
        for c in range(len(totals)):
            to_half[c], zeros[c] = totals[c] / 2, totals[c]
        has_zeros = stop - at < len(labels)
        for entry in range(at, stop if has_zeros else at):
            zeros[labels[owners[entry]]] -= weights[owners[entry]]
        while at < stop and values[at] < 0:
            _pass_value(values[at], weights[owners[at]], labels[owners[at]], to_half, medians)
            at += 1
        for c in range(len(totals) if has_zeros else 0):
            to_half[c] -= max(zeros[c], 0)
        for entry in range(at, stop):
            _pass_value(values[entry], weights[owners[entry]], labels[owners[entry]], to_half, medians)


class SortedColumns:
    """Each column's values other than zero, in rising order, with the rows that own them."""

    def __init__(self, rows: Rows) -> None:
        columns = sp.csc_array(rows)
        self.starts, self.values = columns.indptr.astype(np.intp), columns.data
        self.owners = columns.indices.astype(np.uint32)
        self.n_columns = rows.shape[1]
        self.block_columns = _BLOCK_VALUES * self.n_columns // max(1, columns.nnz)
        run_blocks(self._sort, self.n_columns, self.block_columns)

    def _sort(self, first: int, last: int) -> None:
        for start, stop in zip(self.starts[first:last], self.starts[first + 1 : last + 1], strict=True):
            order = start + self.values[start:stop].argsort()
            self.values[start:stop], self.owners[start:stop] = self.values[order], self.owners[order]

    def medians(self, labels: Array, weights: Array, n_clusters: int) -> Array:
        """Each cluster's weighted medians; the midpoint, where a whole interval qualifies."""
        totals, out = np.bincount(labels, weights, n_clusters), np.zeros((self.n_columns, n_clusters))
        run_blocks(
            lambda a, b: _sweep(self.starts[a:], self.owners, self.values, labels, weights, totals, out[a:b]),
            self.n_columns,
            self.block_columns,
        )
        return np.ascontiguousarray(out.T)
