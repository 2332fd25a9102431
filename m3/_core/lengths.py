"""The lengths of dense or sparse rows, and rows of length 1."""

import numpy as np
import scipy.sparse as sp

from m3._core.checks import Array, Rows

#: Values within these powers of two can be squared and summed in float32 with room to spare.
SAFE_SIZES = 2.0**-20, 2.0**40


def row_lengths(rows: Rows) -> Array:
    """The Euclidean length of each row."""
    return np.sqrt(rows.power(2).sum(axis=1) if sp.issparse(rows) else np.einsum("ij,ij->i", rows, rows))


def unit_rows(rows: Rows) -> Rows:
    """A copy with rows of length 1. Rows of zeros stay so.

    scikit-learn's `normalize` leaves very short rows as they are, and turns very long ones into zeros.
    """
    with np.errstate(over="ignore"):
        lengths = row_lengths(rows)
    extreme = ~((lengths > SAFE_SIZES[0]) & (lengths < SAFE_SIZES[1]))
    if extreme.any():  # their squares may have left the range of the floats
        sizes, peaks = np.ones_like(lengths), abs(rows[extreme]).max(axis=1)
        sizes[extreme] = peaks.toarray().ravel() if sp.issparse(peaks) else peaks
        rows = _divide_rows(rows, sizes)
        lengths = row_lengths(rows)
    return _divide_rows(rows, lengths)


def _divide_rows(rows: Rows, divisors: Array) -> Rows:
    divisors = np.where(divisors > 0, divisors, 1)
    if not sp.issparse(rows):
        return rows / divisors[:, None]
    values = rows.data / np.repeat(divisors, np.diff(rows.indptr))
    return sp.csr_array((values, rows.indices, rows.indptr), shape=rows.shape)
