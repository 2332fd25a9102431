"""What is timed. Each job turns an input into m3's call and its nearest peer's, or None if it has no peer."""

import subprocess
import sys
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import joblib
import networkx as nx
import pandas as pd
from scipy.sparse import csgraph
from scipy.sparse.linalg import eigsh
from sklearn import cluster, decomposition, manifold, mixture, neighbors
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import m3
from m3 import graph, metrics, spectral, text
from m3.cluster import cluster_profiles, restart_report
from m3.methods import make_clusterer

ROWS = ("plain", "wide", "many groups", "repeats", "sparse")


class Job(NamedTuple):
    calls: Callable
    kinds: tuple[str, ...] = ("plain",)
    usual_rows: int = 5000


def _fits(ours, theirs=None):
    """A job from two functions of the number of groups, which make estimators."""
    return lambda data, _: tuple(make and partial(make(data.k).fit, data.X) for make in (ours, theirs))


def _on_graph(ours, theirs=None):
    def calls(data, _):
        W = graph.knn_graph(data.X)
        return tuple(work and partial(work, W, data) for work in (ours, theirs))

    return calls


def _on_rows(ours, theirs=None):
    return lambda data, _: tuple(work and partial(work, data.X, data.y) for work in (ours, theirs))


def _on_counts(ours, theirs):
    return lambda data, folder: _fits(ours, theirs)(
        data._replace(X=CountVectorizer().fit_transform(data.X)), folder
    )


def _tuned_svc():
    return GridSearchCV(SVC(), {"C": [1, 10, 100], "gamma": ["scale", "auto"]}, cv=3)


def _predictions(ours, theirs=None, method="predict"):
    return lambda data, _: tuple(
        make and partial(getattr(make(data.k).fit(data.X, data.y), method), data.X[:2000] * 1.01)
        for make in (ours, theirs)
    )


def _saving(data, folder):
    model = m3.SpectralClustering(data.k).fit(data.X)
    return (
        lambda: (m3.save(model, folder / "model.m3"), m3.load(folder / "model.m3")),
        lambda: (joblib.dump(model, folder / "model.pkl"), joblib.load(folder / "model.pkl")),
    )


def _command(*words, before=None, script=None):
    """A command on the input as a file, beside a script that reads it with pandas and fits a peer."""

    def calls(data, folder):
        if isinstance(data.X, list):
            (folder / "input.txt").write_text("\n".join(data.X))
        else:
            pd.DataFrame(data.X).add_prefix("x").assign(label=data.y).to_csv(
                folder / "input.csv", index=False
            )
        run = partial(subprocess.run, cwd=folder, check=True, capture_output=True)
        if before:
            run([sys.executable, "-m", "m3", *before.split()])
        reading = "import pandas as pd; X = pd.read_csv('input.csv'); y = X.pop('label'); "
        return partial(run, [sys.executable, "-m", "m3", *words]), script and partial(
            run, [sys.executable, "-c", reading + script]
        )

    return calls


_NEIGHBORS = {"affinity": "nearest_neighbors", "eigen_solver": "lobpcg"}
_CLASSIFY = "classify input.csv --target label"

