"""The linear classifier on the leave-one-out images: fitted, cross-fitted and calibrated."""

from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from m3._core.checks import Array
from m3._core.threads import run_each
from m3.extension._task import class_sample
from m3.supervised._examples import Examples

_FOLDS = 3
# A linear classifier in a few dimensions learns nothing more from further rows.
_MOST_ROWS = 10_000
# Repeating lessons multiplies their number by about this at most.
_MOST_REPEATS = 8
# Converged fits on overlapping lessons differ by less than this in accuracy.
_BAD_STEP = 0.02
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

    def repeated(self) -> "Lessons":
        """With repeats standing in for the weights, for a classifier that takes none."""
        unit = max(self.weights.min(), self.weights.mean() / _MOST_REPEATS)
        counts = np.maximum(1, np.round(self.weights / unit)).astype(int)
        return self.take(np.repeat(np.arange(len(counts)), counts))


class Head(NamedTuple):
    """The fitted classifier, the factor that turns its scores into log odds, and the cross-fitted classes."""

    estimator: Any
    sharpness: float
    guesses: Array


def check_estimator(estimator: Any) -> None:
    is_instance = hasattr(estimator, "get_params") and not isinstance(estimator, type)
    if not (is_instance and (hasattr(estimator, "decision_function") or hasattr(estimator, "predict_proba"))):
        raise ValueError(
            "estimator must be a scikit-learn classifier with decision_function or predict_proba, "
            f"such as LinearSVC(), not {estimator!r}."
        )


def class_scores(estimator: Any, images: Array, classes: Array) -> Array:
    """A score for each class: highest for the one predicted, lowest for any that the estimator never saw."""
    if not hasattr(estimator, "decision_function"):
        scores = np.log(np.maximum(estimator.predict_proba(images), _LEAST_PROBABILITY))
    elif (scores := estimator.decision_function(images)).ndim == 1:
        scores = np.column_stack([-scores, scores]) / 2
    if len(estimator.classes_) == len(classes):
        return scores
    lowest = scores.min(axis=1, keepdims=True) - np.ptp(scores, axis=1, keepdims=True) - 1
    widened = np.repeat(lowest, len(classes), axis=1)
    widened[:, classes.searchsorted(estimator.classes_)] = scores
    return widened


def fit_head(
    estimator: Any, images: Array, examples: Examples, classes: Array, rng: np.random.Generator
) -> Head:
    """Fit on all the examples' images, and score each by a copy that was fitted without its fold."""
    folds, (which, codes) = examples.folds(_FOLDS, rng), np.nonzero(examples.tallies)
    lessons = Lessons(images[which], codes, examples.tallies[which, codes])
    without_folds = [lessons.take(folds[which] != fold) for fold in range(_FOLDS)]
    training = [some.thinned(rng) for some in (lessons, *without_folds)]
    seed = int(rng.integers(2**31))
    fitted, *copies = run_each(lambda some: _fitted(estimator, some, classes, seed), training)
    if not hasattr(estimator, "predict_proba"):
        fitted = _soundest(fitted, copies, training[0], classes)
    scores = np.zeros(examples.tallies.shape)
    for fold, copy in enumerate(copies):
        if copy is None:  # the other folds hold a single class, which is then the guess
            scores[np.ix_(folds == fold, without_folds[fold].codes[:1])] = 1
        elif (folds == fold).any():
            scores[folds == fold] = class_scores(copy, images[folds == fold], classes)
    results = lessons._replace(images=scores[which]).take(~examples.alone[which])
    return Head(fitted, _sharpness(results.thinned(rng)), scores.argmax(axis=1))


def _seeded_copy(estimator: Any, seed: int) -> Any:
    """An unfitted copy that is repeatable and scores each class, in the steps of a pipeline too."""
    model = clone(estimator)
    for path, value in model.get_params().items():
        name = path.rpartition("__")[2]
        if name == "random_state" and value is None:
            model.set_params(**{path: seed})
        elif name == "decision_function_shape":  # an SVC could score pairs of classes instead
            model.set_params(**{path: "ovr"})
    return model


def _fitted(estimator: Any, lessons: Lessons, classes: Array, seed: int) -> Any:
    """A fitted copy of the estimator, or None if the lessons hold fewer than two classes."""
    if len(np.unique(lessons.codes)) < 2:
        return None
    model = _seeded_copy(estimator, seed)
    if np.allclose(lessons.weights, lessons.weights[0]):
        return model.fit(lessons.images, classes[lessons.codes])
    if has_fit_parameter(model, "sample_weight"):
        return model.fit(lessons.images, classes[lessons.codes], sample_weight=lessons.weights)
    repeated = lessons.repeated()
    return model.fit(repeated.images, classes[repeated.codes])


def _soundest(fitted: Any, copies: list[Any], lessons: Lessons, classes: Array) -> Any:
    """A perceptron can stop on a bad step. Then a fold's copy that fits all the lessons better stands in."""
    complete = [copy for copy in copies if copy is not None and len(copy.classes_) == len(fitted.classes_)]
    models = [fitted, *complete]
    hits = [model.predict(lessons.images) == classes[lessons.codes] for model in models]
    accuracies = np.average(hits, axis=1, weights=lessons.weights)
    return models[accuracies.argmax()] if accuracies.max() > accuracies[0] + _BAD_STEP else fitted


def _sharpness(results: Lessons) -> float:
    """The factor on the scores with the least log loss. As in Platt's method, no label is quite certain."""
    scores, codes, weights = results
    if not len(codes):
        return 1.0
    doubt = 1 / (len(codes) + 2)
    true = (1 - doubt) * scores[np.arange(len(codes)), codes] + doubt * scores.mean(axis=1)
    top = scores.max(axis=1)

    def loss(log_factor: float) -> float:
        factor = np.exp(log_factor)
        return weights @ (factor * (top - true) - log_softmax(factor * scores, axis=1).max(axis=1))

    return float(np.exp(minimize_scalar(loss, bounds=np.log(_SHARPNESS_RANGE), options={"xatol": 0.01}).x))
