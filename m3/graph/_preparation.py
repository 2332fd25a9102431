"""What happens to rows before a graph is built: copies merge, and columns may be rescaled and reduced."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from m3._core.checks import Array, Rows, canonical_csr
from m3._core.compile import inlined, kernel
from m3._core.lanes import bits_of
from m3._core.threads import run_blocks
from m3.graph._axes import Axes, principal_axes

_SAMPLE_ROWS = 4096
# Units plainly differ when the widest column spans this many times the middle one.
_UNIT_RATIO = 10
# A normal column's standard deviation, in lowest deciles of the steps between its values.
_SPREAD_PER_STEP = 5.6
# This many columns in falling order of variance are principal components, which share a unit.
_SORTED_COLUMNS = 8
# Noise shows no correlation, skew or flatness of this many standard errors; fewer rows cannot tell.
_NOISE_ERRORS, _TESTABLE_ROWS = 4.2, 150
# Reducing to principal axes pays only when it drops a good part of the columns.
_REDUCTION_MARGIN = 1.3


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


def units_differ(sample: Array) -> bool:
    """Whether some column dwarfs most others, in its range and its small steps, and they are not mere noise.

    The steps tell another unit from a column that is wide because it holds well-separated clusters.
    """
    ranges = np.ptp(sample, axis=0)
    if np.count_nonzero(ranges) < 2 or ranges.max() <= _UNIT_RATIO * ranges[ranges > 0].min():
        return False
    measured = ~_two_valued(sample)
    if measured.sum() < 2 or not _dwarfs(ranges[measured]):
        return False
    varying = sample[:, measured].astype(np.float64) - sample[0, measured]
    spreads = _spreads(varying)
    if len(spreads) >= _SORTED_COLUMNS and (np.diff(spreads[:_SORTED_COLUMNS]) < 0).all():
        return False
    steps = np.abs(np.concatenate([varying - np.roll(varying, shift, axis=0) for shift in (1, 2, 3)]))
    small_steps = np.array([np.quantile(column[column > 0], 0.1) for column in steps.T])
    if not _dwarfs(np.minimum(_SPREAD_PER_STEP * small_steps, spreads)):
        return False
    return not _is_noise(varying[:, _UNIT_RATIO * spreads <= spreads.max()])


def _two_valued(sample: Array) -> Array:
    """Which columns are constant or flags, and so have no unit."""
    return ((sample == sample.min(axis=0)) | (sample == sample.max(axis=0))).all(axis=0)


def _dwarfs(sizes: Array) -> bool:
    return bool(sizes.max() > _UNIT_RATIO * np.quantile(sizes, 0.5, method="lower"))


def _is_noise(columns: Array) -> bool:
    """Whether the columns pass for independent normal ones, which hold no clusters to bring out."""
    n_rows, n_columns = columns.shape
    if n_rows < _TESTABLE_ROWS or not n_columns:
        return False
    scores = (columns - columns.mean(axis=0)) / columns.std(axis=0)
    correlations = (scores.T @ scores / n_rows)[np.triu_indices(n_columns, 1)]
    skews, kurtoses = (scores**3).mean(axis=0), (scores**4).mean(axis=0) - 3
    # Chance makes long tails far more often than short ones, and clusters make short ones.
    departures = np.concatenate([correlations, skews / 6**0.5, np.minimum(kurtoses, 0) / 24**0.5])
    return bool(np.sqrt(n_rows) * np.abs(departures).max(initial=0) < _NOISE_ERRORS)


def _spreads(sample: Rows) -> Array:
    """Each column's standard deviation, with a dense column's outermost 1% pulled in; 1 if it is constant."""
    if sp.issparse(sample):
        spreads = np.sqrt(np.maximum(sample.power(2).mean(axis=0) - sample.mean(axis=0) ** 2, 0))
    else:
        centered = sample.astype(np.float64) - sample[0]
        spreads = np.clip(centered, *np.quantile(centered, [0.01, 0.99], axis=0)).std(axis=0)
        spreads = np.where(
            np.ptp(np.quantile(centered, [0.01, 0.99], axis=0), axis=0) > 0, spreads, centered.std(axis=0)
        )
        # By its standard deviation, a flag's gap would outweigh every measured column.
        spreads = np.where(_two_valued(sample), np.ptp(centered, axis=0), spreads)
    return np.where(spreads > 0, spreads, 1)


class Preparation(NamedTuple):
    """What each column is divided by, and the axes that rows are projected on; None for neither."""

    column_scales: Array | None = None
    axes: Axes | None = None

    def apply(self, rows: Rows) -> Rows:
        if self.column_scales is not None:
            factors = (1 / self.column_scales).astype(rows.dtype)
            rows = canonical_csr(rows * factors) if sp.issparse(rows) else rows * factors
        return rows if self.axes is None else self.axes.project(rows)


def fit_preparation(
    rows: Rows, distinct: Distinct, rescale: bool | str, max_columns: int | None, rng: np.random.Generator
) -> Preparation:
    """Rescale if told to, or if `rescale` is "auto" and units differ; reduce dense rows to `max_columns`."""
    if not (isinstance(rescale, bool | np.bool_) or rescale == "auto"):
        raise ValueError(f"rescale must be 'auto', True or False, not {rescale!r}.")
    sparse = sp.issparse(rows)
    sample = rows[distinct.firsts if sparse else distinct.firsts[:_SAMPLE_ROWS]]
    if rescale == "auto":
        rescale = not sparse and units_differ(sample)
    preparation = Preparation(_spreads(sample) if rescale else None)
    if sparse or max_columns is None or min(sample.shape) <= _REDUCTION_MARGIN * max_columns:
        return preparation
    return preparation._replace(axes=principal_axes(preparation.apply(sample), max_columns, rng))
