"""Principal axes, found quickly on a sample of the rows."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from m3._core.checks import Array, Rows, check_count, check_rows
from m3._core.copying import evenly_spaced
from m3._core.seeds import Seed, as_generator
from m3._core.threads import run_blocks, threads

# Leading axes are well determined long before all the rows are seen.
_SAMPLE_ROWS = 4096
_SPARE_AXES = 16
_POWER_STEPS = 2
# Up to the first width, solving whole is cheaper than power steps. Up to the second, forming the scatter
# matrix is cheaper than multiplying by the rows at each step.
_FEW_COLUMNS, _SCATTER_COLUMNS = 256, 700
_BLOCK_VALUES = 2**18
# A row is wild if it lies this many times as far from the median as rows usually do.
_WILD, _MEDIAN_ROWS = 100, 100
# Coordinates are float32 unless the rows' spread is beyond this, either way.
_FLOAT32_RANGE = 1e15


class Axes(NamedTuple):
    """The mean row, orthonormal `directions` (columns × axes), and the variance along each."""

    mean: Array
    directions: Array
    variances: Array

    def project(self, X: Rows) -> Array:
        """The coordinates of dense or sparse rows along the axes; float32, unless that would overflow."""
        points = np.empty((X.shape[0], self.directions.shape[1]), self.directions.dtype)
        if sp.issparse(X):
            origin = self.mean @ self.directions
            run_blocks(
                lambda a, b: np.copyto(points[a:b], X[a:b] @ self.directions - origin), len(points), 4096
            )
        else:

            def project_block(start: int, stop: int) -> None:
                centered = (X[start:stop] - self.mean).astype(points.dtype, copy=False)
                np.matmul(centered, self.directions, out=points[start:stop])

            run_blocks(project_block, len(points), max(64, _BLOCK_VALUES // X.shape[1]))
        return points


def principal_axes(X: Rows, n_axes: int, random_state: Seed = None) -> Axes:
    """The `n_axes` directions of greatest variance (fewer if `X` has fewer)."""
    rng = as_generator(random_state)
    X = X if getattr(X, "dtype", None) in (np.float32, np.float64) else check_rows(X)
    n_rows, n_columns = X.shape
    n_axes = min(check_count("n_axes", n_axes), n_rows, n_columns)
    limit = max(_SAMPLE_ROWS, 8 * n_axes)
    sample = X if n_rows <= limit or sp.issparse(X) else X[np.sort(rng.choice(n_rows, limit, replace=False))]
    with threads():
        mean, scatter, unit = (_sparse_scatter if sp.issparse(X) else _dense_scatter)(sample)
        if n_columns <= _FEW_COLUMNS:
            basis = np.eye(n_columns)
        else:
            basis = rng.standard_normal((n_columns, min(n_columns, n_axes + _SPARE_AXES)))
            for _ in range(_POWER_STEPS):
                basis = np.linalg.qr(scatter(basis))[0]
        values, rotation = np.linalg.eigh(basis.T @ scatter(basis))
        directions = basis @ rotation[:, : -n_axes - 1 : -1]
    variances = np.maximum(values[: -n_axes - 1 : -1], 0) * unit**2 / max(1, sample.shape[0] - 1)
    dtype = np.float32 if 1 / _FLOAT32_RANGE < unit < _FLOAT32_RANGE else np.float64
    return Axes(mean.astype(X.dtype), np.ascontiguousarray(directions, dtype=dtype), variances)


def _sparse_scatter(rows: Rows) -> tuple[Array, Any, float]:
    """The mean, a function that multiplies a block by the scatter matrix, and the unit of length it uses."""
    mean, n_rows = rows.mean(axis=0, dtype=np.float64), rows.shape[0]
    return mean, lambda block: rows.T @ (rows @ block) - n_rows * np.outer(mean, mean @ block), 1.0


def _dense_scatter(rows: Array) -> tuple[Array, Any, float]:
    """As `_sparse_scatter`, with wild rows pulled in, or they would own the mean and the digits."""
    origin = np.median(evenly_spaced(rows, _MEDIAN_ROWS), axis=0)
    centered = rows - origin
    reaches = np.maximum(centered.max(axis=1), -centered.min(axis=1))
    unit = float(np.median(reaches[reaches > 0])) if reaches.any() else 1.0
    centered /= np.maximum(reaches / _WILD, unit)[:, None]
    shift = centered.mean(axis=0)
    centered -= shift

    def summed(product: Callable[[Array], Array]) -> Array:
        parts = run_blocks(lambda a, b: product(centered[a:b]), len(rows), _SAMPLE_ROWS // 4)
        return np.array(parts).sum(axis=0, dtype=np.float64)

    def multiply(block: Array) -> Array:
        block = block.astype(centered.dtype)
        return summed(lambda part: part.T @ (part @ block))

    if rows.shape[1] <= min(len(rows), _SCATTER_COLUMNS):
        return origin + unit * shift, summed(lambda part: part.T @ part).dot, unit
    return origin + unit * shift, multiply, unit
