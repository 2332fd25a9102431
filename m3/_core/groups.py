"""Labels of any kind as group numbers."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import column_or_1d

from m3._core.checks import Array


class Groups(NamedTuple):
    """The distinct labels in sorted order, and each row's position among them."""

    names: Array
    codes: Array

    @classmethod
    def of(cls, labels: ArrayLike, n_rows: int | None = None) -> "Groups":
        """From one label a row; there must be `n_rows` of them, if that is given."""
        column = column_or_1d(labels)
        if n_rows is not None and len(column) != n_rows:
            raise ValueError(f"There are {len(column)} labels for {n_rows} rows; give one for each.")
        if (missing := pd.isna(column)).any():
            raise ValueError(f"Row {missing.argmax()} (counting from 0) has no label. Leave the row out.")
        return cls(*np.unique(column, return_inverse=True))
