"""The spectral clustering estimator."""

import copy
import warnings
from collections.abc import Callable, Hashable
from typing import Any, Self

import numpy as np
from sklearn.base import ClusterMixin
from sklearn.utils.validation import check_is_fitted

from m3._core.checks import Array, check_count, check_number, choose
from m3._core.progress import progress
from m3._core.seeds import Seed, as_generator
from m3._core.threads import threads
from m3.extension._blocks import in_blocks
from m3.extension._landmark_fit import fit_and_map, wants_landmarks
from m3.spectral._cuts import CUTS, objective
from m3.spectral._memberships import memberships
from m3.spectral._partition import Partition, Plan, partition
from m3.spectral._row_graph import GraphEstimator
from m3.spectral._textbook import TEXTBOOK


class SpectralClustering(ClusterMixin, GraphEstimator):
    """Group rows, or the nodes of a graph, by cutting the graph where it is thin.

    Parameters
    ----------
    n_clusters : int or "auto"
        "auto" chooses the number, which may be 1.
    cut : {"min", "ratio", "normalized", "minmax"}
        The criterion whose relaxation gives the eigenvectors, and which the last moves of the
        default labels lower. To lower it as far as possible, use `m3.spectral.minimize_cut`.
    affinity : {"nearest_neighbors", "epsilon", "rbf", "precomputed"}
        The graph. With "precomputed", `fit` takes a matrix of similarities, whose diagonal is
        ignored; a networkx graph is always taken so.
    assign_labels : {"merge", "kmeans", "discretize", "cluster_qr"}
        "merge" cuts the embedding into many pieces and merges them along the graph. The others are
        the published methods on the first `n_clusters` eigenvectors, with nothing added: plain
        weights, all the columns, no regularisation and no care for outliers.
    n_neighbors : int, optional
        By default 15 for "merge" and 10 otherwise; fewer in a very small table.
    radius, gamma : float, optional
        The reach of the ε-ball graph, and the width in ``exp(−gamma·d²)``. Giving one selects that
        graph; by default they come from the data.
    metric : {"euclidean", "cosine", "manhattan"}
    rescale : "auto" or bool
        Whether to divide each column by its spread. "auto" does so if the columns' units plainly
        differ, unless the rows are sparse, the metric is cosine, or `radius` or `gamma` is given.
    max_columns : int or None
        For "merge" on a Euclidean neighbour graph, much wider rows are first reduced to this many
        principal components, which drops noise; but not if they are mostly zeros in a sparse matrix, or
        if many more components matter. None keeps all columns.
    min_cluster_size : int, optional
        For "merge", the fewest rows that make a cluster; by default 5, or what the rows allow. Where
        most rows are repeated, a row counts in proportion to the median number of copies.
    regularization : "auto" or float
        What is added to every degree, as a multiple of the mean degree. "auto" is 1 for a precomputed
        network with hubs and dangling nodes under "merge", else 0. Needs "normalized" or "minmax".
    n_components : int, optional
        The number of eigenvectors, if not the method's own choice.
    n_init : int or "auto"
        Runs of k-means. One is enough as a rule, since `m3.KMeans` escapes local minima.
    eigen_tol : float or "auto"
        As `tol` of `m3.spectral.eigenpairs`. "auto" is as loose as the labels allow.
    eigen_solver : str, optional
        Accepted from calls written for scikit-learn, with a warning that it has no effect.
    n_landmarks : int, optional
        Fit on this many rows, chosen to cover the data, and then map every row in blocks, so that a
        memory-mapped array is never loaded whole.
    random_state : int, Generator or None
    n_jobs : int or None
    verbose : bool

    Attributes
    ----------
    labels_ : ndarray of shape (n_rows,)
        Clusters are numbered from the largest. Only an outlier of a precomputed graph is -1.
    n_clusters_ : int
    candidates_ : list of (n_clusters, score)
        With "auto", the counts considered, best first; otherwise empty.
    memberships_ : ndarray of shape (n_rows, n_clusters_)
        Where a two-step random walk from each row ends. The largest share is that of its label.
    outliers_ : ndarray of bool
        The rows in components too small to be clusters. They take the label of the nearest other row.
    embedding_ : ndarray of shape (n_rows, n_clusters_)
        The indicator matrix: the lowest eigenvectors. Outliers are at zero.
    eigenvalues_ : ndarray
        All that were computed, ascending; at least `n_clusters_`.
    objective_ : float
        ``cut_value(affinity_matrix_, labels_, cut)``.
    affinity_matrix_ : csr_array
        Equal rows are one node of the graph, and share its edges here.
    column_scales_ : ndarray or None
        What each column was divided by, if the rows were rescaled.
    regularization_ : float
    nodes_ : list or None
        The names of a networkx graph's nodes, in the order of `labels_`.
    labels_by_node_ : dict
        The label of each node name, or of each row number.
    landmarks_ : ndarray or None
        The numbers of the landmarks, if any were chosen. Then `labels_` covers every row, and all other
        attributes, and any parameter that counts rows, are about the landmarks alone.

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> X, _ = make_moons(300, noise=0.05, random_state=0)
    >>> model = SpectralClustering(random_state=0).fit(X)
    >>> model.n_clusters_, np.bincount(model.labels_).tolist()
    (2, [150, 150])
    """

    def __init__(
        self,
        n_clusters: int | str = "auto",
        *,
        cut: str = "normalized",
        affinity: str = "nearest_neighbors",
        assign_labels: str = "merge",
        n_neighbors: int | None = None,
        radius: float | None = None,
        gamma: float | None = None,
        metric: str = "euclidean",
        rescale: bool | str = "auto",
        max_columns: int | None = 50,
        min_cluster_size: int | None = None,
        regularization: float | str = "auto",
        n_components: int | None = None,
        n_init: int | str = "auto",
        eigen_tol: float | str = "auto",
        eigen_solver: str | None = None,
        n_landmarks: int | None = None,
        random_state: Seed = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.cut = cut
        self.affinity = affinity
        self.assign_labels = assign_labels
        self.n_neighbors = n_neighbors
        self.radius = radius
        self.gamma = gamma
        self.metric = metric
        self.rescale = rescale
        self.max_columns = max_columns
        self.min_cluster_size = min_cluster_size
        self.regularization = regularization
        self.n_components = n_components
        self.n_init = n_init
        self.eigen_tol = eigen_tol
        self.eigen_solver = eigen_solver
        self.n_landmarks = n_landmarks
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: None = None) -> Self:
        """Build the graph of the rows of `X` (or take `X` as the graph) and cut it."""
        plan, rng = self._plan(), as_generator(self.random_state)
        if blocks := wants_landmarks(self, X):
            self.labels_ = fit_and_map(self, blocks, "predict")
            return self
        with threads(self.n_jobs), progress(self.verbose):
            sharpen = plan.merges and CUTS[self.cut].by_degree
            graph = self._fit_graph(X, rng, sharpen, self.max_columns if plan.merges else None)
            self._keep(partition(graph, plan, rng))
        self._fitted_with = self._settings()
        return self

    def with_n_clusters(self, n_clusters: int | str) -> Self:
        """A fitted copy with another number of clusters, on the same graph and, if enough, eigenvectors."""
        check_is_fitted(self)
        if getattr(self, "landmarks_", None) is not None:
            raise ValueError("A fit on landmarks does not keep the other rows. Set n_clusters and fit again.")
        if changed := [name for name, value in self._settings().items() if value != self._fitted_with[name]]:
            raise ValueError(f"{changed[0]} was changed after the fit, so the graph is stale. Fit again.")
        other = copy.copy(self).set_params(n_clusters=n_clusters)
        with threads(self.n_jobs), progress(self.verbose):
            other._keep(
                partition(self._graph, other._plan(), as_generator(self.random_state), self._partition)
            )
        return other

    @in_blocks
    def predict(self, X: Any) -> Array:
        """The cluster of each new row. For a precomputed graph, `X` is their weights to its nodes."""
        return self._map(X, lambda shares: np.where(shares.any(axis=1), shares.argmax(axis=1), -1))

    @in_blocks
    def predict_memberships(self, X: Any) -> Array:
        """Each new row's share in each cluster, by consistent mapping of `memberships_`."""
        return self._map(X, lambda shares: shares)

    def _map(self, X: Any, finish: Callable[[Array], Array]) -> Array:
        rows = self._new_rows(X)

        def image(coincidence: Any, weights: Any, _: Array) -> Array:
            return finish(memberships(self._graph.weights, self._partition.labels, coincidence + weights))

        with threads(self.n_jobs):
            return self._graph.map_rows(rows, image)

    def _settings(self) -> dict[str, Any]:
        """The parameters that the graph and the eigenvectors may depend on."""
        free = "n_clusters", "n_init", "random_state", "n_jobs", "verbose"
        return {name: value for name, value in self.get_params().items() if name not in free}

    def _plan(self) -> Plan:
        """The parameters that govern the cut, checked."""
        merges = choose("assign_labels", self.assign_labels, {"merge": None, **TEXTBOOK}) is None
        if self.min_cluster_size is not None and not merges:
            raise ValueError("min_cluster_size needs the default assign_labels='merge'.")

        def optional(name: str, check: Callable[[str, Any], float]) -> Any:
            value = getattr(self, name)
            return (
                None if value is None or (isinstance(value, str) and value == "auto") else check(name, value)
            )

        cut, regularization = choose("cut", self.cut, CUTS), optional("regularization", check_number)
        if regularization and not cut.by_degree:
            raise ValueError(
                f"regularization adds to the degrees, which cut={self.cut!r} does not divide by."
            )
        return Plan(
            n_clusters=optional("n_clusters", check_count),
            cut=cut,
            assign_labels=self.assign_labels,
            least_size=optional("min_cluster_size", check_count),
            regularization=regularization,
            n_vectors=optional("n_components", check_count),
            n_init=optional("n_init", check_count) or "auto",
            tol=optional("eigen_tol", check_number),
        )

    def _keep(self, found: Partition) -> None:
        graph, self._partition = self._graph, found
        self.labels_ = found.labels[graph.row_nodes].astype(np.int64)
        self.n_clusters_ = int(found.labels.max()) + 1
        self.candidates_ = found.candidates
        self.outliers_ = ~found.is_major[graph.row_nodes]
        self.eigenvalues_ = found.values
        self.regularization_ = found.regularization
        self.objective_ = objective(graph.weights, found.labels + 1, CUTS[self.cut], graph.copies)
        for message in found.remarks:
            warnings.warn(message, stacklevel=3)

    @property
    def embedding_(self) -> Array:
        check_is_fitted(self)
        vectors = self._partition.vectors[:, : self.n_components or self.n_clusters_]
        by_node = np.zeros((len(self._partition.labels), vectors.shape[1]))
        by_node[self._partition.is_major] = vectors
        return by_node[self._graph.row_nodes]

    @property
    def memberships_(self) -> Array:
        check_is_fitted(self)
        return memberships(self._graph.weights, self._partition.labels)[self._graph.row_nodes]

    @property
    def labels_by_node_(self) -> dict[Hashable, int]:
        check_is_fitted(self)
        return dict(zip(self.nodes_ or range(len(self.labels_)), self.labels_.tolist(), strict=True))
