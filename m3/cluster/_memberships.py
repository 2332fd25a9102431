"""The iteration of fuzzy c-means: memberships from centres, then centres from memberships.

Tables here have a line for each centre, so that the loops run along the rows and vectorise.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from m3._core.checks import Array, Rows
from m3._core.compile import inlined, kernel
from m3._core.distances import GROUP, as_tiles, group_costs
from m3._core.lanes import LANES, load, store
from m3._core.threads import run_each
from m3.cluster._points import Points

# The fused step works on so many rows at a time, whose tables stay in the nearest cache.
_CHUNK = 8 * LANES
# Row-by-centre-by-column steps in a block, counting the memberships as this many more columns.
_BLOCK_WORK, _MEMBERSHIP_COLUMNS = 2**21, 16
# Each block of sparse rows returns sums as large as the centres, which must be small beside its work.
_SPARSE_BLOCK_ROWS = 8192


class FuzzyFit(NamedTuple):
    """Where the iteration ended."""

    centers: Array
    n_iter: int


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


@kernel
def _fused_pulls(
    tiles: Array, centers: Array, weights: Array, n_squarings: int, tol: float, last: Array, pulls: Array
) -> int:
    """`_Block.pulls` in one pass, for dense rows. `last` holds a table for each chunk of rows."""
    n_changed, n_centers = 0, len(centers)
    costs, shares = np.empty_like(last[0]), np.empty_like(last[0])
    scales, factors = np.empty_like(last[0, 0]), np.empty_like(last[0, 0])
    found, group = np.empty((GROUP, LANES), tiles.dtype), np.empty(GROUP, np.intp)
    for chunk in range(len(last)):
        for first in range(0, n_centers, GROUP):
            for g in range(GROUP):
                group[g] = min(first + g, n_centers - 1)
            for at in range(0, _CHUNK, LANES):
                group_costs(tiles, (chunk * _CHUNK + at) // LANES, centers, group, False, found)
                for g in range(GROUP):
                    store(costs, group[g] * _CHUNK + at, load(found, g * LANES))
        _chunk_shares(costs, n_squarings, shares, factors, scales)
        for row in range(_CHUNK):
            factors[row] = scales[row] = 1 / scales[row]
        for _ in range(n_squarings):
            for row in range(_CHUNK):
                factors[row] = np.sqrt(factors[row])
        for row in range(_CHUNK):
            factors[row] *= weights[np.uintp(chunk * _CHUNK + row)]
        for c in range(n_centers):
            for row in range(_CHUNK):
                membership = shares[c, row] * scales[row]
                n_changed += abs(membership - last[chunk, c, row]) > tol
                last[chunk, c, row] = membership
                pulls[c, np.uintp(chunk * _CHUNK + row)] = membership * costs[c, row] * factors[row]
    return n_changed


class _Block:
    """Some rows, and their memberships at the last step."""

    def __init__(self, points: Points, n_clusters: int, m: float) -> None:
        rows = points.rows
        self.points, self.m, self.weights = points, m, points.weights.astype(rows.dtype)
        self.n_squarings = None if sp.issparse(rows) else _n_squarings(m)
        self.last = np.full((n_clusters, len(points)), np.inf, rows.dtype)
        if self.n_squarings is not None:  # pad to whole chunks, with weightless copies of the first row
            spare = -len(rows) % _CHUNK
            self.tiles = as_tiles(np.vstack([rows, rows[[0] * spare]]))
            self.weights = np.append(self.weights, np.zeros(spare, rows.dtype))
            self.last = np.full((len(self.weights) // _CHUNK, n_clusters, _CHUNK), np.inf, rows.dtype)

    def pulls(self, centers: Array, tol: float) -> tuple[Array, int]:
        """Each row's pull on each centre, weight · uᵐ, and how many memberships changed by over `tol`."""
        if self.n_squarings is not None:
            pulls = np.empty((len(centers), len(self.weights)), centers.dtype)
            n_changed = _fused_pulls(
                self.tiles, centers, self.weights, self.n_squarings, tol, self.last, pulls
            )
            return pulls[:, : len(self.points)], n_changed
        shares, pulls = _shares(np.ascontiguousarray(self.points.costs(centers).T), self.m)
        n_changed, self.last = int(np.count_nonzero(abs(shares - self.last) > tol)), shares
        # u^(m−1) is the closeness times the row's largest u^(m−1), which spares a second power of the table.
        pulls *= self.weights * shares.max(axis=0) ** (self.m - 1)
        pulls *= shares
        return pulls, n_changed


def fuzzy_c_means(points: Points, centers: Array, m: float, max_iter: int, tol: float) -> FuzzyFit:
    """Iterate from `centers` until no membership changes by more than `tol`."""
    chunk_work = _CHUNK * len(centers) * (centers.shape[1] + _MEMBERSHIP_COLUMNS)
    size = _SPARSE_BLOCK_ROWS if sp.issparse(points.rows) else _CHUNK * max(2, _BLOCK_WORK // chunk_work)
    centered, cuts = points.centered(), [slice(at, at + size) for at in range(0, len(points), size)]
    blocks = [(_Block(points.subset(cut), len(centers), m), _with_ones(centered[cut])) for cut in cuts]

    def step(centers: Array, block_and_rows: tuple[_Block, Rows]) -> tuple[Array, int]:
        pulls, n_changed = block_and_rows[0].pulls(centers, tol)
        return pulls @ block_and_rows[1], n_changed

    for n_iter in range(max_iter):
        parts, n_changed = zip(*run_each(partial(step, centers), blocks), strict=True)
        if not any(n_changed):
            return FuzzyFit(centers, n_iter)
        sums = sum(parts[1:], parts[0])
        means = centers - points.origin  # kept by a centre that nothing pulls
        np.divide(sums[:, :-1], sums[:, -1:], out=means, where=sums[:, -1:] > 0)
        centers = points.as_centers(points.origin + means)
    return FuzzyFit(centers, max_iter)


def _with_ones(rows: Rows) -> Rows:
    """With a last column of ones, so that one product gives both the pulled rows and the pulls' totals."""
    ones = np.ones((rows.shape[0], 1), rows.dtype)
    return (
        sp.hstack([rows, sp.csr_array(ones)], format="csr") if sp.issparse(rows) else np.hstack([rows, ones])
    )
