"""Local coordinates as normalised affinities."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from m3._core.checks import Array, Rows
from m3.graph._convert import check_affinities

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
    weights = sp.csr_array(affinities) if sp.issparse(affinities) else np.asarray(affinities)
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

    With no `linker`, new rows are themselves affinities to the training rows.
    """

    linker: Any
    weights: Array
    targets: Array

    def coordinates(self, rows: Rows) -> sp.csr_array:
        """γ itself: new rows × training rows."""
        return self._weigh(check_affinities(rows) if self.linker is None else self.linker.link(rows))

    def images(self, rows: Rows) -> Array:
        """``γ @ targets`` for each row."""
        starts = range(0, rows.shape[0], _BATCH_ROWS)
        return np.vstack([self.coordinates(rows[at : at + _BATCH_ROWS]) @ self.targets for at in starts])

    def left_out(self, graph: sp.csr_array) -> Array:
        """The training rows' images, from their graph, which has no loops."""
        return self._weigh(graph) @ self.targets

    def _weigh(self, affinities: sp.csr_array) -> sp.csr_array:
        return nystrom_weights(affinities @ sp.diags_array(self.weights))
