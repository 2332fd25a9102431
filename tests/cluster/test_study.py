"""The scores and the simulated structures, alone and against the published study."""

from itertools import permutations

import numpy as np
import pytest
import scipy.sparse as sp

from experiments import starting_conditions, zoo
from m3 import metrics
from m3.cluster import kmeans
from m3.datasets import make_bo, make_ccc, make_ooo


def test_percent_correct_is_the_best_of_all_matchings():
    truth, labels = np.random.default_rng(0).integers(4, size=(2, 50))
    best = max(np.mean(np.array(names)[labels] == truth) for names in permutations(range(4)))
    assert metrics.percent_correct(truth, labels) == pytest.approx(100 * best)


def test_a_spare_cluster_is_wrong_and_a_group_without_one_has_no_displacement():
    assert metrics.percent_correct(["a", "a", "a", "b"], [0, 0, 1, 2]) == 75
    np.testing.assert_equal(metrics.centroid_displacement([[0], [0], [3]], [0, 0, 1], [5, 5, 5]), [1, np.nan])


@pytest.mark.parametrize("container", [np.array, sp.csr_array])
def test_distance_sums_follow_their_formulas(blobs, container):
    X, y = np.maximum(blobs[0], 0), blobs[1]
    distances = np.linalg.norm(X - np.array([X[y == c].mean(axis=0) for c in y]), axis=1)
    assert metrics.sum_of_distances(container(X), y) == pytest.approx(distances.sum())
    assert metrics.sum_of_squared_distances(container(X), y) == pytest.approx(distances @ distances)


@pytest.mark.parametrize("container", [np.array, sp.csr_array])
def test_a_constant_column_adds_nothing_to_the_sums(blobs, container):
    X, y = np.maximum(blobs[0], 0), blobs[1]
    stamped = container(np.c_[X, np.full(300, 1.7e12 + 0.1)])
    assert metrics.sum_of_distances(stamped, y) == pytest.approx(metrics.sum_of_distances(X, y))


@pytest.mark.parametrize("make", [make_ooo, make_ccc, make_bo])
def test_groups_sit_exactly_on_their_centroids(make):
    X, y, centroids = make(0.16, random_state=0)
    assert centroids.tolist() == [[3, 2.5, 3], [2, 2, 2.5], [2.5, 3, 3.5]][: y.max() + 1]
    np.testing.assert_allclose(X.reshape(-1, 500, 3).mean(axis=1), centroids)


def test_ellipsoids_have_the_stated_covariances():
    X, y, _ = make_ccc(0.25, group_size=20_000, random_state=0)
    for group, signs in enumerate([(1, 1, 1), (-1, 1, -1), (1, -1, -1)]):
        covariance = np.cov(X[y == group].T) / 0.25
        np.testing.assert_allclose(covariance[np.triu_indices(3, 1)], 0.8 * np.array(signs), atol=0.03)
        np.testing.assert_allclose(covariance.diagonal(), 1, atol=0.03)


def test_the_banana_is_nine_spheres_round_the_first_centroid():
    X, y, centroids = make_bo(0, group_size=450)
    spine = np.unique(X[y == 1], axis=0)
    np.testing.assert_allclose(np.linalg.norm(spine - centroids[0], axis=1), [1.4] * 9)


@pytest.mark.parametrize(("structure", "variance"), starting_conditions.PUBLISHED)
def test_means_from_the_true_centroids_match_the_published_cells(structure, variance):
    scores = []
    for seed in range(30):
        X, y, centroids = starting_conditions.STRUCTURES[structure](variance, random_state=seed)
        scores.append(
            starting_conditions.score(X, y, kmeans(X, len(centroids), init=centroids, tol=0).labels)
        )
    found, published = np.mean(scores, axis=0), starting_conditions.PUBLISHED[structure, variance]
    assert found[0] == pytest.approx(published[0], abs=3.5)
    if (structure, variance) != starting_conditions.MISPRINTED:
        assert found[1:3] == pytest.approx(published[1:], rel=0.05)


def test_the_zoo_experiment_lists_every_animal_under_both_distances(benchmark_data, tmp_path, capsys):
    zoo.main(["--data", str(benchmark_data), "--out", str(tmp_path), "--runs", "20"])
    printed = capsys.readouterr().out
    assert printed.count("against the rest") == 14 and printed.count("aardvark") >= 2
    assert len((tmp_path / "zoo.csv").read_text().splitlines()) == 102
