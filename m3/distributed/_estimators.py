"""The spectral estimators and the classifier: fitted on landmarks here, and applied on the workers."""

from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from m3 import spectral, supervised
from m3._core.checks import Array
from m3.distributed._base import Wrapper, apply_in_blocks, trial_row
from m3.distributed._partitions import Partitions, as_rows, is_collection
from m3.extension._blocks import Block
from m3.extension._landmark_fit import fit_twin
from m3.supervised._labels import has_label

#: Fitted in a few seconds, and a model of some 30 MB for rows of a few dozen columns.
DEFAULT_LANDMARKS = 50_000


class _OnLandmarks(Wrapper):
    n_landmarks: int | None

    def _fit_landmarks(self, kind: type, X: Any, partitions: Partitions) -> None:
        count = DEFAULT_LANDMARKS if self.n_landmarks is None else self.n_landmarks
        self._keep_local(fit_twin(self, kind, partitions, count, getattr(X, "columns", None)), X)


def _refuse_missing(y: Array, unlabeled: Any) -> None:
    if pd.isna(y).any() and (unlabeled is None or not pd.isna(unlabeled)):
        has_label(y, unlabeled)  # raises, and names the row


def _hits(model: Any, block: Block) -> Array:
    """The weight of a block's rows that are classified rightly, and of them all."""
    names = getattr(model, "feature_names_in_", None)
    rows = block.rows if names is None else pd.DataFrame(block.rows, columns=names, copy=False)
    weights = np.ones(rows.shape[0]) if block.weights is None else block.weights
    return np.array([weights @ (apply_in_blocks(model, "predict", rows) == block.y), weights.sum()])


class SpectralClustering(_OnLandmarks, spectral.SpectralClustering):
    """`m3.SpectralClustering` for a Dask array or data frame, with the same parameters.

    `n_landmarks=None` means 50,000. Given the same number and seed, the two agree.

    Attributes
    ----------
    labels_ : Dask array or series
        The cluster of every row; lazy.
    landmarks_ : ndarray
        The numbers of the rows that were fitted on. All other attributes describe those rows.
    local_ : m3.SpectralClustering
        The fitted model, which needs no Dask, and which `m3.save` takes.

    Examples
    --------
    >>> import dask.array as da
    >>> from sklearn.datasets import make_moons
    >>> X = da.from_array(make_moons(4000, noise=0.05, random_state=0)[0], chunks=(1000, 2))
    >>> model = SpectralClustering(2, n_landmarks=500, random_state=0).fit(X)
    >>> np.bincount(model.labels_.compute()).tolist()
    [2000, 2000]
    """

    def fit(self, X: Any, y: None = None) -> Self:
        """Choose landmarks in two passes over `X`, and cluster them."""
        X = as_rows(X)
        self._plan()  # a wrong parameter should not wait for the passes
        self._fit_landmarks(spectral.SpectralClustering, X, Partitions.of(X))
        return self

    @property
    def labels_(self) -> Any:  # type: ignore[override]
        """The cluster of every row; lazy."""
        return self._of_fitted_rows("predict")

    def predict(self, X: Any) -> Any:
        """The cluster of each row; lazy."""
        return self._lazily("predict", X, "cluster")

    def predict_memberships(self, X: Any) -> Any:
        """Each row's share in each cluster; lazy."""
        return self._lazily("predict_memberships", X, None)


class SpectralEmbedding(_OnLandmarks, spectral.SpectralEmbedding, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """`m3.SpectralEmbedding` for a Dask array or data frame, with the same parameters.

    `n_landmarks=None` means 50,000. Given the same number and seed, the two agree.

    Attributes
    ----------
    embedding_ : Dask array or data frame
        The coordinates of every row; lazy.
    landmarks_, local_
        As for `m3.distributed.SpectralClustering`.

    Examples
    --------
    >>> import dask.array as da
    >>> X = da.random.default_rng(0).random((4000, 3), chunks=(1000, 3))
    >>> SpectralEmbedding(n_landmarks=500, random_state=0).fit_transform(X).compute().shape
    (4000, 2)
    """

    def fit(self, X: Any, y: None = None) -> Self:
        """Choose landmarks in two passes over `X`, and embed them."""
        X = as_rows(X)
        self._fit_landmarks(spectral.SpectralEmbedding, X, Partitions.of(X))
        return self

    @property
    def embedding_(self) -> Any:  # type: ignore[override]
        """What `transform` gives for every row; lazy."""
        return self._of_fitted_rows("transform")

    def fit_transform(self, X: Any, y: None = None) -> Any:
        """Fit, and return `embedding_`."""
        return self.fit(X).embedding_

    def transform(self, X: Any) -> Any:
        """The coordinates of each row; lazy."""
        return self._lazily("transform", X, self.get_feature_names_out())


class M3Classifier(_OnLandmarks, supervised.M3Classifier, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """`m3.M3Classifier` for a Dask array or data frame, with the same parameters.

    `n_landmarks=None` means 50,000. Given the same number and seed, the two agree.

    Attributes
    ----------
    embedding_ : Dask array or data frame
        The image of every row, as `transform` gives it; lazy.
    loo_score_ : float
        The landmarks' leave-one-out accuracy, with each counting for the rows that it stands for.
    landmarks_, local_
        As for `m3.distributed.SpectralClustering`.

    Examples
    --------
    >>> import dask.array as da
    >>> X = da.random.default_rng(0).normal(size=(4000, 2), chunks=(1000, 2))
    >>> y = (X**2).sum(axis=1) > 1
    >>> M3Classifier(n_landmarks=500).fit(X, y).score(X, y) > 0.97
    True
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Choose landmarks of every class in two passes over `X` and `y`, and learn from them."""
        X = as_rows(X)
        if y is None:
            raise ValueError("This estimator requires y to be passed, but the target y is None.")
        partitions = Partitions.of(X, y, sample_weight, partial(_refuse_missing, unlabeled=self.unlabeled))
        self._fit_landmarks(supervised.M3Classifier, X, partitions)
        return self

    @property
    def embedding_(self) -> Any:  # type: ignore[override]
        """What `transform` gives for every row; lazy."""
        return self._of_fitted_rows("transform")

    def predict(self, X: Any) -> Any:
        """The most probable class of each row; lazy."""
        return self._lazily("predict", X, "prediction")

    def predict_proba(self, X: Any) -> Any:
        """Calibrated class probabilities; lazy."""
        return self._lazily("predict_proba", X, getattr(self, "classes_", None))

    def predict_log_proba(self, X: Any) -> Any:
        """The logarithms of `predict_proba`; lazy."""
        return self._lazily("predict_log_proba", X, getattr(self, "classes_", None))

    def decision_function(self, X: Any) -> Any:
        """Log probabilities; with two classes, the log odds of the second; lazy."""
        classes = getattr(self, "classes_", ())
        return self._lazily("decision_function", X, classes if len(classes) > 2 else "log_odds")

    def transform(self, X: Any) -> Any:
        """The image of each row; lazy."""
        return self._lazily("transform", X, self.get_feature_names_out())

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy on `X`, counted on the workers."""
        check_is_fitted(self)
        if not is_collection(X):
            return self.local_.score(X, y, sample_weight)
        self.local_.predict(trial_row(as_rows(X)))
        partitions = Partitions.of(as_rows(X), y, sample_weight)
        right, total = partitions.fold(partial(_hits, self.local_), partial(np.sum, axis=0))
        return float(right / total)
