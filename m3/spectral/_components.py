"""What clustering does with the components of a graph: which are outliers, and which must share a cluster."""

import numpy as np
import scipy.sparse as sp

from m3._core.checks import Array
from m3.graph import NeighborIndex, build_index
from m3.graph._components import Components
from m3.graph._convert import without_edges
from m3.graph._laplacian import degrees

# Beside more components than clusters, one is an outlier if under this share of an even cluster.
_MINOR_SHARE = 0.1
# Gaps between components are measured on about this many rows.
_GAP_ROWS = 3000
# Above this many components, neighbouring ones are first pooled around the largest.
_MOST_GROUPS = 400
# An edge is negligible under this share of the degree of each of its ends.
_NEGLIGIBLE = 1e-8


def without_negligible_edges(weights: sp.csr_array, is_crowd: Array) -> sp.csr_array:
    """Part the groups that only rounding links. A node that `is_crowd` counts as a group."""
    strengths = degrees(weights)
    strengths[is_crowd] = np.maximum(strengths[is_crowd], np.median(strengths))
    faint = np.flatnonzero(weights.data < _NEGLIGIBLE * strengths.max())
    ends = np.searchsorted(weights.indptr, faint, side="right") - 1, weights.indices[faint]
    return without_edges(
        weights, faint[weights.data[faint] < _NEGLIGIBLE * np.minimum(*(strengths[end] for end in ends))]
    )


def count_major(sizes: Array, n_clusters: int | None, least_size: int, is_network: bool) -> int:
    """How many of the largest components are to be clustered; the rest are outliers."""
    threshold: float = least_size
    if is_network or (n_clusters is not None and np.sum(sizes >= least_size) > n_clusters):
        threshold = max(least_size, _MINOR_SHARE * min(sizes.sum() / (n_clusters or 10), sizes[0]))
    count = int(np.sum(sizes >= threshold))
    if not is_network and n_clusters is not None:
        count = max(count, min(n_clusters, int(np.sum(sizes >= least_size))))
    room = np.sum(sizes[:count] // least_size)
    return count if room >= (n_clusters or 1) else len(sizes)


def pool_evenly(sizes: Array, n_clusters: int) -> Array:
    """A cluster for each component, largest first, where nothing says which belong together."""
    clusters, loads = np.empty(len(sizes), np.int32), np.zeros(n_clusters)
    for component, size in enumerate(sizes):
        clusters[component] = loads.argmin()
        loads[clusters[component]] += size
    return clusters


def nearest_among(index: NeighborIndex, queries: Array, candidates: Array) -> Array:
    """For each of the indexed rows `queries`, the position of the nearest of the rows `candidates`."""
    return _index_of(index, candidates).query(index.rows[queries], 1).indices[:, 0]


def _index_of(index: NeighborIndex, nodes: Array) -> NeighborIndex:
    # Rows are stored prepared, and cosine ranks unit rows as Euclidean distance does.
    metric = "manhattan" if index.metric == "manhattan" else "euclidean"
    return build_index(index.rows[nodes], 1, metric=metric, algorithm="exact")


def pool_by_gaps(index: NeighborIndex, parts: Components, n_major: int, n_clusters: int) -> Array:
    """A cluster for each of the `n_major` largest components, closing the narrowest gaps first.

    A gap counts as wider the larger the smaller side is, or one far speck would hold a cluster.
    """
    order, counts = np.argsort(parts.labels, kind="stable"), np.bincount(parts.labels)
    starts, n_groups = np.cumsum(counts) - counts, min(n_major, max(_MOST_GROUPS, n_clusters))
    taken = np.clip(_GAP_ROWS * counts // len(order), 1, counts)[:n_groups]
    sample = np.concatenate(
        [order[start : start + count] for start, count in zip(starts, taken, strict=False)]
    )
    groups = np.arange(n_major)
    if n_major > n_groups:
        groups[n_groups:] = parts.labels[
            sample[nearest_among(index, order[starts[n_groups:n_major]], sample)]
        ]
    bounds = np.cumsum(taken) - taken
    gaps = np.minimum.reduceat(
        np.minimum.reduceat(_index_of(index, sample).distances(None), bounds), bounds, axis=1
    )
    np.fill_diagonal(gaps, np.inf)
    sizes = np.bincount(groups, parts.sizes[:n_major])
    for _ in range(n_groups - n_clusters):
        kept, gone = divmod(int((gaps * np.sqrt(np.minimum.outer(sizes, sizes))).argmin()), n_groups)
        gaps[kept] = gaps[:, kept] = np.minimum(gaps[kept], gaps[gone])
        gaps[gone] = gaps[:, gone] = gaps[kept, kept] = np.inf
        sizes[kept] += sizes[gone]
        groups[groups == gone] = kept
    return np.unique(groups, return_inverse=True)[1]
