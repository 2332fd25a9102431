"""Local coordinates as normalised affinities."""

from typing import Any

import numpy as np
import scipy.sparse as sp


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
