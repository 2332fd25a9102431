"""Kernels of the form ``exp(−gap / width)``, which differ in how they measure the gap between two rows."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from sklearn.utils.extmath import row_norms, safe_sparse_dot

from m3._core.centers import center_costs
from m3._core.checks import Array, Rows


class Gap(NamedTuple):
    """The sum over columns of absolute or squared differences, and whether its root is taken."""

    manhattan: bool
    root: bool


KERNELS = {
    "rbf": Gap(manhattan=False, root=False),
    "exponential": Gap(manhattan=False, root=True),
    "laplacian": Gap(manhattan=True, root=False),
}

# exp(−20) vanishes beside 1 in float32. Smaller values would only breed slow subnormal numbers.
_LOWEST_EXPONENT = np.float32(-20)
# The reciprocal of a width below this would overflow.
_LEAST_GAP = 1e-24
# A median is read off the pairs of about this many rows.
_MEDIAN_ROWS = 96
# A panel of this many columns stays in the cache from its gaps to its kernel values.
_PANEL_COLUMNS = 128


def gaps(rows: Rows, others: Rows, kernel: str) -> Array:
    """The float32 gap from each row to each of `others`. Sparse rows have no Manhattan gap."""
    gap = KERNELS[kernel]
    if sp.issparse(rows):
        costs = safe_sparse_dot(rows, others.T.tocsr(), dense_output=True)
        costs *= -2
        costs += row_norms(rows, squared=True)[:, None]
        costs += row_norms(others, squared=True)
        costs = np.maximum(costs, 0, dtype=np.float32, order="C")
    else:
        costs = center_costs(rows, others, gap.manhattan)
    return np.sqrt(costs, out=costs) if gap.root else costs


def typical_gap(features: Rows, kernel: str) -> float:
    """The median gap between different rows, which is the unit of a width; 1 if all are alike."""
    some = features[:: 1 + features.shape[0] // _MEDIAN_ROWS].copy()
    table = gaps(some, some, kernel)
    positive = np.sort(table[table > _LEAST_GAP])
    return float(positive[len(positive) // 2]) if positive.size else 1.0


def relative_gaps(features: Rows, kernel: str) -> Array:
    """The gaps between all pairs of rows, in typical gaps."""
    with np.errstate(over="ignore"):
        return gaps(features, features, kernel) / typical_gap(features, kernel)


def similarities(table: Array, width: float) -> Array:
    """The kernel's values, from a table of gaps."""
    with np.errstate(over="ignore"):
        exponents = table * np.float32(-1 / width)
    if exponents.min() < _LOWEST_EXPONENT:
        np.maximum(exponents, _LOWEST_EXPONENT, out=exponents)
    return np.exp(exponents, out=exponents)


def upper_similarities(features: Rows, kernel: str, width: float) -> Array:
    """The kernel between all pairs of rows. Only the upper triangle is filled in, for half the work."""
    size = features.shape[0]
    matrix = np.empty((size, size), np.float32)
    for start in range(0, size, _PANEL_COLUMNS):
        stop = start + _PANEL_COLUMNS
        matrix[:stop, start:stop] = similarities(gaps(features[:stop], features[start:stop], kernel), width)
    return matrix
