import numpy as np
import pytest
import scipy.sparse as sp
from scipy.spatial.distance import cdist
from sklearn import cluster as reference
from sklearn.datasets import load_digits, make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import normalize

from experiments.data import load_shape
from experiments.kmeans import missed_clusters
from m3.cluster import KMeans, kmeans
from m3.metrics import percent_correct

HORSE, COW, MOOSE, BEAR, DUCK = ANIMALS = np.array([[1, 1, 3], [8, 3, 4], [1, 5, 6], [2, 6, 1], [2, 5, 1]])
COSTS = {"euclidean": "sqeuclidean", "manhattan": "cityblock", "cosine": "cosine"}


def zoo_task(*start, **options):
    return KMeans(2, metric="manhattan", center="mean", init=np.array(start), **options).fit(ANIMALS)


def plain_steps(X, centers, metric, center):
    """Lloyd's iteration, slow and obvious: the centres, labels and cost after each step."""
    rows = normalize(X) if metric == "cosine" else X
    labels = cdist(rows, centers, COSTS[metric]).argmin(axis=1)
    while True:
        centers = np.array([getattr(np, center)(rows[labels == c], axis=0) for c in range(len(centers))])
        costs = cdist(rows, centers, COSTS[metric])
        labels = costs.argmin(axis=1)
        yield normalize(centers) if metric == "cosine" else centers, labels, costs.min(axis=1).sum()


def test_five_animals_from_horse_and_moose_are_stable_at_once():
    model = zoo_task(HORSE, MOOSE)
    assert (model.labels_.tolist(), model.n_iter_) == ([0, 0, 1, 1, 1], 1)
    np.testing.assert_allclose(model.cluster_centers_, [[9 / 2, 2, 7 / 2], [5 / 3, 16 / 3, 8 / 3]])


def test_five_animals_from_bear_and_duck_move_the_duck():
    np.testing.assert_allclose(zoo_task(BEAR, DUCK, max_iter=1).cluster_centers_, [[2, 6, 1], [3, 3.5, 3.5]])
    assert zoo_task(BEAR, DUCK).labels_.tolist() == [1, 1, 1, 0, 0]


@pytest.mark.parametrize("container", [np.array, sp.csr_array])
@pytest.mark.parametrize("center", ["mean", "median"])
@pytest.mark.parametrize("metric", COSTS)
def test_steps_equal_the_plain_method(metric, center, container):
    rng = np.random.default_rng(1)
    X = rng.normal(1, size=(400, 8)) * (rng.random((400, 8)) < [1, 1, 0.8, 0.8, 0.5, 0.5, 0.2, 0.2])
    model = KMeans(18, metric=metric, center=center, init=X[:18], tol=0, max_iter=5).fit(container(X))
    steps = plain_steps(X, X[:18], metric, center)
    centers, labels, cost = [next(steps) for _ in range(model.n_iter_)][-1]
    np.testing.assert_allclose(model.cluster_centers_, centers, atol=1e-12)
    assert np.array_equal(model.labels_, labels)
    assert model.inertia_ == pytest.approx(cost) == -model.score(container(X))
    np.testing.assert_allclose(
        model.transform(container(X)), cdist(X, centers, COSTS[metric].removeprefix("sq")), atol=1e-7
    )


@pytest.mark.parametrize("options", [{}, {"tol": 0}, {"tol": 0.05}, {"max_iter": 3}])
@pytest.mark.parametrize("weighted", [False, True])
def test_lloyd_from_given_centres_matches_scikit_learn(options, weighted):
    X = make_blobs(3000, 5, centers=9, cluster_std=4, random_state=0)[0]
    weights = np.random.default_rng(0).uniform(0.5, 2, len(X)) if weighted else None
    ours = KMeans(12, init=X[:12], **options).fit(X, sample_weight=weights)
    theirs = reference.KMeans(12, init=X[:12], n_init=1, **options).fit(X, sample_weight=weights)
    assert np.array_equal(ours.labels_, theirs.labels_)
    np.testing.assert_allclose(ours.cluster_centers_, theirs.cluster_centers_, atol=1e-9)
    assert ours.inertia_ == pytest.approx(theirs.inertia_)


