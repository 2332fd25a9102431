"""Nearest neighbours: choose a search structure for the rows, and query it."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from sklearn.metrics.pairwise import euclidean_distances, manhattan_distances

from m3._core.checks import Array, Rows, canonical_csr, check_count, check_rows, choose
from m3._core.copying import copied, evenly_spaced, take_rows
from m3._core.distances import as_tiles
from m3._core.seeds import Seed, as_generator
from m3._core.threads import run_blocks, threads
from m3.graph._metric import METRICS
from m3.graph._search.cells import Cells
from m3.graph._search.postings import Postings, rank_sparse
from m3.graph._search.scan import Exhaustive, all_costs
from m3.graph._search.shortlist import rank_dense
from m3.graph._search.tree import Tree

# The steps of exhaustive search above which each algorithm turns approximate; "auto" allows some 20 ms.
_EXACT_STEPS = {"auto": 1e9, "exact": np.inf, "approximate": 0}
# A k-d tree beats the cells up to the first width, and exhaustive search of many rows up to the second.
_TREE_COLUMNS, _EXACT_TREE_COLUMNS = 8, 20
# Up to here exhaustive search takes a millisecond or two, and spares compiling the tree.
_FEW_ROWS = 2000
# A step along a column's entries costs about as much as this many dense steps.
_SPARSE_STEP = 40
# Sparse rows at least this full are searched faster dense, in a few times the memory.
_DENSE_SHARE = 0.1
_RADIUS_PROBES, _BALL_ROWS = 48, 512
# The square of a root can fall short of the number itself.
_PAST_ROUNDING = 1 + 4 * np.finfo(float).eps
# Between these magnitudes, sums of squares neither overflow nor vanish.
_SAFE_RANGE = {np.dtype(np.float32): (1e-9, 1e15), np.dtype(np.float64): (1e-100, 1e100)}


class Neighbors(NamedTuple):
    """Row numbers and distances, each of shape (queries, n_neighbors), nearest first."""

    indices: Array
    distances: Array


@dataclass
class NeighborIndex:
    """Rows arranged for search. Made by `build_index`. As queries, None stands for these rows."""

    rows: Rows
    n_columns: int
    metric: str
    structure: Tree | Exhaustive | Cells | Postings

    def query(self, X: Any, n_neighbors: int) -> Neighbors:
        """The indexed rows nearest to each row of `X`."""
        return self._search(self._prepare(X), _check_neighbors(n_neighbors, self.rows.shape[0]))

    def put_in_search_order(self) -> Array:
        """Renumber the rows so that near ones are near in memory. Returns each new row's old number."""
        order = self.structure.own_order()
        if isinstance(self.structure, Tree | Cells):
            self.rows = take_rows(self.rows, order)
            self.structure.adopt_own_order()
        return order

    def within(self, X: Any, radius: float, most: int) -> sp.csr_array:
        """Ones at the indexed rows at most `radius` from each row of `X`; refuses over `most` in all."""
        queries = self._prepare(X)
        n_queries, n_rows = queries.shape[0], self.rows.shape[0]
        if n_queries * n_rows > most:
            probes = evenly_spaced(queries, _RADIUS_PROBES)
            expected = np.mean(self._distances(probes) <= radius) * n_queries * n_rows
            if expected > most:
                raise ValueError(
                    f"A radius of {radius:.3g} would give about {expected / 2:,.0f} edges, and the limit is "
                    f"{most // 2:,}. Use a smaller radius, or affinity='nearest_neighbors'."
                )
        bound = float(METRICS[self.metric].cost(radius)) * _PAST_ROUNDING + np.finfo(float).tiny

        def gather(start: int, stop: int) -> tuple[Array, Array]:
            if isinstance(self.structure, Tree):
                return self.structure.balls(queries[start:stop], bound)
            inside = self._distances(queries[start:stop]) <= radius
            return np.count_nonzero(inside, axis=1), (np.flatnonzero(inside) % n_rows).astype(np.int32)

        step = _BALL_ROWS if isinstance(self.structure, Tree) else _RADIUS_PROBES
        counts, columns = map(np.concatenate, zip(*run_blocks(gather, n_queries, step), strict=True))
        starts = np.append(0, np.cumsum(counts)).astype(np.int32)
        return sp.csr_array((np.ones(len(columns)), columns, starts), shape=(n_queries, n_rows))

    def distances(self, X: Any = None) -> Array:
        """The full table of distances from the rows of `X` to the indexed rows."""
        return self._distances(self._prepare(X))

    def squared_distances(self, X: Any = None) -> Array:
        """The squares of `distances`."""
        if self.metric == "euclidean":
            return self._costs(self._prepare(X))
        table = self.distances(X)
        return np.square(table, out=table)

    def probe(self, n_probes: int, n_neighbors: int) -> Array:
        """Some indexed rows' distances to their nearest others."""
        return self._search(evenly_spaced(self.rows, n_probes), n_neighbors + 1).distances[:, 1:]

    def query_own(self, n_neighbors: int) -> Neighbors:
        """The nearest other rows of each indexed row."""
        count = _check_neighbors(n_neighbors, self.rows.shape[0] - 1) + 1
        indices, distances = self._search(self.rows, count, own=True)
        # A row comes first in its own list, unless it has copies.
        repeated = np.flatnonzero(indices[:, 0] != np.arange(len(indices)))
        is_self = indices[repeated] == repeated[:, None]
        places = np.where(is_self.any(axis=1), is_self.argmax(axis=1), count - 1)
        moved = np.arange(1, count) <= places[:, None]
        for table in (indices, distances):
            table[repeated, 1:] = np.where(moved, table[repeated, :-1], table[repeated, 1:])
        return Neighbors(copied(indices[:, 1:]), copied(distances[:, 1:]))

    def _prepare(self, X: Any) -> Rows:
        if X is None:
            return self.rows
        queries = check_rows(X)
        if queries.shape[1] != self.n_columns:
            raise ValueError(
                f"The queries have {queries.shape[1]} columns, the indexed rows {self.n_columns}."
            )
        _refuse_magnitude(_magnitude(queries), 0, _SAFE_RANGE[self.rows.dtype][1] * 100)
        return METRICS[self.metric].prepare(_stored_as(queries, sp.issparse(self.rows), self.rows.dtype))

    def _distances(self, queries: Rows) -> Array:
        return METRICS[self.metric].distance(self._costs(queries))

    def _costs(self, queries: Rows) -> Array:
        manhattan = METRICS[self.metric].manhattan
        if sp.issparse(queries):
            if manhattan:
                return manhattan_distances(queries, self.rows)
            return euclidean_distances(queries, self.rows, squared=True)
        tiles = self.structure.tiles if isinstance(self.structure, Exhaustive) else as_tiles(self.rows)
        return all_costs(tiles, self.rows.shape[0], queries, manhattan)

    def _search(self, queries: Rows, count: int, own: bool = False) -> Neighbors:
        order = self.structure.own_order() if own else np.arange(queries.shape[0], dtype=np.int32)
        metric = METRICS[self.metric]
        rank = rank_sparse if sp.issparse(self.rows) else rank_dense
        indices, costs = np.empty((len(order), count), np.int32), np.empty((len(order), count))

        def search_block(start: int, stop: int) -> None:
            numbers = order[start:stop]
            candidates = self.structure.candidates(queries, numbers, count, own)
            rank(queries, numbers, self.rows, candidates, metric.manhattan, indices, costs)

        run_blocks(search_block, len(order), self.structure.block_rows())
        return Neighbors(indices, metric.distance(costs))


