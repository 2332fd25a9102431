"""The three metrics, each as a way to prepare rows and to turn a kernel's cost into a distance."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from sklearn.preprocessing import normalize

from m3._core.checks import Array, Rows, canonical_csr


class Metric(NamedTuple):
    prepare: Callable[[Rows], Rows]
    manhattan: bool
    distance: Callable[[Array], Array]


def _on_unit_sphere(rows: Rows) -> Rows:
    """Unit rows. An all-zero row gets an axis of its own, at cosine distance 1 from the rest."""
    if sp.issparse(rows):
        blank = sp.csr_array((abs(rows).sum(axis=1) == 0).astype(rows.dtype)[:, None])
        return canonical_csr(sp.hstack([normalize(rows), blank], format="csr"))
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    unit = np.empty((len(rows), rows.shape[1] + 1), rows.dtype)
    unit[:, -1] = lengths == 0
    np.divide(rows, (lengths + unit[:, -1])[:, None], out=unit[:, :-1])
    return unit


METRICS = {
    "euclidean": Metric(lambda rows: rows, False, lambda costs: np.sqrt(costs, out=costs)),
    "cosine": Metric(_on_unit_sphere, False, lambda costs: costs / 2),
    "manhattan": Metric(lambda rows: rows, True, lambda costs: costs),
}
