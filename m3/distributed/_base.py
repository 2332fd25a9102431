"""What the wrappers share: a fitted one-machine estimator, whose methods they apply on the workers."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from m3._core.checks import Array
from m3.distributed._partitions import as_rows, is_collection, map_rows
from m3.extension._blocks import ArrayBlocks


def apply_in_blocks(estimator: Any, method: str, rows: Any) -> Array:
    """A partition may be far larger than a method's intermediate arrays should be."""
    return ArrayBlocks.of(rows).map(getattr(estimator, method))


class Wrapper(BaseEstimator):
    """Comes before an estimator of m3 among the bases of its wrapper, which so has the same parameters."""

    local_: Any

    def _keep_local(self, local: Any, X: Any) -> None:
        self.local_, self._rows = local.set_params(n_jobs=None, verbose=False), X

    def _of_fitted_rows(self, method: str) -> Any:
        """For attributes that cover every row. Made in `fit`, each would hold a model on the workers."""
        check_is_fitted(self)
        return getattr(self, method)(self._rows)

    def _lazily(self, method: str, X: Any, names: Any) -> Any:
        """The local estimator's `method` on `X`: lazy for a Dask collection, and at once for other rows."""
        check_is_fitted(self)
        if not is_collection(X):
            return getattr(self.local_, method)(X)
        X, apply = as_rows(X), partial(apply_in_blocks, self.local_, method)
        return map_rows(X, apply, apply(trial_row(X)), names)


def trial_row(X: Any) -> Any:
    """A row like those of `X`. A trial on it shows the form of the results, or refuses wrong columns."""
    if hasattr(X, "columns"):
        dtype = np.float32 if (X.dtypes == np.float32).all() else np.float64
        return pd.DataFrame(np.ones((1, len(X.columns)), dtype), columns=X.columns)
    return np.ones((1, X.shape[1]), X.dtype)
