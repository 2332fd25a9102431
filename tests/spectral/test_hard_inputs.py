"""Inputs on which spectral clustering commonly goes wrong, all with default settings."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import block_diag
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits, load_wine, make_moons
from sklearn.metrics import adjusted_rand_score as ari

from experiments.data import load_graph
from m3 import SpectralClustering
from m3.graph import components

pytestmark = pytest.mark.filterwarnings("error")

CENTERS = np.array([[0, 0], [10, 0], [0, 10]])


def blobs(sizes, centers=CENTERS, seed=0):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    return np.random.default_rng(seed).normal(size=(len(labels), 2)) + np.asarray(centers)[labels], labels


def clique(size):
    return np.ones((size, size)) - np.eye(size)


def fit(X, n_clusters=3, **options):
    return SpectralClustering(n_clusters, random_state=0, **options).fit(X)


def fit_graph(graph, n_clusters=3, **options):
    return fit(graph, n_clusters, affinity="precomputed", **options)


B, Y = blobs([100] * 3)
W, BLOCKS = block_diag(*[clique(20)] * 3) + 0.01 * clique(60), np.repeat([0, 1, 2], 20)
NOISE = np.random.default_rng(1).normal(size=(300, 18))


@pytest.mark.parametrize("affinity", ["nearest_neighbors", "epsilon", "rbf"])
@pytest.mark.parametrize(
    "X",
    [
        B * 1e5,
        B * 1e-9,
        (B * 1e-20).astype(np.float32),
        np.pad(B, ((0, 0), (0, 18))) + 1e9,
        np.hstack([B, NOISE]) + 1e9,
        np.hstack([B * 30, NOISE]),
        np.column_stack([B, np.full(300, 1.7e12)]),
        B * [1, 1000],
        np.hstack([B * 10, NOISE[:, :3] > 0]),
    ],
)
def test_units_and_offsets(X, affinity):
    assert ari(Y, fit(X, affinity=affinity).labels_) == 1


def test_tiny_weights():
    assert ari(BLOCKS, fit_graph(W * 1e-20).labels_) == 1


@pytest.mark.parametrize("factor", [1e-160, 1e160])
def test_weights_beyond_the_limit_are_refused(factor):
    with pytest.raises(ValueError, match="largest weight"):
        fit_graph(W * factor)


def test_columns_are_rescaled_only_where_units_differ():
    X, y = load_wine(return_X_y=True)
    model = fit(X)
    assert ari(y, model.labels_) >= 0.8
    assert_allclose(model.column_scales_, X.std(axis=0), rtol=0.2)
    assert fit(X, rescale=False).column_scales_ is None
    for rows in (load_digits().data[:500], make_moons(200)[0], blobs([99, 99], [[0, 0], [300, 0]])[0]):
        assert fit(rows, 2).column_scales_ is None
    assert fit(B, rescale=True).column_scales_ is not None


def test_repeated_rows():
    model = fit(np.repeat(B[::10], 30, axis=0))
    assert ari(np.repeat(Y[::10], 30), model.labels_) == 1
    assert not model.affinity_matrix_.diagonal().any()


def test_nearly_repeated_rows():
    X = np.repeat(B[::10], 30, axis=0) + np.random.default_rng(0).normal(scale=1e-6, size=(900, 2))
    assert ari(np.repeat(Y[::10], 30), fit(X).labels_) == 1


@pytest.mark.parametrize("n_distinct", [1, 4])
@pytest.mark.parametrize("n_clusters", [3, "auto"])
def test_a_cluster_made_of_copies(n_distinct, n_clusters):
    X = np.vstack(
        [B[:200], np.repeat(B[200 : 200 + n_distinct] + np.array([0, 30]), 100 // n_distinct, axis=0)]
    )
    model = fit(X, n_clusters)
    assert ari(Y, model.labels_) == 1
    assert_array_equal(model.predict(X), model.labels_)


@pytest.mark.parametrize("cut", ["normalized", "ratio"])
@pytest.mark.parametrize("seed", range(1, 4))
def test_a_near_cluster_made_of_one_row(cut, seed):
    X, labels = blobs([100] * 3, seed=seed)
    X[200:] = CENTERS[2]
    assert ari(labels, fit(X, cut=cut).labels_) == 1


def test_proportional_rows_are_equal_to_the_cosine():
    X = np.random.default_rng(0).integers(1, 7, size=(300, 2)).astype(float)
    model = fit(X, metric="cosine")
    assert len(set(model.labels_[X[:, 0] == X[:, 1]])) == 1
    assert_array_equal(model.predict(X), model.labels_)


def test_one_much_repeated_row_changes_nothing():
    assert ari(Y, fit(np.vstack([B, np.repeat(B[:1], 1000, axis=0)])).labels_[:300]) == 1


@pytest.mark.parametrize(
    "change", [lambda X: X * 1e-50, lambda X: X * 1e38, lambda X: np.vstack([X, X[:1] + 1e12])]
)
def test_extreme_values_among_many_columns(change):
    X = np.hstack([B, np.random.default_rng(1).normal(scale=0.5, size=(300, 98))])
    assert ari(Y, fit(change(X)).labels_[:300]) == 1


def test_a_weight_too_small_to_divide_by():
    assert ari(Y, fit(np.vstack([B, [14, 14]]), affinity="rbf").labels_[:300]) == 1
    faint = block_diag(W, 0.0)
    faint[0, -1] = faint[-1, 0] = 1e-320
    with pytest.warns(UserWarning, match="isolated"):
        assert ari(BLOCKS, fit_graph(faint).labels_[:60]) == 1


def test_more_topics_than_principal_axes():
    rng, topics = np.random.default_rng(0), np.repeat(np.arange(120), 25)
    X = rng.normal(size=(120, 384))[topics] + 2 * rng.normal(size=(len(topics), 384))
    assert ari(topics, fit(X, 120).labels_) > 0.99


def tables_with_money():
    rng = np.random.default_rng(0)
    money = rng.lognormal(10, 0.6, (300, 1))
    flags = rng.random((300, 20)) < np.where(rng.random((3, 20)) < 0.5, 0.9, 0.1)[Y]
    measures = NOISE[:, :7] + 3 * rng.normal(size=(3, 7))[Y]
    return {
        "flags": np.hstack([flags, money]),
        "mostly money": np.hstack([B, money * rng.lognormal(0, 0.3, (300, 3))]),
        "falling spreads": np.hstack([money, measures / measures.std(axis=0) * [50, 20, 10, 5, 2, 1, 0.5]]),
        "an unrelated year": np.hstack([B * [1, 1000], rng.integers(2020, 2024, (300, 1))]),
        "an unrelated region": np.hstack([B * [1, 1000], np.eye(4)[rng.integers(4, size=300)]]),
        "an unrelated category": np.hstack([100 * B, np.eye(5)[rng.integers(5, size=300)]]),
    }


@pytest.mark.parametrize("name", tables_with_money())
def test_money_does_not_drown_the_other_columns(name):
    assert ari(Y, fit(tables_with_money()[name]).labels_) > 0.9


@pytest.mark.parametrize("cells", ["x", pd.Timestamp("2020-01-01")])
def test_a_column_that_is_not_numbers_is_named(cells):
    with pytest.raises(ValueError, match="Column 'odd' holds"):
        fit(pd.DataFrame(B, columns=["a", "b"]).assign(odd=cells))


def test_a_mask_is_not_ignored():
    with pytest.raises(ValueError, match="masked"):
        fit(np.ma.masked_greater(B, 11))


@pytest.mark.parametrize("step", [1, 5])
@pytest.mark.parametrize("noise", [1e-3 * NOISE[:, :8], 1e4 * NOISE[:, :3]], ids=["narrow", "wide"])
def test_noise_columns_in_another_unit(noise, step):
    assert ari(Y[::step], fit(np.hstack([B, noise])[::step]).labels_) > 0.9


def test_rounded_rows_whose_density_shows_only_in_repeats():
    X, y = blobs([6000, 2000], [[0, 0], [5, 0]])
    assert ari(y, fit(X.round(), 2).labels_) > 0.85


@pytest.mark.parametrize("n_distinct", [1, 2])
def test_fewer_distinct_rows_than_clusters(n_distinct):
    X = np.repeat(B[:n_distinct], 20, axis=0)
    with pytest.warns(UserWarning, match=f"only {n_distinct} distinct row"):
        model = fit(X)
    assert_array_equal(model.labels_, np.repeat(range(n_distinct), 20))
    assert_array_equal(model.predict(X), model.labels_)


@pytest.mark.parametrize("affinity", ["nearest_neighbors", "epsilon", "rbf"])
@pytest.mark.parametrize("far", [[[25, 25]], [[1e4, 1e4]], [[50, 50], [50, 51], [-70, 0]]])
def test_outliers_take_no_cluster(far, affinity):
    assert ari(Y, fit(np.vstack([B, far]), affinity=affinity).labels_[:300]) == 1


@pytest.mark.parametrize("seed", range(3))
def test_very_unequal_blobs(seed):
    X, y = blobs([1000, 30, 8], seed=seed)
    assert ari(y, fit(X).labels_) == 1


@pytest.mark.parametrize("far", [30, 1e4])
def test_min_cluster_size(far):
    X, y = blobs([200, 200, 12], [[0, 0], [5, 0], [far, far]])
    assert ari(y[:400], fit(X, 2, min_cluster_size=20).labels_[:400]) > 0.9


def test_min_cluster_size_holds_among_many_small_groups():
    around = 14 * np.exp(2j * np.pi * np.arange(14) / 14)
    X, _ = blobs([400] + [9] * 14, [[0, 0], *zip(around.real, around.imag, strict=True)])
    for least in (30, 80):
        assert np.bincount(fit(X, 3, min_cluster_size=least).labels_).min() >= least


def test_rings_and_spirals():
    rng = np.random.default_rng(0)
    angle, ring = rng.uniform(0, 2 * np.pi, 600), np.repeat([0, 1], 300)
    rings = np.c_[np.cos(angle), np.sin(angle)] * (1 + 1.5 * ring[:, None]) + rng.normal(
        scale=0.1, size=(600, 2)
    )
    assert ari(ring, fit(rings, 2).labels_) == 1
    radius, arm = np.tile(np.linspace(1, 8, 150), 3), np.repeat([0, 1, 2], 150)
    turn = radius + 2 * np.pi * arm / 3
    spirals = radius[:, None] * np.c_[np.cos(turn), np.sin(turn)] + rng.normal(scale=0.05, size=(450, 2))
    assert ari(arm, fit(spirals).labels_) == 1


def test_thin_shapes_are_halved():
    t = np.linspace(0, 1, 5000)
    curve = np.c_[10 * t, np.sin(6 * t)] + np.random.default_rng(0).normal(scale=0.002, size=(5000, 2))
    assert ari(t > 0.5, fit(curve, 2).labels_) > 0.85
    labels = fit_graph(sp.diags_array([np.ones(19_999)] * 2, offsets=[1, -1]), 2).labels_
    assert np.flatnonzero(np.diff(labels)).tolist() == [9999]


def test_components_are_the_clusters():
    sizes = [200, 30, 5]
    assert_array_equal(fit_graph(block_diag(*map(clique, sizes))).labels_, np.repeat([0, 1, 2], sizes))


def test_more_components_than_clusters():
    with pytest.warns(UserWarning, match="5 components"):
        labels = fit_graph(block_diag(*[clique(10)] * 5)).labels_.reshape(5, 10)
    assert (labels == labels[:, :1]).all()
    assert set(labels[:, 0]) == {0, 1, 2}


def test_separate_blobs_pair_up_by_distance():
    X, y = blobs([40] * 4, [[0, 0], [30, 0], [0, 200], [30, 200]])
    assert ari(y // 2, fit(X, 2).labels_) == 1


def test_isolated_nodes_are_reported():
    with pytest.warns(UserWarning, match="6 nodes are isolated"):
        model = fit_graph(block_diag(W, np.zeros((4, 4)), clique(2)))
    assert_array_equal(model.labels_, [*BLOCKS, *[-1] * 6])
    assert_array_equal(np.flatnonzero(model.outliers_), range(60, 66))


def test_hubs_do_not_hide_the_camps(benchmark_data):
    graph, camps = load_graph("polblogs", benchmark_data)
    with pytest.warns(UserWarning, match="isolated"):
        model = fit_graph(graph, 2)
    largest = components(graph).labels == 0
    assert ari(camps[largest], model.labels_[largest]) >= 0.75


def test_regularization_is_for_networks_only():
    assert fit(nx.karate_club_graph(), 2).regularization_ == 1
    assert fit(nx.grid_2d_graph(9, 9), 2).regularization_ == fit(B).regularization_ == 0


@pytest.mark.parametrize(
    ("matrix", "cause"),
    [
        (np.zeros((9, 9)), "no edges"),
        (np.eye(9), "no edges"),
        (W - 0.5, "negative"),
        (cdist(B, B), "holds distances"),
        (cdist(B, B, "sqeuclidean"), "holds distances"),
        (cdist(*[load_digits().data[:200]] * 2), "holds distances"),
        (cdist(*[load_digits().data[:200]] * 2, "cosine"), "holds distances"),
        (W[:40], "square"),
    ],
)
def test_bad_graphs_are_named(matrix, cause):
    with pytest.raises(ValueError, match=cause):
        fit_graph(matrix)


@pytest.mark.parametrize("gamma", [1e-4, 0.01, 1])
def test_similarities_are_not_taken_for_distances(gamma):
    assert ari(Y, fit_graph(np.exp(-gamma * cdist(B, B) ** 2) * clique(300)).labels_) == 1


def test_a_single_clique_passes():
    assert fit_graph(clique(30), 2).n_clusters_ == 2


def test_one_triangle_is_symmetrised():
    with pytest.warns(UserWarning, match="not symmetric"):
        assert ari(BLOCKS, fit_graph(np.triu(W)).labels_) == 1


def test_named_nodes_and_wide_indices():
    graph = nx.relabel_nodes(nx.from_numpy_array(W), lambda node: f"n{node}")
    assert fit(graph).labels_by_node_ == {f"n{node}": block for node, block in enumerate(BLOCKS)}
    wide = sp.csr_array(W)
    wide.indices, wide.indptr = wide.indices.astype(np.int64), wide.indptr.astype(np.int64)
    assert_array_equal(fit_graph(wide).labels_, BLOCKS)


def test_the_smallest_cases():
    assert ari(Y[::50], fit(B[::50], n_neighbors=10).labels_) == 1
    assert ari(Y[::50], fit(B[::50]).labels_) == 1
    assert not fit(B, 1).labels_.any()
    assert sorted(fit(B[:12], 12).labels_) == list(range(12))
    with pytest.raises(ValueError, match="only 12 rows"):
        fit(B[:12], 13)


@pytest.mark.parametrize(("value", "name"), [(np.nan, "NaN"), (np.inf, "infinity")])
def test_a_bad_value_is_located(value, name):
    X = B.copy()
    X[17, 1] = value
    with pytest.raises(ValueError, match=f"{name} in row 17, column 1"):
        fit(X)


def test_a_gaussian_graph_too_large_is_refused():
    with pytest.raises(ValueError, match=r"18\.6 GiB.*nearest_neighbors"):
        fit(np.random.default_rng(0).random((50_000, 2)), affinity="rbf")
