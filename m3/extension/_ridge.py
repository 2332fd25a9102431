"""The system ``(K + λ/w) α = targets`` of one neighbourhood, and its leave-one-out solutions."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from m3._core.checks import Array
from m3.extension._cholesky import factorize, inverse_diagonal, solve

# A row this lightly weighted has no say, and the reciprocal of a smaller weight could overflow.
_LIGHTEST = 1e-12
# Past this, a ridge is lost in the rounding of the kernel's float32 diagonal.
_LEAST_RIDGE = 1e-6


class Solution(NamedTuple):
    """α, and for each of the last rows what the others alone make of its targets."""

    coefficients: Array
    left_out: Array


def ridge_factor(kernel_matrix: Callable[[], Array], ridge: float, weights: Array) -> Array:
    """The Cholesky factor of ``K + λ/w``, in place of a new K. λ grows until float32 can resolve it."""
    diagonal = np.maximum(ridge / np.maximum(weights, _LIGHTEST), _LEAST_RIDGE)
    while diagonal.min() < np.inf:
        matrix = kernel_matrix()
        np.fill_diagonal(matrix, 1 + diagonal)
        if factorize(matrix):
            return matrix
        diagonal = np.maximum(diagonal, 10 * diagonal.min())
    raise FloatingPointError(
        "The kernel's values are not finite; the columns span too many orders of magnitude."
    )


def solve_ridge(factor: Array, targets: Array, n_left_out: int) -> Solution:
    """Solve for centred targets, leaving out each of the last `n_left_out` rows in turn.

    Without row i the solution at that row is ``target_i − α_i / (A⁻¹)_ii``, so one factor serves all.
    """
    coefficients = solve(factor, targets)
    first = len(targets) - n_left_out
    misses = coefficients[first:] / inverse_diagonal(factor, n_left_out)[:, None]
    return Solution(coefficients, targets[first:] - misses)
