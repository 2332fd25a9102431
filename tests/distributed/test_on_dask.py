import asyncio
import gc
import os
import pickle

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil
import pytest
from sklearn.base import clone
from sklearn.datasets import make_blobs, make_moons
from sklearn.metrics import adjusted_rand_score

import m3
from m3 import distributed

UNEVEN = (0, 2500, 1, 0, 499, *[300] * 10, 0)


@pytest.fixture(scope="module")
def moons():
    """Sorted by class."""
    return make_moons(6000, noise=0.06, shuffle=False, random_state=0)


def uneven(values):
    return da.from_array(values, chunks=(UNEVEN, *values.shape[1:]))


def frame_of(X, **more):
    frame = pd.DataFrame(X, columns=["a", "b"]).assign(**more)
    ends = np.cumsum(UNEVEN)
    parts = [dask.delayed(frame.iloc[end - size : end]) for size, end in zip(UNEVEN, ends, strict=True)]
    return dd.from_delayed(parts, meta=frame[:0])


def test_the_cluster_listens_on_loopback_only(client):
    processes = [psutil.Process(pid) for pid in [os.getpid(), *client.run(os.getpid).values()]]
    sockets = [socket for process in processes for socket in process.net_connections()]
    assert len(processes) == 3
    assert {socket.laddr.ip for socket in sockets if socket.status == "LISTEN"} == {"127.0.0.1"}


def test_clustering_is_that_of_one_machine(client, moons, tmp_path):
    X, y = moons
    model = distributed.SpectralClustering(n_landmarks=800, random_state=0).fit(uneven(X))
    local = m3.SpectralClustering(n_landmarks=800, random_state=0).fit(X)
    assert isinstance(model.labels_, da.Array) and model.labels_.chunks == (UNEVEN,)
    assert np.array_equal(model.landmarks_, local.landmarks_)
    assert np.array_equal(model.labels_.compute(), local.labels_)
    assert adjusted_rand_score(y, local.labels_) > 0.99
    assert np.allclose(model.predict_memberships(uneven(X)).compute(), local.predict_memberships(X))
    m3.save(model.local_, tmp_path / "model.m3")
    assert np.array_equal(m3.load(tmp_path / "model.m3").predict(X), model.predict(X))


def test_a_fit_leaves_nothing_on_the_cluster(client, moons):
    before = set(client.futures)
    model = distributed.SpectralClustering(2, n_landmarks=200, random_state=0).fit(uneven(moons[0]))
    gc.collect()
    client.sync(asyncio.sleep, 0.05)  # the client's loop releases the keys
    assert set(client.futures) <= before
    assert not hasattr(clone(model), "labels_") and len(model.labels_) == 6000


def test_embedding_of_a_frame_is_that_of_one_machine(client):
    X = np.random.default_rng(0).random((6000, 2)) * [3, 1]
    found = distributed.SpectralEmbedding(n_landmarks=800, random_state=0).fit_transform(frame_of(X))
    assert isinstance(found, dd.DataFrame)
    expected = m3.SpectralEmbedding(n_landmarks=800, random_state=0).set_output(transform="pandas")
    pd.testing.assert_frame_equal(
        found.compute(), expected.fit_transform(pd.DataFrame(X, columns=["a", "b"]))
    )


def test_classifier_on_parquet_sorted_by_class(client, moons, tmp_path):
    X, y = moons
    names = np.array(["upper", "lower"])[y]
    frame_of(X, kind=names).to_parquet(tmp_path, write_index=False)
    table = dd.read_parquet(tmp_path)
    features = table[["a", "b"]]
    model = distributed.M3Classifier(n_landmarks=400).fit(features, table["kind"])
    local = m3.M3Classifier(n_landmarks=400).fit(X, names)
    answers = table.assign(answer=model.predict(features)).compute()
    assert np.array_equal(answers["answer"], local.predict(X))
    assert model.score(features, table["kind"]) == np.mean(answers["answer"] == answers["kind"]) > 0.99
    shares = model.predict_proba(features).compute()
    assert list(shares.columns) == ["lower", "upper"]
    assert np.allclose(shares, local.predict_proba(X), atol=1e-6)
    with pytest.raises(ValueError, match="feature names"):
        model.predict(table[["b", "a"]])


@pytest.mark.parametrize(
    "cut", [lambda y: y, lambda y: da.from_array(y, chunks=700), lambda y: frame_of(np.c_[y, y])["a"]]
)
def test_labels_may_be_cut_elsewhere_than_the_rows(moons, cut):
    X, y = moons
    with dask.config.set(scheduler="synchronous"):
        model = distributed.M3Classifier(n_landmarks=200).fit(uneven(X), cut(y))
        assert model.score(uneven(X), cut(y)) == np.mean(model.predict(X) == y) > 0.99


