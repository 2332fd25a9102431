"""Equal rows, found by hashing, and an order of the others that ignores how they were shuffled."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from m3._core.checks import Array, Rows
from m3._core.compile import inlined, kernel
from m3._core.lanes import bits_of
from m3._core.threads import run_blocks


class Distinct(NamedTuple):
    """A row number for each distinct row, in an order that ignores the rows' own; each row's place in it."""

    firsts: Array
    places: Array


@inlined
def _scrambled(value: float, key: int) -> int:
    bits = bits_of(value + 0.0) if value else 0
    mixed = (bits ^ (bits >> 32)) * key
    return mixed ^ (mixed >> 29)


@kernel
def _hash_dense(rows: Array, keys: Array, hashes: Array) -> None:
    for row in range(len(rows)):
        total = 0
        for column in range(rows.shape[1]):
            total += _scrambled(rows[row, column], keys[column])
        hashes[row] = total


@kernel
def _hash_sparse(starts: Array, columns: Array, values: Array, keys: Array, hashes: Array) -> None:
    for row in range(len(hashes)):
        hashes[row] = 0
        for at in range(starts[row], starts[row + 1]):
            hashes[row] += _scrambled(values[at], keys[columns[at]])


def row_hashes(rows: Rows) -> Array:
    """An int64 for each row, equal for equal rows."""
    n_rows, n_columns = rows.shape
    keys, hashes = np.random.default_rng(0).integers(2**63, size=n_columns) | 1, np.empty(n_rows, np.int64)
    if sp.issparse(rows):
        _hash_sparse(rows.indptr, rows.indices, rows.data, keys, hashes)
    else:
        run_blocks(lambda a, b: _hash_dense(rows[a:b], keys, hashes[a:b]), n_rows, 2**19 // n_columns)
    return hashes


def distinct_rows(rows: Rows) -> Distinct:
    hashes = row_hashes(rows)
    order = np.argsort(hashes)
    is_new = np.diff(hashes[order], prepend=~hashes[order[0]]) != 0
    suspects = np.flatnonzero(~is_new)
    if len(suspects):  # equal hashes do not prove equal rows
        is_new[suspects] = (rows[order[suspects]] != rows[order[suspects - 1]]).sum(axis=1) > 0
    places = np.empty(len(order), np.int32)
    places[order] = np.cumsum(is_new) - 1
    return Distinct(order[is_new], places)


def outward(rows: Array, distinct: Distinct) -> Distinct:
    """The distinct rows by distance from their mean: an order that units, rotations and shuffles all keep."""
    centered = rows[distinct.firsts].astype(np.float64)
    centered -= centered.mean(axis=0)
    order = np.argsort(np.einsum("ij,ij->i", centered, centered), kind="stable")
    return Distinct(distinct.firsts[order], np.argsort(order).astype(np.int32)[distinct.places])
