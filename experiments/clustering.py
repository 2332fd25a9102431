"""Clustering quality beside scikit-learn, Genie, EVoC, Louvain and METIS, and a gallery of graphs × cuts."""

import warnings
from functools import partial

import matplotlib.pyplot as plt
import networkx as nx
import numpy as np
import pandas as pd
import sklearn.cluster
from joblib import Memory
from sklearn.datasets import make_blobs, make_circles, make_moons
from sklearn.metrics import adjusted_rand_score

from experiments import data as sets
from m3 import SpectralClustering, plot
from m3.graph import as_graph, components, knn_graph
from m3.spectral import cut_value, minimize_cut

REAL = ["mnist", "fashion_mnist", "usps", "pendigits", "optdigits", "coil20", "satimage"]
CUTS = ["min", "ratio", "normalized", "minmax"]


def ours(X, n_clusters, seed=0, **options):
    return SpectralClustering(n_clusters, random_state=seed, **options).fit_predict(X)


def scikit_learn(X, n_clusters, affinity="nearest_neighbors"):
    solver = "amg" if X.shape[0] > 5000 and n_clusters < 40 else None
    model = sklearn.cluster.SpectralClustering(
        n_clusters, affinity=affinity, eigen_solver=solver, random_state=0
    )
    return model.fit_predict(X)


def genie(X, n_clusters):
    from genieclust import Genie

    return Genie(n_clusters=n_clusters).fit_predict(X)


