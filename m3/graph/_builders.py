"""The graph builders as plain functions from rows to a weight matrix."""

from typing import Any

import scipy.sparse as sp

from m3._core.checks import Array, check_count, check_rows
from m3._core.seeds import Seed
from m3._core.threads import threads
from m3.graph._linkers import GaussianLinker, GraphOptions, build_graph
from m3.graph._neighbors import nearest_neighbors
from m3.graph._weights import neighbor_graph


def knn_graph(
    X: Any,
    n_neighbors: int = 10,
    *,
    mutual: bool = False,
    weighted: bool = True,
    metric: str = "euclidean",
    algorithm: str = "auto",
    random_state: Seed = 0,
    n_jobs: int | None = None,
) -> sp.csr_array:
    """The symmetric graph that joins each row to its nearest neighbours.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_rows, n_columns)
    n_neighbors : int
        With no more rows than this, every row is a neighbour.
    mutual : bool
        Keep an edge only if each end chose the other. Otherwise either end's choice is enough.
    weighted : bool
        Weigh an edge ``exp(−d² / (s_i s_j))``, where s is a row's mean distance to its neighbours,
        and half as much if only one end chose it. Otherwise every edge weighs 1.
    metric, algorithm, random_state, n_jobs
        As for `nearest_neighbors`.

    Examples
    --------
    >>> knn_graph([[0.0], [1.0], [5.0]], 1, mutual=True, weighted=False).toarray().tolist()
    [[0.0, 1.0, 0.0], [1.0, 0.0, 0.0], [0.0, 0.0, 0.0]]
    """
    rows = check_rows(X, min_rows=2)
    count = min(check_count("n_neighbors", n_neighbors), rows.shape[0] - 1)
    with threads(n_jobs):
        found = nearest_neighbors(rows, count, metric=metric, algorithm=algorithm, random_state=random_state)
        weights = neighbor_graph(found, mutual=mutual)
    if not weighted:
        weights.data[:] = 1
    return weights


def epsilon_graph(
    X: Any, radius: float | None = None, *, metric: str = "euclidean", n_jobs: int | None = None
) -> sp.csr_array:
    """The graph with an edge of weight 1 between every two rows at most `radius` apart.

    By default the radius gives 95% of the rows ten neighbours or more. A radius that would give
    over 200 million edges is refused.

    Examples
    --------
    >>> epsilon_graph([[0.0], [1.0], [5.0]], 2).toarray().tolist()
    [[0.0, 1.0, 0.0], [1.0, 0.0, 0.0], [0.0, 0.0, 0.0]]
    """
    with threads(n_jobs):
        return build_graph(X, "epsilon", radius=radius, metric=metric).weights


def gaussian_graph(
    X: Any, gamma: float | None = None, *, metric: str = "euclidean", n_jobs: int | None = None
) -> Array:
    """The dense graph with weights ``exp(−gamma·d²)`` and a zero diagonal, for at most 20,000 rows.

    By default ``gamma = 1/s²``, where s is the typical distance from a row to its ten nearest.

    Examples
    --------
    >>> gaussian_graph([[0.0], [1.0]], 1).round(3).tolist()
    [[0.0, 0.368], [0.368, 0.0]]
    """
    options = GraphOptions(gamma=gamma, metric=metric)
    with threads(n_jobs):
        index = GaussianLinker.index_of(check_rows(X, min_rows=2), options)
        return GaussianLinker.fit(index, options).dense_graph()
