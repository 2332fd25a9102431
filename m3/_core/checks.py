"""Input checks. What passes them is safe to hand to a kernel, which checks no bounds."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from numbers import Integral, Real
from typing import Any, TypeAlias, TypeVar

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.validation import check_array, validate_data

Array: TypeAlias = NDArray[Any]
#: C-contiguous float32 or float64 rows, or a canonical `csr_array` of either with int32 indices.
Rows: TypeAlias = Any
Option = TypeVar("Option")

_LARGEST_INDEX = 2**31 - 1
_ROW_FORMAT = {
    "accept_sparse": "csr",
    "dtype": [np.float64, np.float32],
    "order": "C",
    "ensure_all_finite": False,
}


def check_rows(X: Any, min_rows: int = 1) -> Rows:
    """`X` as finite `Rows`, copied only if it has to be."""
    if _has_row_format(X, min_rows):
        return _finite_rows(X, X)
    with _naming_the_cause(X):
        return _finite_rows(check_array(X, ensure_min_samples=min_rows, **_ROW_FORMAT), X)


def validate_rows(estimator: Any, X: Any, *, reset: bool, min_rows: int = 1) -> Rows:
    """`check_rows`, which also records (`reset`) or compares the estimator's column count and names."""
    if _has_row_format(X, min_rows):
        return _finite_rows(validate_data(estimator, X, reset=reset, skip_check_array=True), X)
    with _naming_the_cause(X):
        rows = validate_data(estimator, X, reset=reset, ensure_min_samples=min_rows, **_ROW_FORMAT)
    return _finite_rows(rows, X)


@contextmanager
def _naming_the_cause(X: Any) -> Iterator[None]:
    """scikit-learn drops a mask in silence, and does not say which column it could not convert."""
    if np.ma.isMaskedArray(X) and np.ma.is_masked(X):
        raise ValueError("The input has masked values. Fill them in, or leave their rows or columns out.")
    try:
        yield
    except (TypeError, ValueError) as error:
        for name, column in X.items() if hasattr(X, "iloc") and X.ndim == 2 else ():
            if not _holds_numbers(column):
                raise ValueError(
                    f"Column {name!r} holds {column.dtype} values, not numbers. Leave it out, or encode it, "
                    "for example with m3.io.prepare."
                ) from error
        raise


def _holds_numbers(column: Any) -> bool:
    try:
        column.dropna().astype(float)
    except (TypeError, ValueError):
        return False
    return True


def _has_row_format(X: Any, min_rows: int) -> bool:
    """Whether `check_array` would pass `X` as it is. On small inputs it takes longer than the work."""
    if not (type(X) is sp.csr_array or (type(X) is np.ndarray and X.flags.c_contiguous)):
        return False
    return X.ndim == 2 and X.dtype in (np.float64, np.float32) and X.shape[0] >= min_rows and X.shape[1] > 0


def check_index_range(largest: int) -> None:
    if largest > _LARGEST_INDEX:
        raise ValueError(
            f"A sparse matrix can have at most {_LARGEST_INDEX:,} rows, columns and stored values."
        )


def canonical_csr(matrix: Any) -> sp.csr_array:
    """A `csr_array` with checked, sorted, distinct int32 indices. The input is left as it was."""
    matrix = sp.csr_array(matrix)
    check_index_range(max(matrix.nnz, *matrix.shape))
    try:
        matrix.check_format(full_check=True)
    except ValueError as error:
        raise ValueError(f"The sparse matrix is malformed: {error}.") from error
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    matrix.data = np.ascontiguousarray(matrix.data)
    matrix.indices = np.ascontiguousarray(matrix.indices, dtype=np.int32)
    matrix.indptr = np.ascontiguousarray(matrix.indptr, dtype=np.int32)
    return matrix


def rows_of_entries(matrix: sp.csr_array, positions: Any) -> Any:
    """The rows of the stored values at these positions."""
    return np.searchsorted(matrix.indptr, positions, side="right") - 1


def _finite_rows(rows: Any, source: Any) -> Rows:
    rows = canonical_csr(rows) if sp.issparse(rows) else np.asarray(rows)
    values = rows.data if sp.issparse(rows) else rows.ravel()
    with np.errstate(all="ignore"):
        if np.isfinite(values @ values):
            return rows
    bad = ~np.isfinite(values)
    if not bad.any():  # the squares overflowed
        return rows
    first = int(bad.argmax())
    if sp.issparse(rows):
        row, column = int(rows_of_entries(rows, first)), int(rows.indices[first])
    else:
        row, column = divmod(first, rows.shape[1])
    name = repr(list(source.columns)[column]) if hasattr(source, "columns") else column
    what = "NaN" if np.isnan(values[first]) else "infinity"
    raise ValueError(
        f"The input has {what} in row {row}, column {name} (counting from 0). "
        "Fill it in, or leave the row or the column out."
    )


def check_weights(sample_weight: ArrayLike | None, n_rows: int) -> Array:
    """One finite, non-negative float64 weight a row, as a new array; ones if None."""
    if sample_weight is None:
        return np.ones(n_rows)
    weights = np.array(np.asarray(sample_weight), dtype=np.float64)
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise ValueError(
            f"sample_weight has shape {weights.shape}; give one weight for each of {n_rows} rows."
        )
    bad = ~(np.isfinite(weights) & (weights >= 0))
    if bad.any():
        row = bad.argmax()
        raise ValueError(
            f"sample_weight is {weights[row]} in row {row}; weights must be finite and not negative."
        )
    if not weights.any():
        raise ValueError("Every sample weight is zero; at least one must be positive.")
    return weights


def choose(name: str, value: Any, options: Mapping[str, Option]) -> Option:
    """The entry of a table of siblings that the parameter `name` picks."""
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"Unknown {name} {value!r}. Choose one of: {', '.join(map(repr, options))}.")
    return options[value]


def check_count(name: str, value: Any, lowest: int = 1) -> int:
    """`value` as an int of at least `lowest`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < lowest:
        raise ValueError(f"{name} must be a whole number of at least {lowest}, not {value!r}.")
    return int(value)


def check_number(
    name: str, value: Any, lowest: float = 0, highest: float = np.inf, *, above: bool = False
) -> float:
    """`value` as a finite float from `lowest` (or strictly `above` it) to `highest`."""
    number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else np.nan
    if not (np.isfinite(number) and lowest <= number <= highest) or (above and number == lowest):
        bounds = f"above {lowest}" if above else f"of at least {lowest}"
        bounds += f" and at most {highest}" if highest < np.inf else ""
        raise ValueError(f"{name} must be a number {bounds}, not {value!r}.")
    return number
