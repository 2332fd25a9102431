"""The number of clusters that "auto" finds, where the right one is plain."""

import networkx as nx
import numpy as np
import pytest
from scipy.linalg import block_diag
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score as ari

from m3 import SpectralClustering
from m3.graph import knn_graph

pytestmark = pytest.mark.filterwarnings("error")


def blobs(size, centers):
    return make_blobs([size] * len(centers), centers=centers, shuffle=False, random_state=0)


def fit(X, **options):
    return SpectralClustering(random_state=0, **options).fit(X)


B, Y = blobs(100, [[0, 0], [10, 0], [0, 10]])


def test_many_small_groups_are_counted():
    assert fit(blobs(10, 60 * np.argwhere(np.ones((10, 10))))[0]).n_clusters_ == 100


@pytest.mark.parametrize(("count", "size"), [(10, 5), (50, 6), (200, 8)])
def test_groups_smaller_than_a_neighbour_list_are_counted(count, size):
    X, labels = blobs(size, 30 * np.column_stack(divmod(np.arange(count), 7)))
    assert ari(labels, fit(X).labels_) == 1


@pytest.mark.parametrize(("n_rows", "widths"), [(3000, [1]), (8000, [1]), (3000, [8, 1])])
def test_a_long_cloud_is_one_cluster(n_rows, widths):
    assert fit(np.random.default_rng(2).random((n_rows, len(widths))) * widths).n_clusters_ == 1


@pytest.mark.parametrize(("count", "inside", "across"), [(2, 10, 2), (4, 10, 2), (5, 40, 15)])
def test_planted_communities_are_counted(count, inside, across):
    network = nx.planted_partition_graph(count, 200, inside / 200, across / 200, seed=0)
    assert fit(network, affinity="precomputed").n_clusters_ == count


@pytest.mark.parametrize(
    ("network", "count"),
    [
        (nx.random_partition_graph([200, 50], 0.4, 0.01, seed=0), 2),
        (nx.random_partition_graph([300, 50, 50], 0.4, 0.01, seed=0), 3),
        (nx.relaxed_caveman_graph(60, 10, 0.1, seed=0), 60),
        (nx.caveman_graph(10, 4), 10),
    ],
)
def test_unequal_and_small_communities_are_counted(network, count):
    assert fit(network).n_clusters_ == count


def test_repeated_measurements_stay_in_their_clusters():
    X = np.repeat(np.hstack([B, np.random.default_rng(1).normal(size=(300, 6))])[::2], 5, axis=0)
    model = fit(X + np.random.default_rng(0).normal(scale=0.1, size=X.shape))
    assert ari(np.repeat(Y[::2], 5), model.labels_) == 1
    assert model.candidates_[1].n_clusters > 100


@pytest.mark.parametrize("n_columns", [5, 15, 50])
def test_the_graph_of_one_blob_is_one_cluster(n_columns):
    graph = knn_graph(np.random.default_rng(0).normal(size=(300, n_columns)))
    assert fit(graph, affinity="precomputed").n_clusters_ == 1


@pytest.mark.parametrize("shape", [(300, 1), (3000, 1), (100, 2), (300, 2), (1000, 3), (500, 20)])
def test_one_blob_is_one_cluster(shape):
    assert fit(np.random.default_rng(0).normal(size=shape)).n_clusters_ == 1


@pytest.mark.parametrize(
    "options", [{"affinity": "epsilon"}, {"affinity": "rbf"}, {"cut": "ratio"}, {"regularization": 1}]
)
def test_the_count_does_not_depend_on_the_graph(options):
    assert fit(np.random.default_rng(0).normal(size=(1000, 2)), **options).n_clusters_ == 1
    assert fit(B, **options).n_clusters_ == 3


def test_weak_blocks_are_counted():
    noise = np.random.default_rng(0).uniform(0.9, 1.1, size=(60, 60))
    assert (
        fit(
            (0.3 + 0.3 * block_diag(*[1 - np.eye(20)] * 3)) * (noise + noise.T), affinity="precomputed"
        ).n_clusters_
        == 3
    )
    assert fit(noise + noise.T, affinity="precomputed").n_clusters_ == 1


@pytest.mark.parametrize("n_rows", [12, 20, 36])
def test_tiny_tables(n_rows):
    counts = [fit(np.random.default_rng(seed).normal(size=(n_rows, 2))).n_clusters_ for seed in range(20)]
    assert counts.count(1) >= 18
    assert fit(blobs(n_rows // 2, [[0, 0], [10, 0]])[0]).n_clusters_ == 2
