"""Weights for columns or directions, learnt from scaled rows and their centred class indicators.

Each weighting gives a *projection*: a weight for each column, or a matrix (columns × features).
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from m3._core.checks import Array, Rows
from m3.extension._kernel.gaps import relative_gaps, similarities
from m3.extension._kernel.ridge import ridge_factor, solve
from m3.graph import principal_axes

# The pilot fit, whose gradients are read. It is smooth, and works about as well on any table.
_PILOT_WIDTH, _PILOT_RIDGE = 2.0, 0.1
# Each round's pilot sees the last round's weights. One round misses columns that matter only together.
_SELECTION_ROUNDS, _DIRECTION_ROUNDS = 4, 2
# Gradients are read at this many rows, for at most this many targets.
_GRADIENT_ROWS, _GRADIENT_TARGETS = 256, 12
# No direction's squared weight falls below this share of the mean.
_LEAST_WEIGHT = 1e-3
# Whitening adds this share of the mean variance, or it would blow up rounding noise.
_WHITENING_FLOOR = 0.05
# Among more columns than this, directions are sought in the span of the leading principal axes.
_MOST_DIRECTIONS = 128
# Few enough axes to drop the noise of images and spectra.
PRINCIPAL_AXES = 48


def project(scaled: Rows, projection: Array | None) -> Rows:
    """The features that a kernel sees: float32 if dense."""
    if projection is not None:
        scaled = scaled * projection if projection.ndim == 1 else scaled @ projection
    return np.ascontiguousarray(scaled, np.float32) if isinstance(scaled, np.ndarray) else scaled


def leading_axes(scaled: Rows, count: int) -> Array:
    return principal_axes(scaled, count, random_state=0).directions.astype(np.float64)


def _gradients(points: Array, targets: Array) -> Array:
    """The gradients of a pilot fit, one a row: where they are large, the class changes."""
    if targets.shape[1] > _GRADIENT_TARGETS:
        targets = targets @ np.random.default_rng(0).standard_normal((targets.shape[1], _GRADIENT_TARGETS))
    table = relative_gaps(points, "exponential")
    factor = ridge_factor(lambda: similarities(table, _PILOT_WIDTH), _PILOT_RIDGE, np.ones(len(points)))
    coefficients = solve(factor, targets)
    table, at = table[:_GRADIENT_ROWS], points[:_GRADIENT_ROWS]
    pulls = similarities(table, _PILOT_WIDTH) / np.where(table > 0, table, np.inf)
    parts = [(pulls * column) @ points - (pulls @ column)[:, None] * at for column in coefficients.T]
    return np.vstack(parts, dtype=np.float64)


def _damped(squares: Array, floor: float) -> Array:
    return np.maximum(squares, 0) / (squares.mean() or 1) + floor


def _matrix_power(matrix: Array, power: float, floor: float) -> Array:
    values, vectors = np.linalg.eigh(matrix)
    return (vectors * _damped(values, floor) ** power) @ vectors.T


def _columns(scaled: Array, targets: Array, n_rounds: int) -> Array:
    weights = np.ones(scaled.shape[1])
    for _ in range(n_rounds):
        gradients = _gradients(project(scaled, weights), targets) * weights
        weights = np.sqrt(_damped(np.einsum("ij,ij->j", gradients, gradients), _LEAST_WEIGHT))
    return weights


def _along_gradients(scaled: Array, targets: Array, basis: Array, n_rounds: int) -> Array:
    points, stretch = scaled @ basis, np.eye(basis.shape[1])
    for _ in range(n_rounds):
        gradients = _gradients(project(points, stretch), targets) @ stretch
        stretch = _matrix_power(gradients.T @ gradients, 0.5, _LEAST_WEIGHT)
    return basis @ stretch


def _basis(scaled: Array) -> Array:
    n_columns = scaled.shape[1]
    return np.eye(n_columns) if n_columns <= _MOST_DIRECTIONS else leading_axes(scaled, _MOST_DIRECTIONS)


def _directions(scaled: Array, targets: Array) -> Array:
    return _along_gradients(scaled, targets, _basis(scaled), _DIRECTION_ROUNDS)


def _whitened(scaled: Array, targets: Array) -> Array:
    """As `_directions`, after making the scatter inside the classes round."""
    basis = _basis(scaled)
    points = (scaled - scaled.mean(axis=0)) @ basis
    within = points - targets @ np.linalg.lstsq(targets, points, rcond=1e-6)[0]
    return _along_gradients(
        scaled, targets, basis @ _matrix_power(within.T @ within, -0.5, _WHITENING_FLOOR), 1
    )


class Weighting(NamedTuple):
    learn: Callable[[Rows, Array], Array | None]
    reads_labels: bool


WEIGHTINGS = {
    "none": Weighting(lambda scaled, targets: None, False),
    "principal": Weighting(lambda scaled, targets: leading_axes(scaled, PRINCIPAL_AXES), False),
    "columns": Weighting(partial(_columns, n_rounds=1), True),
    "selection": Weighting(partial(_columns, n_rounds=_SELECTION_ROUNDS), True),
    "directions": Weighting(_directions, True),
    "whitened": Weighting(_whitened, True),
}
