"""What is timed, and beside what."""

from functools import partial

import dask.array as da
import joblib
import networkx as nx
import numpy as np
import pandas as pd
import skfuzzy
from scipy.sparse import csgraph
from scipy.sparse.linalg import eigsh
from sklearn import cluster, decomposition, manifold, mixture, neighbors
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.metrics import adjusted_rand_score, calinski_harabasz_score
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import scale
from sklearn.svm import SVC

import m3
from experiments.sweep.calls import (
    Job,
    as_file,
    command,
    drawn,
    fits,
    fits_on_counts,
    given,
    on_graph,
    on_rows,
    predictions,
)
from m3 import distributed, graph, io, metrics, plot, spectral, text
from m3.cluster import DBSCAN, Agglomerative, Mixture, cluster_profiles, restart_report

SKLEARN, SCIPY = "scikit-learn", "SciPy"
ROWS, TEXTS = ("plain", "wide", "full", "many groups", "repeats", "sparse"), ("texts",)
NEIGHBORS = {"affinity": "nearest_neighbors", "eigen_solver": "lobpcg"}
GRID = {"C": [1, 10, 100]}


def _with_graph_and_block(data, _):
    return graph.knn_graph(data.X), np.ones((len(data.y), 16))


def _lsa(k):
    return make_pipeline(TfidfVectorizer(), decomposition.TruncatedSVD(100), cluster.KMeans(k, n_init=10))


def _grid_search(X, y):
    """The peer of the classification benchmark."""
    grid = {"C": np.logspace(-1, 3, 5), "gamma": np.logspace(-2, 2, 5, base=4) / X.shape[1]}
    return GridSearchCV(SVC(), grid, n_jobs=-1).fit(scale(X), y)


def _fitted(make):
    return lambda data, _: (make(data.k).fit(data.X, data.y), data.X, data.y)


def _in_partitions(data, _):
    return da.from_array(data.X, chunks=(25_000, -1)), da.from_array(data.y, chunks=25_000), data.X, data.y


def _clustering_on_dask(wrapper, plain):
    calls = given(
        _in_partitions,
        lambda parts, *_: wrapper(6).fit(parts).labels_.compute(),
        lambda _, __, X, ___: plain(6).fit(X),
    )
    return Job(calls, "m3 in memory", usual_rows=50_000)


GRAPHS = {
    "nearest_neighbors": Job(
        on_rows(
            lambda X, _: graph.nearest_neighbors(X, 10),
            lambda X, _: neighbors.NearestNeighbors(n_neighbors=10, n_jobs=-1).fit(X).kneighbors(),
        ),
        SKLEARN,
        ("plain", "wide", "full", "repeats", "sparse"),
    ),
    "knn_graph": Job(
        on_rows(lambda X, _: graph.knn_graph(X), lambda X, _: neighbors.kneighbors_graph(X, 10, n_jobs=-1)),
        SKLEARN,
    ),
    "epsilon_graph": Job(
        on_rows(
            lambda X, _: graph.epsilon_graph(X, 3),
            lambda X, _: neighbors.radius_neighbors_graph(X, 3, n_jobs=-1),
        ),
        SKLEARN,
    ),
    "gaussian_graph": Job(
        on_rows(lambda X, _: graph.gaussian_graph(X, 0.1), lambda X, _: rbf_kernel(X, gamma=0.1)),
        SKLEARN,
        usual_rows=800,
    ),
    "principal_axes": Job(
        on_rows(
            lambda X, _: graph.principal_axes(X, 50).project(X),
            lambda X, _: decomposition.PCA(50).fit_transform(X),
        ),
        SKLEARN,
        ("wide",),
    ),
    "laplacian": Job(
        on_graph(lambda W, _: graph.laplacian(W), lambda W, _: csgraph.laplacian(W, normed=True).tocsr()),
        SCIPY,
    ),
    "components": Job(
        on_graph(lambda W, _: graph.components(W), lambda W, _: csgraph.connected_components(W, False)), SCIPY
    ),
    "block_product": Job(given(_with_graph_and_block, graph.block_product, lambda W, V: W @ V), SCIPY),
    "to_networkx": Job(
        on_graph(lambda W, _: graph.to_networkx(W), lambda W, _: nx.from_scipy_sparse_array(W)), "networkx"
    ),
    "eigenpairs": Job(
        on_graph(
            lambda W, _: spectral.eigenpairs(W, 12),
            lambda W, _: eigsh(csgraph.laplacian(W, normed=True).tocsr(), 12, which="SA", tol=1e-6),
        ),
        SCIPY,
    ),
    "cut_value": Job(on_graph(spectral.cut_value)),
    "minimize_cut": Job(
        on_graph(
            lambda W, _: spectral.minimize_cut(W, 8),
            lambda W, _: cluster.spectral_clustering(W, n_clusters=8, eigen_solver="lobpcg"),
        ),
        "scikit-learn's spectral labels",
    ),
}

