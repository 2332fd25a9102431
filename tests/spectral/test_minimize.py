from itertools import product

import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from m3 import SpectralClustering, spectral
from m3.graph import as_graph, knn_graph
from m3.spectral import cut_value, minimize_cut

CUTS = ["min", "ratio", "normalized", "minmax"]


def random_graph(n_nodes, density, seed):
    rng = np.random.default_rng(seed)
    upper = np.triu(rng.random((n_nodes, n_nodes)) * (rng.random((n_nodes, n_nodes)) < density), 1)
    return upper + upper.T


def exhaustive(W, n_clusters, cut):
    members = np.eye(n_clusters)[list(product(range(n_clusters), repeat=len(W)))]
    members = members[members.any(axis=1).all(axis=1)]
    inner, volume = np.sum((W @ members) * members, axis=1), W.sum(axis=1) @ members
    boundary = np.sum((W @ (1 - members)) * members, axis=1)
    divisor = {"min": 1, "ratio": members.sum(axis=1), "normalized": volume, "minmax": inner}[cut]
    with np.errstate(all="ignore"):
        return np.where(boundary > 0, boundary / divisor, 0).sum(axis=1).min()


@pytest.mark.parametrize("cut", CUTS)
@pytest.mark.parametrize("n_clusters", [2, 3])
def test_small_graphs_are_solved_exactly(cut, n_clusters):
    for seed in range(6):
        W = random_graph(8, 0.45, seed)
        found = minimize_cut(W, n_clusters, cut)
        assert len(set(found.labels)) == n_clusters
        assert_allclose([found.value, cut_value(W, found.labels, cut)], exhaustive(W, n_clusters, cut))


@pytest.mark.parametrize("cut", CUTS)
def test_the_search_finds_the_optimum_too(cut, monkeypatch):
    graphs = [random_graph(12, 0.4, seed) for seed in range(10)]
    optima = [minimize_cut(W, 3, cut).value for W in graphs]
    monkeypatch.setattr(spectral._minimize, "MOST_EXACT_NODES", 0)
    assert np.isclose([minimize_cut(W, 3, cut).value for W in graphs], optima).sum() >= 9


@pytest.mark.parametrize("seed", range(12))
def test_min_cut_in_two_matches_stoer_wagner(seed):
    W = random_graph(40, 0.3, seed)
    W[:20, 20:] *= 0.015 * (seed % 4 + 1)
    graph = (
        nx.from_numpy_array(np.minimum(W, W.T))
        if seed % 3
        else nx.connected_watts_strogatz_graph(60, 4, 0.1, seed=seed)
    )
    assert_allclose(minimize_cut(graph, 2, "min").value, 2 * nx.stoer_wagner(graph)[0])


@pytest.mark.parametrize(("cut", "edges"), [("min", 2), ("ratio", 20), ("normalized", 20), ("minmax", 20)])
def test_the_grid(cut, edges):
    grid = nx.grid_2d_graph(20, 20)
    assert cut_value(grid, minimize_cut(grid, 2, cut).labels, "min") == 2 * edges


@pytest.mark.parametrize("cut", CUTS)
def test_lower_than_the_textbook_method(cut):
    W = knn_graph(np.random.default_rng(0).normal(size=(600, 3)))
    textbook = SpectralClustering(
        7, cut=cut, affinity="precomputed", assign_labels="kmeans", random_state=0
    ).fit(W)
    one, two = (minimize_cut(W, 7, cut, n_jobs=n_jobs) for n_jobs in (1, 2))
    assert one.value < textbook.objective_
    assert len(set(one.labels)) == 7
    assert_array_equal(one.labels, two.labels)


@pytest.mark.parametrize("cut", CUTS)
def test_components_are_free(cut):
    graph = nx.disjoint_union_all([nx.barbell_graph(8, 0), nx.complete_graph(5), nx.empty_graph(1)])
    assert minimize_cut(graph, 2, cut).value == minimize_cut(graph, 3, cut).value == 0
    assert cut_value(graph, minimize_cut(graph, 4, cut).labels, "min") == 2


@pytest.mark.filterwarnings("error")
def test_a_long_bridge_between_cliques():
    assert np.bincount(minimize_cut(nx.barbell_graph(83, 800), 2).labels).tolist() == [483, 483]


def test_min_max_cut_when_a_cluster_must_lack_inner_edges():
    assert minimize_cut(as_graph(nx.star_graph(30)), 2, "minmax").value == np.inf