@pytest.mark.parametrize("metric", COSTS)
def test_weights_act_as_repeats(blobs, metric):
    X, repeats = blobs[0], np.random.default_rng(0).integers(4, size=300)
    options = {"metric": metric, "init": X[[0, 100, 200, 201]], "tol": 0}
    weighted, repeated = (
        kmeans(X, 4, sample_weight=repeats, **options),
        kmeans(X.repeat(repeats, 0), 4, **options),
    )
    np.testing.assert_allclose(weighted.centers, repeated.centers)
    assert np.array_equal(weighted.labels.repeat(repeats), repeated.labels)
    assert weighted.cost == pytest.approx(repeated.cost)


def test_changed_share_stops_at_the_first_quiet_step():
    X = np.random.default_rng(0).random((2000, 2))
    steps, before = plain_steps(X, X[:9], "euclidean", "mean"), cdist(X, X[:9]).argmin(axis=1)
    expected = 1
    while np.mean((after := next(steps)[1]) != before) > 0.02:
        before, expected = after, expected + 1
    assert kmeans(X, 9, init=X[:9], tol=0, changed_share=0.02).n_iter == expected
    assert kmeans(X, 9, init=X[:9], tol=0).n_iter > expected


def test_manhattan_with_means_ends_on_the_cheapest_step_of_a_cycle():
    X = np.array([[1, 35, 10], [2, 5, 38], [10, 1, 6], [14, 28, 28], [20, 12, 14]])
    start = [X[[0, 2, 3]].mean(axis=0), X[[1, 4]].mean(axis=0)]
    steps = plain_steps(X, start, "manhattan", "mean")
    late_costs = [next(steps)[2] for _ in range(40)][20:]
    assert min(late_costs) < max(late_costs)
    result = kmeans(X, 2, metric="manhattan", center="mean", init=start, tol=0, max_iter=10**9)
    assert result.cost == pytest.approx(min(late_costs))


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_values_whose_squares_leave_the_floats(blobs, scale):
    assert percent_correct(blobs[1], kmeans(blobs[0] * scale, 3, random_state=0).labels) == 100


def test_a_huge_placeholder_leaves_the_other_rows_distinct(blobs):
    X = np.vstack([blobs[0], [1e30, 0]]).astype(np.float32)
    assert percent_correct([*blobs[1], 3], kmeans(X, 4, random_state=0).labels) == 100


def test_the_median_ignores_an_outlier():
    assert 1 <= KMeans(1, metric="manhattan").fit([[0], [1], [2], [100]]).cluster_centers_[0, 0] <= 2


def test_a_tie_goes_to_the_lowest_numbered_centre():
    for start in [[0], [2]], [[2], [0]]:
        assert KMeans(2, init=start).fit([[0], [2]]).predict([[1]]).tolist() == [0]


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_an_emptied_cluster_takes_the_farthest_row(metric):
    result = kmeans([[0], [1], [10], [11], [30]], 3, metric=metric, init=[[0], [10], [1000]])
    assert result.labels.tolist() == [0, 0, 1, 1, 2]


def test_a_cluster_that_gives_up_a_huge_placeholder_keeps_its_mean(blobs):
    X = np.vstack([blobs[0], [1e30, 0]])
    result = kmeans(X, 4, init=X[[0, 100, 200, 200]], tol=0)
    np.testing.assert_allclose(result.centers, [*blobs[0].reshape(3, 100, 2).mean(axis=1), X[-1]])


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_steps_on_threads_equal_those_in_one_kernel(metric, monkeypatch):
    X = np.random.default_rng(0).normal(size=(1000, 5))
    whole = kmeans(X, 20, metric=metric, init=X[:20], tol=0)
    monkeypatch.setattr("m3._core.centers._BLOCK_WORK", 0)
    in_blocks = kmeans(X, 20, metric=metric, init=X[:20], tol=0)
    assert np.array_equal(whole.labels, in_blocks.labels) and whole.n_iter == in_blocks.n_iter > 5


@pytest.mark.parametrize("init", ["k-means++", "random", "first", "ward", "canopy"])
def test_no_cluster_stays_empty_among_repeated_rows(init):
    X = np.repeat(np.arange(6.0)[:, None] / 10, 50, axis=0)
    assert len(set(kmeans(X, 6, init=init, algorithm="lloyd", random_state=0).labels)) == 6


def test_spare_centres_get_no_rows():
    with pytest.warns(ConvergenceWarning, match="only 2 distinct"):
        result = kmeans([[1, 1], [3, 3], [0.7, 0.7], [0, 2]], 3, metric="cosine")
    assert (result.labels.tolist(), result.centers.shape) == ([0, 0, 0, 1], (3, 2))


