"""The pictures of docs/plots.md. Run ``python -m experiments.figures --out docs/images``."""

import networkx as nx
import numpy as np
from matplotlib.figure import Figure
from PIL import Image
from sklearn.datasets import load_digits, load_wine, make_blobs, make_moons

import m3
from experiments.data import argument_parser
from m3 import plot


def mapped_space():
    X, y = load_digits(return_X_y=True)
    figure = Figure((7.5, 5.5), layout="constrained")
    plot.mapped_space(m3.M3Classifier().fit(X[10:], y[10:]), y[10:], X[:10], ax=figure.add_subplot())
    return figure


def gallery():
    figure = Figure((15, 11), layout="constrained")

    cells = figure.subfigures(3, 3).ravel()

    def panel(position, title, **options):
        return cells[position - 1].add_subplot(title=title, **options)

    wine, kinds = load_wine(return_X_y=True, as_frame=True)
    classifier = m3.M3Classifier().fit(wine, kinds)
    plot.mapped_space(classifier, kinds, dimensions=3, ax=panel(1, "mapped_space, in 3-D", projection="3d"))
    moons, sides = make_moons(300, noise=0.2, random_state=0)
    plot.decision_regions(m3.M3Classifier().fit(moons, sides), moons, sides, ax=panel(2, "decision_regions"))
    club = nx.karate_club_graph()
    plot.graph(club, m3.SpectralClustering(2, random_state=0).fit(club).labels_, ax=panel(3, "graph"))
    found = m3.SpectralClustering(random_state=0).fit(
        make_blobs(300, 5, centers=4, cluster_std=2, random_state=0)[0]
    )
    plot.affinity_matrix(found.affinity_matrix_, found.labels_, ax=panel(4, "affinity_matrix"))
    plot.spectrum(found, ax=panel(5, "spectrum"))
    plot.profiles(wine, kinds, n_columns=8, ax=panel(6, "profiles"))
    plot.dendrogram(m3.cluster.Agglomerative(3).fit(wine[::10]), ax=panel(7, "dendrogram"))
    counts = np.bincount(3 * kinds + classifier.loo_predictions_, minlength=9).reshape(3, 3)
    plot.confusion(counts, classifier.classes_, ax=panel(8, "confusion"))
    plot.topic_terms(["match", "goal", "team", "coach", "cup"], [9, 7, 6, 3, 2], ax=panel(9, "topic_terms"))
    return figure


def main():
    folder = argument_parser(__doc__).parse_args().out
    folder.mkdir(parents=True, exist_ok=True)
    for name, figure, dpi in [("mapped-space", mapped_space(), 100), ("figures", gallery(), 75)]:
        path = folder / f"{name}.png"
        figure.savefig(path, dpi=dpi)
        Image.open(path).convert("RGB").quantize(256, Image.Quantize.FASTOCTREE).save(path, optimize=True)


if __name__ == "__main__":
    main()
