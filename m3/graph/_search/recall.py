"""How good an approximate search has to be, and the sample on which that is measured."""

import numpy as np

from m3._core.checks import Array

#: We promise 0.95; the margin covers the sampling error of the measurement.
TARGET_RECALL = 0.962
_SAMPLE_ROWS = 384


def sample_rows(n_rows: int, rng: np.random.Generator) -> Array:
    return np.sort(rng.choice(n_rows, min(n_rows, _SAMPLE_ROWS), replace=False)).astype(np.int32)