def build_index(
    X: Any,
    n_neighbors: int = 10,
    *,
    metric: str = "euclidean",
    algorithm: str = "auto",
    random_state: Seed = 0,
) -> NeighborIndex:
    """Arrange rows for repeated neighbour queries. The parameters are those of `nearest_neighbors`.

    An approximate index is tuned for lists of about `n_neighbors`. The index refers to `X` rather
    than copying it, where it can.

    Examples
    --------
    >>> build_index([[0.0], [1.0], [5.0]]).query([[4.0]], 2).indices.tolist()
    [[2, 1]]
    """
    measure = choose("metric", metric, METRICS)
    exact_steps = choose("algorithm", algorithm, _EXACT_STEPS)
    given = check_rows(X)
    count = min(check_count("n_neighbors", n_neighbors) + 1, given.shape[0])
    with threads():
        rows = measure.prepare(_searchable(given))
        arrange = _sparse_structure if sp.issparse(rows) else _dense_structure
        structure = arrange(rows, count, measure.manhattan, exact_steps, as_generator(random_state))
    return NeighborIndex(rows, given.shape[1], metric, structure)


def nearest_neighbors(
    X: Any,
    n_neighbors: int = 10,
    *,
    metric: str = "euclidean",
    algorithm: str = "auto",
    random_state: Seed = 0,
    n_jobs: int | None = None,
) -> Neighbors:
    """The nearest other rows of each row.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_rows, n_columns)
    n_neighbors : int
        Less than the number of rows. A row is not its own neighbour, but its copies are.
    metric : {"euclidean", "cosine", "manhattan"}
    algorithm : {"auto", "exact", "approximate"}
        The approximate search finds at least 95% of the true neighbours, as measured on a sample of
        `X`; the distances that it reports are exact. "auto" is exact wherever that is about as fast.
    random_state : int, Generator or None
        Seeds the approximate search.
    n_jobs : int or None
        Threads; None takes every core allowed.

    Returns
    -------
    Neighbors
        `indices` and `distances`, nearest first.

    Examples
    --------
    >>> found = nearest_neighbors([[0.0], [1.0], [5.0]], 1)
    >>> found.indices.ravel().tolist(), found.distances.ravel().tolist()
    ([1, 0, 1], [1.0, 1.0, 4.0])
    """
    with threads(n_jobs):
        index = build_index(X, n_neighbors, metric=metric, algorithm=algorithm, random_state=random_state)
        return index.query_own(n_neighbors)


