"""A view: the scaling and the weighting that turn rows into the features that a kernel sees."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from m3._core.checks import Array, Rows
from m3._core.threads import run_blocks
from m3.extension._kernel.scaling import Scaling, column_variances
from m3.extension._kernel.weighting import leading_axes, project

#: With many rows, wider features are cut down to this many.
MOST_FEATURES = 256
_BLOCK_VALUES = 2**18


@dataclass
class View:
    scaling: Scaling
    projection: Array | None

    def features(self, rows: Rows) -> Rows:
        if sp.issparse(rows):
            return self._block(rows)
        block_rows = max(64, _BLOCK_VALUES // rows.shape[1])
        return np.vstack(run_blocks(lambda a, b: self._block(rows[a:b]), len(rows), block_rows))

    def _block(self, rows: Rows) -> Rows:
        # In float64 until the end, so that a row's features do not depend on the rest of its batch.
        return project(self.scaling.apply(rows), self.projection)

    def compressed(self, rows: Rows) -> "View":
        """This view with at most MOST_FEATURES dense features: their leading principal axes."""
        weights = np.ones(rows.shape[1]) if self.projection is None else self.projection
        if sp.issparse(rows) or weights.ndim == 2 or len(weights) <= MOST_FEATURES:
            return self
        return View(self.scaling, weights[:, None] * leading_axes(self.features(rows), MOST_FEATURES))

    def column_shares(self, rows: Rows) -> Array:
        """How much each column adds to the squared distances between rows, as shares of 1."""
        shares = column_variances(self.scaling.apply(rows))
        if self.projection is not None:
            shares = shares * np.square(self.projection).reshape(len(shares), -1).sum(axis=1)
        return shares / (shares.sum() or 1)
