import networkx as nx
import numpy as np
import pytest
import scipy.linalg
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

from m3.graph import as_graph, gaussian_graph, knn_graph
from m3.spectral import cut_value, eigenpairs, operator_eigenpairs

pytestmark = pytest.mark.filterwarnings("error")
rng = np.random.default_rng(0)


def blobs(n_blobs, size, spacing):
    return rng.normal(size=(n_blobs * size, 2)) + spacing * np.repeat(np.arange(n_blobs), size)[:, None]


GRAPHS = {
    "tiny": nx.karate_club_graph(),
    "plane": knn_graph(rng.random((900, 2))),
    "many columns": knn_graph(rng.normal(size=(700, 12))),
    "ten components": knn_graph(blobs(10, 70, 100)),
    "equal components": sp.block_diag([knn_graph(blobs(1, 100, 0))] * 6),
    "barely linked": gaussian_graph(blobs(5, 100, 7), 1),
    "outliers": knn_graph(np.vstack([blobs(3, 150, 4), rng.standard_cauchy((30, 2)) * 10])),
    "grid": nx.grid_2d_graph(25, 25),
    "cycle": nx.cycle_graph(700),
    "star": nx.star_graph(400),
    "clique": nx.complete_graph(300),
    "ring of cliques": nx.ring_of_cliques(8, 50),
    "hubs": nx.barabasi_albert_graph(700, 2, seed=0),
    "tree": nx.balanced_tree(3, 5),
    "cube": nx.hypercube_graph(9),
    "small cube": nx.hypercube_graph(8),
    "loops": as_graph(nx.grid_2d_graph(20, 15)) + sp.diags_array(rng.random(300)),
}


@pytest.mark.parametrize("cut", ["ratio", "normalized"])
@pytest.mark.parametrize("name", GRAPHS)
def test_pairs_match_dense_eigh(name, cut):
    W = as_graph(GRAPHS[name]).toarray()
    degree = W.sum(axis=1)
    root = np.sqrt(degree) if cut == "normalized" else np.ones(len(W))
    operator = (np.diag(degree) - W) / np.outer(root, root)
    expected = scipy.linalg.eigvalsh(operator, subset_by_index=(0, 13))
    values, vectors, residuals = eigenpairs(GRAPHS[name], 14, cut)
    assert_allclose(values, expected, rtol=1e-6, atol=1e-10)
    unit = vectors * root[:, None]
    assert_allclose(unit.T @ unit, np.eye(14), atol=1e-6)
    assert_allclose(np.linalg.norm(operator @ unit - unit * values, axis=0), residuals, atol=1e-7)
    assert residuals.max() < 2e-6 * operator.diagonal().max()
    assert_allclose(eigenpairs(W, 14, cut, tol=1e-2).values, expected, atol=0.02 * expected[-1] + 1e-10)


def test_a_long_path_matches_its_formula():
    n = 20_000
    found = eigenpairs(sp.diags_array([np.ones(n - 1)] * 2, offsets=[1, -1]), 4, "ratio")
    assert_allclose(found.values, 4 * np.sin(np.pi * np.arange(4) / (2 * n)) ** 2, rtol=1e-6)
    assert_allclose(abs(found.vectors[:, 1] @ np.cos(np.pi * (np.arange(n) + 0.5) / n)), np.sqrt(n / 2))


def test_every_component_gives_an_exact_zero():
    assert_array_equal(eigenpairs(GRAPHS["ten components"], 10).values, 0)
    with_isolated = sp.block_diag([GRAPHS["plane"], sp.csr_array((3, 3))])
    assert_array_equal(eigenpairs(with_isolated, 6).values > 0, [False] * 4 + [True] * 2)


@pytest.mark.parametrize("factor", [1e-20, 1e20])
def test_the_scale_of_the_weights_does_not_matter(factor):
    W = GRAPHS["plane"]
    assert_allclose(eigenpairs(W * factor, 5).values, eigenpairs(W, 5).values)
    assert_allclose(eigenpairs(W * factor, 5, "min").values, factor * eigenpairs(W, 5, "ratio").values)


def test_all_pairs_and_too_many():
    assert_allclose(eigenpairs(nx.path_graph(3), 3, "minmax").values, [0, 1, 2])
    with pytest.raises(ValueError, match="only 3 nodes"):
        eigenpairs(nx.path_graph(3), 4)


@pytest.mark.parametrize("size", [30, 300])
def test_any_operator(size):
    factor = rng.normal(size=(size, 2 * size))
    matrix = factor @ factor.T
    expected = np.linalg.eigvalsh(matrix)
    found = operator_eigenpairs(matrix.dot, np.ones((size, 2)), 5, upper_bound=expected[-1] * 1.1)
    assert_allclose(found.values, expected[:5])


def test_cut_values_match_networkx():
    graph = nx.les_miserables_graph()
    labels = rng.choice(list("abc"), len(graph))
    groups = [[node for node, label in zip(graph, labels, strict=True) if label == name] for name in "abc"]
    cuts = np.array([nx.cut_size(graph, group, weight="weight") for group in groups])
    volumes = np.array([nx.volume(graph, group, weight="weight") for group in groups])
    divisors = {"min": 1, "ratio": list(map(len, groups)), "normalized": volumes, "minmax": volumes - cuts}
    for cut, divisor in divisors.items():
        assert_allclose(cut_value(graph, labels, cut), np.sum(cuts / divisor))


def test_a_cluster_with_no_inner_edge():
    graph = nx.path_graph(3)
    assert cut_value(graph, [0, 1, 1], "minmax") == np.inf
    graph.add_node(3)
    assert cut_value(graph, [0, 0, 0, 1], "minmax") == 0