def _dense_structure(
    rows: Array, count: int, manhattan: bool, exact_steps: float, rng: np.random.Generator
) -> Tree | Exhaustive | Cells:
    n_rows, n_columns = rows.shape
    steps = float(n_rows) ** 2 * n_columns
    if n_columns <= _TREE_COLUMNS:
        return (Tree if n_rows > _FEW_ROWS else Exhaustive).build(rows, manhattan)
    if steps > exact_steps and (cells := Cells.build(rows, count, manhattan, rng)):
        return cells
    is_tree_faster = n_columns <= _EXACT_TREE_COLUMNS and steps > _EXACT_STEPS["auto"]
    return (Tree if is_tree_faster else Exhaustive).build(rows, manhattan)


def _sparse_structure(
    rows: sp.csr_array, count: int, manhattan: bool, exact_steps: float, rng: np.random.Generator
) -> Postings:
    postings = Postings.build(rows, manhattan)
    steps = _SPARSE_STEP * np.square(np.diff(postings.columns[0]), dtype=float).sum()
    return postings.shorten(rows, count, rng) if steps > exact_steps else postings


def is_mostly_zeros(rows: Rows) -> bool:
    return sp.issparse(rows) and rows.nnz < _DENSE_SHARE * rows.shape[0] * rows.shape[1]


def _searchable(rows: Rows) -> Rows:
    """The rows in the storage and precision in which they are best searched."""
    magnitude = _magnitude(rows)
    _refuse_magnitude(magnitude, *_SAFE_RANGE[np.dtype(np.float64)])
    lowest, highest = _SAFE_RANGE[rows.dtype]
    sparse = is_mostly_zeros(rows)
    return _stored_as(
        rows, sparse, rows.dtype if lowest <= magnitude <= highest and not sparse else np.float64
    )


def _stored_as(rows: Rows, sparse: bool, dtype: Any) -> Rows:
    rows = rows.astype(dtype, copy=False)
    if sparse == sp.issparse(rows):
        return rows
    return canonical_csr(rows) if sparse else rows.toarray()


def _magnitude(rows: Rows) -> float:
    values = rows.data if sp.issparse(rows) else rows.ravel()
    peaks = run_blocks(lambda a, b: max(values[a:b].max(), -values[a:b].min()), len(values), 2**18)
    return float(max(peaks, default=0))


def _refuse_magnitude(magnitude: float, lowest: float, highest: float) -> None:
    if magnitude > highest or 0 < magnitude < lowest:
        raise ValueError(
            f"The largest value has magnitude {magnitude:.3g}, so squared distances would "
            f"{'overflow' if magnitude > highest else 'vanish'}. Rescale the data."
        )


def _check_neighbors(n_neighbors: int, available: int) -> int:
    if check_count("n_neighbors", n_neighbors) > available:
        raise ValueError(
            f"n_neighbors is {n_neighbors}, but only {available} rows can be neighbours. Ask for fewer."
        )
    return int(n_neighbors)
