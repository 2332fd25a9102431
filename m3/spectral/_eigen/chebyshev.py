"""Chebyshev-filtered block iteration: a polynomial in the operator damps all but its lowest eigenvectors."""

from typing import Protocol

import numpy as np

from m3._core.checks import Array
from m3._core.lanes import LANES, aligned_empty
from m3._core.threads import run_each
from m3.spectral._eigen.blocks import (
    Ritz,
    column_products,
    inner_products,
    lowest_in_span,
    random_block,
    sum_by_rows,
)

_LOWEST_DEGREE, _HIGHEST_DEGREE = 4, 300
_MAX_ROUNDS = 200
# Between these sizes, each thread filters 16 columns at a time, which stay in the cache throughout.
_THREADED_ROWS, _CACHED_ROWS, _PANEL_DEGREE = 1500, 150_000, 6
# A gap counts as at least this share of the spectrum's width: below it, rounding decides.
GAP_FLOOR = 1e-10


class Operator(Protocol):
    """A symmetric operator with eigenvalues from 0 to `upper_bound`."""

    upper_bound: float

    def apply(
        self,
        block: Array,
        of_product: float = 1,
        other: Array | None = None,
        of_other: float = 0,
        of_block: float = 0,
    ) -> Array:
        """``of_product·A·block + of_other·other + of_block·block``, written over `other` if given."""

    def deflate(self, block: Array) -> Array:
        """The block without its part in the eigenvectors that are already known; may overwrite it."""


def damp(operator: Operator, block: Array, spare: Array, edge: float, degree: int) -> None:
    """Shrink the part of `block` above the eigenvalue `edge`, keeping that at 0. `spare` is scratch space."""
    n_rows, width = block.shape
    if width == LANES or not _THREADED_ROWS < n_rows < _CACHED_ROWS or degree < _PANEL_DEGREE:
        _damp_together(operator, block, spare, edge, degree)
        return

    def damp_panel(first: int) -> None:
        panel, scratch = aligned_empty((2, n_rows, LANES), block.dtype)
        panel[:] = block[:, first : first + LANES]
        _damp_together(operator, panel, scratch, edge, degree)
        block[:, first : first + LANES] = panel

    run_each(damp_panel, range(0, width, LANES))


def _damp_together(operator: Operator, block: Array, spare: Array, edge: float, degree: int) -> None:
    """The two blocks take turns to hold the result, so an odd degree is rounded up."""
    middle, half_width = (operator.upper_bound + edge) / 2, (operator.upper_bound - edge) / 2
    first = ratio = half_width / middle
    before, current = block, operator.apply(block, -1 / middle, spare, of_block=1)
    for _ in range(degree + degree % 2 - 1):
        following = 1 / (2 / first - ratio)
        step = 2 * following / half_width
        before, current = current, operator.apply(current, -step, before, -ratio * following, step * middle)
        ratio = following


def rayleigh_ritz(operator: Operator, block: Array, spare: Array, rng: np.random.Generator) -> Ritz:
    """The best eigenvectors in the span of `block`, with residuals as errors. Overwrites both blocks."""
    while True:
        block = operator.deflate(block)
        images = operator.apply(block, other=spare)
        overlap, energy = inner_products([(block, block), (block, images)])
        values, rotation = lowest_in_span(overlap, energy, float(np.finfo(block.dtype).eps))
        rotation, kept = rotation.astype(block.dtype), len(values)
        if kept == block.shape[1]:
            break
        block[:, :kept] = block @ rotation  # directions lost to rounding are drawn afresh
        block[:, kept:] = random_block(len(block), block.shape[1] - kept, block.dtype, rng)

    def rotate(rows: slice) -> Array:
        block[rows], images[rows] = block[rows] @ rotation, images[rows] @ rotation
        residuals = images[rows] - block[rows] * values.astype(block.dtype)
        return column_products(residuals, residuals)

    return Ritz(values, block, images, np.sqrt(sum_by_rows(rotate, block)))


def gap_scale(values: Array, n: int, upper_bound: float) -> float:
    """What the errors of the first `n` pairs are measured against: the next eigenvalue."""
    return max(float(values[min(n, len(values) - 1)]), GAP_FLOOR * upper_bound)


def filtered_iteration(
    operator: Operator, block: Array, n: int, tol: float, rng: np.random.Generator, patience: float = np.inf
) -> Ritz:
    """Improve `block` until its first `n` pairs meet `tol`, or that would take over `patience` products."""
    upper = operator.upper_bound
    # Past this gain at eigenvalue 0, the highest wanted vectors would drown in the lowest.
    most_gain = -0.45 * np.log(np.finfo(block.dtype).eps)
    images = aligned_empty(block.shape, block.dtype)
    for rounds_left in reversed(range(_MAX_ROUNDS)):
        values, block, images, residuals = rayleigh_ritz(operator, block, images, rng)
        scale = gap_scale(values, n, upper)
        errors = residuals / scale
        if errors[:n].max() <= tol or not rounds_left:
            break
        # Above the wanted values even if all are equal, and blind to columns that are still noise.
        edge = min(np.clip(values[-1], 1.02 * scale, 2 * scale), 0.98 * upper)
        rates = np.arccosh(1 + 2 * np.maximum(edge - np.append(values[:n], 0), 1e-3 * edge) / (upper - edge))
        needed = np.max(np.log(2 * np.maximum(errors[:n], tol / 2) / tol) / rates[:n])
        if needed > patience:
            break
        degree = np.clip(min(needed, most_gain / rates[n]), _LOWEST_DEGREE, _HIGHEST_DEGREE)
        damp(operator, block, images, edge, int(np.ceil(degree)))
        patience -= degree / 2
    return Ritz(values, block, images, errors)
