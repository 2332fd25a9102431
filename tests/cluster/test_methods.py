"""Every method of the table on hard inputs, and the libraries' methods against the libraries."""

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.cluster.hierarchy import linkage
from sklearn import cluster as reference
from sklearn.datasets import make_circles
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score

from m3.cluster import DBSCAN, Agglomerative, Mixture
from m3.datasets import make_ccc
from m3.methods import METHODS, make_clusterer
from m3.metrics import percent_correct

# Spectral clustering meets these inputs in its own tests.
each_method = pytest.mark.parametrize("name", [name for name in METHODS if name != "spectral"])

DISGUISES = {
    "large": lambda X: X * 1e5,
    "small": lambda X: X * 1e-9,
    "squares overflow in float32": lambda X: (X * 1e25).astype(np.float32),
    "squares underflow in float32": lambda X: (X * 1e-30).astype(np.float32),
    "offset": lambda X: np.pad(X, [(0, 0), (0, 18)]) + 1e9,
    "constant column": lambda X: np.c_[X, np.full(len(X), 1.7e12)],
    "sparse with a constant column": lambda X: sp.csr_array(np.c_[X, np.full(len(X), 1.7e12)]),
}


def fit(name, X, n_clusters=3, **params):
    return make_clusterer(name, n_clusters, random_state=0, **params).fit(X)


@each_method
@pytest.mark.parametrize("disguise", DISGUISES)
def test_scale_and_offset_change_nothing(blobs, name, disguise):
    X, y = DISGUISES[disguise](blobs[0]), blobs[1]
    model = fit(name, X)
    assert percent_correct(y, model.labels_) == 100
    assert np.array_equal(model.predict(X), model.labels_)


@pytest.mark.parametrize(("name", "metric"), [(name, m) for name in METHODS for m in METHODS[name].metrics])
def test_new_rows_are_placed_the_same_together_and_singly(blobs, name, metric):
    X, y = np.c_[blobs[0], 10 * (blobs[1] == 0)], blobs[1]
    model = fit(name, X[::2], metric=metric)
    together = model.predict(X[1::2])
    assert percent_correct(y[1::2], together) >= 97
    assert [model.predict(X[[row]])[0] for row in range(1, 300, 60)] == together[::30].tolist()


@each_method
def test_threads_and_row_order_change_nothing(blobs, name):
    X, order = blobs[0], np.random.default_rng(0).permutation(300)
    assert np.array_equal(fit(name, X, 7, n_jobs=1).labels_, fit(name, X, 7, n_jobs=2).labels_)
    assert adjusted_rand_score(fit(name, X).labels_[order], fit(name, X[order]).labels_) == 1


@each_method
def test_nan_is_located(blobs, name):
    blobs[0][7, 1] = np.nan
    with pytest.raises(ValueError, match="NaN in row 7, column 1"):
        fit(name, blobs[0])


@pytest.mark.parametrize("name", [name for name in METHODS if name not in ("spectral", "dbscan")])
@pytest.mark.parametrize("n_distinct", [1, 2])
def test_too_few_distinct_rows_give_fewer_clusters_and_a_warning(name, n_distinct):
    X = np.tile(np.array([[0.1, 0.7], [0.3, 0.2]])[:n_distinct], (30, 1))
    with pytest.warns(ConvergenceWarning, match=f"only {n_distinct} distinct"):
        labels = fit(name, X).labels_
    assert percent_correct(X[:, 0] > 0.2, labels) == 100 and labels.max() == n_distinct - 1


@pytest.mark.parametrize("name", [name for name in METHODS if name not in ("spectral", "dbscan")])
def test_one_cluster_and_one_for_each_row(blobs, name):
    assert not fit(name, blobs[0][:9], 1).labels_.any()
    assert sorted(fit(name, blobs[0][:9], 9).labels_) == list(range(9))


@pytest.mark.parametrize("container", [np.array, sp.csr_array])
@pytest.mark.parametrize(
    ("method", "metric"), [("ward", "euclidean"), ("average", "cosine"), ("complete", "manhattan")]
)
def test_trees_are_scipys(blobs, method, metric, container):
    tree = Agglomerative(linkage=method, metric=metric).fit(container(blobs[0])).linkage_
    np.testing.assert_allclose(
        tree, linkage(blobs[0], method, metric.replace("manhattan", "cityblock")), atol=1e-9
    )


