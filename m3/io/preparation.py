"""From a table's columns to an estimator's rows, the same way for every later table."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from m3._core.checks import Array
from m3._core.threads import run_blocks
from m3.io import limits
from m3.io._columns import NAMES, ROW_IDS, CategoryColumn, Column, NumberColumn, recognise
from m3.io._numbers import STRINGS, as_strings
from m3.io.table import Table, as_table, listing

_BLOCK_ROWS = 4096  # columns become rows a block at a time, which stays in the cache
_SAMPLE_ROWS = 4096


@dataclass
class Preparation:
    """What was learnt about a table's columns. Each row is prepared on its own, so parts may go one by one.

    Attributes
    ----------
    columns : list
        The columns that become features.
    unused : dict
        For every other column but the target, the reason.
    target : str or None
    center, spread : ndarray or None
        What is taken from each feature, and what it is then divided by; None if nothing is scaled.
    dtype : str
        "float32" if all the columns were, else "float64".
    """

    columns: list[Column]
    unused: dict[str, str]
    target: str | None = None
    center: Array | None = None
    spread: Array | None = None
    dtype: str = "float64"

    @property
    def feature_names(self) -> list[str]:
        """A name for each column of the prepared rows, such as ``size`` and ``colour=red``."""
        return [name for column in self.columns for name in column.feature_names()]

    def transform(self, table: Table | pd.DataFrame) -> Array:
        """The rows of any table that has the columns, in any order. Remarks are added to `table.notes`."""
        table = as_table(table)
        missing = [column.name for column in self.columns if table.find(column.name) is None]
        if missing:
            raise ValueError(
                f"The model needs {listing(missing)}, which {table.name} lacks. "
                f"Its columns are {listing(list(table.frame.columns))}."
            )
        values = (column.read(table, table.frame[table.column(column.name)]) for column in self.columns)
        return self._scaled(self._assemble(table, values))

    def _assemble(self, table: Table, values: Iterable[Array]) -> Array:
        shape = len(table.frame), len(self.feature_names)
        limits.check_shape(f"With its categories encoded, {table.name}", *shape)
        pairs = zip(self.columns, values, strict=True)
        features = [feature for column, read in pairs for feature in column.encode(read, table.notes)]
        rows = np.empty(shape, self.dtype)

        def fill(start: int, stop: int) -> None:
            rows[start:stop] = np.array([feature[start:stop] for feature in features]).T

        run_blocks(fill, len(rows), _BLOCK_ROWS)
        return rows

    def _scaled(self, rows: Array) -> Array:
        if self.center is not None and self.spread is not None:
            rows -= self.center
            rows /= self.spread
        return rows

    def unscaled(self, rows: Array) -> Array:
        """Prepared rows in the table's own units again."""
        return rows if self.center is None or self.spread is None else rows * self.spread + self.center

    def mute_slicing_features(self, rows: Array) -> list[str]:
        """Shrink, here and in the scaled `rows`, the features that would only slice clusters; name them."""
        from m3.graph._distinct import distinct_rows  # a table can be read without loading Numba
        from m3.graph._units import muting_divisors

        if self.spread is None:
            return []
        distinct = distinct_rows(rows).firsts
        divisors = muting_divisors(rows[distinct[:_SAMPLE_ROWS]], len(distinct))
        self.spread = self.spread * divisors
        rows /= divisors
        return [name for name, divisor in zip(self.feature_names, divisors, strict=True) if divisor > 1]

    def row_names(self, table: Table) -> pd.Series | None:
        """The cells of the first column of names, or else of row ids, if the table has one."""
        wanted = [name for reason in (NAMES, ROW_IDS) for name, why in self.unused.items() if why == reason]
        found = next(filter(None, map(table.find, wanted)), None)
        return None if found is None else pd.Series(as_strings(table.frame[found]), dtype=STRINGS)

    def roles(self) -> dict[str, str]:
        """What was done with each column, in a few words."""
        return (
            {column.name: column.describe() for column in self.columns}
            | {name: f"not used ({reason})" for name, reason in self.unused.items()}
            | ({} if self.target is None else {self.target: "the classes"})
        )

    def summary(self) -> list[str]:
        """`roles` as sentences, with like columns together."""
        groups = defaultdict(list)
        for name, role in self.roles().items():
            groups[role].append(name)
        lines = [f"{role[0].upper()}{role[1:]}: {listing(names)}." for role, names in groups.items()]
        return lines + ["Numbers and dates were scaled to a standard deviation of 1."] * (
            self.center is not None
        )


class Prepared(NamedTuple):
    """A fitted preparation, and the training table's rows."""

    preparation: Preparation
    rows: Array


def prepare(
    table: Table | pd.DataFrame,
    *,
    target: str | None = None,
    ignore: Iterable[str] = (),
    use: Iterable[str] = (),
    categorical: Iterable[str] = (),
    scale: bool | None = None,
) -> Prepared:
    """Find what each column holds, and turn the table into rows of finite numbers.

    Parameters
    ----------
    table : Table or DataFrame
    target : str, optional
        The column of classes, which is no feature.
    ignore, use, categorical : iterable of str
        Columns to leave out; to use although they look like names or ids; to read as categories.
    scale : bool, optional
        Whether numbers and dates are standardised. By default they are if the table has categories or dates,
        which share no unit with its numbers.

    Examples
    --------
    >>> pets = pd.DataFrame({"name": ["Rex", "Tom", "Kit"], "kg": [30, None, 4], "barks": ["y", "n", "n"]})
    >>> preparation, rows = prepare(pets, scale=False)
    >>> preparation.feature_names, preparation.unused
    (['kg', 'barks=y'], {'name': 'names'})
    >>> rows.tolist()
    [[30.0, 1.0], [17.0, 0.0], [4.0, 0.0]]
    """
    table = as_table(table)
    target = None if target is None else table.column(target)
    ignore, use, categorical = (set(map(table.column, names)) for names in (ignore, use, categorical))
    preparation, values = Preparation([], {}, target), []
    for name in table.frame.columns.drop([] if target is None else [target]):
        found = (
            "ignored"
            if name in ignore
            else recognise(table, name, use=name in use, categorical=name in categorical)
        )
        if isinstance(found, str):
            preparation.unused[name] = found
        else:
            preparation.columns.append(found[0])
            values.append(found[1])
    if not values:
        raise ValueError(
            f"No column of {table.name} is left as a feature. {' '.join(preparation.summary())} See --use."
        )
    if (table.frame.dtypes[[column.name for column in preparation.columns]] == np.float32).all():
        preparation.dtype = "float32"
    rows = preparation._assemble(table, values)
    mixed = not all(isinstance(column, NumberColumn) for column in preparation.columns)
    if mixed if scale is None else scale:
        preparation.center, preparation.spread = _standardisation(preparation.columns, rows)
    return Prepared(preparation, preparation._scaled(rows))


def _standardisation(columns: list[Column], rows: Array) -> tuple[Array, Array]:
    flags = [isinstance(column, CategoryColumn) for column in columns for _ in column.feature_names()]
    varies = np.ptp(rows, axis=0) > 0
    spread = np.where(varies, rows.std(axis=0, dtype=np.float64), 1)
    return np.where(flags, 0, rows.mean(axis=0, dtype=np.float64)), np.where(flags, 1, spread)
