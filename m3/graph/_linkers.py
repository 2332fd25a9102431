"""The three rules that make a graph of rows. Each is kept as a *linker*, which links new rows alike."""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from m3._core.checks import Array, Rows, canonical_csr, check_count, check_number, check_rows, choose
from m3._core.seeds import Seed
from m3._core.threads import run_blocks, threads
from m3.graph._convert import SPECK, entries_where, without_loops
from m3.graph._neighbors import NeighborIndex, Neighbors, build_index
from m3.graph._weights import FAINTEST_EXPONENT, LocalScaling, Sharpening, as_matrix

DEFAULT_NEIGHBORS = 10
# The default radius gives this share of the rows their neighbours; the rest would inflate it.
_COVERED_SHARE = 0.95
# In rounded data many distances equal that radius, up to rounding.
_PAST_TIES = 1 + 1e-5
# The default radius and width come from at most this many evenly spaced rows.
_SCALE_ROWS = 2000
#: Past these sizes a graph and its solver need more than about 15 GB.
MAX_EDGES, MAX_GAUSSIAN_ROWS = 200_000_000, 20_000
_BLOCK_VALUES = 2**16


class GraphOptions(NamedTuple):
    n_neighbors: int | None = None
    radius: float | None = None
    gamma: float | None = None
    metric: str = "euclidean"
    random_state: Seed = 0
    sharpen: bool = False


class Links(NamedTuple):
    """New rows' `affinities` to the graph's rows, never all zero, and their `nearest` of those rows."""

    affinities: sp.csr_array
    nearest: Neighbors


def _neighbor_count(rows: Rows, options: GraphOptions) -> int:
    wanted = DEFAULT_NEIGHBORS if options.n_neighbors is None else options.n_neighbors
    return min(check_count("n_neighbors", wanted), rows.shape[0] - 1)


def _neighbor_distances(index: NeighborIndex, count: int) -> Array:
    """Some rows' distances to their neighbours, leaving out rows that see only their own copies."""
    distances = index.probe(_SCALE_ROWS, count)
    distances = distances[distances[:, -1] > 0]
    return distances if len(distances) else np.ones((1, count))


class _Linker:
    algorithm: ClassVar[str] = "exact"

    @classmethod
    def index_of(cls, rows: Rows, options: GraphOptions) -> NeighborIndex:
        count = _neighbor_count(rows, options)
        return build_index(
            rows, count, metric=options.metric, algorithm=cls.algorithm, random_state=options.random_state
        )

    def links(self, X: Any) -> Links:
        raise NotImplementedError

    def link(self, X: Any) -> sp.csr_array:
        """The affinities of new rows to the graph's rows."""
        return self.links(X).affinities


@dataclass
class NeighborLinker(_Linker):
    index: NeighborIndex
    n_neighbors: int
    weighting: LocalScaling | Sharpening

    algorithm: ClassVar[str] = "auto"

    @classmethod
    def build(cls, index: NeighborIndex, options: GraphOptions) -> tuple[sp.csr_array, Self]:
        count = _neighbor_count(index.rows, options)
        found = index.query_own(count)
        weighting = Sharpening.fit(found) if options.sharpen else LocalScaling.fit(found)
        return weighting.graph(found), cls(index, count, weighting)

    def links(self, X: Any) -> Links:
        found = self.index.query(X, max(2, self.n_neighbors))
        return Links(self.weighting.affinities(found), found)


@dataclass
class BallLinker(_Linker):
    index: NeighborIndex
    radius: float

    @classmethod
    def build(cls, index: NeighborIndex, options: GraphOptions) -> tuple[sp.csr_array, Self]:
        if options.radius is None:
            reaches = _neighbor_distances(index, _neighbor_count(index.rows, options))[:, -1]
            radius = _PAST_TIES * float(np.quantile(reaches, _COVERED_SHARE))
        else:
            radius = check_number("radius", options.radius)
        inside = index.within(None, radius, most=2 * MAX_EDGES)
        if sp.issparse(index.rows):  # rounding can put a pair inside from one end only
            inside = inside.maximum(inside.T)
        return without_loops(inside), cls(index, radius)

    def links(self, X: Any) -> Links:
        nearest = self.index.query(X, 2)
        inside = self.index.within(X, self.radius, most=2 * MAX_EDGES)
        closest = as_matrix(nearest.indices[:, :1], np.ones(inside.shape[0]), inside.shape[1])
        return Links(inside.maximum(closest), nearest)


