"""Dense algebra on tall blocks of vectors, shared among threads by rows."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from m3._core.checks import Array
from m3._core.threads import run_blocks

_BLOCK_VALUES = 2**16


class Ritz(NamedTuple):
    """Approximate eigenpairs, ascending; the operator times the vectors; their errors relative to the gap."""

    values: Array
    vectors: Array
    images: Array
    errors: Array


def exact_pairs(values: Array, vectors: Array, multiply: Callable[[Array], Array]) -> Ritz:
    """The result of a dense solver."""
    return Ritz(values, vectors, multiply(np.ascontiguousarray(vectors)), np.zeros(len(values)))


def by_rows(work: Callable[[slice], Any], block: Array) -> list[Any]:
    """`work` on each slice of the rows of `block`, in slices that fit the cache."""
    return run_blocks(lambda a, b: work(slice(a, b)), len(block), max(512, _BLOCK_VALUES // block.shape[1]))


def sum_by_rows(work: Callable[[slice], Any], block: Array) -> Array:
    return np.array(by_rows(work, block)).sum(axis=0, dtype=np.float64)


def inner_products(pairs: Sequence[tuple[Array, Array]]) -> Array:
    """``left.T @ right`` for each pair of equally shaped blocks."""
    return sum_by_rows(lambda rows: [left[rows].T @ right[rows] for left, right in pairs], pairs[0][0])


def column_products(left: Array, right: Array) -> Array:
    return np.einsum("ij,ij->j", left, right)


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
