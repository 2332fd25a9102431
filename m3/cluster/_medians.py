"""Weighted column medians: the centre with the lowest Manhattan cost."""

import numpy as np
import scipy.sparse as sp

from m3._core.checks import Array, Rows


def column_medians(rows: Rows, weights: Array) -> Array:
    """Each column's weighted median; the midpoint, where a whole interval qualifies."""
    if sp.issparse(rows):
        stored = np.bincount(rows.indices, np.repeat(weights, np.diff(rows.indptr)), rows.shape[1])
        busy = np.flatnonzero(stored >= weights.sum() / 2)  # in the other columns zero has the majority
        medians = np.zeros(rows.shape[1])
        medians[busy] = column_medians(rows[:, busy].toarray(), weights)
        return medians
    columns = np.array(rows.T, order="C")
    if weights.min() == weights.max():
        columns.sort(axis=1)  # vectorised, and so faster than a partition
        return (columns[:, (len(rows) - 1) // 2] + columns[:, len(rows) // 2]) / 2
    order = columns.argsort(axis=1)
    below = weights[order].cumsum(axis=1)
    half, each = below[:, -1:] / 2, np.arange(len(columns))
    low, high = (below >= half).argmax(axis=1), (below > half).argmax(axis=1)
    return (columns[each, order[each, low]] + columns[each, order[each, high]]) / 2