@dataclass
class GaussianLinker(_Linker):
    index: NeighborIndex
    gamma: float

    @classmethod
    def fit(cls, index: NeighborIndex, options: GraphOptions) -> Self:
        n_rows = index.rows.shape[0]
        if n_rows > MAX_GAUSSIAN_ROWS:
            raise ValueError(
                f"A full Gaussian graph of {n_rows:,} rows takes {8 * n_rows**2 / 2**30:,.1f} GiB or more, "
                f"and the limit is {MAX_GAUSSIAN_ROWS:,} rows. Use affinity='nearest_neighbors'."
            )
        if options.gamma is not None:
            return cls(index, check_number("gamma", options.gamma, above=True))
        spacings = _neighbor_distances(index, _neighbor_count(index.rows, options)).mean(axis=1)
        return cls(index, float(np.median(spacings)) ** -2)

    @classmethod
    def build(cls, index: NeighborIndex, options: GraphOptions) -> tuple[sp.csr_array, Self]:
        linker = cls.fit(index, options)
        return _without_zeros(linker.dense_graph()), linker

    def dense_graph(self) -> Array:
        weights = self._weigh(self.index.squared_distances())
        np.fill_diagonal(weights, 0)
        return weights

    def links(self, X: Any) -> Links:
        rows = check_rows(X)
        nearest = self.index.query(rows, 2)
        # A far row's weights would all round to zero: raise them together, keeping their ratios.
        lift = np.maximum(self.gamma * nearest.distances[:, :1] ** 2 - FAINTEST_EXPONENT, 0)
        return Links(_without_zeros(self._weigh(self.index.squared_distances(rows), lift)), nearest)

    def _weigh(self, squares: Array, lift: Array | None = None) -> Array:
        def weigh(start: int, stop: int) -> None:
            block = squares[start:stop]
            block *= -self.gamma
            if lift is not None:
                np.minimum(block + lift[start:stop], 0, out=block)
            np.exp(block, out=block)

        run_blocks(weigh, len(squares), _BLOCK_VALUES // squares.shape[1])
        return squares


def _without_zeros(weights: Array) -> sp.csr_array:
    return entries_where(weights > SPECK, weights)


Linker = NeighborLinker | BallLinker | GaussianLinker
LINKERS: dict[str, type[Linker]] = {
    "nearest_neighbors": NeighborLinker,
    "epsilon": BallLinker,
    "rbf": GaussianLinker,
}


class BuiltGraph(NamedTuple):
    weights: sp.csr_array
    linker: Linker


def build_graph(X: Any, affinity: str = "nearest_neighbors", **options: Any) -> BuiltGraph:
    """The graph that `affinity` names, and the linker that joins new rows to it by the same rule.

    The options are `n_neighbors`, `radius`, `gamma`, `metric` and `random_state`, as for the builders,
    and `sharpen`, which gives the neighbour graph the weights that `SpectralClustering` uses.

    Examples
    --------
    >>> weights, linker = build_graph([[0.0], [1.0], [5.0]], "epsilon", radius=2)
    >>> linker.link([[0.5]]).toarray().tolist()
    [[1.0, 1.0, 0.0]]
    """
    rule, settings = choose("affinity", affinity, LINKERS), GraphOptions(**options)
    with threads():
        weights, linker = rule.build(rule.index_of(check_rows(X, min_rows=2), settings), settings)
    return BuiltGraph(canonical_csr(weights), linker)
