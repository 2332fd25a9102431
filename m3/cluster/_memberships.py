"""The iteration of fuzzy c-means: memberships from centres, then centres from memberships."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from m3._core.checks import Array, Rows
from m3._core.threads import run_each
from m3.cluster._points import Points

# Memberships in a block: few enough to stay in the cache through NumPy's several passes.
_BLOCK_MEMBERSHIPS = 2**15
# Each block lays out all the centres and returns sums of their size, which must be small beside its work.
_FEWEST_BLOCK_ROWS, _FEWEST_SPARSE_BLOCK_ROWS = 512, 8192


class FuzzyFit(NamedTuple):
    """Where the iteration ended."""

    centers: Array
    n_iter: int


def memberships(costs: Array, m: float) -> Array:
    """From costs of shape (rows, centres), memberships of shape (centres, rows).

    They are in proportion to ``cost^(−1/(m−1))``. A row that lies on centres is shared among those alone.
    """
    shares = np.array(costs.T, order="C")
    lowest = shares.min(axis=0)
    if not lowest.all():
        on_center = lowest == 0
        shares[:, on_center] = np.where(shares[:, on_center] == 0, 1, np.inf)
        lowest[on_center] = 1
    np.divide(lowest, shares, out=shares)  # at most 1, so that no power overflows
    if m != 2:
        shares **= 1 / (m - 1)
    shares *= 1 / shares.sum(axis=0)
    return shares


class _Block:
    """Some rows, and their memberships at the last step."""

    def __init__(self, points: Points, centered: Rows) -> None:
        self.points, self.centered = points, centered
        self.weighted = bool((points.weights != 1).any())
        self.last: Array | float = np.inf

    def step(self, centers: Array, m: float) -> tuple[Array, Array, float]:
        """Each centre's weighted sum of rows and of weights, and the largest change in a membership."""
        shares = memberships(self.points.costs(centers), m)
        pulls = shares - self.last
        change = max(pulls.max(), -pulls.min())
        self.last = shares
        pulls = shares**m * self.points.weights if self.weighted else shares**m
        return pulls @ self.centered, pulls.sum(axis=1), change


def fuzzy_c_means(points: Points, centers: Array, m: float, max_iter: int, tol: float) -> FuzzyFit:
    """Iterate from `centers` until no membership changes by more than `tol`."""
    sparse = sp.issparse(points.rows)
    size = max(
        _BLOCK_MEMBERSHIPS // len(centers), _FEWEST_SPARSE_BLOCK_ROWS if sparse else _FEWEST_BLOCK_ROWS
    )
    centered, cuts = points.centered(), [slice(at, at + size) for at in range(0, len(points), size)]
    blocks = [_Block(points.subset(cut), centered[cut]) for cut in cuts]
    for n_iter in range(max_iter):
        sums, totals, changes = zip(*run_each(lambda block: block.step(centers, m), blocks), strict=True)  # noqa: B023
        if max(changes) <= tol:
            return FuzzyFit(centers, max(n_iter, 1))
        total = np.sum(totals, axis=0, dtype=np.float64)[:, None]
        means = points.origin + np.sum(sums, axis=0, dtype=np.float64) / np.where(total > 0, total, 1)
        centers = np.where(total > 0, points.as_centers(means), centers)
    return FuzzyFit(centers, max_iter)
