import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA
from sklearn.metrics import pairwise_distances

from m3.graph import build_index, nearest_neighbors, principal_axes

METRICS = {"euclidean": "euclidean", "cosine": "cosine", "manhattan": "cityblock"}


def true_distances(X, metric, rows=slice(None)):
    if sp.issparse(X):
        distances = pairwise_distances(X[rows], X, metric=metric)
    else:
        distances = cdist(X[rows], X, METRICS[metric])
    distances[np.arange(len(distances)), np.arange(X.shape[0])[rows]] = np.inf
    return distances


def recall(X, found, metric, rows=slice(None, None, 5)):
    truth = true_distances(X, metric, rows)
    reach = np.sort(truth, axis=1)[:, found.indices.shape[1] - 1, None]
    reported = np.take_along_axis(truth, found.indices[rows], axis=1)
    assert_allclose(found.distances[rows], reported, rtol=1e-4, atol=1e-6)
    return np.mean(reported <= reach * (1 + 1e-9))


def curved_rows(n_rows, n_columns, n_factors=6):
    rng = np.random.default_rng(0)
    return np.sin(rng.normal(size=(n_rows, n_factors)) @ rng.normal(size=(n_factors, n_columns)) / 2)


def word_counts(n_rows):
    rng = np.random.default_rng(0)
    words = (rng.zipf(1.3, size=(n_rows, 30)) + rng.integers(5, size=(n_rows, 1)) * 7) % 2000
    counts = sp.csr_array((rng.random(words.size), (np.repeat(np.arange(n_rows), 30), words.ravel())))
    return sp.csr_array(counts.toarray())


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("shape", [(18, 3), (300, 40), (2500, 2), (2113, 6)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_exact_search_matches_brute_force(metric, shape, dtype):
    X = np.random.default_rng(0).normal(size=shape).astype(dtype)
    found = nearest_neighbors(X, 17, metric=metric, algorithm="exact")
    assert_allclose(
        found.distances[::5], np.sort(true_distances(X, metric, slice(None, None, 5)))[:, :17], atol=1e-4
    )
    assert recall(X, found, metric) > 0.999


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(("algorithm", "least"), [("exact", 1), ("approximate", 0.95)])
def test_sparse_rows(metric, algorithm, least):
    X = word_counts(2000)
    assert recall(X, nearest_neighbors(X, 10, metric=metric, algorithm=algorithm), metric) >= least


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(
    "X",
    [curved_rows(3000, 20), curved_rows(2000, 300), np.random.default_rng(0).normal(size=(1500, 200))],
    ids=["narrow", "wide", "structureless"],
)
def test_approximate_search_keeps_its_recall(metric, X):
    assert recall(X, nearest_neighbors(X, 10, metric=metric, algorithm="approximate"), metric) >= 0.95


@pytest.mark.parametrize("change", [lambda X: X + 1e9, lambda X: X * 1e-30, lambda X: X * 1e30])
@pytest.mark.parametrize("shape", [(2500, 3), (1000, 20), (600, 200)])
def test_offset_and_scale_do_not_hurt(change, shape):
    X = curved_rows(*shape)
    found = nearest_neighbors(change(X), 5, algorithm="approximate")
    assert np.mean(found.indices[:, :, None] == nearest_neighbors(X, 5).indices[:, None]) * 5 >= 0.95


def test_tight_groups_far_apart():
    X = curved_rows(1200, 20) + 1e9 * np.random.default_rng(1).normal(size=(3, 20)).repeat(400, axis=0)
    assert recall(X, nearest_neighbors(X, 5, algorithm="approximate"), "euclidean") >= 0.95


@pytest.mark.parametrize("shape", [(10, 2), (100, 2), (40, 30)])
def test_copies_are_neighbours_but_a_row_is_not_its_own(shape):
    X = np.repeat(curved_rows(*shape), 30, axis=0)
    found = nearest_neighbors(X, 5, algorithm="approximate")
    assert not found.distances.any()
    assert not (found.indices == np.arange(len(X))[:, None]).any()
    assert all(len(set(row)) == 5 for row in found.indices)


def test_a_blank_row_is_at_cosine_distance_one():
    X = np.array([[1.0, 0], [1, 1], [0, 0]])
    for rows in (X, sp.csr_array(np.pad(X, ((0, 0), (0, 50))))):
        assert_allclose(nearest_neighbors(rows, 2, metric="cosine").distances[2], 1)


@pytest.mark.parametrize("X", [curved_rows(2600, 3), curved_rows(2100, 150), word_counts(900)])
def test_new_rows_together_or_singly(X):
    index = build_index(X[100:], 5, algorithm="approximate")
    together = index.query(X[:100], 5)
    truth = np.sort(pairwise_distances(X[:100], X[100:]))[:, 4:5]
    assert np.mean(together.distances <= truth + 1e-6) > 0.92
    for row in range(5):
        assert_array_equal(index.query(X[row : row + 1], 5).indices[0], together.indices[row])


def test_threads_do_not_change_the_result():
    X = curved_rows(5000, 150)
    one, two = (nearest_neighbors(X, 8, algorithm="approximate", n_jobs=n_jobs) for n_jobs in (1, 2))
    assert_array_equal(one.indices, two.indices)


@pytest.mark.parametrize(
    "X", [curved_rows(500, 30), curved_rows(500, 400), sp.csr_array(curved_rows(500, 300))]
)
def test_principal_axes_match_pca(X):
    axes = principal_axes(X, 6, 0)
    pca = PCA(6, svd_solver="full").fit(X.toarray() if sp.issparse(X) else X)
    assert_allclose(axes.variances, pca.explained_variance_, rtol=1e-3)
    assert_allclose(axes.project(X).var(axis=0, ddof=1), pca.explained_variance_, rtol=1e-3)


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        ([[0, 1], [2, np.nan]], {}, "NaN in row 1, column 1"),
        ([[0.0], [1]], {"n_neighbors": 2}, "only 1 rows"),
        ([[0.0], [1]], {"metric": "taxi"}, "Unknown metric 'taxi'"),
        ([[0.0], [1e200]], {}, "overflow"),
        (sp.csr_array(([1.0], [7], [0, 1, 1]), shape=(2, 3)), {}, "malformed"),
    ],
)
def test_bad_input_is_named(X, options, message):
    with pytest.raises(ValueError, match=message):
        nearest_neighbors(X, **{"n_neighbors": 1, **options})
