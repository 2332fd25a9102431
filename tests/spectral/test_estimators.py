import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.linalg
import scipy.sparse as sp
import sklearn.cluster
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import special_ortho_group
from sklearn.datasets import load_digits, load_wine, make_blobs, make_moons
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import adjusted_rand_score as ari
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from m3 import SpectralClustering, SpectralEmbedding
from m3.spectral import _partition, cut_value

AFFINITIES = ["nearest_neighbors", "epsilon", "rbf"]
CUTS = ["min", "ratio", "normalized", "minmax"]
X, Y = make_blobs(600, centers=[[0, 0], [6, 0], [0, 6]], random_state=0)
TRAIN, HELD_OUT = slice(400), slice(400, None)


@parametrize_with_checks(
    [SpectralClustering(), SpectralClustering(3, assign_labels="kmeans"), SpectralEmbedding()]
)
def test_scikit_learn_contract(estimator, check):
    check(estimator)


def test_pipelines_searches_and_frames():
    frame = pd.DataFrame(X, columns=["a", "b"])
    embed = make_pipeline(
        StandardScaler(), SpectralEmbedding(random_state=0), StandardScaler(), LogisticRegression()
    )
    assert (
        GridSearchCV(embed, {"spectralembedding__n_neighbors": [8, 15]}, cv=2, n_jobs=2)
        .fit(frame, Y)
        .best_score_
        > 0.95
    )
    search = GridSearchCV(
        SpectralClustering(), {"n_clusters": [2, 3, 5]}, scoring="adjusted_rand_score", cv=2, n_jobs=2
    )
    assert search.fit(frame, Y).best_params_ == {"n_clusters": 3}
    embedded = SpectralEmbedding().set_output(transform="pandas").fit(frame).transform(frame)
    assert list(embedded) == ["spectralembedding0", "spectralembedding1"]


@pytest.mark.parametrize("cut", CUTS)
@pytest.mark.parametrize("affinity", AFFINITIES)
def test_predict_is_consistent(affinity, cut):
    model = SpectralClustering(3, cut=cut, affinity=affinity, random_state=0).fit(X[TRAIN])
    jitter = np.random.default_rng(0).normal(scale=1e-6, size=X[TRAIN].shape)
    assert_array_equal(model.predict(X[TRAIN]), model.labels_)
    assert_array_equal(model.predict(X[TRAIN] + jitter), model.labels_)
    assert ari(Y[HELD_OUT], model.predict(X[HELD_OUT])) > 0.9
    assert_array_equal(model.predict(X[-5:]), [model.predict([row])[0] for row in X[-5:]])
    assert model.predict([[1e6, 0]]) == model.predict([[7, 0]])
    assert_allclose(model.objective_, cut_value(model.affinity_matrix_, model.labels_, cut))


@pytest.mark.parametrize("cut", ["ratio", "normalized"])
@pytest.mark.parametrize("affinity", AFFINITIES)
def test_transform_is_consistent(affinity, cut):
    rows = np.random.default_rng(0).random((600, 2)) * [3, 1]
    model = SpectralEmbedding(cut=cut, affinity=affinity, random_state=0).fit(rows[TRAIN])
    spread = model.embedding_.std()
    assert_allclose(model.transform(rows[TRAIN] + 1e-6), model.embedding_, atol=1e-3 * spread)
    placed = model.transform(rows[HELD_OUT])
    # On a long rectangle, the first eigenvector is a half cosine.
    assert abs(np.corrcoef(placed[:, 0], np.cos(np.pi * rows[HELD_OUT, 0] / 3))[0, 1]) > 0.97
    assert_allclose(placed.std(axis=0), model.embedding_.std(axis=0), rtol=0.15)
    assert_allclose(placed[:5], [model.transform([row])[0] for row in rows[HELD_OUT][:5]])
    assert np.abs(model.transform([[1e5, 1e5]])).max() < 10 * spread


@pytest.mark.parametrize("cut", ["ratio", "normalized"])
def test_precomputed_embedding_solves_the_eigenproblem(cut):
    W = rbf_kernel(X[:200], gamma=0.3) - np.eye(200)
    D = np.diag(W.sum(axis=1))
    values, vectors = scipy.linalg.eigh(D - W, D if cut == "normalized" else None)
    model = SpectralEmbedding(cut=cut, affinity="precomputed").fit(W)
    assert_allclose(model.eigenvalues_, values[1:3])
    assert_allclose(np.abs(model.embedding_), np.abs(vectors[:, 1:3]), atol=1e-8)
    assert_allclose(model.transform(W), model.embedding_, atol=1e-8)


def test_copies_keep_the_spectrum_of_the_affinity_matrix():
    model = SpectralEmbedding().fit(np.vstack([X[:150, :1], X[:30, :1], X[:5, :1]]))
    W = model.affinity_matrix_.toarray()
    D = np.diag(W.sum(axis=1))
    assert_allclose((D - W) @ model.embedding_, D @ model.embedding_ * model.eigenvalues_, atol=1e-8)


