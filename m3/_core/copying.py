"""Copies of large arrays on all threads: first touching fresh memory costs more than the copying."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from m3._core.checks import Array, Rows
from m3._core.threads import run_blocks

_BLOCK_VALUES = 2**18


def _block_rows(array: Array) -> int:
    return _BLOCK_VALUES * len(array) // max(1, array.size)


def copy_into(target: Array, source: Array) -> Array:
    """``target[:] = source``. Returns `target`."""
    run_blocks(lambda a, b: np.copyto(target[a:b], source[a:b]), len(target), _block_rows(target))
    return target


def copied(source: Array, dtype: Any = None) -> Array:
    """A C-contiguous copy."""
    return copy_into(np.empty(source.shape, dtype or source.dtype), source)


def evenly_spaced(rows: Rows, most: int) -> Rows:
    """A sample of at most so many rows, which needs no seed."""
    return rows[:: -(-rows.shape[0] // most)]


def take_rows(rows: Rows, numbers: Array) -> Rows:
    """``rows[numbers]``, for numbers that are in range; a dense row for -1 is unspecified."""
    if sp.issparse(rows):
        return rows[numbers]
    taken = np.empty((len(numbers), rows.shape[1]), rows.dtype)
    run_blocks(lambda a, b: rows.take(numbers[a:b], 0, taken[a:b], "clip"), len(taken), _block_rows(taken))
    return taken
