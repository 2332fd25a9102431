"""The system ``(K + λ/w) α = targets`` of one neighbourhood, and its leave-one-out solutions.

Factors are float32, and made in place. SciPy's wrappers hold the GIL, so LAPACK is called directly.
"""

import ctypes
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numba.extending import get_cython_function_address

from m3._core.checks import Array

# A row this lightly weighted has no say, and the reciprocal of a smaller weight could overflow.
_LIGHTEST = 1e-12
# Past this, a ridge is lost in the rounding of the kernel's float32 diagonal.
_LEAST_RIDGE = 1e-6
# Solving for this many unit vectors at a time is two to three times faster than LAPACK's own inverse.
_PANEL = 64


class Solution(NamedTuple):
    """α, and for each of the last rows what the others alone make of its targets."""

    coefficients: Array
    left_out: Array


def ridge_factor(kernel_matrix: Callable[[], Array], ridge: float, weights: Array) -> Array:
    """U, where ``UᵀU = K + λ/w``, in a new K's upper triangle. λ grows until float32 can resolve it."""
    diagonal = np.maximum(ridge / np.maximum(weights, _LIGHTEST), _LEAST_RIDGE)
    while diagonal.min() < np.inf:
        matrix = kernel_matrix()
        np.fill_diagonal(matrix, 1 + diagonal)
        if _lapack("spotrf", b"L", len(matrix), matrix, len(matrix)) == 0:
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
    misses = coefficients[first:] / _inverse_diagonal(factor, n_left_out)[:, None]
    return Solution(coefficients, targets[first:] - misses)


def solve(factor: Array, right_sides: Array) -> Array:
    """A⁻¹ times the columns of `right_sides`."""
    solution = np.array(right_sides, np.float32, order="F")
    size = len(factor)
    _lapack("spotrs", b"L", size, solution.shape[1], factor, size, solution, size)
    return solution


def _inverse_diagonal(factor: Array, n_last: int) -> Array:
    """The last entries of the diagonal of A⁻¹. Each needs only the part of the factor that follows it."""
    size, parts = len(factor), []
    for first in range(size - n_last, size, _PANEL):
        length = size - first
        panel = np.eye(min(_PANEL, length), length, dtype=np.float32)
        _lapack("strtrs", b"L", b"N", b"N", length, len(panel), factor[first:, first:], size, panel, length)
        parts.append(np.einsum("ij,ij->i", panel, panel))
    return np.concatenate(parts) if parts else np.empty(0, np.float32)


@cache
def _routine(name: str, n_arguments: int) -> Any:
    address = get_cython_function_address("scipy.linalg.cython_lapack", name)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * n_arguments)(address)


def _lapack(name: str, *arguments: bytes | int | Array) -> int:
    """Call a routine, to which a C-ordered array is its transpose. Returns its status."""
    status = ctypes.c_int()
    pointers = [
        ctypes.byref(ctypes.c_int(value)) if isinstance(value, int) else
        value if isinstance(value, bytes) else value.ctypes.data
        for value in arguments
    ]  # fmt: skip
    _routine(name, len(arguments) + 1)(*pointers, ctypes.byref(status))
    return status.value
