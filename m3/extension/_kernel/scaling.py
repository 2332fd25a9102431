"""Column scalings. None of them looks at the labels."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from scipy.stats import rankdata

from m3._core.checks import Array, Rows
from m3._core.compile import kernel
from m3.extension._reach import column_bounds

# Ranks are interpolated between this many quantiles: one more than a power of two, for the search.
_RANK_KNOTS = 65
# The largest scaled value whose square, summed over the columns, is safe in float32.
_LARGEST = 1e15


@dataclass
class Scaling:
    """``(x − offset) · factor``, and then its signed `root`, or its rank by the `knots`.

    Sparse rows take no offset. A constant column has the factor 0.
    """

    offset: Array
    factor: Array
    root: bool = False
    #: Some values of each column, in order, and their ranks: 2 × columns × knots.
    knots: Array | None = None

    def apply(self, rows: Rows) -> Rows:
        if sp.issparse(rows):
            values = self._bend(rows.data * self.factor[rows.indices])
            return sp.csr_array((values, rows.indices, rows.indptr), shape=rows.shape)
        with np.errstate(over="ignore"):
            scaled = rows - self.offset
            scaled *= self.factor
        if self.knots is not None:
            _interpolate(scaled, *self.knots)
        return self._bend(scaled)

    def _bend(self, values: Array) -> Array:
        np.clip(values, -_LARGEST, _LARGEST, out=values)
        return np.copysign(np.sqrt(np.abs(values)), values, out=values) if self.root else values


@kernel
def _interpolate(rows: Array, knots: Array, ranks: Array) -> None:
    """`np.interp` on each column, in place. Calling that for each of many columns is slow."""
    last = knots.shape[1] - 1
    for row in range(len(rows)):
        for column in range(rows.shape[1]):
            value, at, step = max(rows[row, column], knots[column, 0]), 0, last
            while step:  # finds the last knot that is not above the value
                further = min(at + step, last)
                at = further if knots[column, further] <= value else at
                step //= 2
            rank = ranks[column, at]
            if at < last:
                share = (value - knots[column, at]) / (knots[column, at + 1] - knots[column, at])
                rank += share * (ranks[column, at + 1] - rank)
            rows[row, column] = rank


def column_variances(rows: Rows) -> Array:
    if sp.issparse(rows):
        return np.maximum(rows.power(2).mean(axis=0) - rows.mean(axis=0) ** 2, 0)
    return rows.var(axis=0)


def _reciprocal(values: Array) -> Array:
    return np.divide(1, values, out=np.zeros(len(values)), where=values > 0)


def _common_factor(spans: Array) -> Array:
    return (spans > 0) / (spans.max() or 1)


def _middle(rows: Rows, low: Array, high: Array) -> Array:
    # The mean of a constant column can round to another number.
    return np.clip(rows.mean(axis=0, dtype=np.float64), low, high)


def _unchanged(rows: Rows) -> Scaling:
    low, high = column_bounds(rows)
    return Scaling(_middle(rows, low, high), _common_factor(high - low))


def _root(rows: Rows) -> Scaling:
    low, high = column_bounds(rows)
    return Scaling(low, _common_factor(high - low), root=True)


def _range(rows: Rows) -> Scaling:
    low, high = column_bounds(rows)
    return Scaling(_middle(rows, low, high), _reciprocal(high - low))


def _standard(rows: Rows) -> Scaling:
    scaling = _range(rows)  # first, so that squares neither overflow nor vanish
    scaling.factor *= _reciprocal(np.sqrt(column_variances(scaling.apply(rows))))
    return scaling


def _rank(rows: Rows) -> Scaling:
    scaling = _unchanged(rows)
    ordered = np.sort(np.ascontiguousarray(scaling.apply(rows).T))
    picks = np.linspace(0, len(rows) - 1, _RANK_KNOTS).astype(int)
    ranks = (2 * rankdata(ordered, axis=1)[:, picks] - 1) / len(rows) - 1
    scaling.knots = np.array([ordered[:, picks], ranks], order="C")
    return scaling


SCALINGS: dict[str, Callable[[Rows], Scaling]] = {
    "none": _unchanged,
    "standard": _standard,
    "range": _range,
    "rank": _rank,
    "root": _root,
}
