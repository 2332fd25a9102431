"""The Manifold Mapping Machine: a linear classifier in the mapped space."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_softmax
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from m3._core.checks import Array, validate_rows
from m3._core.progress import progress, stage
from m3._core.seeds import Seed, as_generator
from m3._core.threads import threads
from m3.supervised._base import Mapping
from m3.supervised._head import N_FOLDS, Lessons, class_scores, default_estimator, fit_head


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
        estimator = default_estimator() if self.estimator is None else self.estimator
        rng = as_generator(self.random_state)
        with threads(self.n_jobs), progress(self.verbose):
            examples, images = self._fit_map(X, y, sample_weight, rng)
            with stage("Fitting the linear classifier"):
                which, codes = np.nonzero(examples.tallies)
                lessons = Lessons(images[which], codes, examples.tallies[which, codes])
                head = fit_head(estimator, lessons, examples.folds(N_FOLDS, rng)[which], self.classes_, rng)
        self.estimator_, self.sharpness_, self.loo_score_ = head
        self.class_shares_ = examples.tallies.sum(axis=0) / examples.tallies.sum()
        return self

    def predict_log_proba(self, X: Any) -> Array:
        """The logarithms of `predict_proba`."""
        check_is_fitted(self)
        rows = validate_rows(self, X, reset=False)
        with threads(self.n_jobs), progress(self.verbose):
            scores = class_scores(self.estimator_, self.center_ + self.extension_.images(rows))
        return log_softmax(self.sharpness_ * scores, axis=1)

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