def hdbscan(X, _):
    return sklearn.cluster.HDBSCAN(max(5, len(X) // 100), copy=True).fit_predict(X)


def evoc(X, n_clusters):
    """Its noise rows take the label of the nearest clustered row, which raises its score."""
    from evoc import EVoC
    from sklearn.neighbors import KNeighborsClassifier

    labels = EVoC(approx_n_clusters=n_clusters, random_state=0).fit_predict(X.astype(np.float32))
    if (noise := labels < 0).any():
        labels[noise] = KNeighborsClassifier(1).fit(X[~noise], labels[~noise]).predict(X[noise])
    return labels


def louvain(W, _):
    labels = np.empty(W.shape[0], int)
    for label, nodes in enumerate(nx.community.louvain_communities(nx.from_scipy_sparse_array(W), seed=0)):
        labels[list(nodes)] = label
    return labels


def metis(W, n_clusters):
    import pymetis

    weights = np.ceil(100 * W.data / W.data.max()).astype(int)
    return np.array(
        pymetis.part_graph(n_clusters, pymetis.CSRAdjacency(W.indptr, W.indices), eweights=weights)[1]
    )


def scores(problems, methods, with_count=None):
    """ARI on the rows whose class is not 0, which marks noise."""
    table = {}
    for name, (X, y) in problems:
        count, row = len(set(y) - {0}), table.setdefault(name, {})
        for method, cluster in methods.items():
            labels = cluster(X, count)
            row[method] = adjusted_rand_score(y[y > 0], labels[y > 0])
            if with_count and method in with_count:
                row[f"{method} k right"] = float(labels.max() + 1 == count)
    table = pd.DataFrame(table).T
    return pd.concat([table, table.mean().to_frame("mean").T])


def _from_one(X, y):
    return X, np.unique(y, return_inverse=True)[1] + 1


def _shape_methods(cached):
    methods = {"m3": ours, "scikit-learn": cached(scikit_learn), "Genie": cached(genie)}
    return methods | {"m3 auto": lambda X, _: ours(X, "auto"), "HDBSCAN": cached(hdbscan)}


def shapes(data, cached):
    problems = ((name, sets.load_shape(name, data)) for name in sets.SHAPES if name != "sipu_birch1")
    return scores(problems, _shape_methods(cached), with_count={"m3 auto", "HDBSCAN"})


def unseen(data, cached):
    """Tables and generated sets that played no part in choosing the defaults."""
    rng = np.random.default_rng(2027)
    tables = ["balance", "bupa", "haberman", "page_blocks", "ringnorm", "spambase"]
    problems = [(name, _from_one(*sets.load_table(name, data))) for name in tables]
    for seed in range(100, 106):
        n_rows, count = int(rng.integers(300, 3000)), int(rng.integers(3, 9))
        X, y = make_blobs(n_rows, centers=count, center_box=(-15, 15), random_state=seed)
        sizes, spreads = rng.integers(30, 600, count), rng.uniform(0.5, 2.5, count)
        generated = {
            "moons": make_moons(n_rows, noise=rng.uniform(0.06, 0.13), random_state=seed),
            "circles": make_circles(n_rows, noise=rng.uniform(0.04, 0.1), factor=0.45, random_state=seed),
            "sheared": (X @ rng.normal(size=(2, 2)), y),
            "uneven": make_blobs(sizes, 6, cluster_std=spreads, random_state=seed),
        }
        problems += [(f"{name} {seed}", _from_one(*made)) for name, made in generated.items()]
    return scores(problems, _shape_methods(cached), with_count={"m3 auto", "HDBSCAN"})


def real(data, cached):
    methods = {f"m3 seed {seed}": partial(ours, seed=seed) for seed in range(3)}
    methods |= {
        "m3 auto": lambda X, _: ours(X, "auto"),
        "scikit-learn": cached(scikit_learn),
        "EVoC": cached(evoc),
    }
    return scores(((name, _from_one(*sets.load_table(name, data))) for name in REAL), methods)


def networks(data, cached):
    problems = {name: _from_one(*sets.load_graph(name, data)) for name in sets.LABELLED_GRAPHS}
    methods = {"m3": ours, "scikit-learn": cached(scikit_learn)}
    methods = {name: partial(method, affinity="precomputed") for name, method in methods.items()} | {
        "Louvain": louvain
    }
    blogs, camps = problems["polblogs"]
    largest = {"polblogs, largest component": (blogs, camps * (components(blogs).labels == 0))}
    return pd.concat([scores(problems.items(), methods), scores(largest.items(), methods)[:1]])


def cuts(data, cached):
    """The value of `minimize_cut` over that of each peer's partition of the same graph."""
    table = {}
    for name in [*REAL, *sets.MESHES]:
        W = (
            as_graph(sets.load_graph(name, data)[0])
            if name in sets.MESHES
            else knn_graph(sets.load_table(name, data)[0])
        )
        for count in (8, 32):
            peers = {"scikit-learn": cached(scikit_learn)(W, count, "precomputed"), "METIS": metis(W, count)}
            values = {cut: minimize_cut(W, count, cut).value for cut in CUTS[1:]}
            table[f"{name}, k={count}"] = {
                f"{cut} / {peer}": value / theirs if (theirs := cut_value(W, labels, cut)) else 1.0
                for peer, labels in peers.items()
                for cut, value in values.items()
            }
    table = pd.DataFrame(table).T
    # A value of zero, on a graph with enough components, would decide a geometric mean alone.
    summary = {
        "geometric mean, zeros left out": np.exp(np.log(table[table > 0]).mean()),
        "worst": table.max(),
    }
    return pd.concat([table, pd.DataFrame(summary).T])


def gallery(path):
    moons, blobs = (
        make_moons(360, noise=0.07, random_state=0)[0],
        make_blobs(90, centers=[[2.2, 1.1]], cluster_std=0.2, random_state=0)[0],
    )
    X = np.vstack([moons, blobs])
    figure, axes = plt.subplots(3, 4, figsize=(12, 7), layout="constrained")
    for row, affinity in zip(axes, ["nearest_neighbors", "epsilon", "rbf"], strict=True):
        for ax, cut in zip(row, CUTS, strict=True):
            model = SpectralClustering(3, affinity=affinity, cut=cut, random_state=0).fit(X)
            weights = model.affinity_matrix_
            plot.graph(weights * (weights > 0.02 * weights.max()), model.labels_, X, ax=ax)
            ax.set_title(f"{affinity}, {cut}: {model.objective_:.2g}", fontsize=10)
            if ax.get_legend():
                ax.get_legend().remove()
    figure.savefig(path, dpi=70)


TABLES = {table.__name__: table for table in (shapes, unseen, real, networks, cuts)}


def main():
    parser = sets.argument_parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=[*TABLES, "gallery"], help="parts to run (default: all)")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore", UserWarning)
    cached = Memory(options.out / "peer-labels", verbose=0).cache
    for name in options.only or [*TABLES, "gallery"]:
        if name == "gallery":
            gallery(options.out / "graphs-and-cuts.png")
            continue
        table = TABLES[name](options.data, cached)
        table.to_csv(options.out / f"clustering-{name}.csv")
        print(f"\n{name}\n{table.to_string(float_format='{:.3f}'.format)}", flush=True)


if __name__ == "__main__":
    main()
