"""Labels for unlabelled examples, spread over the graph."""

import numpy as np
import scipy.sparse as sp

from m3._core.checks import Array
from m3.graph import block_product

# This share of a label's influence is lost at each step along an edge.
_DECAY = 1e-4
_TOLERANCE, _MOST_STEPS = 1e-3, 2000


def spread(graph: sp.csr_array, tallies: Array) -> Array:
    """Class scores u from Poisson's equation ``(L + τD) u = sources``, by conjugate gradients."""
    degrees = graph.sum(axis=1)
    diagonal = (1 + _DECAY) * np.maximum(degrees, 1e-3 * (degrees.mean() or 1))[:, None]
    residual = tallies - np.outer(tallies.sum(axis=1), tallies.sum(axis=0) / tallies.sum())
    scores, direction = np.zeros_like(residual), residual / diagonal
    first = size = np.einsum("ij,ij->j", residual, direction) + 1e-300
    for _ in range(_MOST_STEPS):
        pushed = diagonal * direction - block_product(graph, direction)
        step = size / (np.einsum("ij,ij->j", direction, pushed) + 1e-300)
        scores += step * direction
        residual -= step * pushed
        before, size = size, np.einsum("ij,ij->j", residual, residual / diagonal) + 1e-300
        if (size <= _TOLERANCE**2 * first + 1e-200).all():
            break
        direction = residual / diagonal + size / before * direction
    return scores
