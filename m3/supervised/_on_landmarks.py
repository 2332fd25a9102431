"""The classifier's fit on landmarks. Its attributes are then widened to have a line for every row."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from m3._core.checks import Array, check_rows
from m3._core.progress import progress, stage
from m3._core.threads import threads
from m3.extension._blocks import ArrayBlocks
from m3.extension._landmark_fit import fit_twin
from m3.supervised._labels import UNLABELED, read_labels


def fit_on_landmarks(model: Any, blocks: ArrayBlocks, y: ArrayLike, sample_weight: ArrayLike | None) -> None:
    """Fit an `M3Classifier`. A row that is no landmark was left out, so its image serves as both kinds."""
    labels = read_labels(y, len(blocks), sample_weight, None, model.unlabeled)
    labelled = replace(blocks, y=np.asarray(y).ravel(), weights=labels.sample_weights)
    twin = fit_twin(model, type(model), labelled, model.n_landmarks, blocks.columns)

    def image_and_class(X: Any) -> Array:
        rows = check_rows(X)
        return np.column_stack([twin._images(rows), twin._log_probabilities(rows).argmax(axis=1)])

    def widened(of_landmarks: Array, of_all: Array) -> Array:
        of_all[model.landmarks_] = of_landmarks
        return of_all

    with threads(model.n_jobs), progress(model.verbose), stage("mapping every row"):
        mapped = blocks.map(image_and_class)
    guesses = widened(twin.classes_.searchsorted(twin.loo_predictions_), mapped[:, -1].astype(np.intp))
    model.embedding_ = widened(twin.embedding_, mapped[:, :-1].astype(twin.embedding_.dtype))
    model.loo_embedding_ = widened(twin.loo_embedding_, model.embedding_.copy())
    model._of_row = widened(twin._of_row, np.full(len(blocks), -1, twin._of_row.dtype))
    model._row_weights = widened(twin._row_weights, np.zeros(len(blocks), np.float32))
    model.loo_predictions_ = twin.classes_[guesses]
    known = labels.codes != UNLABELED
    is_right = model.loo_predictions_[known] == labels.classes[labels.codes[known]]
    model.loo_score_ = float(np.average(is_right, weights=labels.sample_weights[known]))
