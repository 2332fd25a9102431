"""Degrees and the three Laplacians."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from m3._core.checks import Array, choose
from m3.graph._convert import as_graph

# Each kind is D^-a (D − W) D^-b.
_DEGREE_POWERS = {"unnormalized": (0.0, 0.0), "normalized": (0.5, 0.5), "random_walk": (1.0, 0.0)}


def degrees(weights: sp.csr_array) -> Array:
    return weights @ np.ones(weights.shape[1])


def laplacian(W: Any, kind: str = "normalized") -> sp.csr_array:
    """The Laplacian of a graph, with ``D = diag(W·1)``. The row of an isolated node is zero.

    Parameters
    ----------
    W : matrix or networkx graph
    kind : {"unnormalized", "normalized", "random_walk"}
        ``D − W``, ``I − D^-1/2 W D^-1/2`` or ``I − D^-1 W``.

    Examples
    --------
    >>> laplacian([[0, 2], [2, 0]], "unnormalized").toarray().tolist()
    [[2.0, -2.0], [-2.0, 2.0]]
    """
    left, right = choose("kind", kind, _DEGREE_POWERS)
    weights = as_graph(W)
    degree = degrees(weights)
    divisor = np.where(degree > 0, degree, 1)
    by_row, by_column = divisor**-left, divisor**-right
    values = weights.data * np.repeat(by_row, np.diff(weights.indptr)) * by_column.take(weights.indices)
    nodes = np.arange(len(degree) + 1, dtype=np.int32)
    diagonal = sp.csr_array((degree * by_row * by_column, nodes[:-1], nodes), shape=weights.shape)
    return diagonal - sp.csr_array((values, weights.indices, weights.indptr), shape=weights.shape)
