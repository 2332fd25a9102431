"""Cholesky factors in float32, in place. SciPy's own wrappers hold the GIL, so LAPACK is called directly."""

import ctypes
from functools import cache
from typing import Any

import numpy as np
from numba.extending import get_cython_function_address

from m3._core.checks import Array

# Solving for this many unit vectors at a time is two to three times faster than LAPACK's own inverse.
_PANEL = 64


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


def factorize(matrix: Array) -> bool:
    """Overwrite the upper triangle of A with U, where A = UᵀU. False if A is not positive definite."""
    return _lapack("spotrf", b"L", len(matrix), matrix, len(matrix)) == 0


def solve(factor: Array, right_sides: Array) -> Array:
    """A⁻¹ times the columns of `right_sides`."""
    solution = np.array(right_sides, np.float32, order="F")
    size = len(factor)
    _lapack("spotrs", b"L", size, solution.shape[1], factor, size, solution, size)
    return solution


def inverse_diagonal(factor: Array, n_last: int) -> Array:
    """The last entries of the diagonal of A⁻¹. Each needs only the part of the factor that follows it."""
    size, parts = len(factor), []
    for first in range(size - n_last, size, _PANEL):
        length = size - first
        panel = np.eye(min(_PANEL, length), length, dtype=np.float32)
        _lapack("strtrs", b"L", b"N", b"N", length, len(panel), factor[first:, first:], size, panel, length)
        parts.append(np.einsum("ij,ij->i", panel, panel))
    return np.concatenate(parts) if parts else np.empty(0, np.float32)
