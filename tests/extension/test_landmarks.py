import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.datasets import make_moons, make_swiss_roll
from sklearn.metrics import adjusted_rand_score

import m3
from m3.extension import _blocks
from m3.extension._blocks import ArrayBlocks
from m3.extension._landmarks import choose_landmarks


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(_blocks, "_BLOCK_ROWS", 3000)


def blobs(sizes, n_columns=2, seed=0):
    """Sorted by class, with centres 20 apart."""
    y = np.repeat(np.arange(len(sizes)), sizes)
    X = np.random.default_rng(seed).normal(size=(len(y), n_columns))
    X[:, 0] += 20 * (y % 2)
    X[:, 1] += 20 * (y // 2)
    return X, y


def choose(X, count, y=None, **options):
    return choose_landmarks(ArrayBlocks(X, y), count, np.random.default_rng(0), **options)


def test_landmarks_are_rows_and_stand_for_all_rows():
    X, y = blobs([30_000, 10_000])
    found = choose(X, 2000)
    assert len(found.numbers) == 2000 and (np.diff(found.numbers) > 0).all()
    assert np.array_equal(found.rows, X[found.numbers])
    assert found.multiples.sum() == pytest.approx(len(X))
    assert np.average(y[found.numbers], weights=found.multiples) == pytest.approx(0.25, abs=0.03)


def test_the_size_of_blocks_and_sparse_storage_change_nothing(monkeypatch):
    X, y = blobs([15_000, 5000, 20])
    whole = choose(X, 1000, y).numbers
    monkeypatch.setattr(_blocks, "_BLOCK_ROWS", 777)
    assert np.array_equal(choose(X, 1000, y).numbers, whole)
    assert len(np.intersect1d(choose(sp.csr_array(X), 1000, y).numbers, whole)) > 900


def test_rare_classes_are_kept_whole():
    X = np.random.default_rng(0).normal(size=(50_000, 3))
    y = np.repeat(["common", "rare", "lone"], [49_959, 40, 1])
    found = choose(X, 1000, y)
    assert dict(zip(*np.unique(found.y, return_counts=True), strict=True)) == {
        "common": 959,
        "rare": 40,
        "lone": 1,
    }
    assert found.multiples[found.y == "common"].sum() == pytest.approx(49_959)


@pytest.mark.parametrize("n_columns", [2, 16])
def test_clusters_that_a_random_sample_would_miss_are_found(n_columns):
    X, y = blobs([50_000, 50_000, 25, 150], n_columns)
    model = m3.SpectralClustering(4, n_landmarks=2000, random_state=0).fit(X)
    assert sorted(np.bincount(model.labels_)) == [25, 150, 50_000, 50_000]
    assert adjusted_rand_score(y, model.labels_) == 1


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan"])
def test_few_distinct_rows_and_rows_of_zeros(metric):
    X = np.repeat([[0.0, 0.0], [1.0, 0.0], [0.0, 1.0]], [5000, 5000, 10], axis=0)
    assert len(np.unique(choose(X, 500, metric=metric).rows, axis=0)) == 3
    assert len(choose(np.ones((900, 2)), 500, metric=metric).numbers) == 500


def test_clustering_labels_every_row(small_blocks, tmp_path):
    X, y = make_moons(20_000, noise=0.06, random_state=0)
    frame = pd.DataFrame(X, columns=["a", "b"])
    model = m3.SpectralClustering(n_landmarks=1500, random_state=0).fit(frame)
    assert adjusted_rand_score(y, model.labels_) > 0.99
    assert model.memberships_.shape == (1500, 2) and list(model.feature_names_in_) == ["a", "b"]
    m3.save(model, tmp_path / "model.m3")
    assert np.array_equal(m3.load(tmp_path / "model.m3").predict(frame), model.labels_)
    with pytest.raises(ValueError, match="fit again"):
        model.with_n_clusters(3)


def test_embedding_unrolls_every_row(small_blocks):
    X, position = make_swiss_roll(20_000, random_state=0)
    embedding = m3.SpectralEmbedding(n_landmarks=2500, random_state=0).fit_transform(X)
    assert abs(np.corrcoef(embedding[:, 0], position)[0, 1]) > 0.97


def test_enough_landmarks_are_the_full_method():
    X, _ = make_moons(300, noise=0.1, random_state=0)
    model = m3.SpectralEmbedding(n_landmarks=300, random_state=0).fit(X)
    assert model.landmarks_ is None
    assert np.array_equal(model.embedding_, m3.SpectralEmbedding(random_state=0).fit(X).embedding_)


def test_classifier_covers_every_row_and_keeps_the_class_shares(small_blocks):
    X, y = blobs([20_000, 5000, 12])
    names = np.array(["a", "b", "c"])[y]
    model = m3.M3Classifier(n_landmarks=600).fit(X, names)
    assert np.array_equal(model.loo_predictions_, names) and model.loo_score_ == 1
    assert model.embedding_.shape == model.loo_embedding_.shape == (len(X), 3)
    assert model.class_shares_ == pytest.approx(np.bincount(y) / len(y))
    cited = model.explain(X[-2:], 1).rows.ravel()
    assert np.isin(cited, model.landmarks_).all() and (y[cited] == 2).all()


def test_the_few_labelled_rows_all_become_landmarks():
    X, y = make_moons(10_000, noise=0.05, random_state=0)
    given = np.where(np.arange(len(y)) % 500 == 0, y, -1)
    model = m3.M3Classifier(n_landmarks=800, unlabeled=-1).fit(X, given)
    assert np.isin(np.flatnonzero(given >= 0), model.landmarks_).all()
    assert np.mean(model.loo_predictions_ == y) > 0.98


@pytest.mark.parametrize("kind", [m3.SpectralClustering, m3.SpectralEmbedding, m3.M3Classifier])
@pytest.mark.filterwarnings("ignore:The graph is not connected")
def test_a_memory_mapped_array_is_never_loaded_whole(kind, small_blocks, tmp_path):
    y = np.arange(100_000) % 2
    pixels = np.random.default_rng(0).integers(50, size=(len(y), 60), dtype=np.uint8)
    np.save(tmp_path / "pixels.npy", pixels + 100 * y[:, None].astype(np.uint8))
    X = np.load(tmp_path / "pixels.npy", mmap_mode="r")
    model = kind(n_landmarks=300, random_state=0).fit(X[:1000], y[:1000])  # compiling takes memory too
    tracemalloc.start()
    try:
        model.fit(X, y)
        results = model.predict(X) if hasattr(model, "predict") else model.transform(X)[:, 0] > 0
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert adjusted_rand_score(y, results) == 1
    assert peak < 0.6 * X.size * 8


def test_errors_name_their_cause(small_blocks):
    X, y = blobs([5000, 5000])
    with pytest.raises(ValueError, match="n_landmarks must be a whole number"):
        m3.SpectralClustering(n_landmarks=0.5).fit(X)
    with pytest.raises(ValueError, match="precomputed"):
        m3.SpectralClustering(affinity="precomputed", n_landmarks=5).fit(np.ones((9, 9)))
    with pytest.raises(ValueError, match="too many classes"):
        m3.M3Classifier(n_landmarks=100).fit(X, np.arange(len(y)) % 90)
    X[6004, 1] = np.nan
    with pytest.raises(ValueError, match=r"starts at row 6,000: .* NaN in row 4, column 1"):
        m3.SpectralEmbedding(n_landmarks=100).fit(X)
