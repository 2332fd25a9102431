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
from m3.supervised._base import Mapping
from m3.supervised._head import check_estimator, class_scores, fit_head
from m3.supervised._labels import UNLABELED
from m3.supervised._logistic import CornerLogistic


class M3Classifier(ClassifierMixin, Mapping):
    """A linear classifier made nonlinear by a supervised manifold mapping. It tunes itself."""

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
        random_state: Seed = 0,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.estimator = estimator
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
        rng = as_generator(self.random_state)
        with threads(self.n_jobs), progress(self.verbose):
            rows, labels, completion, found = self._fit_map(X, y, sample_weight, rng)
            examples = completion.examples
            estimator = self.estimator
            if estimator is None:
                estimator = CornerLogistic(
                    nystrom_weights(examples.tallies.T) @ found.embedding, self.classes_
                )
            with stage("linear classifier"):
                self.estimator_, self.sharpness_, guesses = fit_head(
                    estimator, found.left_out, examples, self.classes_, rng
                )
            self.class_shares_ = examples.tallies.sum(axis=0) / examples.tallies.sum()
            self._trust = completion.trust
            guesses = np.where(completion.held_out >= 0, completion.held_out, guesses)[examples.of_row]
            if (absent := examples.of_row < 0).any():
                guesses[absent] = self._log_probabilities(rows[absent]).argmax(axis=1)
        self.loo_predictions_ = self.classes_[guesses]
        known = labels.codes != UNLABELED
        self.loo_score_ = float(
            np.average((guesses == labels.codes)[known], weights=labels.sample_weights[known])
        )
        return self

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

    def predict(self, X: Any) -> Array:
        """The most probable class of each row."""
        best = self.predict_log_proba(X).argmax(axis=1)
        return self.classes_[best]