ESTIMATORS = {
    "SpectralClustering": Job(
        fits(m3.SpectralClustering, partial(cluster.SpectralClustering, **NEIGHBORS)), SKLEARN, ROWS
    ),
    "SpectralClustering, auto": Job(
        fits(lambda _: m3.SpectralClustering(), lambda _: cluster.HDBSCAN(copy=True)), "HDBSCAN"
    ),
    "SpectralClustering, rbf": Job(
        fits(
            partial(m3.SpectralClustering, gamma=0.02),
            partial(cluster.SpectralClustering, gamma=0.02, eigen_solver="lobpcg"),
        ),
        SKLEARN,
        usual_rows=800,
    ),
    "SpectralClustering, epsilon": Job(fits(partial(m3.SpectralClustering, affinity="epsilon"))),
    "SpectralClustering.predict": Job(
        predictions(m3.SpectralClustering, lambda _: neighbors.KNeighborsClassifier(15)), "15 neighbours"
    ),
    "SpectralEmbedding": Job(
        fits(m3.SpectralEmbedding, partial(manifold.SpectralEmbedding, n_neighbors=10, **NEIGHBORS)),
        SKLEARN,
        ("plain", "wide"),
    ),
    "SpectralEmbedding.transform": Job(predictions(m3.SpectralEmbedding, method="transform")),
    "M3Classifier, against a full grid": Job(
        on_rows(m3.M3Classifier().fit, _grid_search), "SVC, 25 settings", ("plain", "wide"), 2000
    ),
    "M3Classifier": Job(
        on_rows(m3.M3Classifier().fit, GridSearchCV(SVC(), GRID, cv=5).fit),
        "SVC, 3 values of C",
        ROWS,
        2000,
    ),
    "M3Classifier.predict": Job(
        predictions(lambda _: m3.M3Classifier(), lambda _: SVC()), "SVC", usual_rows=2000
    ),
    "M3Classifier.explain": Job(predictions(lambda _: m3.M3Classifier(), method="explain"), usual_rows=2000),
    "ManifoldMapping": Job(on_rows(m3.ManifoldMapping().fit), usual_rows=2000),
    "KMeans": Job(fits(m3.KMeans, partial(cluster.KMeans, n_init=10)), "scikit-learn, 10 starts", ROWS),
    "KMeans.predict": Job(predictions(m3.KMeans, cluster.KMeans), SKLEARN),
    "BisectingKMeans": Job(
        fits(m3.BisectingKMeans, cluster.BisectingKMeans), SKLEARN, ("plain", "many groups")
    ),
    "FuzzyCMeans": Job(
        on_rows(lambda X, _: m3.FuzzyCMeans(6).fit(X), lambda X, _: skfuzzy.cmeans(X.T, 6, 2, 1e-4, 300)),
        "scikit-fuzzy",
    ),
    "Canopy": Job(fits(lambda _: m3.Canopy())),
    "Agglomerative": Job(fits(Agglomerative, cluster.AgglomerativeClustering), SKLEARN, usual_rows=800),
    "DBSCAN": Job(fits(lambda _: DBSCAN(5), lambda _: cluster.DBSCAN(5)), SKLEARN),
    "DBSCAN, radius chosen": Job(fits(lambda _: DBSCAN())),
    "Mixture": Job(fits(Mixture, mixture.GaussianMixture), SKLEARN),
    "restart_report": Job(on_rows(lambda X, _: restart_report(X, 6)), usual_rows=1000),
    "cluster_profiles": Job(on_rows(cluster_profiles), kinds=("many groups",)),
    "percent_correct": Job(
        on_rows(
            lambda _, y: metrics.percent_correct(y, y[::-1]), lambda _, y: adjusted_rand_score(y, y[::-1])
        ),
        "adjusted Rand index",
    ),
    "sum_of_distances": Job(on_rows(metrics.sum_of_distances, calinski_harabasz_score), "Calinski-Harabasz"),
    "centroid_displacement": Job(on_rows(lambda X, y: metrics.centroid_displacement(X, y, y[::-1]))),
    "distributed.KMeans": _clustering_on_dask(distributed.KMeans, m3.KMeans),
    "distributed.SpectralClustering": _clustering_on_dask(
        distributed.SpectralClustering, m3.SpectralClustering
    ),
    "distributed.M3Classifier": Job(
        given(
            _in_partitions,
            lambda parts, labels, *_: distributed.M3Classifier().fit(parts, labels),
            lambda _, __, X, y: m3.M3Classifier().fit(X, y),
        ),
        "m3 in memory",
        usual_rows=20_000,
    ),
}

