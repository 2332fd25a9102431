"""The default linear classifier."""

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


class CornerLogistic(ClassifierMixin, BaseEstimator):
    """Logistic regression whose coefficients are shrunk toward a multiple of each class's corner.

    Shrunk toward zero, the classes² coefficients overfit where a class has only a few rows.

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
        anchor = np.column_stack([corners, np.zeros(len(corners))])
        solved = _solve(np.column_stack([X, np.ones(len(X))]), codes, weights, anchor)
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


def _solve(points: Array, codes: Array, weights: Array, anchor: Array) -> Array:
    """The coefficients ``factor · anchor + free`` with the least penalised log loss."""
    columns, true = np.ascontiguousarray(points.T), (codes, np.arange(len(codes)))

    def loss(values: Array) -> tuple[float, Array]:
        factor, free = values[0], values[1:].reshape(anchor.shape)
        scores = (factor * anchor + free) @ columns
        scores -= scores.max(axis=0)
        odds = np.exp(scores)
        totals = odds.sum(axis=0)
        odds *= weights / totals
        odds[true] -= weights
        slope = odds @ points
        penalty = _PENALTY * np.vdot(free, free) + _FACTOR_PENALTY * factor**2
        gradient = np.append(np.vdot(slope, anchor) + _FACTOR_PENALTY * factor, slope + _PENALTY * free)
        return weights @ (np.log(totals) - scores[true]) + penalty / 2, gradient

    start = np.append(_FIRST_FACTOR, np.zeros(anchor.size))
    found = minimize(
        loss, start, jac=True, method="L-BFGS-B", options={"ftol": _TOLERANCE, "maxiter": _MOST_STEPS}
    ).x
    return found[0] * anchor + found[1:].reshape(anchor.shape)
