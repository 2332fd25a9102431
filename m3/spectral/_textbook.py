"""The three published ways to turn the indicator matrix into labels."""

from collections.abc import Callable

import numpy as np
import scipy.linalg

from m3._core.checks import Array
from m3._core.lengths import unit_rows
from m3.cluster import kmeans

_MAX_ROTATIONS = 50


def _by_kmeans(
    vectors: Array, n_clusters: int, copies: Array, n_init: int | str, rng: np.random.Generator
) -> Array:
    rows = (vectors / np.abs(vectors).max()).astype(np.float32)
    return kmeans(rows, n_clusters, sample_weight=copies, n_init=n_init, random_state=rng).labels


def _by_pivots(vectors: Array, n_clusters: int, *_: object) -> Array:
    """Damle, Minden and Ying: rotate the most independent rows onto the axes."""
    pivots = scipy.linalg.qr(vectors.T, mode="r", pivoting=True)[1][:n_clusters]
    return np.abs(vectors @ _nearest_rotation(vectors[pivots].T)).argmax(axis=1)


def _by_rotation(vectors: Array, n_clusters: int, copies: Array, *_: object) -> Array:
    """Yu and Shi: alternate between the nearest partition and the rotation that best fits it."""
    rows = unit_rows(vectors / np.linalg.norm(vectors, axis=0))
    labels = _by_pivots(rows, n_clusters)
    for _step in range(_MAX_ROTATIONS):
        sums = np.array([np.bincount(labels, column * copies, n_clusters) for column in rows.T])
        previous, labels = labels, (rows @ _nearest_rotation(sums)).argmax(axis=1)
        if (labels == previous).all():
            break
    return labels


def _nearest_rotation(matrix: Array) -> Array:
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    return left @ right


TEXTBOOK: dict[str, Callable[..., Array]] = {
    "kmeans": _by_kmeans,
    "discretize": _by_rotation,
    "cluster_qr": _by_pivots,
}
