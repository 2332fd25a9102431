import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import kneighbors_graph

from m3.graph import (
    as_graph,
    block_product,
    components,
    epsilon_graph,
    gaussian_graph,
    knn_graph,
    laplacian,
    to_networkx,
)

X = np.random.default_rng(0).normal(size=(200, 4))
OFF_DIAGONAL = 1 - np.eye(len(X))


@pytest.mark.parametrize("mutual", [False, True])
def test_knn_graph_has_the_right_edges(mutual):
    chosen = kneighbors_graph(X, 6).toarray()
    expected = np.minimum(chosen, chosen.T) if mutual else np.maximum(chosen, chosen.T)
    graph = knn_graph(X, 6, mutual=mutual, weighted=False)
    assert isinstance(graph, sp.csr_array)
    assert_array_equal(graph.toarray(), expected)


def test_knn_weights_follow_their_formula():
    chosen, distances = kneighbors_graph(X, 6).toarray(), cdist(X, X)
    scales = (chosen * distances).sum(axis=1) / 6
    expected = np.exp(-(distances**2) / np.outer(scales, scales)) * (chosen + chosen.T) / 2
    assert_allclose(knn_graph(X, 6).toarray(), expected)


@pytest.mark.parametrize("radius", [0, 1, 2.5, 100])
@pytest.mark.parametrize("n_rows", [200, 1300])
def test_epsilon_graph_matches_brute_force(radius, n_rows):
    rows = np.random.default_rng(1).normal(size=(n_rows, 3))
    assert_array_equal(
        epsilon_graph(rows, radius).toarray(), (cdist(rows, rows) <= radius) & ~np.eye(n_rows, dtype=bool)
    )


@pytest.mark.parametrize(
    ("metric", "name"), [("euclidean",) * 2, ("cosine",) * 2, ("manhattan", "cityblock")]
)
@pytest.mark.parametrize("store", [np.asarray, lambda rows: sp.csr_array(np.pad(rows, ((0, 0), (0, 90))))])
def test_gaussian_graph_matches_its_formula(metric, name, store):
    expected = np.exp(-0.3 * cdist(X, X, name) ** 2) * OFF_DIAGONAL
    assert_allclose(gaussian_graph(store(X), 0.3, metric=metric), expected, atol=1e-12)


@pytest.mark.parametrize("build", [knn_graph, epsilon_graph, gaussian_graph])
def test_default_scales_come_from_the_data(build):
    plain, scaled = (sp.csr_array(build(rows)) for rows in (X, X * 2.0**20))
    assert abs(plain - scaled).max() < 1e-12
    assert components(plain).sizes[0] >= 0.97 * len(X)
    assert not plain.diagonal().any()


@pytest.mark.parametrize(
    ("metric", "name", "radius"), [("euclidean",) * 2 + (3**0.5,), ("manhattan", "cityblock", 16)]
)
def test_balls_in_a_tree_include_their_rim(metric, name, radius):
    rows = np.indices((13,) * 3).reshape(3, -1).T.astype(float)
    expected = (cdist(rows, rows, name) <= radius) & ~np.eye(len(rows), dtype=bool)
    assert ((epsilon_graph(rows, radius, metric=metric).toarray() > 0) == expected).all()


def test_ties_at_the_radius_leave_the_graph_symmetric():
    rows = (np.random.default_rng(0).integers(0, 4, (2100, 12)) * 0.1).astype(np.float32)
    for radius in (None, 1.2):
        W = epsilon_graph(rows, radius, metric="manhattan")
        assert (W != W.T).nnz == 0


def test_graphs_too_large_are_refused():
    rows = np.random.default_rng(0).random((50_000, 2))
    with pytest.raises(ValueError, match=r"18\.6 GiB.*nearest_neighbors"):
        gaussian_graph(rows)
    with pytest.raises(ValueError, match="smaller radius"):
        epsilon_graph(rows, 1)


def test_laplacians_match_networkx():
    graph = nx.les_miserables_graph()
    graph.add_node("alone")
    plain = nx.laplacian_matrix(graph).toarray()
    assert_allclose(laplacian(graph, "unnormalized").toarray(), plain)
    assert_allclose(laplacian(graph, "normalized").toarray(), nx.normalized_laplacian_matrix(graph).toarray())
    assert_allclose(
        laplacian(graph, "random_walk").toarray(), plain / np.maximum(plain.diagonal(), 1)[:, None]
    )


def test_quadratic_forms():
    W, f = gaussian_graph(X), X[:, 0]
    assert_allclose(f @ laplacian(W, "unnormalized") @ f, np.sum(W * np.subtract.outer(f, f) ** 2) / 2)
    g = f / np.sqrt(W.sum(axis=1))
    assert_allclose(f @ laplacian(W, "normalized") @ f, np.sum(W * np.subtract.outer(g, g) ** 2) / 2)


def test_networkx_round_trip():
    graph = nx.les_miserables_graph()
    assert nx.utils.graphs_equal(to_networkx(as_graph(graph), list(graph)), graph)


def test_components_match_scipy():
    W = epsilon_graph(X, 0.7)
    found = components(W)
    assert adjusted_rand_score(found.labels, connected_components(W)[1]) == 1
    assert_array_equal(found.sizes, np.sort(np.bincount(found.labels))[::-1])
    assert_array_equal(np.sort(found.order), np.arange(len(X)))


@pytest.mark.parametrize("part", [np.triu, np.tril, lambda W: W + np.triu(W)])
def test_a_directed_graph_is_averaged(part):
    W = part(gaussian_graph(X))
    with pytest.warns(UserWarning, match="not symmetric"):
        assert_allclose(as_graph(W).toarray(), (W + W.T) / 2)


@pytest.mark.parametrize("width", [1, 16, 37])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_block_product_matches_scipy(width, dtype):
    W, V = knn_graph(X)[:150], np.random.default_rng(0).normal(size=(len(X), width)).astype(dtype)
    assert_allclose(block_product(W, V), W @ V, atol=100 * np.finfo(dtype).eps)