def test_a_disconnected_embedding_is_flagged():
    with pytest.warns(UserWarning, match="not connected"):
        SpectralEmbedding().fit(np.vstack([X, X + 100]))


@pytest.mark.parametrize("method", ["kmeans", "discretize", "cluster_qr"])
def test_a_scikit_learn_call_gives_its_labels(method):
    call = {
        "n_clusters": 3,
        "gamma": 0.1,
        "assign_labels": method,
        "n_init": 10,
        "random_state": 0,
        "n_jobs": -1,
    }
    rows = X / [1, 2]
    ours, theirs = SpectralClustering(**call).fit(rows), sklearn.cluster.SpectralClustering(**call).fit(rows)
    assert_allclose(ours.affinity_matrix_.toarray(), theirs.affinity_matrix_ - np.eye(len(X)), atol=1e-12)
    assert ari(ours.labels_, theirs.labels_) > 0.97


@pytest.mark.parametrize(
    "options",
    [{"eigen_solver": "arpack"}, {"affinity": "rbf", "n_neighbors": 5}, {"affinity": "epsilon", "gamma": 1}],
)
def test_no_parameter_is_silently_ignored(options):
    with pytest.warns(UserWarning, match="has no effect"):
        SpectralClustering(3, **options).fit(X[:100])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cut": "max"}, "Unknown cut 'max'"),
        ({"affinity": "knn"}, "Unknown affinity"),
        ({"assign_labels": "vote"}, "Unknown assign_labels"),
        ({"n_clusters": 0}, "n_clusters must be"),
        ({"n_clusters": "many"}, "n_clusters must be"),
        ({"rescale": "yes"}, "rescale must be"),
        ({"gamma": 1e12}, "smaller gamma"),
        ({"n_clusters": 3, "min_cluster_size": 300}, "do not fit"),
        ({"assign_labels": "kmeans", "min_cluster_size": 3}, "needs the default"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        SpectralClustering(**options).fit(X)


def test_memberships():
    model = SpectralClustering(3, random_state=0).fit(X)
    shares = model.memberships_
    assert_allclose(shares.sum(axis=1), 1)
    assert_array_equal(shares.argmax(axis=1), model.labels_)
    assert_allclose(model.predict_memberships(X), shares)
    border, core = model.predict_memberships([[3, 0], [0, 0]]).max(axis=1)
    assert border < 0.95 < core


@pytest.mark.parametrize(
    ("rows", "count"),
    [
        (X, 3),
        (make_moons(400, noise=0.06, random_state=1)[0], 2),
        (load_wine().data, 3),
        (make_blobs(3000, centers=6.0 * np.argwhere(np.ones((6, 10))), random_state=0)[0], 60),
        (nx.ring_of_cliques(6, 8), 6),
        (nx.planted_partition_graph(5, 100, 0.12, 0.01, seed=0), 5),
        (nx.gnp_random_graph(400, 0.05, seed=0), 1),
    ],
)
def test_the_count_is_found(rows, count):
    model = SpectralClustering(random_state=0).fit(rows)
    assert model.n_clusters_ == model.candidates_[0].n_clusters == count
    scores = [score for _, score in model.candidates_]
    assert scores == sorted(scores, reverse=True)


def test_another_count_reuses_the_eigenvectors(monkeypatch):
    model = SpectralClustering(random_state=0).fit(X)
    monkeypatch.delattr(_partition, "solve")
    assert len(set(model.with_n_clusters(5).labels_)) == 5
    assert model.n_clusters_ == 3
    with pytest.raises(ValueError, match="cut was changed"):
        model.set_params(cut="ratio").with_n_clusters(2)


@pytest.mark.parametrize("seed", range(4))
def test_invariance(seed):
    rng = np.random.default_rng(seed)
    rows = make_blobs(700, 5, centers=4, cluster_std=rng.uniform(0.5, 1.2, 4), random_state=seed)[0]

    def labels(data, **options):
        return SpectralClustering(4, random_state=0, **options).fit_predict(data)

    order = rng.permutation(len(rows))
    assert ari(labels(rows), labels(rows * 10 ** rng.uniform(-8, 8))) > 0.99
    assert ari(labels(rows), labels(rows + rng.uniform(-1e6, 1e6, 5))) > 0.99
    assert ari(labels(rows)[order], labels(rows[order])) == 1
    assert (
        ari(
            labels(rows, rescale=False),
            labels(rows @ special_ortho_group.rvs(5, random_state=seed), rescale=False),
        )
        > 0.99
    )


def test_digits_on_one_or_two_threads_dense_or_sparse():
    rows, digits = load_digits(return_X_y=True)
    one, two = (SpectralClustering(10, random_state=0, n_jobs=n_jobs).fit_predict(rows) for n_jobs in (1, 2))
    assert_array_equal(one, two)
    assert ari(digits, one) > 0.75
    wide = sp.hstack([sp.csr_array(rows), sp.csr_array((len(rows), 2000))])
    assert ari(digits, SpectralClustering(10, metric="cosine", random_state=0).fit_predict(wide)) > 0.75
