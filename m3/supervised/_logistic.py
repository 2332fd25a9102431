"""The default linear classifier."""

from collections.abc import Callable
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin

from m3._core.checks import Array, check_weights

# Half these times the square are charged for each free coefficient, and for the common factor.
_PENALTY, _FACTOR_PENALTY = 0.2, 0.005
_FIRST_FACTOR = 6.0
_TOLERANCE, _MOST_STEPS = 1e-5, 200
# With more classes, classes² free coefficients gain no accuracy, and take longer to fit than the map.
_MANY_CLASSES = 64


class CornerLogistic(ClassifierMixin, BaseEstimator):
    """Logistic regression whose coefficients are shrunk toward a multiple of each class's corner.

    Shrunk toward zero, the classes² coefficients overfit where a class has only a few rows. Among more
    than 64 classes, each has only a multiple of its own corner and an intercept.

    Parameters
    ----------
    corners : array of shape (n_labels, n_components)
        The mean embedded row of each class.
    labels : array of shape (n_labels,)
        The classes, sorted.
    """

    def __init__(self, corners: Array, labels: Array) -> None:
        self.corners = corners
        self.labels = labels

    def fit(self, X: Array, y: Array, sample_weight: ArrayLike | None = None) -> Self:
        self.classes_, codes = np.unique(y, return_inverse=True)
        weights = check_weights(sample_weight, len(X))
        corners = self.corners[self.labels.searchsorted(self.classes_)]
        solve = _along_corners if len(corners) > _MANY_CLASSES else _near_corners
        solved = solve(X, codes, weights, corners)
        solved = solved[1:] - solved[:1] if len(solved) == 2 else solved
        self.coef_, self.intercept_ = solved[:, :-1].copy(), solved[:, -1].copy()
        self.n_features_in_ = X.shape[1]
        return self

    def decision_function(self, X: ArrayLike) -> Array:
        scores = np.asarray(X) @ self.coef_.T + self.intercept_
        return scores.ravel() if len(self.classes_) == 2 else scores

    def predict_proba(self, X: ArrayLike) -> Array:
        scores = self.decision_function(X)
        return softmax(np.outer(scores, [0, 1]) if scores.ndim == 1 else scores, axis=1)

    def predict(self, X: ArrayLike) -> Array:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


def _near_corners(X: Array, codes: Array, weights: Array, corners: Array) -> Array:
    """The coefficients ``factor · corners + free``, with the intercepts as a last column."""
    anchor, points = np.pad(corners, [(0, 0), (0, 1)]), np.column_stack([X, np.ones(len(X))])
    columns = np.ascontiguousarray(points.T)

    def loss(factor: float, free: Array) -> tuple[float, float, Array]:
        value, by_score = _log_loss((factor * anchor + free) @ columns, codes, weights)
        slopes = by_score @ points
        return value, float(np.vdot(slopes, anchor)), slopes

    factor, free = _penalised_minimum(loss, anchor.shape)
    return factor * anchor + free


def _along_corners(X: Array, codes: Array, weights: Array, corners: Array) -> Array:
    """As `_near_corners`, but all that is free is an addition to each class's factor, and its intercept."""
    nearness = corners @ X.T

    def loss(factor: float, free: Array) -> tuple[float, float, Array]:
        value, by_score = _log_loss((factor + free[:, :1]) * nearness + free[:, 1:], codes, weights)
        by_factor = np.einsum("ij,ij->i", by_score, nearness)
        return value, by_factor.sum(), np.column_stack([by_factor, by_score.sum(axis=1)])

    factor, free = _penalised_minimum(loss, (len(corners), 2))
    return np.column_stack([(factor + free[:, :1]) * corners, free[:, 1]])


def _log_loss(scores: Array, codes: Array, weights: Array) -> tuple[float, Array]:
    """The loss of `scores` (classes × rows, overwritten), and its slope in each of them."""
    true = codes, np.arange(len(codes))
    scores -= scores.max(axis=0)
    slopes = np.exp(scores)
    totals = slopes.sum(axis=0)
    slopes *= weights / totals
    slopes[true] -= weights
    return weights @ (np.log(totals) - scores[true]), slopes


def _penalised_minimum(
    loss: Callable[[float, Array], tuple[float, float, Array]], shape: tuple[int, ...]
) -> tuple[float, Array]:
    """The best factor and free coefficients, for a `loss` that also gives its slopes in both."""

    def penalised(values: Array) -> tuple[float, Array]:
        factor, free = values[0], values[1:].reshape(shape)
        value, by_factor, by_free = loss(factor, free)
        penalty = _PENALTY * np.vdot(free, free) + _FACTOR_PENALTY * factor**2
        return value + penalty / 2, np.append(by_factor + _FACTOR_PENALTY * factor, by_free + _PENALTY * free)

    start, options = np.append(_FIRST_FACTOR, np.zeros(shape)), {"ftol": _TOLERANCE, "maxiter": _MOST_STEPS}
    found = minimize(penalised, start, jac=True, method="L-BFGS-B", options=options).x
    return found[0], found[1:].reshape(shape)
