"""From the user's labels and weights to class numbers and one weight a row."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from m3._core.checks import Array, check_weights

UNLABELED = -1


class Labels(NamedTuple):
    """`codes` index `classes`, or are UNLABELED. `weights` are `sample_weights` times the class weights."""

    classes: Array
    codes: Array
    sample_weights: Array
    weights: Array


def read_labels(
    y: Any, n_rows: int, sample_weight: ArrayLike | None, class_weight: Any, unlabeled: Any
) -> Labels:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    y = column_or_1d(y, warn=True)
    if len(y) != n_rows:
        raise ValueError(f"X has {n_rows} rows but y has {len(y)} labels; they must be equally many.")
    known = has_label(y, unlabeled)
    given = np.array(y[known].tolist()) if unlabeled is not None and y.dtype == object else y[known]
    check_classification_targets(given)
    codes = np.full(n_rows, UNLABELED)
    classes, codes[known] = np.unique(given, return_inverse=True)
    sample_weights = check_weights(sample_weight, n_rows)
    weights = sample_weights / sample_weights.max()
    if class_weight is not None:
        totals = np.bincount(codes[known], weights[known])
        weights[known] *= _class_factors(class_weight, classes, totals)[codes[known]]
    if len(np.unique(codes[known & (weights > 0)])) < 2:
        raise ValueError(
            "y has only one class among its labelled rows of positive weight; at least two are needed."
        )
    return Labels(classes, codes, sample_weights, weights)


def has_label(y: Array, unlabeled: Any) -> Array:
    """Which rows have a label. A missing value is an error, unless it is the marker `unlabeled`."""
    missing = pd.isna(y)
    if unlabeled is not None and pd.isna(unlabeled):
        known = ~missing
    elif missing.any():
        raise ValueError(
            f"y is NaN or missing in row {missing.argmax()} (counting from 0). "
            "Leave the row out, or pass unlabeled=np.nan to let such rows join without a label."
        )
    elif unlabeled is None:
        known = ~missing
    else:
        known = y != (str(unlabeled) if y.dtype.kind == "U" else unlabeled)
    if not known.any():
        raise ValueError(f"Every row is marked as unlabelled ({unlabeled!r}); label some rows of each class.")
    return known


def _class_factors(class_weight: Any, classes: Array, totals: Array) -> Array:
    if isinstance(class_weight, str) and class_weight == "balanced":
        return totals.mean() / np.where(totals > 0, totals, 1)
    factors = compute_class_weight(class_weight, classes=classes, y=classes)
    if not (np.isfinite(factors) & (factors >= 0)).all():
        raise ValueError(
            f"class_weight must hold finite weights that are not negative, not {class_weight!r}."
        )
    return factors
