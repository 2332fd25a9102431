import io

import matplotlib
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.cluster.hierarchy import linkage
from sklearn.datasets import load_iris, make_blobs
from sklearn.neighbors import NearestCentroid

import m3
from m3 import plot
from m3.plot import _style
from m3.plot._boundary import _lift
from m3.plot.graphs import graph_layout
from m3.plot.spaces import picture_of_model, picture_of_rows

X, y = load_iris(return_X_y=True)


@pytest.fixture
def ax():
    return Figure().add_subplot()


@pytest.fixture(scope="module")
def model():
    return m3.M3Classifier().fit(X, y)


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_the_mapped_space_shows_left_out_images_and_new_rows(model, ax):
    assert plot.mapped_space(model, y, X[:2], ax=ax) is ax
    view = picture_of_model(model, y).view
    np.testing.assert_allclose(ax.collections[1].get_offsets(), view.project(model.loo_embedding_[y == 1]))
    assert legend(ax) == ["0", "1", "2", "misclassified", "new row"]


def test_the_drawn_boundary_is_the_classifiers(model):
    picture = picture_of_model(model, y)
    drawn, true = (
        model.estimator_.predict(z) for z in (_lift(picture.view, picture.points), model.loo_embedding_)
    )
    assert np.mean(drawn == true) > 0.99


def test_three_dimensions(model, ax):
    solid = plot.mapped_space(model, y, X[:2], dimensions=3, ax=Figure().add_subplot(projection="3d"))
    solid.figure.savefig(io.BytesIO())
    assert sum(type(item).__name__ == "Poly3DCollection" for item in solid.collections) == 3
    with pytest.raises(ValueError, match="projection='3d'"):
        plot.mapped_space(model, y, dimensions=3, ax=ax)


def test_random_labels_look_random():
    rng = np.random.default_rng(0)
    bits, coins = rng.integers(2, size=(400, 50)), rng.integers(2, size=400)
    points = picture_of_model(m3.M3Classifier().fit(bits, coins), coins).points
    assert np.mean((points[:, 0] > np.median(points[:, 0])) == coins) == pytest.approx(0.5, abs=0.1)


def test_26_groups_are_apart_named_and_unlike_their_neighbours(ax):
    rows, labels = make_blobs(
        520, centers=np.eye(26), cluster_std=0.007, random_state=0
    )  # as in an embedding
    points, _, view = picture_of_rows(rows, labels, view="groups")
    assert NearestCentroid().fit(points, labels).score(points, labels) == 1
    ring = np.argsort(np.arctan2(*view.corners.T))
    assert all(_style.color(a) != _style.color(b) for a, b in zip(ring, np.roll(ring, 1), strict=True))
    assert len({(_style.color(code), _style.marker(code)) for code in range(26)}) == 26
    assert len(plot.scatter(rows, labels, view="groups", ax=ax).texts) == 26


def test_names_that_would_overlap_go_to_the_legend(ax):
    rows, codes = make_blobs(300, centers=60, random_state=0)
    plot.scatter(rows, [f"species {code}" for code in codes], ax=ax)
    assert sorted([text.get_text() for text in ax.texts] + legend(ax)) == sorted(
        f"species {c}" for c in range(60)
    )
    boxes = [text.get_window_extent() for text in ax.texts]
    assert len(boxes) > 20 and all(box.count_overlaps(boxes) == 1 for box in boxes)


def test_no_group_hides_the_others_in_a_large_scatter(ax):
    rows = np.random.default_rng(0).normal(size=(100_000, 2))
    (dots,) = plot.scatter(rows, np.repeat([0, 1], 50_000), ax=ax).collections
    assert dots.get_rasterized() and len(np.unique(dots.get_facecolors()[-50:], axis=0)) == 2


def test_minus_one_is_noise_only_among_cluster_numbers():
    for labels, expected in [([-1, 0, 1], ["0", "1", "none"]), ([-1, 1, 1], ["-1", "1"])]:
        assert legend(plot.scatter(X[:3], labels, ax=Figure().add_subplot())) == expected


def test_decision_regions(ax):
    frame = pd.DataFrame({"a": [0, 1, 9, 10], "b": [0, 1, 0, 1]})
    plot.decision_regions(m3.KMeans(2, random_state=0).fit(frame), frame, ax=ax)
    image, (left, right) = ax.images[0].get_array(), ax.get_xlim()
    switch = np.flatnonzero(np.diff(image[0, :, 0]))
    assert left + (right - left) * switch / image.shape[1] == pytest.approx([5], abs=0.1)
    assert ax.get_xlabel() == "a"


def test_cut_edges_are_those_of_networkx(ax):
    club = nx.karate_club_graph()
    labels = np.array([club.nodes[node]["club"] for node in club])
    plot.graph(club, labels, ax=ax)
    assert len(ax.collections[1].get_segments()) == nx.cut_size(
        club, np.flatnonzero(labels == "Officer").tolist()
    )


def test_the_spectrum_marks_the_candidates(ax):
    found = m3.SpectralClustering().fit(make_blobs(150, centers=3, cluster_std=0.3, random_state=0)[0])
    plot.spectrum(found, ax=ax)
    np.testing.assert_allclose(ax.lines[0].get_ydata(), found.eigenvalues_)
    assert legend(ax)[0].startswith(f"k = {found.n_clusters_}")


@pytest.mark.parametrize("labels", [None, np.repeat([0, 1, 2], 200)])
def test_a_large_graph_is_laid_out_with_linked_nodes_close(labels):
    network = nx.planted_partition_graph(3, 200, 0.1, 0.002, seed=0)
    points, truth = graph_layout(network, labels), np.repeat([0, 1, 2], 200)
    assert NearestCentroid().fit(points, truth).score(points, truth) > 0.95


def test_a_large_tree_is_folded(ax):
    plot.dendrogram(m3.cluster.Agglomerative(3).fit(X), ax=ax)
    sizes = [
        int(text[1:-1]) if text[0] == "(" else 1
        for text in (label.get_text() for label in ax.get_yticklabels())
    ]
    assert (len(sizes), sum(sizes)) == (30, 150)


NAMES = ["$x$", r"_$\oops$"]


@pytest.mark.parametrize(
    "draw",
    [
        lambda ax: plot.scatter(pd.DataFrame(np.eye(2), columns=NAMES), NAMES, ax=ax),
        lambda ax: plot.graph(1 - np.eye(2), NAMES, ax=ax),
        lambda ax: plot.affinity_matrix(1 - np.eye(2), NAMES, ax=ax),
        lambda ax: plot.dendrogram(linkage([[0], [1]]), NAMES, ax=ax),
        lambda ax: plot.profiles(np.eye(2), NAMES, NAMES, ax=ax),
        lambda ax: plot.confusion([[1, 0], [0, 1]], NAMES, ax=ax),
        lambda ax: plot.topic_terms(NAMES, [1, 2], ax=ax),
    ],
)
def test_dollar_signs_stay_text(ax, draw):
    svg = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        draw(ax).figure.savefig(svg, format="svg")
    assert all(f">{name}</text>" in svg.getvalue() for name in NAMES)