def test_a_row_of_zeros_moves_no_cosine_centre():
    result = kmeans([[0, 0], [2, 0], [0, 3], [0, 1e-200]], 2, metric="cosine", init=[[0, 1], [1, 0]])
    assert (result.labels.tolist(), result.centers.tolist(), result.cost) == (
        [0, 1, 0, 0],
        [[0, 1], [1, 0]],
        1,
    )


@pytest.mark.parametrize("container", [np.array, sp.csr_array])
@pytest.mark.parametrize("init", ["k-means++", "ward", "canopy"])
def test_informed_starts_find_the_blobs_unaided(blobs, init, container):
    X, y = blobs
    assert (
        percent_correct(y, kmeans(container(X), 3, init=init, algorithm="lloyd", random_state=0).labels)
        == 100
    )


def test_a_far_outlier_does_not_end_the_iteration_early():
    X = np.vstack([np.random.default_rng(0).random((500, 2)), [1e6, 1e6]])
    result = kmeans(X, 6, init="first", algorithm="lloyd")
    assert result.cost == pytest.approx(kmeans(X, 6, init="first", algorithm="lloyd", tol=0).cost, rel=1e-4)


def test_swaps_escape_where_lloyd_is_stuck():
    grid = 10 * np.indices((6, 6)).reshape(2, -1).T
    X, y = make_blobs(1800, centers=grid, shuffle=False, random_state=0)
    assert percent_correct(y, kmeans(X, 36, init="first", algorithm="lloyd").labels) < 90
    assert percent_correct(y, kmeans(X, 36, init="first", random_state=0).labels) == 100


@pytest.mark.parametrize("stamp", [0, 1.7e12])
def test_sparse_rows_of_many_columns_give_their_topics(stamp):
    rng, y = np.random.default_rng(0), np.repeat(np.arange(6), [200, 100, 100, 50, 50, 1])
    words = rng.random((len(y), 600)) < np.where(np.arange(600) // 100 == y[:, None], 0.2, 0.02)
    X = np.c_[words * np.where(y == 5, 100.0, 1)[:, None], np.full(len(y), stamp)]
    assert percent_correct(y, kmeans(sp.csr_array(X), 6, random_state=0).labels) > 99


def test_more_runs_keep_the_cheapest():
    X = load_digits().data[:400]
    costs = [kmeans(X, 10, algorithm="lloyd", n_init=n, random_state=0).cost for n in (1, 3, 20)]
    assert costs[0] >= costs[1] >= costs[2] < costs[0]


@pytest.mark.parametrize("name", ["a1", "a2", "s1", "s2", "s4", "d31"])
def test_every_true_cluster_gets_a_centre(benchmark_data, name):
    X, y = load_shape(f"sipu_{name}", benchmark_data)
    assert [missed_clusters(X, y, kmeans(X, len(set(y)), random_state=s).centers) for s in range(10)] == [
        0
    ] * 10


@pytest.mark.parametrize(("n_rows", "n_columns"), [(200_000, 2), (25_000, 240)])
def test_large_inputs_keep_a_tiny_far_group_on_any_thread_count(n_rows, n_columns):
    X, y = make_blobs(n_rows, centers=np.eye(2, n_columns) * 20, random_state=0)
    X[:4, 0], y[:4] = 2000, 2
    one, two = (KMeans(3, random_state=0, n_jobs=n).fit(X.astype(np.float32)) for n in (1, 2))
    assert percent_correct(y, one.labels_) == 100
    assert np.array_equal(one.cluster_centers_, two.cluster_centers_)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_clusters": 301}, "more than the number of rows"),
        ({"n_clusters": 2.5}, "n_clusters must be a whole number"),
        ({"metric": "l7"}, "Unknown metric 'l7'"),
        ({"center": "mode"}, "Unknown center"),
        ({"init": "best"}, "Unknown init"),
        ({"init": [[0, 0]]}, r"shape \(8, 2\)"),
        ({"algorithm": "fast"}, "Unknown algorithm"),
        ({"tol": -1}, "tol must be"),
        ({"n_init": 0}, "n_init must be"),
        ({"changed_share": 2}, "at most 1"),
    ],
)
def test_bad_options_are_named(blobs, options, message):
    with pytest.raises(ValueError, match=message):
        KMeans(**options).fit(blobs[0])
