"""Bisecting k-means, fuzzy c-means and canopies."""

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.cluster.hierarchy import fcluster, is_monotonic, is_valid_linkage
from scipy.spatial.distance import cdist, pdist
from sklearn.datasets import load_digits, make_blobs
from sklearn.exceptions import ConvergenceWarning

from m3.cluster import BisectingKMeans, Canopy, FuzzyCMeans, KMeans, cut_tree
from m3.metrics import percent_correct, sum_of_squared_distances


@pytest.mark.parametrize("container", [np.array, sp.csr_array])
def test_bisecting_splits_where_the_error_falls_most(container):
    """The cloud has more rows and more error, but no split of it gains as much as parting the pair."""
    rng = np.random.default_rng(0)
    cloud, pair = rng.normal(size=(300, 30)), np.full((40, 30), 50.0)
    pair[:20, 0] += 10
    labels = BisectingKMeans(3, random_state=0).fit_predict(container(np.vstack([cloud, pair])))
    assert percent_correct(np.repeat([0, 1, 2], [300, 20, 20]), labels) == 100


def test_the_tree_cut_at_any_level_is_the_smaller_fit():
    X = make_blobs(500, 3, centers=9, random_state=0)[0]
    model = BisectingKMeans(9, random_state=0).fit(X)
    assert is_valid_linkage(model.linkage_) and is_monotonic(model.linkage_)
    assert model.inertia_ == pytest.approx(sum_of_squared_distances(X, model.labels_))
    for level in range(1, 9):
        coarse = cut_tree(model.linkage_, level)[model.labels_]
        assert percent_correct(BisectingKMeans(level, random_state=0).fit_predict(X), coarse) == 100
        assert percent_correct(fcluster(model.linkage_, level, "maxclust")[model.labels_], coarse) == 100
        assert model.linkage_[-level, 2] == pytest.approx(sum_of_squared_distances(X, coarse), rel=1e-5)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_a_weighted_split_is_where_lloyd_rests(blobs, metric):
    X, weights = blobs[0], np.linspace(0, 3, 300)
    model = BisectingKMeans(2, metric=metric, random_state=0).fit(X, sample_weight=weights)
    rested = KMeans(2, metric=metric, init=model.cluster_centers_, tol=0).fit(X, sample_weight=weights)
    np.testing.assert_allclose(model.cluster_centers_, rested.cluster_centers_)
    assert model.inertia_ == pytest.approx(rested.inertia_)


def test_bisecting_sets_a_huge_placeholder_apart(blobs):
    model = BisectingKMeans(4, random_state=0).fit(np.vstack([blobs[0], [1e30, 0]]))
    assert percent_correct([*blobs[1], 3], model.labels_) == 100
    assert model.inertia_ == pytest.approx(sum_of_squared_distances(*blobs))


def textbook_fuzzy(X, centers, m, weights):
    for _ in range(200):
        distances = cdist(X, centers)
        shares = 1 / ((distances[:, :, None] / distances[:, None, :]) ** (2 / (m - 1))).sum(axis=2)
        pulls = shares**m * weights[:, None]
        centers = pulls.T @ X / pulls.sum(axis=0)[:, None]
    return shares, centers, (pulls * distances**2).sum()


@pytest.mark.parametrize("container", [np.array, sp.csr_array])
@pytest.mark.parametrize("m", [1.25, 1.3, 2, 3])
@pytest.mark.parametrize("block_work", [0, 2**21])
def test_fuzzy_equals_the_textbook_iteration(blobs, m, container, block_work, monkeypatch):
    monkeypatch.setattr("m3.cluster._memberships._BLOCK_WORK", block_work)
    X, start, weights = blobs[0], [[1, 1], [5, 0], [0, 5]], np.linspace(1, 3, 300)
    model = FuzzyCMeans(3, m=m, init=start, tol=1e-12).fit(container(X), sample_weight=weights)
    shares, centers, objective = textbook_fuzzy(X, start, m, weights)
    np.testing.assert_allclose(model.memberships_, shares, atol=1e-9)
    np.testing.assert_allclose(model.predict_memberships(container(X)), shares, atol=1e-9)
    np.testing.assert_allclose(model.cluster_centers_, centers, atol=1e-9)
    assert model.objective_ == pytest.approx(objective)


def test_a_row_on_a_centre_belongs_to_it_alone():
    assert FuzzyCMeans(2, init=[[0], [4]]).fit([[0], [0], [4]]).memberships_.tolist() == [
        [1, 0],
        [1, 0],
        [0, 1],
    ]


def test_fuzziness_is_lowered_only_where_centres_would_merge(blobs):
    assert FuzzyCMeans(3, random_state=0).fit(blobs[0]).m_ == 2
    X, y = load_digits(return_X_y=True)
    with pytest.warns(ConvergenceWarning, match="centres have merged"):
        assert percent_correct(y, FuzzyCMeans(10, m=2, random_state=0).fit_predict(X)) < 50
    assert percent_correct(y, FuzzyCMeans(10, random_state=0).fit_predict(X)) > 70


@pytest.mark.parametrize("container", [np.array, sp.csr_array])
@pytest.mark.parametrize(("metric", "tight"), [("euclidean", 0.4), ("manhattan", 0.6), ("cosine", 0.02)])
def test_canopies_follow_their_definition(metric, tight, container):
    X = np.random.default_rng(0).random((300, 3))
    distances, centers = cdist(X, X, metric.replace("manhattan", "cityblock")), []
    for row in range(len(X)):
        if not (distances[row, centers] <= tight).any():
            centers.append(row)
    model = Canopy(2 * tight, tight, metric=metric).fit(container(X))
    assert np.array_equal(model.canopies_.toarray(), distances[:, centers] <= 2 * tight)
    assert np.array_equal(model.labels_, distances[:, centers].argmin(axis=1))
    assert (model.predict_canopies(container(X)) != model.canopies_).nnz == 0


def test_default_canopies_give_k_and_a_start():
    X, y = make_blobs(2400, centers=15 * np.indices((3, 4)).reshape(2, -1).T, random_state=0)
    canopy = Canopy().fit(X)
    assert canopy.n_clusters_ == 12 and pdist(canopy.cluster_centers_).min() > canopy.tight_
    for follower in KMeans, FuzzyCMeans:
        assert percent_correct(y, follower(12, init=canopy.cluster_centers_).fit_predict(X)) == 100


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (Canopy(1, 2), "above the loose one"),
        (Canopy(tight=-1), "tight must be"),
        (Canopy(tight=0.5), "more than 10,000 canopies"),
        (FuzzyCMeans(m=1), "m must be a number above 1"),
        (FuzzyCMeans(metric="manhattan"), "Unknown metric"),
    ],
)
def test_bad_options_are_named(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(np.arange(10_100.0)[:, None])
