import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import eigh, orthogonal_procrustes
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.datasets import load_digits, load_iris, load_wine, make_moons
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import normalize

from m3 import M3Classifier, ManifoldMapping, SpectralEmbedding
from m3.graph import knn_graph

X, y = make_moons(160, noise=0.25, random_state=0)
NEW = make_moons(5, noise=0.25, random_state=1)[0]
FIXED = {"scaling": "none", "weighting": "none", "kernel": "rbf", "width": 0.5, "ridge": 0.1}


def assert_same_up_to_rotation(found, expected, atol):
    assert_allclose(found @ orthogonal_procrustes(found, expected)[0], expected, atol=atol)


@pytest.mark.parametrize("cut", ["normalized", "ratio"])
@pytest.mark.parametrize("data", [(X, y), load_wine(return_X_y=True)], ids=["moons", "wine"])
def test_no_supervision_gives_the_unsupervised_embedding(data, cut):
    Z = ManifoldMapping(4, supervision=0, cut=cut, **FIXED).fit(*data).embedding_
    unsupervised = SpectralEmbedding(3, cut=cut, eigen_tol=1e-7, random_state=0).fit_transform(data[0])
    # Dividing by the constant first eigenvector undoes the step onto the sphere.
    assert_same_up_to_rotation(normalize(Z[:, 1:] / Z[:, :1], axis=0), normalize(unsupervised, axis=0), 1e-3)


@pytest.mark.parametrize("cut", ["normalized", "minmax", "ratio", "min"])
@pytest.mark.parametrize(("supervision", "count"), [(0.95, 2), (0.5, 4), (1e-6, 3), (1, 2)])
def test_embedding_holds_the_eigenvectors_of_the_blended_graph(supervision, count, cut):
    W = knn_graph(X, 10).toarray()
    mass = W.sum(axis=1) if cut in ("normalized", "minmax") else np.full(len(W), W.sum(axis=1).mean())
    same_class = (y[:, None] == y) * np.outer(mass, mass) / np.bincount(y, mass)[y]
    blend = (1 - supervision) * W + supervision * same_class
    values, vectors = eigh(np.diag(blend.sum(axis=1)) - blend, np.diag(mass), subset_by_index=[0, count - 1])

    mapping = ManifoldMapping(count, supervision=supervision, cut=cut, **FIXED).fit(X, y)
    assert_allclose(mapping.eigenvalues_, values, atol=1e-4)
    assert_same_up_to_rotation(mapping.embedding_, normalize(vectors), 5e-3)


@pytest.mark.parametrize("extension", ["kernel", "nystrom"])
def test_images_minimise_the_consistent_mapping_principle(extension):
    mapping = ManifoldMapping(3, extension=extension).fit(X, y)
    Z = mapping.embedding_
    for gamma, image in zip(mapping.local_coordinates(NEW).toarray(), mapping.transform(NEW), strict=True):
        gamma += (1 - gamma.sum()) / len(X)  # what is missing from 1 goes to the mean
        best = minimize(
            lambda z, g: np.sum((g - Z @ np.linalg.solve(Z.T @ Z, z)) ** 2), np.zeros(3), (gamma,), tol=1e-12
        )
        assert_allclose(image, best.x, atol=2e-3)


def test_fit_transform_gives_the_images_of_left_out_rows():
    mapping = ManifoldMapping(**FIXED)
    images = mapping.fit_transform(X, y)
    part = mapping.extension_.parts[0]
    points = part.view.features(X)
    K = np.exp(-cdist(points, points, "sqeuclidean") / part.widths[0])
    for row in range(0, len(X), 20):
        rest = np.arange(len(X)) != row
        gamma = np.linalg.solve(K[rest][:, rest] + 0.1 * np.eye(len(X) - 1), K[row, rest])
        assert_allclose(
            images[row], mapping.center_ + gamma @ (mapping.embedding_[rest] - mapping.center_), atol=1e-3
        )


def test_unsupervised_nystrom_images_do_not_shrink():
    mapping = ManifoldMapping(8, supervision=0, extension="nystrom").fit(X, y)
    spreads = mapping.loo_embedding_.std(axis=0) / mapping.embedding_.std(axis=0)
    assert_allclose(spreads[1:], 1, atol=0.03)


def test_more_components_show_the_digits_inside_odd_and_even():
    rows, new, digits, new_digits = train_test_split(
        *load_digits(return_X_y=True), test_size=0.3, random_state=0
    )
    images = ManifoldMapping(10).fit(rows, digits % 2).transform(new)
    assert adjusted_rand_score(new_digits, KMeans(10, n_init=5, random_state=0).fit_predict(images)) >= 0.6


def test_explanations_name_the_heaviest_training_rows():
    rows, labels = load_iris(return_X_y=True)  # rows 101 and 142 are equal
    mapping = ManifoldMapping(**FIXED | {"width": 0.05}).fit(rows, labels)
    new = rows[[0, 101]] + 0.01
    gamma, (numbers, weights) = mapping.local_coordinates(new).toarray(), mapping.explain(new, 3)
    assert_allclose(weights, -np.sort(-gamma)[:, :3])
    assert_allclose(np.take_along_axis(gamma, numbers, axis=1), weights)
    assert set(numbers[1, :2]) == {101, 142}
    assert_allclose(
        mapping.center_ + gamma @ (mapping.embedding_ - mapping.center_), mapping.transform(new), atol=1e-4
    )


def test_column_weights_single_out_the_columns_that_matter():
    rows = np.random.default_rng(0).normal(size=(300, 10)) * np.logspace(-3, 3, 10)
    weights = ManifoldMapping().fit(rows, rows[:, 2] * rows[:, 7] > 0).column_weights_
    assert weights.sum() == pytest.approx(1)
    assert min(weights[[2, 7]]) > 3 * np.delete(weights, [2, 7]).max()


def test_fixed_choices_are_kept_and_the_rest_is_tuned():
    assert ManifoldMapping(**FIXED).fit(X, y).settings_ == [("none", "none", "rbf", 0.5, 0.1, 1.0)]
    settings = ManifoldMapping(kernel="laplacian", ridge=20).fit(X, y).settings_
    assert {(setting.kernel, setting.ridge) for setting in settings} == {("laplacian", 20)}
    assert sum(setting.share for setting in settings) == pytest.approx(1)


@pytest.mark.parametrize("affinity", ["nearest_neighbors", "epsilon", "rbf"])
@pytest.mark.parametrize("extension", ["kernel", "nystrom"])
def test_every_graph_and_extension_learns_the_moons(affinity, extension):
    model = M3Classifier(affinity=affinity, extension=extension).fit(
        *make_moons(150, noise=0.1, random_state=0)
    )
    assert model.score(*make_moons(200, noise=0.1, random_state=1)) >= 0.98


def test_a_network_with_two_labelled_nodes():
    club = nx.karate_club_graph()
    sides = np.array([side for _, side in club.nodes(data="club")])
    given = np.where(np.isin(np.arange(34), [0, 33]), sides, "?")
    model = M3Classifier(unlabeled="?").fit(club, given)
    assert np.mean(model.predict(nx.to_scipy_sparse_array(club)) == sides) > 0.9
    assert_array_equal(model.classes_, ["Mr. Hi", "Officer"])
