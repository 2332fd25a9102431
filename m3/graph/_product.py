"""A sparse matrix times a dense block, fused with the sums that iterative solvers put around it."""

import numpy as np
import scipy.sparse as sp

from m3._core.checks import Array
from m3._core.compile import kernel
from m3._core.lanes import LANES, aligned_empty, load, multiply_add, splat, store, whole_lanes
from m3._core.threads import run_blocks

# Stored values times lanes of columns in a block of rows: about a third of a millisecond.
_BLOCK_WORK = 2**18


@kernel
def _combine(
    starts: Array,
    columns: Array,
    values: Array,
    block: Array,
    other: Array,
    row_scales: Array,
    factors: tuple[float, float, float],
    out: Array,
    first_row: int,
    last_row: int,
) -> None:
    of_product, of_other, of_block = factors
    width = block.shape[1]
    for row in range(first_row, last_row):
        scale = row_scales[row] if len(row_scales) else 1.0
        for panel in range(0, width, LANES):
            total = splat(block, 0)
            for at in range(np.uintp(starts[row]), np.uintp(starts[row + 1])):
                total = multiply_add(
                    splat(block, values[at]), load(block, columns[at] * width + panel), total
                )
            here = row * width + panel
            total = total * splat(block, of_product * scale)
            if of_other:
                total = multiply_add(splat(block, of_other * scale), load(other, here), total)
            if of_block:
                total = multiply_add(splat(block, of_block), load(block, here), total)
            store(out, here, total)


def combine(
    matrix: sp.csr_array,
    block: Array,
    of_product: float = 1.0,
    other: Array | None = None,
    of_other: float = 0.0,
    of_block: float = 0.0,
    row_scales: Array | None = None,
    out: Array | None = None,
) -> Array:
    """``row_scales * (of_product * matrix @ block + of_other * other) + of_block * block``.

    Nothing is checked: all share one dtype, and blocks are C-contiguous with a multiple of 16 columns.
    `out` may be `other`, but not `block`.
    """
    n_rows = matrix.shape[0]
    out = aligned_empty((n_rows, block.shape[1]), block.dtype) if out is None else out
    arrays = matrix.indptr, matrix.indices, matrix.data, block, block if other is None else other
    scales = np.empty(0, block.dtype) if row_scales is None else row_scales
    factors = float(of_product), float(of_other), float(of_block)
    n_blocks = 1 + (len(matrix.data) + 2 * n_rows) * (block.shape[1] // LANES) // _BLOCK_WORK
    run_blocks(lambda a, b: _combine(*arrays, scales, factors, out, a, b), n_rows, -(-n_rows // n_blocks))
    return out


def block_product(W: sp.csr_array, V: Array) -> Array:
    """``W @ V`` on all threads, for a well-formed sparse matrix and a dense block.

    Fastest when `W` has the dtype of `V`, and `V` a multiple of 16 columns.
    """
    W = W if sp.issparse(W) and W.format == "csr" else sp.csr_array(W)
    V = np.asarray(V, dtype=np.result_type(np.asarray(V), np.float32))
    if V.ndim != 2 or W.shape[1] != V.shape[0]:
        raise ValueError(f"A matrix of shape {W.shape} cannot multiply a block of shape {V.shape}.")
    width = V.shape[1]
    if width % LANES or not V.flags.c_contiguous:
        padded = aligned_empty((len(V), whole_lanes(width)), V.dtype)
        padded[:, :width], padded[:, width:] = V, 0
        V = padded
    return combine(W if W.dtype == V.dtype else W.astype(V.dtype), V)[:, :width]
