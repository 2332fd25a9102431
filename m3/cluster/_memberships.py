"""The iteration of fuzzy c-means: memberships from centres, then centres from memberships.

Tables here have a line for each centre, so that the loops run along the rows and vectorise.
"""

import math
from operator import methodcaller

import numpy as np
import scipy.sparse as sp

from m3._core.checks import Array
from m3._core.compile import inlined, kernel
from m3._core.distances import GROUP, as_tiles, group_costs
from m3._core.lanes import LANES, lane_sum, load, multiply_add, splat, store
from m3._core.threads import run_each
from m3.cluster._points import Points
from m3.cluster._steps import place_means

# The fused step works on so many rows at a time, whose tables stay in the nearest cache.
_CHUNK = 8 * LANES
# Row-by-centre-by-column steps in a block, counting the memberships as this many more columns.
_BLOCK_WORK, _MEMBERSHIP_COLUMNS = 2**21, 16
# Each block of sparse rows returns sums as large as the centres, which must be small beside its work.
_SPARSE_BLOCK_ROWS = 8192


def _n_squarings(m: float) -> int | None:
    """How many squarings make the power 1/(m − 1), if any number does: 0 for m = 2, 1 for 1.5, ..."""
    fraction, bits = math.frexp(1 / (m - 1))
    return bits - 1 if fraction == 0.5 and bits > 0 else None


def _shares(costs: Array, m: float) -> tuple[Array, Array]:
    """Memberships, and the closeness (the row's lowest cost over each) that they are powers of."""
    closeness = np.divide(costs.min(axis=0), costs, out=np.ones_like(costs), where=costs > 0)
    shares = closeness ** (1 / (m - 1))  # of at most 1, so nothing overflows
    shares *= 1 / shares.sum(axis=0)
    return shares, closeness


def memberships(costs: Array, m: float) -> Array:
    """Each row's memberships, in proportion to ``cost^(−1/(m−1))``; both of shape (rows, centres).

    A row that lies on centres is shared among those alone.
    """
    return np.ascontiguousarray(_shares(np.ascontiguousarray(costs.T), m)[0].T)


