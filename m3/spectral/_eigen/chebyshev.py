"""Chebyshev-filtered block iteration: a polynomial in the operator damps all but its lowest eigenvectors."""

from typing import Protocol

import numpy as np

from m3._core.checks import Array
from m3.spectral._eigen.blocks import (
    Ritz,
    column_products,
    inner_products,
    lowest_in_span,
    mix,
    random_block,
    residual_block,
)

_LOWEST_DEGREE, _HIGHEST_DEGREE = 4, 300
_MAX_ROUNDS = 200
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
        """``of_product·A·block + of_other·other + of_block·block``; may overwrite `other`."""

    def deflate(self, block: Array) -> Array:
        """The block without its part in the eigenvectors that are already known; may overwrite it."""


def damp(operator: Operator, block: Array, edge: float, degree: int) -> Array:
    """Shrink the part of `block` above the eigenvalue `edge`, keeping that at 0. Overwrites `block`."""
    middle, half_width = (operator.upper_bound + edge) / 2, (operator.upper_bound - edge) / 2
    first = ratio = half_width / middle
    before, current = block, operator.apply(block, -1 / middle, of_block=1)
    for _ in range(degree - 1):
        following = 1 / (2 / first - ratio)
        step = 2 * following / half_width
        before, current = current, operator.apply(current, -step, before, -ratio * following, step * middle)
        ratio = following
    return current


def rayleigh_ritz(operator: Operator, block: Array, rng: np.random.Generator) -> Ritz:
    """The best eigenvectors in the span of `block`. Directions lost to rounding are drawn afresh."""
    width, precision = block.shape[1], float(np.finfo(block.dtype).eps)
    while True:
        block = operator.deflate(block)
        overlap, energy = inner_products([(block, block), (block, operator.apply(block))])
        values, rotation = lowest_in_span(overlap, energy, precision)
        block = mix([block], [rotation])
        if len(values) == width:
            break
        block = np.hstack([block, random_block(len(block), width - len(values), block.dtype, rng)])
    residuals = residual_block(block, operator.apply(block), values)
    return Ritz(values, block, np.sqrt(column_products(residuals, residuals)))


def gap_scale(values: Array, n: int, upper_bound: float) -> float:
    """What the errors of the first `n` pairs are measured against: the size of the eigenvalues next to them."""
    return max(float(values[min(n, len(values) - 1)]), GAP_FLOOR * upper_bound)


def filtered_iteration(
    operator: Operator, block: Array, n: int, tol: float, rng: np.random.Generator, patience: float = np.inf
) -> Ritz:
    """Improve `block` until its first `n` pairs meet `tol`, or that would take over `patience` products."""
    upper = operator.upper_bound
    # Past this gain at eigenvalue 0, the highest wanted vectors would drown in the lowest.
    most_gain = -0.45 * np.log(np.finfo(block.dtype).eps)
    for _ in range(_MAX_ROUNDS):
        values, block, residuals = rayleigh_ritz(operator, block, rng)
        scale = gap_scale(values, n, upper)
        errors = residuals / scale
        if errors[:n].max() <= tol:
            break
        # Above the wanted values even if the whole block shares one.
        edge = min(max(values[-1], 1.02 * scale), 0.98 * upper)
        rates = np.arccosh(1 + 2 * np.maximum(edge - np.append(values[:n], 0), 1e-3 * edge) / (upper - edge))
        needed = np.max(np.log(2 * np.maximum(errors[:n], tol / 2) / tol) / rates[:n])
        if needed * (rates[n - 1] / rates[n]) > patience:
            break
        degree = np.clip(min(needed, most_gain / rates[n]), _LOWEST_DEGREE, _HIGHEST_DEGREE)
        block = damp(operator, block, edge, int(np.ceil(degree)))
    else:
        values, block, _ = rayleigh_ritz(operator, block, rng)
    return Ritz(values, block, errors)
