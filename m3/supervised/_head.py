"""The linear classifier on the leave-one-out images: fitted, cross-fitted and calibrated."""

from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.utils.validation import has_fit_parameter

from m3._core.checks import Array
from m3._core.threads import run_each
from m3.extension._sampling import class_sample

N_FOLDS = 3
# A linear classifier in a few dimensions learns nothing more from further rows.
_MOST_ROWS = 10_000
_SHARPNESS_RANGE = 1e-6, 1e6
_LEAST_PROBABILITY = 1e-12


class Lessons(NamedTuple):
    """Images with a class and a weight each."""

    images: Array
    codes: Array
    weights: Array

    def take(self, picks: Array) -> "Lessons":
        return Lessons(*(field[picks] for field in self))

    def thinned(self, rng: np.random.Generator) -> "Lessons":
        """A sample in which the classes weigh as they did, against each other."""
        if len(self.codes) <= _MOST_ROWS:
            return self
        some = self.take(class_sample(self.codes, _MOST_ROWS, rng))
        factors = (
            np.bincount(self.codes, self.weights)[some.codes]
            / np.bincount(some.codes, some.weights)[some.codes]
        )
        return some._replace(weights=some.weights * factors * _MOST_ROWS / len(self.codes))


class Head(NamedTuple):
    """The fitted classifier, the factor that turns its scores into log odds, and its cross-fitted accuracy."""

    estimator: Any
    sharpness: float
    accuracy: float


def default_estimator() -> LogisticRegression:
    return LogisticRegression(C=10, max_iter=1000)


def class_scores(estimator: Any, images: Array) -> Array:
    """A score for each of the estimator's classes, highest for the one that it predicts."""
    if not hasattr(estimator, "decision_function"):
        return np.log(np.maximum(estimator.predict_proba(images), _LEAST_PROBABILITY))
    scores = estimator.decision_function(images)
    return np.column_stack([-scores, scores]) / 2 if scores.ndim == 1 else scores


def fit_head(
    estimator: Any, lessons: Lessons, folds: Array, classes: Array, rng: np.random.Generator
) -> Head:
    """Fit on all the lessons, and score each by a copy that was fitted without its fold."""
    training, scored = [lessons.thinned(rng)], []
    for fold in np.unique(folds):
        # A class that only this fold has stays in training, and its lessons count as missed.
        held_out = (folds == fold) & np.isin(lessons.codes, lessons.codes[folds != fold])
        if held_out.any():
            training.append(lessons.take(~held_out).thinned(rng))
            scored.append(lessons.take(held_out))
    seed = int(rng.integers(2**31))
    fitted, *copies = run_each(lambda some: _fitted(estimator, some, classes, seed), training)
    if not copies:
        return Head(fitted, 1.0, 0.0)
    scores = np.vstack([class_scores(copy, some.images) for copy, some in zip(copies, scored, strict=True)])
    codes = np.unique(lessons.codes).searchsorted(np.concatenate([some.codes for some in scored]))
    results = Lessons(scores, codes, np.concatenate([some.weights for some in scored]))
    accuracy = results.weights @ (scores.argmax(axis=1) == codes) / lessons.weights.sum()
    return Head(fitted, _sharpness(results.thinned(rng)), min(1.0, float(accuracy)))


def _fitted(estimator: Any, lessons: Lessons, classes: Array, seed: int) -> Any:
    model = clone(estimator)
    if model.get_params().get("random_state", 0) is None:
        model.set_params(random_state=seed)
    if np.allclose(lessons.weights, lessons.weights[0]):
        return model.fit(lessons.images, classes[lessons.codes])
    if has_fit_parameter(model, "sample_weight"):
        return model.fit(lessons.images, classes[lessons.codes], sample_weight=lessons.weights)
    # Repeats stand in for the weights.
    unit = max(lessons.weights.min(), lessons.weights.mean() / 8)
    repeated = lessons.take(
        np.repeat(np.arange(len(lessons.codes)), np.maximum(1, np.round(lessons.weights / unit)).astype(int))
    )
    return model.fit(repeated.images, classes[repeated.codes])


def _sharpness(results: Lessons) -> float:
    """The factor on the scores with the least log loss. As in Platt's method, no label is quite certain."""
    scores, codes, weights = results
    doubt = 1 / (len(codes) + 2)
    true = (1 - doubt) * scores[np.arange(len(codes)), codes] + doubt * scores.mean(axis=1)
    top = scores.max(axis=1)

    def loss(log_factor: float) -> float:
        factor = np.exp(log_factor)
        return weights @ (factor * (top - true) - log_softmax(factor * scores, axis=1).max(axis=1))

    return float(np.exp(minimize_scalar(loss, bounds=np.log(_SHARPNESS_RANGE), options={"xatol": 0.01}).x))
