"""Linear maps from a space of many dimensions to two or three, for display only."""

from typing import Any, NamedTuple

import numpy as np
from scipy.cluster.hierarchy import leaves_list, linkage

from m3._core.checks import Array
from m3.graph import principal_axes
from m3.plot._style import color

_GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))
_TETRAHEDRON = np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]]) / np.sqrt(3)
_ORDERED_GROUPS = 200  # finding the best order takes cubic time
_FLAT = 1e-3  # a direction with less than this share of the widest spread shows only rounding


class View(NamedTuple):
    """``(rows - origin) @ matrix``. A view of groups has `corners`, where their `prototypes` land."""

    origin: Array
    matrix: Array
    prototypes: Array | None = None
    corners: Array | None = None

    def project(self, rows: Any) -> Array:
        """The rows' places. Axes that the rows do not fill get a random spread, so points stay apart."""
        points = np.asarray(rows @ self.matrix) - self.origin @ self.matrix
        idle = ~self.matrix.any(axis=0)
        points[:, idle] = np.random.default_rng(0).uniform(-0.5, 0.5, (len(points), idle.sum()))
        return points

    @property
    def has_idle_axis(self) -> bool:
        return not self.matrix.any(axis=0).all()


def principal_view(rows: Any, dimensions: int) -> View:
    """The columns themselves if they are few enough, else the directions of most variance."""
    if rows.shape[1] <= dimensions:
        return View(np.zeros(rows.shape[1]), np.eye(rows.shape[1], dimensions))
    axes = principal_axes(rows, dimensions, 0)
    directions = np.asarray(axes.directions, np.float64)
    matrix = np.zeros((rows.shape[1], dimensions))
    matrix[:, : directions.shape[1]] = directions
    return View(np.asarray(axes.mean, np.float64), matrix)


def group_view(prototypes: Array, rows: Array, codes: Array, dimensions: int) -> View:
    """Send each group's prototype to a corner of its own, with groups that get mixed up side by side.

    Principal components would pile most of many groups on one spot, since all are equally far apart.
    """
    origin, n_groups = prototypes.mean(axis=0), len(prototypes)
    to_shares = np.linalg.pinv(prototypes - origin, rtol=_FLAT)
    corners = np.empty((n_groups, dimensions))
    corners[_order((rows - origin) @ to_shares, codes)] = _corners(n_groups, dimensions)
    matrix = to_shares @ corners
    if n_groups <= dimensions:  # room is left for the structure inside groups
        centred = rows - origin
        rest = centred - centred @ to_shares @ (prototypes - origin)
        variances, directions = np.linalg.eigh(rest.T @ rest / len(rest))
        for axis, j in zip(range(n_groups - 1, dimensions), np.argsort(-variances), strict=False):
            if variances[j] > _FLAT**2 * centred.var(axis=0).sum():
                matrix[:, axis] = directions[:, j] / np.abs(rest @ directions[:, j]).max() / 2
    return View(origin, matrix, prototypes, (prototypes - origin) @ matrix)


def _order(shares: Array, codes: Array) -> Array:
    n_groups = shares.shape[1]
    if not 3 < n_groups <= _ORDERED_GROUPS:
        return np.arange(n_groups)
    mixing = np.array(
        [np.square(shares[codes == code] + 1 / n_groups).sum(axis=0) for code in range(n_groups)]
    )
    closeness = (mixing + mixing.T)[np.triu_indices(n_groups, 1)]
    return _colors_apart(
        leaves_list(linkage(closeness.max() - closeness, "average", optimal_ordering=True)).tolist()
    )


def _colors_apart(wanted: list[int]) -> Array:
    """The order, changed as little as it takes for neighbours to differ in colour."""
    order = [wanted.pop(0)]
    for code in wanted:
        ring = [*order, order[0]]
        free = [at for at in range(1, len(ring)) if color(code) not in map(color, ring[at - 1 : at + 1])]
        order.insert(free[-1] if free else len(order), code)
    return np.array(order)


def _corners(n_groups: int, dimensions: int) -> Array:
    steps = np.arange(n_groups)
    if dimensions == 3 and n_groups > 3:
        heights = 1 - (2 * steps + 1) / n_groups
        radii, angles = np.sqrt(1 - heights**2), _GOLDEN_ANGLE * steps
        spiral = np.column_stack([radii * np.cos(angles), radii * np.sin(angles), heights])
        return _TETRAHEDRON if n_groups == 4 else spiral
    if n_groups == 2:
        return np.outer([-1, 1], np.eye(dimensions)[0])
    angles = 2 * np.pi * steps / n_groups
    return np.column_stack([np.sin(angles), np.cos(angles), np.zeros(n_groups)])[:, :dimensions]


def group_means(rows: Array, codes: Array, n_groups: int) -> Array:
    """The mean row of each group."""
    return np.array([rows[codes == code].mean(axis=0, dtype=np.float64) for code in range(n_groups)])


def whitened(rows: Array) -> Array:
    """The rows with equal variance in every direction that has any. That tightens a `group_view`."""
    centred = rows - rows.mean(axis=0, dtype=np.float64)
    variances, directions = np.linalg.eigh(centred.T @ centred / len(rows))
    kept = variances > _FLAT**2 * variances[-1]
    return centred @ (directions[:, kept] / np.sqrt(variances[kept])) if kept.any() else centred
