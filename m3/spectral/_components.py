"""What clustering does with the components of a graph: which are outliers, and which must share a cluster."""

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from m3._core.checks import Array
from m3._core.threads import run_blocks
from m3.graph import NeighborIndex, build_index
from m3.graph._components import Components
from m3.graph._convert import without_edges
from m3.graph._laplacian import degrees
from m3.graph._weights import as_matrix

# Beside more components than clusters, one is an outlier if under this share of an even cluster.
_MINOR_SHARE = 0.1
# Gaps between components are measured on about this many rows.
_GAP_ROWS = 3000
# Above this many components, neighbouring ones are first pooled around the largest.
_MOST_GROUPS = 400
# An edge is negligible under this share of the degree of each of its ends.
_NEGLIGIBLE = 1e-8
_BLOCK_EDGES = 2**17
# Rows lie in small groups if this share of a sample sees the distances grow by this factor at one step.
# Before the fifth row of a group, chance does that too often.
_JUMP_SHARE, _JUMP, _JUMP_PROBES, _LEAST_GROUP = 0.4, 2.0, 100, 5


def volumes_with_crowds(weights: sp.csr_array, sizes: Array, least_size: int) -> Array:
    """The degrees, but a lone row with enough copies to be a cluster has the edges that they would share.

    Such rows that lie together are one another's neighbours, and need no more.
    """
    volumes, is_crowd = degrees(weights), sizes >= max(2, least_size)
    if is_crowd.any():
        is_lone = is_crowd & (2 * (weights @ is_crowd) <= volumes)
        volumes[is_lone] = np.maximum(volumes[is_lone], np.median(volumes))
    return volumes


def without_negligible_edges(weights: sp.csr_array, volumes: Array) -> sp.csr_array:
    """Part the groups that only rounding links."""
    floors = _NEGLIGIBLE * volumes
    if weights.data.min(initial=np.inf) >= floors.max():
        return weights
    starts = weights.indptr

    def faint_edges(first: int, stop: int) -> Array:
        span = slice(starts[first], starts[stop])
        own = np.repeat(floors[first:stop], np.diff(starts[first : stop + 1]))
        return weights.data[span] < np.minimum(own, floors.take(weights.indices[span]))

    masks = run_blocks(faint_edges, len(floors), _BLOCK_EDGES * len(floors) // weights.nnz)
    return without_edges(weights, np.concatenate(masks))


def count_small_groups(index: NeighborIndex, n_neighbors: int, least_size: int) -> int:
    """The number of far-apart groups, if most have too few rows to fill a neighbour list; otherwise 0.

    The graph links such groups to one another, but the distances in each list jump where its group ends.
    """
    n_rows, first = index.rows.shape[0], max(least_size, _LEAST_GROUP) - 2
    count = min(n_neighbors, n_rows - 1)
    if count < first + 2:
        return 0

    def reaches(distances: Array) -> Array:
        ratios = distances[:, first + 1 :] / np.maximum(distances[:, first:-1], np.finfo(float).tiny)
        before_jump = distances[np.arange(len(distances)), first + ratios.argmax(axis=1)]
        return np.where(ratios.max(axis=1) > _JUMP, before_jump, np.inf)

    if np.isinf(reaches(index.probe(_JUMP_PROBES, count))).mean() > 1 - _JUMP_SHARE:
        return 0
    indices, distances = index.query_own(count)
    reach = reaches(distances)
    links = as_matrix(indices, distances <= np.minimum(reach[:, None], reach[indices]), n_rows)
    links.eliminate_zeros()
    return int(np.sum(np.bincount(connected_components(links, directed=False)[1]) >= least_size))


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
        np.minimum.reduceat(_index_of(index, sample).distances(), bounds), bounds, axis=1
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
