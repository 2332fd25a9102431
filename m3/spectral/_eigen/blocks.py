"""Dense algebra on tall blocks of vectors, shared among threads by rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from m3._core.checks import Array
from m3._core.lanes import aligned_empty
from m3._core.threads import run_blocks

_BLOCK_VALUES = 2**17


class Ritz(NamedTuple):
    """Approximate eigenpairs, ascending, and an estimate of the error of each relative to the gap."""

    values: Array
    vectors: Array
    errors: Array


def block_rows(block: Array) -> int:
    return max(512, _BLOCK_VALUES // block.shape[1])


def inner_products(pairs: Sequence[tuple[Array, Array]]) -> Array:
    """``left.T @ right`` for each pair of equally shaped blocks, summed in float64."""
    first = pairs[0][0]
    parts = run_blocks(
        lambda a, b: [left[a:b].T @ right[a:b] for left, right in pairs], len(first), block_rows(first)
    )
    return np.array(parts).sum(axis=0, dtype=np.float64)


def column_products(left: Array, right: Array) -> Array:
    parts = run_blocks(lambda a, b: np.einsum("ij,ij->j", left[a:b], right[a:b]), len(left), block_rows(left))
    return np.array(parts).sum(axis=0, dtype=np.float64)


def mix(blocks: Sequence[Array], coefficients: Sequence[Array]) -> Array:
    """The sum of each block times its matrix of coefficients."""
    first = blocks[0]
    factors = [matrix.astype(first.dtype) for matrix in coefficients]
    out = aligned_empty((len(first), factors[0].shape[1]), first.dtype)

    def mix_rows(start: int, stop: int) -> None:
        np.matmul(first[start:stop], factors[0], out=out[start:stop])
        for block, factor in zip(blocks[1:], factors[1:], strict=True):
            out[start:stop] += block[start:stop] @ factor

    run_blocks(mix_rows, len(first), block_rows(first))
    return out


def residual_block(vectors: Array, images: Array, values: Array) -> Array:
    """``images − vectors·diag(values)``."""
    out, factors = aligned_empty(vectors.shape, vectors.dtype), values.astype(vectors.dtype)
    run_blocks(
        lambda a, b: np.subtract(images[a:b], vectors[a:b] * factors, out=out[a:b]), len(out), block_rows(out)
    )
    return out


def lowest_in_span(overlap: Array, energy: Array, precision: float) -> tuple[Array, Array]:
    """Solve ``energy·c = λ·overlap·c``, leaving out directions that rounding has made dependent."""
    lengths = np.sqrt(np.maximum(overlap.diagonal(), np.finfo(float).tiny))
    spreads, directions = np.linalg.eigh(overlap / lengths / lengths[:, None])
    sound = spreads > 30 * precision * spreads[-1]
    basis = directions[:, sound] / np.sqrt(spreads[sound]) / lengths[:, None]
    values, rotation = np.linalg.eigh(basis.T @ ((energy + energy.T) / 2) @ basis)
    return values, basis @ rotation


def random_block(n_rows: int, width: int, dtype: np.dtype, rng: np.random.Generator) -> Array:
    block = rng.random((n_rows, width), dtype=np.float32).astype(dtype, copy=False)
    block -= 0.5
    block *= np.sqrt(12 / n_rows)
    return block