@pytest.mark.parametrize(("metric", "eps"), [("euclidean", 0.4), ("manhattan", 0.5), ("cosine", 1e-3)])
@pytest.mark.parametrize("graph_pairs", [0, 10**6])
def test_dbscan_with_a_radius_is_scikit_learns(blobs, metric, eps, graph_pairs, monkeypatch):
    monkeypatch.setattr("m3.cluster._library.dbscan._GRAPH_PAIRS", graph_pairs)
    ours = DBSCAN(eps, min_samples=5, metric=metric).fit_predict(blobs[0])
    assert np.array_equal(ours, reference.DBSCAN(eps, metric=metric).fit_predict(blobs[0]))


def test_dbscan_finds_its_own_radius_and_calls_far_rows_noise():
    X, y = make_circles(600, noise=0.04, factor=0.4, random_state=0)
    model = make_clusterer("dbscan").fit(np.vstack([X, [1e4, 1e4]]))
    assert adjusted_rand_score(y, model.labels_[:-1]) > 0.95
    assert model.labels_[-1] == model.predict([[5, 5]])[0] == -1


@pytest.mark.parametrize("n_clusters", [None, 3])
def test_dbscan_looks_past_repeated_rows(blobs, n_clusters):
    X, y = (np.repeat(values[::5], 30, axis=0) for values in blobs)
    assert percent_correct(y, DBSCAN(n_clusters=n_clusters).fit_predict(X)) > 90
    assert DBSCAN(n_clusters=n_clusters).fit(X[:60]).n_clusters_ == 2


@pytest.mark.parametrize("container", [np.array, sp.csr_array])
def test_under_cosine_a_row_of_zeros_bridges_no_groups(container):
    X = container([[1, 0.0], [1, 0.1], [0.1, 1], [0, 1], [0, 0]])
    assert fit("single", X, 2, metric="cosine").labels_.tolist() == [0, 0, 0, 0, 1]
    assert DBSCAN(0.6, min_samples=2, metric="cosine").fit_predict(X).tolist() == [0, 0, 1, 1, -1]


def test_em_follows_stretched_groups_that_kmeans_cuts():
    X, y, _ = make_ccc(0.1, random_state=0)
    model = Mixture(3, random_state=0).fit(X)
    assert percent_correct(y, model.labels_) > percent_correct(y, fit("kmeans", X).labels_) + 5
    np.testing.assert_allclose(model.predict_memberships(X), model.memberships_)


@pytest.mark.parametrize("covariance_type", ["full", "diag"])
@pytest.mark.parametrize("far", [1e6, 1e12])
def test_em_is_not_blinded_by_a_far_outlier(blobs, far, covariance_type):
    labels = fit("em", np.vstack([blobs[0], [far, far]]), 4, covariance_type=covariance_type).labels_
    assert percent_correct([*blobs[1], 3], labels) == 100


@pytest.mark.parametrize(
    ("model", "X", "message"),
    [
        (Agglomerative(), np.arange(30_001.0)[:, None], "limit is 30,000 rows"),
        (DBSCAN(eps=1e6), np.arange(30_000.0)[:, None], "pairs of rows lie within"),
        (DBSCAN(), sp.eye_array(4_000_000, format="csr"), "would compare every pair"),
        (Mixture(), sp.eye_array(20_000, format="csr"), "EM needs dense rows"),
    ],
)
def test_sizes_that_cannot_be_held_are_refused(model, X, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X)


def test_impossible_requests_name_the_way_out():
    with pytest.raises(ValueError, match=r"Unknown method 'kmens'.*'kmeans'"):
        make_clusterer("kmens", 3)
    with pytest.raises(ValueError, match=r"needs the number of clusters.*'spectral'"):
        make_clusterer("ward", "auto")
    with pytest.raises(ValueError, match="cannot use the metric 'manhattan'"):
        make_clusterer("em", 3, metric="manhattan")
