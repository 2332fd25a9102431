"""Short dense vectors for documents, from the leading singular vectors of their weighted counts."""

import numpy as np
import scipy.sparse as sp

from m3._core.checks import Array, Rows, canonical_csr
from m3._core.lengths import unit_rows
from m3.cluster import kmeans
from m3.graph import block_product

# Rounds of subspace iteration, and extra vectors that speed it up. Clustering needs no more accuracy.
_POWER_STEPS = 6
_SPARE_AXES = 8
# Axes whose squared singular value is below this share of the largest are float32 rounding.
_NEGLIGIBLE = 1e-6
# A few axes a cluster keep the clusters apart, and leave out the detail within them.
_AXES_PER_CLUSTER = 3
_MOST_AXES = 256
# So many counts, or documents a cluster, show the clusters well enough to place the other documents.
_SAMPLE_COUNTS = 2_000_000
_SAMPLE_PER_CLUSTER = 200


def damped(counts: sp.csr_array) -> sp.csr_array:
    """``1 + log(count)``, since a word once used tends to recur. Weights below 1 stay as they are."""
    values = np.minimum(counts.data, 1) + np.log(np.maximum(counts.data, 1))
    return sp.csr_array((values, counts.indices, counts.indptr), counts.shape)


def rescaled(matrix: sp.csr_array, by_row: Array, by_column: Array | None = None) -> sp.csr_array:
    """A float32 copy of `matrix`, with its rows and columns multiplied by these factors."""
    values = matrix.data * np.repeat(by_row.astype(np.float32), np.diff(matrix.indptr))
    if by_column is not None:
        values *= by_column.astype(np.float32)[matrix.indices]
    return sp.csr_array((values, matrix.indices, matrix.indptr), matrix.shape)


def inverse(values: Array) -> Array:
    """``1 / values``, and 0 for 0."""
    return np.divide(1, values, out=np.zeros_like(values), where=values > 0)


def tf_idf(counts: sp.csr_array) -> tuple[sp.csr_array, Array]:
    """Rows of unit length, weighted as scikit-learn's ``sublinear_tf`` does; and each term's weight."""
    n_documents, n_terms = counts.shape
    rarity = 1 + np.log((1 + n_documents) / (1 + np.bincount(counts.indices, minlength=n_terms)))
    frequencies = damped(counts)
    lengths = np.sqrt(frequencies.power(2) @ rarity**2)
    return rescaled(frequencies, inverse(lengths), rarity), rarity


def _leading_axes(matrix: sp.csr_array, n_axes: int, rng: np.random.Generator) -> Array:
    """The leading right singular vectors, as columns: `n_axes` of them, or as many as the rank."""
    transposed = canonical_csr(matrix.T)
    axes = rng.standard_normal((matrix.shape[1], n_axes + _SPARE_AXES), dtype=np.float32)
    for _ in range(_POWER_STEPS):
        left = _orthonormal(block_product(matrix, axes))
        axes = block_product(transposed, left)
    return _orthonormal(axes)[:, :n_axes]


def _orthonormal(block: Array) -> Array:
    """The left singular vectors of a tall block, the leading one first."""
    squares, rotation = np.linalg.eigh((block.T @ block).astype(np.float64))
    kept = np.flatnonzero(squares > _NEGLIGIBLE * squares[-1])[::-1]
    return block @ (rotation[:, kept] / np.sqrt(squares[kept])).astype(np.float32)


def axes_for(n_clusters: int) -> int:
    """How many axes it takes to show so many clusters."""
    return min(_AXES_PER_CLUSTER * n_clusters, _MOST_AXES)


def semantic_axes(counts: sp.csr_array, n_axes: int, rng: np.random.Generator) -> Array:
    """Latent semantic analysis: a row a term, for `project`."""
    weighted, rarity = tf_idf(counts)
    return _leading_axes(weighted, n_axes, rng) * rarity[:, None].astype(np.float32)


def spectral_axes(counts: sp.csr_array, n_clusters: int, rng: np.random.Generator) -> Array:
    """The Normalized Cut embedding of the graph that joins documents to their terms, for `project`.

    The mean degree is added to each term's, or a few documents that share rare terms would take an axis.
    """
    weighted, rarity = tf_idf(counts)
    degrees = weighted.sum(axis=0)
    term_scales = (degrees + degrees.mean()) ** -0.5
    graph = rescaled(weighted, np.sqrt(inverse(weighted.sum(axis=1))), term_scales)
    axes = _leading_axes(graph, axes_for(n_clusters), rng)
    return axes * (rarity * term_scales)[:, None].astype(np.float32)


def project(counts: sp.csr_array, axes: Array) -> Array:
    """Each document as a unit vector."""
    return unit_rows(np.ascontiguousarray(block_product(damped(counts), axes)))


def sample_rows(counts: sp.csr_array, n_clusters: int, rng: np.random.Generator) -> sp.csr_array:
    """Enough of the documents to show the clusters."""
    n_rows = counts.shape[0]
    enough = max(n_rows * _SAMPLE_COUNTS // counts.size, _SAMPLE_PER_CLUSTER * n_clusters)
    return counts if n_rows <= enough else counts[np.sort(rng.choice(n_rows, enough, replace=False))]


def quick_kmeans(
    vectors: Rows, n_clusters: int, rng: np.random.Generator, n_init: int = 1, weights: Array | None = None
) -> Array:
    """Labels from a few rounds of Lloyd's algorithm."""
    n_clusters = min(n_clusters, vectors.shape[0] if weights is None else int(np.count_nonzero(weights)))
    return kmeans(
        vectors,
        n_clusters,
        sample_weight=weights,
        n_init=n_init,
        random_state=rng,
        algorithm="lloyd",
        changed_share=0.01,
    ).labels
