"""The iteration of fuzzy c-means: memberships from centres, then centres from memberships.

Tables here have a line for each centre, so that the loops run along the rows and vectorise.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from m3._core.centers import costs_to_tiles
from m3._core.checks import Array, Rows
from m3._core.compile import kernel
from m3._core.distances import as_tiles
from m3._core.threads import run_each
from m3.cluster._points import Points

# Memberships in a block: few enough to stay in the cache through the several passes.
_BLOCK_MEMBERSHIPS = 2**16
# Each block returns sums as large as the centres, which must be small beside its work.
_FEWEST_BLOCK_ROWS, _FEWEST_SPARSE_BLOCK_ROWS = 512, 8192


class FuzzyFit(NamedTuple):
    """Where the iteration ended."""

    centers: Array
    n_iter: int


@kernel
def _to_shares(costs: Array, n_squarings: int, lowest: Array, shares: Array) -> None:
    """Replace each cost by a closeness, the row's lowest cost over it. Square that so often into `shares`.

    A closeness is at most 1, so no power of it overflows.
    """
    for c in range(len(costs)):
        for row in range(len(lowest)):
            lowest[row] = costs[c, row] if costs[c, row] < lowest[row] else lowest[row]
    for c in range(len(costs)):
        for row in range(len(lowest)):
            costs[c, row] = shares[c, row] = lowest[row] / costs[c, row] if costs[c, row] > 0 else 1
        for _ in range(n_squarings):
            for row in range(len(lowest)):
                shares[c, row] *= shares[c, row]


@kernel
def _update(
    closeness: Array, shares: Array, scales: Array, factors: Array, tol: float, last: Array, totals: Array
) -> int:
    """Store the memberships in `last`, and count the changed. Turn `shares` into pulls, and sum them."""
    n_changed = 0
    for c in range(len(last)):
        total = 0.0
        for row in range(len(scales)):
            membership = shares[c, row] * scales[row]
            n_changed += abs(membership - last[c, row]) > tol
            last[c, row] = membership
            pull = shares[c, row] = shares[c, row] * closeness[c, row] * factors[row]
            total += pull
        totals[c] = total
    return n_changed


def _shares(costs: Array, n_rows: int, m: float) -> tuple[Array, Array]:
    """Memberships before they are scaled to sum to 1, and those scales. `costs` becomes closeness."""
    shares, power = np.empty((len(costs), n_rows), costs.dtype), 1 / (m - 1)
    fraction, bits = math.frexp(power)
    n_squarings = bits - 1 if fraction == 0.5 and power >= 1 else 0  # far cheaper than a general power
    _to_shares(costs, n_squarings, np.full(n_rows, np.inf, costs.dtype), shares)
    if power != 2**n_squarings:
        shares **= power
    return shares, 1 / shares.sum(axis=0)


def memberships(costs: Array, m: float) -> Array:
    """Each row's memberships, in proportion to ``cost^(−1/(m−1))``; both of shape (rows, centres).

    A row that lies on centres is shared among those alone.
    """
    shares, scales = _shares(np.array(costs.T, order="C"), len(costs), m)
    return np.multiply(shares.T, scales[:, None], order="C")


class _Block:
    """Some rows, and their memberships at the last step."""

    def __init__(self, points: Points, centered: Rows, n_clusters: int) -> None:
        self.points, self.centered = points, centered
        self.tiles = None if sp.issparse(centered) else as_tiles(points.rows)
        self.weights = points.weights.astype(centered.dtype)
        self.last = np.full((n_clusters, len(points)), np.inf, centered.dtype)

    def step(self, centers: Array, m: float, tol: float) -> tuple[Array, Array, int]:
        """Each centre's sum of rows and of weights, and how many memberships changed by over `tol`."""
        if self.tiles is None:
            table = np.ascontiguousarray(self.points.costs(centers).T)
        else:
            table = costs_to_tiles(centers, self.tiles)
        pulls, scales = _shares(table, len(self.points), m)
        totals = np.empty(len(centers))
        # A row pulls with uᵐ = closeness · share · scaleᵐ, which takes no second power of the whole table.
        n_changed = _update(table, pulls, scales, self.weights * scales**m, tol, self.last, totals)
        return pulls @ self.centered, totals, n_changed


def fuzzy_c_means(points: Points, centers: Array, m: float, max_iter: int, tol: float) -> FuzzyFit:
    """Iterate from `centers` until no membership changes by more than `tol`."""
    fewest = _FEWEST_SPARSE_BLOCK_ROWS if sp.issparse(points.rows) else _FEWEST_BLOCK_ROWS
    size = fewest * max(1, _BLOCK_MEMBERSHIPS // (len(centers) * fewest))
    centered, cuts = points.centered(), [slice(at, at + size) for at in range(0, len(points), size)]
    blocks = [_Block(points.subset(cut), centered[cut], len(centers)) for cut in cuts]
    for n_iter in range(max_iter):
        steps = run_each(partial(_Block.step, centers=centers, m=m, tol=tol), blocks)
        sums, totals, n_changed = (sum(parts[1:], parts[0]) for parts in zip(*steps, strict=True))
        if n_changed == 0:
            return FuzzyFit(centers, n_iter)
        pulled = totals[:, None] > 0
        means = points.origin + sums / np.where(pulled, totals[:, None], 1)
        centers = np.where(pulled, points.as_centers(means), centers)
    return FuzzyFit(centers, max_iter)
