"""Locally optimal block preconditioned conjugate gradients (Knyazev), for gaps too small for filters."""

from collections.abc import Callable

import numpy as np

from m3._core.checks import Array
from m3._core.lanes import aligned_empty
from m3.spectral._eigen.blocks import (
    Ritz,
    by_rows,
    column_products,
    inner_products,
    lowest_in_span,
    sum_by_rows,
)
from m3.spectral._eigen.chebyshev import Operator, gap_scale


def lobpcg(
    operator: Operator,
    precondition: Callable[[Array, Array, Array], None],
    start: Ritz,
    n: int,
    tol: float,
    most_steps: int,
) -> Ritz:
    """Improve orthonormal Ritz pairs in place, until the first `n` meet `tol`.

    The error is the residual in the preconditioner's norm, which bounds the error of the vector; the
    plain norm is ruled by ripples that hardly change it.
    """
    values, vectors, images, errors = start
    width, dtype = vectors.shape[1], vectors.dtype
    search, search_images, momentum, momentum_images, scratch = aligned_empty((5, *vectors.shape), dtype)
    residuals = search_images  # not needed at the same time
    basis, basis_images = [vectors, search], [images, search_images]

    def find_residuals(rows: slice) -> None:
        np.subtract(images[rows], vectors[rows] * values.astype(dtype), out=residuals[rows])

    def step(rows: slice) -> None:
        momentum[rows] = sum(block[rows] @ part for block, part in zip(basis[1:], parts[1:], strict=True))
        np.add(vectors[rows] @ parts[0], momentum[rows], out=vectors[rows])

    for steps_left in reversed(range(most_steps)):
        by_rows(find_residuals, vectors)
        precondition(residuals, scratch, search)
        energies = sum_by_rows(lambda rows: column_products(residuals[rows], search[rows]), vectors)
        errors = np.sqrt(np.abs(energies) / gap_scale(values, n, operator.upper_bound))
        if errors[:n].max() <= tol or not steps_left:
            break
        operator.deflate(search)
        for block, image in zip(basis[1:], basis_images[1:], strict=True):
            operator.apply(block, other=image)
        values, rotation = lowest_in_span(
            _gram(basis, basis), _gram(basis, basis_images), float(np.finfo(dtype).eps)
        )
        values, parts = values[:width], np.split(rotation[:, :width].astype(dtype), len(basis))
        by_rows(step, vectors)
        operator.apply(vectors, other=images)
        basis[2:], basis_images[2:] = [momentum], [momentum_images]
    return Ritz(values, vectors, images, errors)


def _gram(left: list[Array], right: list[Array]) -> Array:
    """The symmetric matrix of all inner products, of which only half is computed.

    The later block is on the left, so the rounding errors scale with the small images of the eigenvectors.
    """
    spots = [(i, j) for i in range(len(left)) for j in range(i + 1)]
    lower = dict(zip(spots, inner_products([(left[i], right[j]) for i, j in spots]), strict=True))
    return np.block(
        [[lower[i, j] if j <= i else lower[j, i].T for j in range(len(left))] for i in range(len(left))]
    )
