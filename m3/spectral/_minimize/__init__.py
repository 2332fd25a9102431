"""Partitions that aim at the value of a criterion, rather than at natural groups."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from m3._core.checks import Array, check_count, choose
from m3._core.seeds import Seed, as_generator
from m3._core.threads import threads
from m3.graph._components import find_components
from m3.graph._convert import as_graph, without_loops, without_specks
from m3.graph._laplacian import degrees
from m3.spectral._components import pool_evenly
from m3.spectral._cuts import CUTS, Cut, objective
from m3.spectral._eigenpairs import solve
from m3.spectral._merging import vectors_needed
from m3.spectral._minimize.exact import MOST_EXACT_NODES, best_of_all
from m3.spectral._minimize.refine import refine
from m3.spectral._minimize.search import Search, peel_lightest_cuts
from m3.spectral._moves import Nodes

_VECTOR_TOL = 1e-2
# On a large graph, rounds double the time and gain under 1%.
_MOST_ROUNDS, _ROUND_EDGES = 4, 400_000


class MinimizedCut(NamedTuple):
    """Each node's cluster, and the partition's `cut_value`."""

    labels: Array
    value: float


def minimize_cut(
    W: Any,
    n_clusters: int,
    cut: str = "normalized",
    *,
    n_rounds: int | None = None,
    random_state: Seed = 0,
    n_jobs: int | None = None,
) -> MinimizedCut:
    """Search for the partition into `n_clusters` non-empty clusters with the lowest `cut_value`.

    The result is exact for graphs of up to 14 nodes, for Min Cut with two clusters, and where there
    are as many components as clusters. Otherwise the search starts from the textbook labels, among
    others, and only ever improves on them. The lowest cut is often not the most natural grouping; for
    that, use `m3.SpectralClustering`.

    Under Min-Max Cut, a cluster with edges to others but none inside costs infinity. The search
    avoids such clusters, and the value is infinite only if it found no way to.

    Parameters
    ----------
    W : matrix or networkx graph
    n_clusters : int
    cut : {"min", "ratio", "normalized", "minmax"}
    n_rounds : int, optional
        Rounds of splitting and merging after the starts. More take longer and cut a little lower. By
        default four, falling to none for graphs of over 200,000 edges.
    random_state : int, Generator or None
    n_jobs : int or None

    Examples
    --------
    >>> import networkx as nx
    >>> minimize_cut(nx.grid_2d_graph(20, 20), 2, "ratio").value
    0.2
    """
    criterion, weights = choose("cut", cut, CUTS), without_specks(as_graph(W))
    if check_count("n_clusters", n_clusters) > weights.shape[0]:
        raise ValueError(f"n_clusters is {n_clusters}, but the graph has only {weights.shape[0]} nodes.")
    if n_rounds is None:
        n_rounds = min(_MOST_ROUNDS, _ROUND_EDGES // max(1, weights.nnz))
    with threads(n_jobs):
        labels = _minimize(
            weights, n_clusters, criterion, check_count("n_rounds", n_rounds, 0), as_generator(random_state)
        )
    return MinimizedCut(labels.astype(np.int64), objective(weights, labels, criterion))


def _minimize(
    weights: sp.csr_array, n_clusters: int, cut: Cut, n_rounds: int, rng: np.random.Generator
) -> Array:
    parts = find_components(weights)
    if len(parts.sizes) >= n_clusters:
        return pool_evenly(parts.sizes, n_clusters)[parts.labels]
    nodes = Nodes.of(without_loops(weights), volumes=degrees(weights))
    if n_clusters == len(nodes.sizes):
        return np.arange(n_clusters)
    if len(nodes.sizes) <= MOST_EXACT_NODES:
        return best_of_all(nodes, n_clusters, cut)
    found = []
    if cut == CUTS["min"]:
        found.append(refine(nodes, peel_lightest_cuts(nodes, n_clusters), cut, rng))
        if n_clusters <= len(parts.sizes) + 1:
            return found[0]
    vectors = solve(
        weights, min(vectors_needed(n_clusters), len(nodes.sizes)), cut.by_degree, _VECTOR_TOL, rng
    ).vectors
    search = Search(nodes, vectors, n_clusters, cut, lambda labels: objective(weights, labels, cut))
    return min([*found, search.run(n_rounds, rng)], key=search.value)
