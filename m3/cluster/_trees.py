"""Trees in SciPy's linkage form."""

import numpy as np
from scipy.cluster.hierarchy import fcluster

from m3._core.checks import Array, check_count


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