@inlined
def _chunk_costs(tiles: Array, centers: Array, found: Array, group: Array, costs: Array) -> None:
    for first in range(0, len(centers), GROUP):
        for g in range(GROUP):
            group[g] = min(first + g, len(centers) - 1)
        for tile in range(_CHUNK // LANES):
            group_costs(tiles, tile, centers, group, False, found)
            for g in range(GROUP):
                store(costs, group[g] * _CHUNK + tile * LANES, load(found, g * LANES))


@inlined
def _chunk_shares(costs: Array, n_squarings: int, shares: Array, lowest: Array, sums: Array) -> None:
    """`_shares` before the division by `sums`. The costs become closeness."""
    for row in range(_CHUNK):
        lowest[row], sums[row] = np.inf, 0
    for c in range(len(shares)):
        for row in range(_CHUNK):
            lowest[row] = costs[c, row] if costs[c, row] < lowest[row] else lowest[row]
    for c in range(len(shares)):
        for row in range(_CHUNK):
            costs[c, row] = shares[c, row] = lowest[row] / costs[c, row] if costs[c, row] > 0 else 1
        for _ in range(n_squarings):
            for row in range(_CHUNK):
                shares[c, row] *= shares[c, row]
        for row in range(_CHUNK):
            sums[row] += shares[c, row]


@inlined
def _chunk_sums(tiles: Array, origin: Array, pulls: Array, sums: Array, totals: Array) -> None:
    for c in range(len(sums)):
        total = splat(tiles, 0)
        for tile in range(_CHUNK // LANES):
            total = total + load(pulls, c * _CHUNK + tile * LANES)
        totals[c] += lane_sum(total)
        for j in range(len(origin)):
            total, zero = splat(tiles, 0), splat(tiles, origin[j])
            for tile in range(_CHUNK // LANES):
                values = load(tiles, (tile * len(origin) + j) * LANES) - zero
                total = multiply_add(values, load(pulls, c * _CHUNK + tile * LANES), total)
            sums[c, j] += lane_sum(total)


@kernel
def _fused_sums(block: tuple, centers: Array, tol: float, sums: Array, totals: Array) -> int:
    """`_Block.pull` in one pass. The block's tiles, weights and last memberships are cut into chunks."""
    tiles, origin, weights, last, n_squarings = block
    costs, shares = np.empty_like(last[0]), np.empty_like(last[0])
    scales, factors = np.empty_like(weights[0]), np.empty_like(weights[0])
    found, group = np.empty((GROUP, LANES), tiles.dtype), np.empty(GROUP, np.intp)
    n_changed = 0
    sums.fill(0)
    totals.fill(0)
    for chunk in range(len(last)):
        _chunk_costs(tiles[chunk], centers, found, group, costs)
        _chunk_shares(costs, n_squarings, shares, factors, scales)
        for row in range(_CHUNK):
            factors[row] = scales[row] = 1 / scales[row]
        for _ in range(n_squarings):
            for row in range(_CHUNK):
                factors[row] = np.sqrt(factors[row])
        for c in range(len(centers)):
            for row in range(_CHUNK):
                membership = shares[c, row] * scales[row]
                n_changed += abs(membership - last[chunk, c, row]) > tol
                last[chunk, c, row] = membership
                shares[c, row] = membership * costs[c, row] * factors[row] * weights[chunk, row]
        _chunk_sums(tiles[chunk], origin, shares, sums, totals)
    return n_changed


@kernel
def _fused_steps(block: tuple, unit_length: bool, max_iter: int, tol: float, centers: Array) -> int:
    """`fuzzy_c_means` for a single block, on which Python would outlast the steps."""
    sums, totals = np.empty(centers.shape), np.empty(len(centers))
    for n_iter in range(max_iter):
        if not _fused_sums(block, centers, tol, sums, totals):
            return n_iter
        place_means(sums, totals, totals > 0, block[1], unit_length, centers)
    return max_iter


class _Block:
    """Some rows, and their memberships at the last step."""

    def __init__(self, points: Points, origin: Array, n_clusters: int, m: float) -> None:
        self.points, self.m, self.weights = points, m, points.weights.astype(points.rows.dtype)
        self.centered = points.centered(origin)
        self.last = np.full((n_clusters, len(points)), np.inf, points.rows.dtype)

    def pull(self, centers: Array, tol: float) -> tuple[Array, Array, int]:
        """The rows' sums by their pulls, weight · uᵐ; the pulls' totals; how many u changed by over `tol`."""
        shares, pulls = _shares(np.ascontiguousarray(self.points.costs(centers).T), self.m)
        n_changed, self.last = int(np.count_nonzero(abs(shares - self.last) > tol)), shares
        # u^(m−1) is the closeness times the row's largest u^(m−1), which spares a second power of the table.
        pulls *= self.weights * shares.max(axis=0) ** (self.m - 1)
        pulls *= shares
        return np.ascontiguousarray(pulls @ self.centered, float), pulls.sum(axis=1, dtype=float), n_changed


class _FusedBlock:
    """A `_Block` of dense rows, for an m whose powers are squarings and square roots."""

    def __init__(self, points: Points, origin: Array, n_clusters: int, m: float) -> None:
        dtype, n_chunks = points.rows.dtype, -(-len(points) // _CHUNK)
        # The last chunk is filled up with weightless copies of the last row.
        tiles = as_tiles(points.rows.take(np.arange(n_chunks * _CHUNK), axis=0, mode="clip"))
        weights = np.zeros((n_chunks, _CHUNK), dtype)
        weights.ravel()[: len(points)] = points.weights
        last = np.full((n_chunks, n_clusters, _CHUNK), np.inf, dtype)
        self.arrays = tiles.reshape(n_chunks, -1, *tiles.shape[1:]), origin, weights, last, _n_squarings(m)

    def pull(self, centers: Array, tol: float) -> tuple[Array, Array, int]:
        sums, totals = np.empty(centers.shape), np.empty(len(centers))
        return sums, totals, _fused_sums(self.arrays, centers, tol, sums, totals)


def fuzzy_c_means(points: Points, start: Array, m: float, max_iter: int, tol: float) -> tuple[Array, int]:
    """Iterate until no membership changes by more than `tol`. Returns the centres and the steps taken."""
    centers, is_sparse = start.copy(), sp.issparse(points.rows)
    chunk_work = _CHUNK * len(centers) * (centers.shape[1] + _MEMBERSHIP_COLUMNS)
    size = _SPARSE_BLOCK_ROWS if is_sparse else _CHUNK * max(2, _BLOCK_WORK // chunk_work)
    kind = _Block if is_sparse or _n_squarings(m) is None else _FusedBlock
    weights = points.weights / points.weights.max()  # which float32 can hold
    cuts = [slice(at, at + size) for at in range(0, len(points), size)]
    blocks = [kind(points.subset(cut, weights[cut]), points.origin, len(centers), m) for cut in cuts]
    if len(blocks) == 1 and isinstance(blocks[0], _FusedBlock):
        return centers, _fused_steps(blocks[0].arrays, points.metric.unit_rows, max_iter, tol, centers)
    for n_iter in range(max_iter):
        pulled = run_each(methodcaller("pull", centers, tol), blocks)
        sums, totals, n_changed = map(sum, zip(*pulled, strict=True))
        if not n_changed:
            return centers, n_iter
        place_means(sums, totals, totals > 0, points.origin, points.metric.unit_rows, centers)
    return centers, max_iter