JOBS = {
    "nearest_neighbors": Job(
        _on_rows(
            lambda X, _: graph.nearest_neighbors(X, 10),
            lambda X, _: neighbors.NearestNeighbors(n_neighbors=10, n_jobs=-1).fit(X).kneighbors(),
        ),
        ("plain", "wide", "repeats", "sparse"),
    ),
    "knn_graph": Job(
        _on_rows(lambda X, _: graph.knn_graph(X), lambda X, _: neighbors.kneighbors_graph(X, 10, n_jobs=-1))
    ),
    "epsilon_graph": Job(
        _on_rows(
            lambda X, _: graph.epsilon_graph(X, 3),
            lambda X, _: neighbors.radius_neighbors_graph(X, 3, n_jobs=-1),
        )
    ),
    "gaussian_graph": Job(
        _on_rows(lambda X, _: graph.gaussian_graph(X, 0.1), lambda X, _: rbf_kernel(X, gamma=0.1)),
        usual_rows=800,
    ),
    "laplacian": Job(
        _on_graph(lambda W, _: graph.laplacian(W), lambda W, _: csgraph.laplacian(W, normed=True).tocsr())
    ),
    "components": Job(
        _on_graph(
            lambda W, _: graph.components(W), lambda W, _: csgraph.connected_components(W, directed=False)
        )
    ),
    "to_networkx": Job(
        _on_graph(lambda W, _: graph.to_networkx(W), lambda W, _: nx.from_scipy_sparse_array(W))
    ),
    "eigenpairs": Job(
        _on_graph(
            lambda W, _: spectral.eigenpairs(W, 12),
            lambda W, _: eigsh(csgraph.laplacian(W, normed=True).tocsr(), 12, which="SA", tol=1e-6),
        )
    ),
    "cut_value": Job(_on_graph(lambda W, data: spectral.cut_value(W, data.y))),
    "minimize_cut": Job(_on_graph(lambda W, data: spectral.minimize_cut(W, 8))),
    "SpectralClustering": Job(
        _fits(m3.SpectralClustering, partial(cluster.SpectralClustering, **_NEIGHBORS)), ROWS
    ),
    "SpectralClustering, auto": Job(
        _fits(lambda _: m3.SpectralClustering(), lambda _: cluster.HDBSCAN(copy=True))
    ),
    "SpectralClustering.predict": Job(
        _predictions(m3.SpectralClustering, lambda _: neighbors.KNeighborsClassifier(15))
    ),
    "SpectralEmbedding": Job(
        _fits(m3.SpectralEmbedding, partial(manifold.SpectralEmbedding, n_neighbors=10, **_NEIGHBORS)),
        ("plain", "wide"),
    ),
    "SpectralEmbedding.transform": Job(_predictions(m3.SpectralEmbedding, method="transform")),
    "M3Classifier": Job(_on_rows(m3.M3Classifier().fit, _tuned_svc().fit), ROWS, 2000),
    "M3Classifier.predict": Job(_predictions(lambda _: m3.M3Classifier(), lambda _: SVC()), usual_rows=2000),
    "ManifoldMapping": Job(_on_rows(m3.ManifoldMapping().fit), usual_rows=2000),
    "KMeans": Job(_fits(m3.KMeans, partial(cluster.KMeans, n_init=10)), ROWS),
    "KMeans.predict": Job(_predictions(m3.KMeans, cluster.KMeans)),
    "BisectingKMeans": Job(_fits(m3.BisectingKMeans, cluster.BisectingKMeans), ("plain", "many groups")),
    "FuzzyCMeans": Job(_fits(m3.FuzzyCMeans)),
    "Canopy": Job(_fits(lambda _: m3.Canopy())),
    "Ward": Job(_fits(partial(make_clusterer, "ward"), cluster.AgglomerativeClustering), usual_rows=800),
    "DBSCAN": Job(_fits(lambda _: make_clusterer("dbscan", None), lambda _: cluster.DBSCAN(5))),
    "EM": Job(_fits(partial(make_clusterer, "em"), mixture.GaussianMixture)),
    "restart_report": Job(_on_rows(lambda X, _: restart_report(X, 6)), usual_rows=1000),
    "cluster_profiles": Job(_on_rows(cluster_profiles), ("many groups",)),
    "percent_correct": Job(
        _on_rows(
            lambda _, y: metrics.percent_correct(y, y[::-1]), lambda _, y: adjusted_rand_score(y, y[::-1])
        )
    ),
    "sum_of_distances": Job(_on_rows(metrics.sum_of_distances)),
    "TextClustering": Job(
        _fits(
            text.TextClustering,
            lambda k: make_pipeline(
                TfidfVectorizer(), decomposition.TruncatedSVD(100), cluster.KMeans(k, n_init=10)
            ),
        ),
        ("texts",),
    ),
    "PLSA": Job(
        _on_counts(text.PLSA, partial(decomposition.NMF, solver="mu", beta_loss="kullback-leibler")),
        ("texts",),
        2000,
    ),
    "LDA": Job(_on_counts(text.LDA, decomposition.LatentDirichletAllocation), ("texts",), 1000),
    "BrownClustering": Job(_fits(lambda _: text.BrownClustering(50)), ("texts",), 2000),
    "save and load": Job(_saving),
    "m3 classify": Job(
        _command(
            *_CLASSIFY.split(),
            script="from sklearn import svm, model_selection as s; "
            "s.GridSearchCV(svm.SVC(), {'C': [1, 10, 100]}).fit(X, y)",
        ),
        usual_rows=2000,
    ),
    "m3 cluster": Job(
        _command(
            "cluster",
            "input.csv",
            "-k",
            "6",
            "--ignore",
            "label",
            script=f"from sklearn import cluster; cluster.SpectralClustering(6, **{_NEIGHBORS}).fit(X)",
        )
    ),
    "m3 embed": Job(_command("embed", "input.csv", "--ignore", "label", "-o", "out.csv")),
    "m3 predict": Job(
        _command("predict", "saved.m3", "input.csv", before=f"{_CLASSIFY} --save saved.m3"), usual_rows=2000
    ),
    "m3 text": Job(_command("text", "input.txt", "-k", "6"), ("texts",)),
    "m3 words": Job(_command("words", "input.txt", "-k", "50"), ("texts",), 2000),
}
