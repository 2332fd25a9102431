"""How far the training rows reach. Well past that, an image fades to the mean."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.sparse as sp

from m3._core.checks import Array, Rows
from m3._core.threads import run_blocks

_BLOCK_VALUES = 2**18


def column_bounds(rows: Rows) -> tuple[Array, Array]:
    """Each column's lowest and highest value."""
    low, high = rows.min(axis=0), rows.max(axis=0)
    if sp.issparse(rows):
        low, high = low.toarray().ravel(), high.toarray().ravel()
    return low.astype(np.float64), high.astype(np.float64)


@dataclass
class Reach:
    """The box around the training rows, and the unit in which each column's overshoot is measured."""

    low: Array
    high: Array
    units: Array

    @classmethod
    def of(cls, rows: Rows) -> Self:
        low, high = column_bounds(rows)
        spans = high - low
        varying = spans[spans > 0]
        # A column that hardly varied, such as a pixel near an image's edge, has not shown its range.
        floor = np.median(varying) if len(varying) else 0
        return cls(low, high, np.where(spans > 0, np.maximum(spans, floor) * np.sqrt(len(varying)), np.inf))

    def familiarity(self, rows: Rows) -> Array:
        """1 up to a box's length outside the box, and falling as the fourth power of distance from there."""
        block_rows = 4096 if sp.issparse(rows) else _BLOCK_VALUES // rows.shape[1]
        with np.errstate(over="ignore"):
            squares = run_blocks(lambda a, b: self._squared_overshoot(rows[a:b]), rows.shape[0], block_rows)
        return np.maximum(np.concatenate(squares), 1) ** -2

    def _squared_overshoot(self, rows: Rows) -> Array:
        values, columns = (rows.data, rows.indices) if sp.issparse(rows) else (rows, slice(None))
        beyond = (values - np.clip(values, self.low[columns], self.high[columns])) / self.units[columns]
        if sp.issparse(rows):
            return sp.csr_array((beyond**2, columns, rows.indptr), shape=rows.shape).sum(axis=1)
        return np.einsum("ij,ij->i", beyond, beyond)
