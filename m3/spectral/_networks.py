"""Graphs with no geometry: regularisation against hubs and dangling nodes, and the count of communities."""

import numpy as np
import scipy.sparse as sp

from m3._core.checks import Array
from m3.graph import block_product
from m3.graph._laplacian import degrees
from m3.spectral._eigenpairs import Spectrum, operator_eigenpairs
from m3.spectral._moves import Nodes

# Root mean square of log(degree ratio) along edges: under 0.5 in geometric graphs, over 1 with hubs.
_HUB_CONTRAST = 0.55
_PROBED_EDGES = 20_000
# Regularisation lifts all the eigenvalues, so their gaps are a smaller share of them.
_TIGHTER = 0.05
_FLOAT32_TOL = 1e-3
_BULK_MARGIN = 1.03
# A gap in the spectrum is sharp if it is wider than this many of the next ones together.
_NEXT_GAPS = 5
# Communities reach this share of the modularity that the eigenvalues allow; cuts of one cloud do not.
_TIGHTNESS = 0.82


def has_hubs(weights: sp.csr_array) -> bool:
    """Whether linked nodes differ widely in their number of edges, as they do not in a geometric graph."""
    counts = np.diff(weights.indptr)
    edges = np.arange(0, weights.nnz, -(-weights.nnz // _PROBED_EDGES))
    ratios = counts[np.searchsorted(weights.indptr, edges, side="right") - 1] / counts[weights.indices[edges]]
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


def judge_communities(
    nodes: Nodes, values: Array, regularization: float, counts: list[int], modularities: list[float]
) -> tuple[list[float], bool]:
    """A score for each of the `counts`, and whether the graph has communities at all.

    Each community puts an eigenvalue outside the bulk that a random graph has too. Modularity alone
    would go on to reward the cuts that chance offers.
    """
    heights, edge = 1 - values, _BULK_MARGIN * _bulk_edge(nodes, regularization)
    n_outside = 1 + int(np.sum(heights[1:] > edge))
    # Hubs carry the bulk past its edge, so there the gap may come sooner.
    sharp = [
        k
        for k in range(2 if regularization else n_outside, min(n_outside + 1, len(heights) - _NEXT_GAPS))
        if k in counts and heights[k - 1] - heights[k] > heights[k] - heights[k + _NEXT_GAPS]
    ]
    scores = [q + (k in sharp) - (k > n_outside) for k, q in zip(counts, modularities, strict=True)]
    best = counts[np.argmax(scores)]
    if n_outside == 1 or regularization or sharp:
        return scores, n_outside > 1
    # A geometric graph's eigenvalues leave the bulk only gradually.
    ends_soon = heights[min(2 * best, len(heights) - 1)] < edge
    return scores, bool(ends_soon and max(scores) > _TIGHTNESS * heights[1:best].sum() / best)


def _bulk_edge(nodes: Nodes, regularization: float) -> float:
    """How far the eigenvalues of the normalised weights would reach in a random graph of these degrees."""
    inverse = 1 / np.maximum(nodes.volumes + regularization * nodes.volumes.mean(), np.finfo(float).tiny)
    squares = sp.csr_array((nodes.values**2, nodes.columns, nodes.starts), shape=nodes.weights.shape)
    # The mean weight makes the first eigenvector, not the bulk.
    mean_part = np.mean(nodes.volumes * inverse) ** 2 / len(inverse)
    return 2 * np.sqrt(max(np.mean(inverse * (squares @ inverse)) - mean_part, 0))
