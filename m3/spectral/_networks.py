"""Degree regularisation, for networks whose hubs and dangling nodes would otherwise own the spectrum."""

import numpy as np
import scipy.sparse as sp

from m3._core.checks import rows_of_entries
from m3.graph import block_product
from m3.graph._laplacian import degrees
from m3.spectral._eigenpairs import Spectrum, operator_eigenpairs

# Root mean square of log(degree ratio) along edges: under 0.5 in geometric graphs, over 1 with hubs.
_HUB_CONTRAST = 0.55
_PROBED_EDGES = 20_000
# Regularisation lifts all the eigenvalues, so their gaps are a smaller share of them.
_TIGHTER = 0.05
_FLOAT32_TOL = 1e-3


def has_hubs(weights: sp.csr_array) -> bool:
    """Whether linked nodes differ widely in their number of edges, as they do not in a geometric graph."""
    counts = np.diff(weights.indptr)
    edges = np.arange(0, weights.nnz, -(-weights.nnz // _PROBED_EDGES))
    ratios = counts[rows_of_entries(weights, edges)] / counts[weights.indices[edges]]
    has_dangling = np.quantile(counts[counts > 0], 0.05) <= max(3, counts.mean() / 4)
    return bool(has_dangling and np.sqrt(np.mean(np.log(ratios) ** 2)) > _HUB_CONTRAST)


def regularized_pairs(
    weights: sp.csr_array, n: int, extra_degree: float, tol: float, rng: np.random.Generator
) -> Spectrum:
    """The lowest pairs of ``(D + τ − W)v = λ(D + τ)v``, where τ is `extra_degree`."""
    tol *= _TIGHTER
    dtype = np.float32 if tol >= _FLOAT32_TOL else np.float64
    degree = degrees(weights)
    scales = 1 / np.sqrt(degree + extra_degree)
    values = weights.data * scales[weights.indices] * np.repeat(scales, np.diff(weights.indptr))
    walk = sp.csr_array((values.astype(dtype), weights.indices, weights.indptr), shape=weights.shape)
    start = np.sqrt(degree / degree.sum())[:, None].astype(dtype)
    bound = 1 + float(np.max(degree / (degree + extra_degree)))
    found = operator_eigenpairs(
        lambda V: V - block_product(walk, V), start, n, upper_bound=bound, tol=tol, random_state=rng
    )
    return found._replace(vectors=found.vectors * scales[:, None])