FAR_START = np.array([[0.0, 0.0], [1.0, 0.0], [90.0, 90.0], [0.0, 1.0], [80.0, 90.0]])


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"tol": 0},
        {"tol": 0, "changed_share": 0.01},
        {"max_iter": 2},
        {"metric": "cosine"},
        {"metric": "manhattan", "center": "mean"},
        {"init": FAR_START},
    ],
    ids=str,
)
@pytest.mark.parametrize("weighted", [False, True])
def test_kmeans_from_given_centers_is_that_of_one_machine(options, weighted):
    X = make_blobs(6000, centers=4, center_box=(-4, 4), random_state=1)[0]
    X[7] = 0
    weights = np.random.default_rng(0).random(6000) * (np.arange(6000) < 5500) if weighted else None
    options = {"init": X[:5]} | options
    with dask.config.set(scheduler="synchronous"):
        rows = da.from_array(X, chunks=((0, 1, 5499, 500), 1))
        model = distributed.KMeans(5, **options).fit(rows, sample_weight=weights)
        labels, score = model.labels_.compute(), model.score(rows, sample_weight=weights)
    local = m3.KMeans(5, **options).fit(X, sample_weight=weights)
    assert np.array_equal(labels, local.labels_) and model.n_iter_ == local.n_iter_
    assert np.allclose(model.cluster_centers_, local.cluster_centers_, rtol=0, atol=1e-10)
    assert model.inertia_ == pytest.approx(local.inertia_) == -score


def test_kmeans_does_not_depend_on_the_workers(client, monkeypatch):
    monkeypatch.setattr("m3.distributed._kmeans._START_ROWS", 1000)
    X, y = make_blobs([3000, 2990, 10], centers=[[0, 0], [8, 0], [90, 90]], shuffle=False, random_state=0)
    two = distributed.KMeans(3, random_state=0).fit(frame_of(X))
    with dask.annotate(workers=list(client.nthreads())[:1]):
        one = clone(two).fit(uneven(X))
    assert np.array_equal(one.cluster_centers_, two.cluster_centers_)
    assert adjusted_rand_score(y, two.labels_.compute()) > 0.999
    assert np.allclose(one.transform(uneven(X)).compute(), one.local_.transform(X))
    assert np.array_equal(pickle.loads(pickle.dumps(one)).predict(X), one.labels_.compute())


def test_a_killed_worker_changes_nothing(client, moons, tmp_path):
    X, trigger = moons[0], tmp_path / "trigger"

    def deadly(rows, block_id):
        if block_id[0] == 9 and trigger.exists():
            trigger.unlink()
            os._exit(1)
        return rows

    rows = uneven(X).map_blocks(deadly, meta=X[:0])
    trigger.touch()
    model = distributed.SpectralClustering(2, n_landmarks=800, random_state=0).fit(rows)
    assert not trigger.exists()
    trigger.touch()
    labels = model.labels_.compute()
    assert not trigger.exists()
    assert np.array_equal(labels, m3.SpectralClustering(2, n_landmarks=800, random_state=0).fit(X).labels_)
    client.wait_for_workers(2)


def test_errors_name_the_partition(client, moons):
    X, y = moons[0].copy(), moons[1].astype(float)
    model = distributed.KMeans(2, random_state=0).fit(frame_of(X))
    y[3001] = np.nan
    with pytest.raises(ValueError, match=r"partition 5: y is NaN or missing in row 1\b"):
        distributed.M3Classifier().fit(uneven(X), uneven(y))
    X[3302, 1] = np.nan
    with pytest.raises(ValueError, match=r"partition 6: .* NaN in row 2, column 1"):
        distributed.SpectralClustering().fit(uneven(X))
    with pytest.raises(ValueError, match=r"partition 6: .* NaN in row 2, column 'b'"):
        model.predict(frame_of(X)).compute()


def test_bad_input_is_refused(moons):
    X, y = moons
    with dask.config.set(scheduler="synchronous"):
        for model, arguments, message in [
            (distributed.KMeans(), [X], "takes a Dask array"),
            (distributed.KMeans(), [uneven(y)], "rows and columns"),
            (distributed.KMeans(), [uneven(X)[:0]], "no rows"),
            (distributed.KMeans(metric="manhattan"), [uneven(X)], "Medians"),
            (distributed.KMeans(3, init=X[:2]), [uneven(X)], "init has shape"),
            (distributed.M3Classifier(), [uneven(X), y[:-1]], "equally many"),
            (distributed.SpectralEmbedding(affinity="precomputed"), [uneven(X)], "precomputed"),
        ]:
            with pytest.raises(ValueError, match=message):
                model.fit(*arguments)
