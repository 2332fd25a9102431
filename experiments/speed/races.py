"""One case: m3 against scikit-learn, evoc, and the best of each stage put together."""

import numpy as np
import scipy.sparse as sp
from sklearn.metrics import adjusted_rand_score, pairwise_distances

from experiments.speed.contenders import N_NEIGHBORS, Task
from m3.graph import knn_graph
from m3.spectral import eigenpairs

LEAST_RECALL = 0.95
# Eigenvalues are right if none is off by more than this share of the first one not asked for.
EIGENVALUE_ERROR = 0.02
# Peers may stop at the residual at which m3's textbook method does.
RESIDUAL_SHARE = 0.03


def _neighbor_peers(X):
    """The likeliest winner first, so that it cuts the others short."""
    if sp.issparse(X):
        return []
    if X.shape[1] <= 3:
        return ["quitefastmst", "cKDTree"]
    if X.shape[1] <= 20:
        return ["faiss IVF 4", "faiss IVF 8", "faiss flat", "quitefastmst", "cKDTree"]
    return ["pynndescent 11", "pynndescent 15", "faiss IVF 4", "faiss IVF 8"]


def _recall_meter(X):
    rows = np.random.default_rng(1).choice(X.shape[0], 400, replace=False)
    distances = pairwise_distances(X[rows], X)
    reach = np.partition(distances, N_NEIGHBORS, axis=1)[:, [N_NEIGHBORS]] * (1 + 1e-5)
    return lambda outcome: np.mean(np.take_along_axis(distances, outcome["indices"][rows], axis=1) <= reach)


def _sklearn_graph(indices):
    """The graph of scikit-learn's `affinity="nearest_neighbors"`, where a row is its own neighbour."""
    lists = np.column_stack([np.arange(len(indices)), indices[:, :-1]]).astype(np.int32)
    chosen = sp.csr_array(
        (np.ones(lists.size), lists.ravel(), np.arange(0, lists.size + 1, lists.shape[1], dtype=np.int32))
    )
    return (chosen + chosen.T) / 2


def _fastest(outcomes):
    counted = [
        outcome for name, outcome in outcomes.items() if outcome["counts"] and not name.startswith("m3")
    ]
    return min(counted, key=lambda outcome: outcome["seconds"], default=None)


def run_case(arena, name, case, limit):
    """A record for each contender."""
    task, records = Task(case.X, case.n_clusters, case.is_graph), []

    def race(stage, names, task, limit=limit, **options):
        outcomes = arena.race(names, task, limit, **options)
        for contender, outcome in outcomes.items():
            record = {key: outcome.get(key) for key in ("seconds", "extra_mb", "counts", "error")}
            if "labels" in outcome and case.y is not None:
                record["ari"] = adjusted_rand_score(case.y, outcome["labels"])
            if "indices" in outcome:
                record["recall"] = recall(outcome)
            records.append(
                {"case": name, "stage": stage, "contender": contender, **record, **outcome.get("stages", {})}
            )
        return outcomes

    graph = their_graph = case.X
    if not case.is_graph:
        recall = _recall_meter(case.X)
        enough = {"counts": lambda outcome: recall(outcome) >= LEAST_RECALL}
        race("neighbours", _neighbor_peers(case.X), task, rivals=["m3 neighbours"], **enough)
        exact = race("neighbours", ["scikit-learn neighbours"], task, 60 * limit)["scikit-learn neighbours"]
        graph, their_graph = knn_graph(case.X, N_NEIGHBORS), _sklearn_graph(exact["indices"])
    race("whole", ["evoc"] if name == "MNIST" else [], task, rivals=["m3", "m3 textbook"])
    solvers = ["arpack", "amg", "lobpcg"] if graph.shape[0] < 30_000 else ["amg", "lobpcg"]
    if graph.shape[0] >= 30_000 and case.X.shape[1] <= 2:
        solvers.append("arpack")  # it factorises the Laplacian, which at this size only a planar graph allows
    race(
        "scikit-learn",
        [f"scikit-learn {solver}" for solver in solvers],
        Task(their_graph, case.n_clusters, True),
    )

    truth = eigenpairs(graph, case.n_clusters + 1, tol=0.01).values
    scale = max(truth[-1], 1e-5)
    on_graph = Task(graph, case.n_clusters, True, RESIDUAL_SHARE * scale)
    right = {
        "counts": lambda outcome: np.abs(outcome["values"] - truth[:-1]).max() <= EIGENVALUE_ERROR * scale
    }
    solvers = (
        ["LOBPCG + pyamg", "eigsh", "eigsh tight"]
        if scale < 2e-3
        else ["eigsh", "eigsh tight", "LOBPCG + pyamg"]
    )
    if solved := _fastest(race("eigenvectors", solvers, on_graph, rivals=["m3 textbook"], **right)):
        on_vectors = Task(solved["vectors"] / np.abs(solved["vectors"]).max(), case.n_clusters)
        best = race("k-means", ["k-means x10"], on_vectors)["k-means x10"].get("inertia", np.inf)
        race("k-means", ["k-means x1"], on_vectors, counts=lambda outcome: outcome["inertia"] <= 1.01 * best)
    return records
