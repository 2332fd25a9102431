"""What happens to columns before a graph is built: they may be rescaled, and reduced to principal axes."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from m3._core.checks import Array, Rows, canonical_csr
from m3._core.copying import evenly_spaced
from m3.graph._axes import Axes, principal_axes
from m3.graph._distinct import Distinct
from m3.graph._neighbors import is_mostly_zeros
from m3.graph._units import column_spreads, muting_divisors, units_differ

_SAMPLE_ROWS, _VARIANCE_ROWS = 4096, 100
# Reducing to principal axes pays only when it drops a good part of the columns.
_REDUCTION_MARGIN = 1.3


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
    """Rescale if told to, or if `rescale` is "auto" and units differ; reduce full rows to `max_columns`."""
    if not (isinstance(rescale, bool | np.bool_) or rescale == "auto"):
        raise ValueError(f"rescale must be 'auto', True or False, not {rescale!r}.")
    sparse = sp.issparse(rows)
    sample = rows[distinct.firsts if sparse else distinct.firsts[:_SAMPLE_ROWS]]
    if rescale != "auto":
        preparation = Preparation(column_spreads(sample) if rescale else None)
    elif not sparse and units_differ(sample):
        spreads = column_spreads(sample)
        preparation = Preparation(spreads * muting_divisors(sample / spreads, len(distinct.firsts)))
    else:
        preparation = Preparation()
    # The principal axes of truly sparse rows, such as texts, miss much of what sets them apart.
    if is_mostly_zeros(rows) or max_columns is None or min(sample.shape) <= _REDUCTION_MARGIN * max_columns:
        return preparation
    sample = preparation.apply(sample)
    axes = principal_axes(sample, max_columns, rng)
    return preparation if _leave_out_much(axes, sample) else preparation._replace(axes=axes)


def _leave_out_much(axes: Axes, sample: Rows) -> bool:
    """Whether most of the variance lies beyond the axes, although most of them stand out of the noise."""
    (n_rows, n_columns), some = sample.shape, evenly_spaced(sample, _VARIANCE_ROWS)
    some = some.toarray() if sp.issparse(some) else some
    rest = np.median(np.square(some - axes.mean, dtype=float).sum(axis=1)) - axes.variances.sum()
    # Marchenko and Pastur: the largest variance that equal noise in the other columns would show.
    noise = rest / (n_columns - len(axes.variances)) * (1 + np.sqrt(n_columns / n_rows)) ** 2
    return bool(rest > axes.variances.sum() and np.median(axes.variances) > noise)
