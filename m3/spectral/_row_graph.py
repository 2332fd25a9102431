"""The graph that an estimator works on, and how rows, old and new, relate to its nodes."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from m3._core.checks import Array, Rows, canonical_csr, check_count, choose, validate_rows
from m3._core.copying import take_rows
from m3._core.lengths import unit_rows
from m3._core.progress import stage
from m3.extension import nystrom_weights
from m3.graph._convert import (
    as_graph,
    check_affinities,
    holds_distances,
    is_networkx,
    without_loops,
    without_specks,
)
from m3.graph._distinct import distinct_rows, outward
from m3.graph._linkers import DEFAULT_NEIGHBORS, LINKERS, MAX_EDGES, GraphOptions, Linker
from m3.graph._preparation import Preparation, fit_preparation
from m3.graph._weights import as_matrix

SHARP_NEIGHBORS = 15
# Along one column, a single chance gap cuts the graph, so rows get this many times the neighbours.
_LINE_FACTOR = 5
# In a small table, a row's neighbours are at most this share of the rows.
_NEIGHBOR_SHARE = 0.25
# A new row starts to count as a fitted one when it is this much nearer to it than to any other.
_COINCIDENCE = 0.1
# The parameters that each kind of graph reads, besides the metric and the preparation of rows.
_PARAMETERS = {
    "nearest_neighbors": {"n_neighbors"},
    "epsilon": {"radius"},
    "rbf": {"gamma"},
    "precomputed": set(),
}
_SCIKIT_LEARN_ONLY = {
    "cosine": "Use metric='cosine', which links each row to its nearest by angle.",
    "precomputed_nearest_neighbors": "Pass sklearn.neighbors.kneighbors_graph(distances, 10, "
    "metric='precomputed'), plus its transpose, with affinity='precomputed'.",
}
_UNSET = {"n_neighbors": None, "radius": None, "gamma": None, "metric": "euclidean", "rescale": "auto"}
# Rows are put in an order of their own, so that shuffling changes nothing, unless the copy would be costly.
_ORDERED_VALUES, _ORDERED_COLUMNS = 2**24, 128
# In a small table, where the seed matters most, that order ignores the columns' units and order as well.
_OUTWARD_ROWS = 5000
_BLOCK_AFFINITIES = 2**23


@dataclass
class RowGraph:
    """A graph with one node for each distinct row. A precomputed graph has no preparation and no linker."""

    weights: sp.csr_array
    row_nodes: Array
    preparation: Preparation | None = None
    linker: Linker | None = None

    @property
    def copies(self) -> Array:
        return np.bincount(self.row_nodes)

    def between_rows(self) -> sp.csr_array:
        """The same graph on the rows, with each edge shared among the copies of its ends."""
        copies = self.copies
        edges = np.repeat(copies, np.diff(self.weights.indptr)) @ copies[self.weights.indices] / 2
        if edges > MAX_EDGES:
            raise ValueError(
                f"Rows repeat so often that their graph would have {edges:,.0f} edges; drop the copies."
            )
        shares = as_matrix(self.row_nodes[:, None], 1 / copies[self.row_nodes], len(copies))
        return canonical_csr(shares @ self.weights @ shares.T)

    def map_rows(self, rows: Rows, image: Callable[[sp.csr_array, sp.csr_array, Array], Array]) -> Array:
        """Stack ``image(coincidence, weights, degrees)`` over blocks of new rows.

        Together, `coincidence` (on a fitted row that the new one all but equals) and `weights` (the
        normalised affinities) are the row's local coordinates γ. `degrees` sums its affinities.
        """
        per_row = max(1, self.weights.nnz // self.weights.shape[0])
        step = max(1, _BLOCK_AFFINITIES // per_row // 8)
        return np.concatenate(
            [image(*self._locate(rows[at : at + step])) for at in range(0, rows.shape[0], step)]
        )

    def _locate(self, rows: Rows) -> tuple[sp.csr_array, sp.csr_array, Array]:
        n_rows, n_nodes = rows.shape[0], self.weights.shape[0]
        nearest, shares = np.zeros((n_rows, 1), np.int32), np.zeros(n_rows)
        if self.preparation is None:
            affinities = check_affinities(rows)
        elif self.linker is None:  # all fitted rows were equal
            affinities, shares = sp.csr_array((n_rows, 1)), np.ones(n_rows)
        else:
            affinities, (indices, distances) = self.linker.links(self.preparation.apply(rows))
            nearest = indices[:, :1]
            shares = np.maximum(1 - distances[:, 0] / np.maximum(_COINCIDENCE * distances[:, 1], 1e-300), 0)
        weights = sp.diags_array(1 - shares) @ nystrom_weights(affinities)
        return as_matrix(nearest, shares, n_nodes), weights, affinities.sum(axis=1)


def usual_neighbors(n_nodes: int, n_columns: int, sharp: bool) -> int:
    count = (SHARP_NEIGHBORS if sharp else DEFAULT_NEIGHBORS) * (_LINE_FACTOR if n_columns == 1 else 1)
    return min(count, max(2, int(_NEIGHBOR_SHARE * n_nodes)))


def graph_of_rows(
    rows: Rows,
    affinity: str,
    options: GraphOptions,
    rescale: bool | str = "auto",
    max_columns: int | None = None,
) -> RowGraph:
    """Merge copies, prepare the columns, and build the graph. `options.random_state` is a generator."""
    # To the cosine, proportional rows are equal; float32 hides the rounding of their lengths.
    distinct = distinct_rows(unit_rows(rows).astype(np.float32) if options.metric == "cosine" else rows)
    n_nodes = len(distinct.firsts)
    if n_nodes == 1:
        return RowGraph(sp.csr_array((1, 1)), distinct.places, Preparation())
    # A radius or a width is stated in the columns' own units, and an angle has none to mend.
    if rescale == "auto" and (
        options.radius is not None or options.gamma is not None or options.metric == "cosine"
    ):
        rescale = False
    if affinity != "nearest_neighbors" or options.metric != "euclidean":
        max_columns = None
    assert isinstance(options.random_state, np.random.Generator)
    preparation = fit_preparation(rows, distinct, rescale, max_columns, options.random_state)
    if options.n_neighbors is None:
        sharp = options.sharpen and affinity == "nearest_neighbors"
        options = options._replace(n_neighbors=usual_neighbors(n_nodes, rows.shape[1], sharp))
    rows, row_nodes = preparation.apply(rows), np.arange(n_nodes, dtype=np.int32)
    if n_nodes <= _OUTWARD_ROWS and not sp.issparse(rows):
        distinct = outward(rows, distinct)
    if (
        n_nodes < rows.shape[0]
        or n_nodes * rows.shape[1] <= _ORDERED_VALUES
        or rows.shape[1] <= _ORDERED_COLUMNS
    ):
        rows, row_nodes = take_rows(rows, distinct.firsts), distinct.places
    index = LINKERS[affinity].index_of(rows, options)
    del rows
    nodes = np.empty(n_nodes, np.int32)
    nodes[index.put_in_search_order()] = np.arange(n_nodes)
    row_nodes = nodes[row_nodes]
    weights, linker = LINKERS[affinity].build(index, options)
    if options.sharpen and n_nodes < len(row_nodes):
        _weigh_by_repeats(weights, np.bincount(row_nodes))
    return RowGraph(weights, row_nodes, preparation, linker)


def _weigh_by_repeats(weights: sp.csr_array, copies: Array) -> None:
    """In rounded data, density shows as repeats. A lone much-repeated row counts as its neighbours do."""
    repeated = copies > 1
    edges = np.flatnonzero(np.repeat(repeated, np.diff(weights.indptr)))
    own = np.repeat(copies[repeated], np.diff(weights.indptr)[repeated])
    weights.data[edges] *= np.minimum(own, copies[weights.indices[edges]])


class GraphEstimator(BaseEstimator):
    """The graph parameters and attributes that the spectral estimators share."""

    affinity: str
    n_neighbors: int | None
    radius: float | None
    gamma: float | None
    metric: str
    rescale: bool | str
    eigen_solver: str | None

    def _fit_graph(
        self, X: Any, rng: np.random.Generator, sharpen: bool = False, max_columns: int | None = None
    ) -> RowGraph:
        affinity = self._chosen_affinity(X)
        if affinity == "precomputed":
            graph = self._given_graph(X)
        else:
            rows = validate_rows(self, X, reset=True, min_rows=2)
            options = GraphOptions(self.n_neighbors, self.radius, self.gamma, self.metric, rng, sharpen)
            limit = None if max_columns is None else check_count("max_columns", max_columns)
            with stage("graph"):
                graph = graph_of_rows(rows, affinity, options, self.rescale, limit)
        if not graph.weights.nnz and graph.weights.shape[0] > 1:
            advice = {"epsilon": " Use a larger radius.", "rbf": " Use a smaller gamma, or leave it unset."}
            raise ValueError(
                f"The graph has no edges, so nothing relates its rows.{advice.get(affinity, '')}"
            )
        self.nodes_ = list(X) if is_networkx(X) else None
        self.column_scales_ = None if graph.preparation is None else graph.preparation.column_scales
        self._graph = graph
        return graph

    def _chosen_affinity(self, X: Any) -> str:
        """The graph to build. Warns of any parameter that is set but would have no effect."""
        affinity = self.affinity
        if isinstance(affinity, str) and affinity in _SCIKIT_LEARN_ONLY:
            raise ValueError(f"m3 has no affinity {affinity!r}. {_SCIKIT_LEARN_ONLY[affinity]}")
        choose("affinity", affinity, _PARAMETERS)
        if is_networkx(X):
            affinity = "precomputed"
        elif affinity == "nearest_neighbors":
            affinity = "rbf" if self.gamma is not None else "epsilon" if self.radius is not None else affinity
        read = _PARAMETERS[affinity] | (set() if affinity == "precomputed" else {"metric", "rescale"})
        for name, unset in _UNSET.items():
            if name not in read and getattr(self, name) != unset:
                warnings.warn(
                    f"{name} has no effect on the {affinity!r} graph in use; leave it out.", stacklevel=4
                )
        if self.eigen_solver is not None:
            choose("eigen_solver", self.eigen_solver, dict.fromkeys(["arpack", "lobpcg", "amg"]))
            warnings.warn(
                "eigen_solver has no effect: m3 picks its solver for each graph. Leave it out.", stacklevel=4
            )
        return affinity

    def _given_graph(self, X: Any) -> RowGraph:
        weights = as_graph(X)
        validate_data(self, weights if is_networkx(X) else X, skip_check_array=True)
        self.n_features_in_ = weights.shape[0]
        if holds_distances(weights):
            raise ValueError(
                "The precomputed matrix holds distances, but similarities are needed, where larger means "
                "closer. Pass the rows themselves, or exp(-(distances / width) ** 2)."
            )
        return RowGraph(without_specks(without_loops(weights)), np.arange(weights.shape[0], dtype=np.int32))

    def _new_rows(self, X: Any) -> Rows:
        check_is_fitted(self)
        if is_networkx(X):
            raise ValueError(
                "Give new nodes as a matrix of their weights to the fitted nodes, not as a graph."
            )
        return validate_rows(self, X, reset=False)

    @property
    def affinity_matrix_(self) -> sp.csr_array:
        check_is_fitted(self)
        return self._graph.between_rows()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.affinity == "precomputed"
        return tags
