"""Trees in SciPy's linkage form."""

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage

from m3._core.checks import Array, check_count
from m3._core.threads import run_blocks
from m3.cluster._points import Points

#: SciPy holds every pair's distance twice over, which for this many rows is 7 GB.
MAX_TREE_ROWS = 30_000
#: The linkages whose formulas hold for Euclidean distances only.
EUCLIDEAN_LINKAGES = "ward", "centroid", "median"
# Rows compared with all later ones at a time. They are made dense, so they should be few.
_PAIR_BLOCK = 128


def pair_costs(points: Points) -> Array:
    """The cost of every pair of rows, in SciPy's condensed order."""
    n_rows = len(points)
    pairs, blank = np.empty(n_rows * (n_rows - 1) // 2), points.directionless()

    def fill(start: int, stop: int) -> None:
        costs = points.subset(slice(start, None)).costs(points.dense(slice(start, stop)))
        if blank.any():  # at right angles to the other rows, not amid them
            costs += blank[start:, None] != blank[start:stop]
        for column, row in enumerate(range(start, stop)):
            at = row * (2 * n_rows - row - 1) // 2
            pairs[at : at + n_rows - row - 1] = costs[column + 1 :, column]

    run_blocks(fill, n_rows, _PAIR_BLOCK)
    return pairs


def build_tree(points: Points, method: str) -> Array:
    """SciPy's agglomerative tree. Under cosine, linkages that allow it work on 1 − cos."""
    if len(points) > MAX_TREE_ROWS:
        raise ValueError(
            f"{method.capitalize()} linkage compares every pair of rows, which for {len(points):,} rows "
            f"takes {8 * len(points) ** 2 / 1e9:,.0f} GB; its limit is {MAX_TREE_ROWS:,} rows. "
            "Use a sample, or the method 'bisecting', which also gives a tree."
        )
    if len(points) == 1:
        return np.empty((0, 4))
    distances = pair_costs(points)
    if points.metric.unit_rows and method not in EUCLIDEAN_LINKAGES:
        distances /= 2
    elif not points.metric.manhattan:
        np.sqrt(distances, out=distances)
    return linkage(distances, method)


def number_by_first_row(labels: Array) -> Array:
    """The same partition, with clusters numbered in the order of their first rows."""
    _, firsts, codes = np.unique(labels, return_index=True, return_inverse=True)
    return firsts.argsort().argsort().astype(np.int32)[codes]


def cut_tree(tree: Array, n_clusters: int) -> Array:
    """Label the leaves of a linkage matrix by undoing its last ``n_clusters − 1`` merges.

    This gives exactly `n_clusters` groups, even where heights tie or fall.

    Examples
    --------
    >>> from scipy.cluster.hierarchy import linkage
    >>> cut_tree(linkage([[0], [1], [10], [12]]), 3).tolist()
    [0, 0, 1, 2]
    """
    if check_count("n_clusters", n_clusters) > len(tree) + 1:
        raise ValueError(f"The tree has {len(tree) + 1} leaves, so it cannot give {n_clusters} clusters.")
    if len(tree) == 0:
        return np.zeros(1, np.int32)
    ranked = np.array(tree, dtype=np.float64)
    ranked[:, 2] = np.arange(1, len(tree) + 1)
    return number_by_first_row(fcluster(ranked, len(tree) + 1 - n_clusters, "distance"))
