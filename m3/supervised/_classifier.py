"""The Manifold Mapping Machine: a linear classifier in the mapped space."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_softmax
from sklearn.base import ClassifierMixin

from m3._core.checks import Array, Rows
from m3._core.progress import progress, stage
from m3._core.seeds import Seed, as_generator
from m3._core.threads import threads
from m3.extension import nystrom_weights
from m3.extension._blocks import in_blocks
from m3.extension._landmark_fit import wants_landmarks
from m3.supervised._base import BaseMapping, Fitted
from m3.supervised._head import check_estimator, class_scores, fit_head
from m3.supervised._labels import UNLABELED
from m3.supervised._logistic import CornerLogistic
from m3.supervised._on_landmarks import fit_on_landmarks


class M3Classifier(ClassifierMixin, BaseMapping):
    """A linear classifier, made nonlinear by a supervised manifold mapping. It tunes itself.

    The rows are mapped as by `ManifoldMapping`, and the classifier is fitted on their leave-one-out
    images. Columns need no scaling beforehand.

    Parameters
    ----------
    estimator : classifier, optional
        Any linear classifier with `decision_function` or `predict_proba`. By default, a logistic
        regression that is shrunk toward the classes' corners in the mapped space.
    n_components, supervision, cut, affinity, n_neighbors, extension
        The graph and its embedding, as in `ManifoldMapping`.
    scaling, weighting, kernel, width, ridge
        Fix any of these to take it out of the tuning; see `ManifoldMapping`.
    class_weight : dict or "balanced", optional
    unlabeled : label, optional
        The value in `y` that marks a row as unlabelled. By default every value, −1 too, is a class.
    n_landmarks : int, optional
        Fit on this many rows, chosen to cover the data and every class, and then map every row in
        blocks, so that a memory-mapped array is never loaded whole.
    random_state : int, Generator or None, default=0
    n_jobs : int, optional
        Threads; by default, every core allowed. The result does not depend on it.
    verbose : bool, default=False

    Attributes
    ----------
    estimator_ : classifier
        The fitted linear classifier.
    loo_predictions_ : ndarray of shape (n_rows,)
        Each training row's class as predicted without its own label.
    loo_score_ : float
        Their accuracy, weighted by `sample_weight`: an estimate of the accuracy on new rows.
    sharpness_ : float
        The factor that turns the scores of `estimator_` into calibrated log odds.
    class_shares_ : ndarray of shape (n_classes,)
        The probabilities that a row far from all training rows gets.
    landmarks_ : ndarray or None
        The numbers of the landmarks, if any were chosen. Attributes with a line a row, and
        `loo_score_`, still cover every row.
    classes_, embedding_, loo_embedding_, center_, eigenvalues_, settings_, column_weights_
        As in `ManifoldMapping`.

    Examples
    --------
    >>> from sklearn.datasets import make_circles
    >>> X, y = make_circles(200, noise=0.05, factor=0.5, random_state=0)
    >>> model = M3Classifier().fit(X, y)
    >>> model.loo_score_, model.predict([[0.0, 0.5], [1.0, 0.0]]).tolist()
    (1.0, [1, 0])
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_components: int | None = None,
        supervision: float = 0.95,
        cut: str = "normalized",
        affinity: str = "nearest_neighbors",
        n_neighbors: int | None = None,
        extension: str = "kernel",
        scaling: str = "auto",
        weighting: str = "auto",
        kernel: str = "auto",
        width: float | None = None,
        ridge: float | None = None,
        class_weight: dict[Any, float] | str | None = None,
        unlabeled: Any = None,
        n_landmarks: int | None = None,
        random_state: Seed = 0,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.estimator = estimator
        self.n_landmarks = n_landmarks
        super().__init__(
            n_components=n_components,
            supervision=supervision,
            cut=cut,
            affinity=affinity,
            n_neighbors=n_neighbors,
            extension=extension,
            scaling=scaling,
            weighting=weighting,
            kernel=kernel,
            width=width,
            ridge=ridge,
            class_weight=class_weight,
            unlabeled=unlabeled,
            random_state=random_state,
            n_jobs=n_jobs,
            verbose=verbose,
        )

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn the map, and fit the linear classifier on the leave-one-out images."""
        if self.estimator is not None:
            check_estimator(self.estimator)
        if blocks := wants_landmarks(self, X):
            fit_on_landmarks(self, blocks, y, sample_weight)
            return self
        rng = as_generator(self.random_state)
        with threads(self.n_jobs), progress(self.verbose):
            fitted = self._fit_map(X, y, sample_weight, rng)
            with stage("linear classifier"):
                self._score_rows(fitted, self._fit_linear(fitted, rng))
        return self

    def _fit_linear(self, fitted: Fitted, rng: np.random.Generator) -> Array:
        """Fit and calibrate the linear classifier. Returns each example's cross-fitted class."""
        examples, estimator = fitted.completion.examples, self.estimator
        if estimator is None:
            corners = nystrom_weights(examples.tallies.T) @ fitted.map.embedding
            estimator = CornerLogistic(corners, self.classes_)
        head = fit_head(estimator, fitted.map.left_out, examples, self.classes_, rng)
        self.estimator_, self.sharpness_ = head.estimator, head.sharpness
        self._trust = fitted.completion.trust
        self.class_shares_ = examples.tallies.sum(axis=0) / examples.tallies.sum()
        return head.guesses

    def _score_rows(self, fitted: Fitted, cross_fitted: Array) -> None:
        # A label that was spread has shaped its neighbours' labels, so its own image is no fair test.
        held_out, labels = fitted.completion.held_out, fitted.labels
        guesses = np.where(held_out >= 0, held_out, cross_fitted)[self._of_row]
        if (absent := self._of_row < 0).any():
            guesses[absent] = self._log_probabilities(fitted.rows[absent]).argmax(axis=1)
        self.loo_predictions_ = self.classes_[guesses]
        stakes = labels.sample_weights * (labels.codes != UNLABELED)
        self.loo_score_ = float(np.average(guesses == labels.codes, weights=stakes))

    @in_blocks
    def predict_log_proba(self, X: Any) -> Array:
        """The logarithms of `predict_proba`."""
        rows = self._new_rows(X)
        with threads(self.n_jobs), progress(self.verbose), stage("classifying"):
            return self._log_probabilities(rows)

    def _log_probabilities(self, rows: Rows) -> Array:
        scores = class_scores(self.estimator_, self._images(rows), self.classes_)
        logs = log_softmax(self.sharpness_ * scores, axis=1)
        trust = self._trust * self.extension_.familiarity(rows)[:, None]
        if (trust == 1).all():
            return logs
        with np.errstate(divide="ignore"):
            return np.logaddexp(
                np.log(trust) + logs, np.log((1 - trust) * np.maximum(self.class_shares_, 1e-300))
            )

    def predict_proba(self, X: Any) -> Array:
        """Calibrated class probabilities, which near the class shares far from the training rows."""
        return np.exp(self.predict_log_proba(X))

    def decision_function(self, X: Any) -> Array:
        """Log probabilities; with two classes, the log odds of the second."""
        logs = self.predict_log_proba(X)
        return logs[:, 1] - logs[:, 0] if logs.shape[1] == 2 else logs

    @in_blocks
    def predict(self, X: Any) -> Array:
        """The most probable class of each row."""
        best = self.predict_log_proba(X).argmax(axis=1)
        return self.classes_[best]