TEXT = {
    "TermCounter": Job(fits(lambda _: text.TermCounter(), lambda _: CountVectorizer()), SKLEARN, TEXTS),
    "TextClustering": Job(fits(text.TextClustering, _lsa), "LSA and k-means", TEXTS),
    "TextClustering.predict": Job(predictions(text.TextClustering, _lsa), "LSA and k-means", TEXTS),
    "PLSA": Job(
        fits_on_counts(text.PLSA, partial(decomposition.NMF, solver="mu", beta_loss="kullback-leibler")),
        "NMF",
        TEXTS,
        2000,
    ),
    "LDA": Job(fits_on_counts(text.LDA, decomposition.LatentDirichletAllocation), SKLEARN, TEXTS, 1000),
    "BrownClustering": Job(fits(lambda _: text.BrownClustering(50)), kinds=TEXTS, usual_rows=2000),
}

FILES_AND_PLOTS = {
    "read_table": Job(given(as_file, io.read_table, pd.read_csv), "pandas"),
    "prepare": Job(given(lambda *args: (io.read_table(*as_file(*args)),), io.prepare)),
    "write_table": Job(
        given(
            lambda data, folder: (pd.DataFrame(data.X), folder / "out.csv"),
            io.write_table,
            pd.DataFrame.to_csv,
        ),
        "pandas",
    ),
    "save and load": Job(
        given(
            lambda data, folder: (m3.SpectralClustering(data.k).fit(data.X), folder / "model"),
            lambda model, path: (m3.save(model, path), m3.load(path)),
            lambda model, path: (joblib.dump(model, path), joblib.load(path)),
        ),
        "joblib",
    ),
    "plot.scatter": Job(on_rows(drawn(plot.scatter)), kinds=("many groups",)),
    "plot.profiles": Job(on_rows(drawn(plot.profiles))),
    "plot.graph": Job(on_graph(drawn(plot.graph))),
    "plot.affinity_matrix": Job(on_graph(drawn(plot.affinity_matrix))),
    "plot.mapped_space": Job(
        given(
            _fitted(lambda _: m3.M3Classifier()),
            drawn(lambda model, _, y, ax: plot.mapped_space(model, y, ax=ax)),
        ),
        usual_rows=2000,
    ),
    "plot.decision_regions": Job(
        given(_fitted(m3.SpectralClustering), drawn(plot.decision_regions)), usual_rows=2000
    ),
}

_SPECTRAL = "from sklearn import cluster, manifold; "
_SVC = f"import joblib; from sklearn import svm, model_selection as s; grid = {GRID}; "
_CLASSIFY, _SCRIPT = "classify input.csv --target label", "a scikit-learn script"

COMMANDS = {
    "m3 classify": Job(
        command(_CLASSIFY, _SVC + "s.GridSearchCV(svm.SVC(), grid).fit(X, y)"), _SCRIPT, usual_rows=2000
    ),
    "m3 cluster": Job(
        command(
            "cluster input.csv -k 6 --ignore label",
            _SPECTRAL + f"cluster.SpectralClustering(6, **{NEIGHBORS}).fit(X)",
        ),
        _SCRIPT,
    ),
    "m3 embed": Job(
        command(
            "embed input.csv --ignore label -o out.csv",
            _SPECTRAL + f"X[['a', 'b']] = manifold.SpectralEmbedding(n_neighbors=10, **{NEIGHBORS})"
            ".fit_transform(X); X.to_csv('out.csv')",
        ),
        _SCRIPT,
    ),
    "m3 predict": Job(
        command(
            "predict saved.m3 input.csv -o out.csv",
            "import joblib; X.assign(guess=joblib.load('saved.pkl').predict(X)).to_csv('out.csv')",
            before=f"{_CLASSIFY} --save saved.m3",
            script_before=_SVC + "joblib.dump(svm.SVC().fit(X, y), 'saved.pkl')",
        ),
        _SCRIPT,
        usual_rows=2000,
    ),
    "m3 text": Job(
        command(
            "text input.txt -k 6",
            "from sklearn import cluster, decomposition as d; from sklearn.feature_extraction import text; "
            "cluster.KMeans(6, n_init=10).fit(d.TruncatedSVD(100).fit_transform("
            "text.TfidfVectorizer().fit_transform(X)))",
        ),
        _SCRIPT,
        TEXTS,
    ),
    "m3 words": Job(command("words input.txt -k 50"), kinds=TEXTS, usual_rows=2000),
}

JOBS = GRAPHS | ESTIMATORS | TEXT | FILES_AND_PLOTS | COMMANDS
