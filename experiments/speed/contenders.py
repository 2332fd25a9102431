"""Everything that is timed. Each takes a `Task` and returns what its quality is judged on."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

N_NEIGHBORS = 10


class Task(NamedTuple):
    """Rows, a graph or eigenvectors; the number of clusters; and a solver's allowed residual."""

    X: Any
    n_clusters: int
    is_graph: bool = False
    tolerance: float = 1e-4


def m3_fit(task, **options):
    from m3 import SpectralClustering

    affinity = "precomputed" if task.is_graph else "nearest_neighbors"
    model = SpectralClustering(task.n_clusters, affinity=affinity, random_state=0, **options).fit(task.X)
    return {"labels": model.labels_, "values": model.eigenvalues_}


def evoc_fit(task):
    from evoc import EVoC

    return {"labels": EVoC(approx_n_clusters=task.n_clusters).fit_predict(task.X)}


def m3_neighbors(task):
    from m3.graph import nearest_neighbors

    return {"indices": nearest_neighbors(task.X, N_NEIGHBORS).indices}


def sklearn_neighbors(task):
    from sklearn.neighbors import NearestNeighbors

    return {
        "indices": NearestNeighbors(n_neighbors=N_NEIGHBORS, n_jobs=-1)
        .fit(task.X)
        .kneighbors(return_distance=False)
    }


def ckdtree(task):
    from scipy.spatial import cKDTree

    return {"indices": cKDTree(task.X).query(task.X, N_NEIGHBORS + 1, workers=-1)[1][:, 1:]}


def quitefastmst(task):
    from quitefastmst import knn_euclid

    return {"indices": knn_euclid(np.ascontiguousarray(task.X), N_NEIGHBORS)[1]}


def pynndescent(task, n_neighbors):
    from pynndescent import NNDescent

    return {"indices": NNDescent(task.X, n_neighbors=n_neighbors).neighbor_graph[0][:, 1 : N_NEIGHBORS + 1]}


def faiss(task, n_probes):
    import faiss

    rows = np.ascontiguousarray(task.X, dtype=np.float32)
    index = faiss.index_factory(rows.shape[1], f"IVF{int(np.sqrt(len(rows)))},Flat" if n_probes else "Flat")
    if n_probes:
        index.cp.niter, index.cp.min_points_per_centroid, index.nprobe = 5, 1, n_probes
        index.train(rows)
    index.add(rows)
    return {"indices": index.search(rows, N_NEIGHBORS + 1)[1][:, 1:]}


def sklearn_cut(task, solver):
    """What `sklearn.cluster.SpectralClustering` does once it has the graph."""
    from sklearn.cluster import spectral_clustering

    return {
        "labels": spectral_clustering(task.X, n_clusters=task.n_clusters, eigen_solver=solver, random_state=0)
    }


def _normalized(W):
    scales = sp.diags_array(1 / np.sqrt(W.sum(axis=1)))
    return sp.csr_array(scales @ W @ scales), scales


def eigsh(task, tightening):
    from scipy.sparse.linalg import eigsh

    S, scales = _normalized(task.X)
    values, vectors = eigsh(
        S,
        task.n_clusters,
        which="LA",
        tol=task.tolerance / tightening,
        v0=np.random.default_rng(0).random(S.shape[0]),
    )
    return {"values": np.sort(1 - values), "vectors": scales @ vectors}


def lobpcg_amg(task):
    import pyamg
    from scipy.sparse.linalg import lobpcg

    S, scales = _normalized(task.X)
    L = sp.csr_array(sp.eye_array(S.shape[0]) * (1 + 1e-6) - S)
    start = np.random.default_rng(0).normal(size=(S.shape[0], task.n_clusters))
    start[:, 0] = 1 / scales.diagonal()
    cycle = pyamg.smoothed_aggregation_solver(L, B=start[:, :1].copy()).aspreconditioner()
    values, vectors = lobpcg(L, start, M=cycle, tol=task.tolerance, largest=False, maxiter=200)
    return {"values": np.sort(values) - 1e-6, "vectors": scales @ vectors}


def sklearn_kmeans(task, n_init):
    from sklearn.cluster import KMeans

    model = KMeans(task.n_clusters, n_init=n_init, random_state=0).fit(task.X)
    return {"labels": model.labels_, "inertia": model.inertia_}


CONTENDERS = {
    "m3": m3_fit,
    "m3 textbook": partial(m3_fit, assign_labels="kmeans"),
    "evoc": evoc_fit,
    "m3 neighbours": m3_neighbors,
    "scikit-learn neighbours": sklearn_neighbors,
    "cKDTree": ckdtree,
    "quitefastmst": quitefastmst,
    "pynndescent 11": partial(pynndescent, n_neighbors=11),
    "pynndescent 15": partial(pynndescent, n_neighbors=15),
    "faiss flat": partial(faiss, n_probes=0),
    "faiss IVF 4": partial(faiss, n_probes=4),
    "faiss IVF 8": partial(faiss, n_probes=8),
    **{f"scikit-learn {name}": partial(sklearn_cut, solver=name) for name in ("arpack", "amg", "lobpcg")},
    "eigsh": partial(eigsh, tightening=1),
    "eigsh tight": partial(eigsh, tightening=1000),
    "LOBPCG + pyamg": lobpcg_amg,
    "k-means x1": partial(sklearn_kmeans, n_init=1),
    "k-means x10": partial(sklearn_kmeans, n_init=10),
}
