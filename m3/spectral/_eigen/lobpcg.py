"""Locally optimal block preconditioned conjugate gradients (Knyazev), for the gaps that filters cannot resolve."""

from collections.abc import Callable

import numpy as np

from m3._core.checks import Array
from m3.spectral._eigen.blocks import (
    Ritz,
    column_products,
    inner_products,
    lowest_in_span,
    mix,
    residual_block,
)
from m3.spectral._eigen.chebyshev import Operator, gap_scale

_MAX_STEPS = 300


def lobpcg(
    operator: Operator, precondition: Callable[[Array], Array], start: Ritz, n: int, tol: float
) -> Ritz:
    """Improve orthonormal Ritz pairs until the first `n` meet `tol`.

    The error is the residual in the preconditioner's norm, which bounds the error of the vector; the
    plain norm is ruled by ripples that hardly change it.
    """
    values, vectors, errors = start
    width, precision = vectors.shape[1], float(np.finfo(vectors.dtype).eps)
    momentum: list[Array] = []
    for _ in range(_MAX_STEPS):
        images = operator.apply(vectors)
        residuals = residual_block(vectors, images, values)
        search = operator.deflate(precondition(residuals))
        errors = np.sqrt(
            np.abs(column_products(residuals, search)) / gap_scale(values, n, operator.upper_bound)
        )
        if errors[:n].max() <= tol:
            break
        del residuals
        basis = [vectors, search, *momentum]
        images_of_basis = [images, *map(operator.apply, basis[1:])]
        values, rotation = lowest_in_span(_gram(basis, basis), _gram(basis, images_of_basis), precision)
        del images, images_of_basis
        values, parts = values[:width], np.split(rotation[:, :width], len(basis))
        momentum = [mix(basis[1:], parts[1:])]
        vectors = mix([vectors], parts[:1])
        vectors += momentum[0]
    return Ritz(values, vectors, errors)


def _gram(left: list[Array], right: list[Array]) -> Array:
    """The symmetric matrix of all inner products, of which only half is computed.

    The later block is on the left, so the rounding errors scale with the small images of the eigenvectors.
    """
    spots = [(i, j) for i in range(len(left)) for j in range(i + 1)]
    lower = dict(zip(spots, inner_products([(left[i], right[j]) for i, j in spots]), strict=True))
    return np.block(
        [[lower[i, j] if j <= i else lower[j, i].T for j in range(len(left))] for i in range(len(left))]
    )
