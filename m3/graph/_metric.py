"""The three metrics, each as a way to prepare rows and to turn a kernel's cost into a distance, and back."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from m3._core.checks import Array, Rows, canonical_csr
from m3._core.lengths import row_lengths, unit_rows


class Metric(NamedTuple):
    prepare: Callable[[Rows], Rows]
    manhattan: bool
    distance: Callable[[Array], Array]
    cost: Callable[[float], float]


def _on_unit_sphere(rows: Rows) -> Rows:
    """Unit rows. An all-zero row gets an axis of its own, at cosine distance 1 from the rest."""
    units = unit_rows(rows)
    blank = (row_lengths(units) == 0).astype(rows.dtype)[:, None]
    if sp.issparse(rows):
        return canonical_csr(sp.hstack([units, sp.csr_array(blank)], format="csr"))
    return np.hstack([units, blank])


METRICS = {
    "euclidean": Metric(lambda rows: rows, False, lambda costs: np.sqrt(costs, out=costs), np.square),
    "cosine": Metric(_on_unit_sphere, False, lambda costs: costs / 2, lambda distance: 2 * distance),
    "manhattan": Metric(lambda rows: rows, True, lambda costs: costs, float),
}
