"""Local coordinates as normalised affinities."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from m3._core.checks import Array, Rows
from m3.extension._reach import Reach
from m3.graph._convert import check_affinities
from m3.graph._linkers import Linker
from m3.graph._preparation import Preparation

# A full Gaussian graph links each new row to every training row, so few are linked at a time.
_BATCH_ROWS = 2048


def nystrom_weights(affinities: Any) -> Any:
    """Scale each row of affinities to sum to 1.

    Parameters
    ----------
    affinities : array or sparse matrix of shape (n_new_rows, n_training_rows)
        Non-negative. A row of zeros, which is linked to nothing, stays zero.

    Returns
    -------
    ndarray or csr_array
        The weights γ; ``γ @ embedding`` averages the images of each new row's neighbours.

    Examples
    --------
    >>> nystrom_weights([[1.0, 3.0], [0.0, 0.0]])
    array([[0.25, 0.75],
           [0.  , 0.  ]])
    """
    weights: Any = sp.csr_array(affinities) if sp.issparse(affinities) else np.asarray(affinities)
    totals = weights.sum(axis=1)
    totals = np.where(totals > 0, totals, 1)
    # Divide: the reciprocal of a tiny total would overflow.
    if sp.issparse(weights):
        shares = weights.data / np.repeat(totals, np.diff(weights.indptr))
        return sp.csr_array((shares, weights.indices.copy(), weights.indptr.copy()), shape=weights.shape)
    return weights / totals[:, None]


@dataclass
class NystromExtension:
    """Maps a new row to the weighted mean of its neighbours' centred `targets`.

    `nodes` is each training row's node in the graph of the `linker`. With no `preparation`, the graph
    was precomputed, and new rows are themselves affinities.
    """

    preparation: Preparation | None
    linker: Linker | None
    nodes: Array
    weights: Array
    targets: Array
    reach: Reach | None

    def images(self, rows: Rows) -> Array:
        """``γ @ targets`` for each row."""
        starts = range(0, rows.shape[0], _BATCH_ROWS)
        return np.vstack([self.coordinates(rows[at : at + _BATCH_ROWS]) @ self.targets for at in starts])

    def coordinates(self, rows: Rows) -> sp.csr_array:
        """γ itself: new rows × training rows."""
        if self.preparation is None:
            return _weighted(check_affinities(rows), self.weights)
        if self.linker is None:  # all training rows were equal
            return sp.csr_array((rows.shape[0], len(self.nodes)))
        affinities = self.linker.link(self.preparation.apply(rows))[:, self.nodes]
        return sp.diags_array(self.familiarity(rows)) @ _weighted(affinities, self.weights)

    def familiarity(self, rows: Rows) -> Array:
        """1 for rows among the training rows, falling to 0 far from them."""
        return np.ones(rows.shape[0]) if self.reach is None else self.reach.familiarity(rows)


@dataclass
class NystromFit:
    """What a `NystromExtension` is made from. `graph` links the training `rows`, and has no loops."""

    rows: Rows
    weights: Array
    graph: sp.csr_array
    preparation: Preparation | None
    linker: Linker | None
    nodes: Array

    def settings(self) -> list[Any]:
        return []

    def column_weights(self) -> None:
        return None

    def solve(self, targets: Array) -> tuple[NystromExtension, Array]:
        """The extension of centred `targets`, and each row's leave-one-out image."""
        reach = None if self.preparation is None else Reach.of(self.rows)
        extension = NystromExtension(self.preparation, self.linker, self.nodes, self.weights, targets, reach)
        return extension, _weighted(self.graph, self.weights) @ targets


def _weighted(affinities: sp.csr_array, weights: Array) -> sp.csr_array:
    return nystrom_weights(affinities @ sp.diags_array(weights))
