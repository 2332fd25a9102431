"""The kinds of column: how each is recognised, and how its cells become numbers."""

import re
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd

from m3._core.checks import Array
from m3.io._categories import Words, match_words, merge_spellings, read_words
from m3.io._numbers import STRINGS, Numbers, as_strings, read_numbers, refuse_either_way
from m3.io.dates import SERIAL_OF_EPOCH, SERIAL_RANGE, as_date, read_dates
from m3.io.table import Table, counted, folded, listing

NAMES, ROW_IDS, EMPTY, CONSTANT = "names", "row ids", "empty", "the same in every row"
NESTED = "lists or records; give each value a column"

_MAX_CATEGORIES = 50  # rarer ones share one further feature, which bounds the width of the rows
_FEW_VALUES = 12  # so few numbers beside a repeated word are grades: 2, 3, 4, 5more
_ID_NAME = re.compile(
    r"(?i:(.*[ _.-])?(id|uuid)|id[ _.-].*|index|idx|row([ _.]?(no|num|number))?\.?|#|unnamed: 0)"
    r"|.*[a-z](Id|ID)"
)
_DATE_NAME = re.compile(r"(?i:(.*[ _.-])?(date|datum)([ _.-].*)?)|.*[a-z]Date")
# Fewer whole numbers than this may happen to have no gap or repeat; in rising order five are enough.
_SHUFFLED_ID_ROWS, _SORTED_ID_ROWS = 20, 5


@dataclass
class NumberColumn:
    """One feature. Empty cells get `fill`, the median of the training rows, or are refused if it is None."""

    name: str
    fill: float | None

    def feature_names(self) -> list[str]:
        return [self.name]

    def describe(self) -> str:
        return "numbers"

    def read(self, table: Table, cells: pd.Series) -> Array:
        values, stray = _read_numbers(table, cells)
        _refuse(
            table,
            cells,
            ~np.isfinite(values) if self.fill is None else stray | np.isinf(values),
            "a finite number",
        )
        return values

    def encode(self, values: Array, notes: list[str]) -> list[Array]:
        return [
            values if self.fill is None else _filled(values, self.fill, f"{self.fill:.6g}", self.name, notes)
        ]


@dataclass
class DateColumn:
    """One feature: days since 1970. Empty cells get `fill`, the median of the training rows."""

    name: str
    fill: float
    day_first: bool | None

    def feature_names(self) -> list[str]:
        return [self.name]

    def describe(self) -> str:
        return "dates" + {None: "", True: " (day first)", False: " (month first)"}[self.day_first]

    def read(self, table: Table, cells: pd.Series) -> Array:
        days, stray, _ = read_dates(cells, self.day_first if table.day_first is None else table.day_first)
        if stray.any() and _are_serials(numbers := _read_numbers(table, cells)):
            return numbers.values - SERIAL_OF_EPOCH
        _refuse(table, cells, stray, "a date in the form of the others")
        return days

    def encode(self, values: Array, notes: list[str]) -> list[Array]:
        return [_filled(values, self.fill, as_date(self.fill), self.name, notes)]


@dataclass
class CategoryColumn:
    """A 0/1 feature a category, or one for two. Empty and unknown cells get the training rows' `shares`.

    `categories` come commonest first; those past the limit share the last feature.
    """

    name: str
    categories: list[str]
    shares: list[float]

    def _encoded(self) -> range:
        return range(len(self.shares) == 2, len(self.shares))

    def feature_names(self) -> list[str]:
        words = [*self.categories[:_MAX_CATEGORIES], "(other)"]
        return [f"{self.name}={words[j]}" for j in self._encoded()]

    def describe(self) -> str:
        n_rare = len(self.categories) - _MAX_CATEGORIES
        return f"{len(self.categories):,} categories" + (
            f" (the {n_rare:,} rarest as one)" if n_rare > 0 else ""
        )

    def read(self, table: Table, cells: pd.Series) -> Array:
        return self.positions(read_words(cells), table.notes)

    def positions(self, found: Words, notes: list[str]) -> Array:
        matches = match_words(found.words, self.categories)
        if (matches < 0).any():
            new = [word for word, match in zip(found.words, matches, strict=True) if match < 0]
            notes.append(f"Column {self.name!r}: the training rows never had {listing(new)}; taken as empty.")
        return np.append(np.minimum(matches, _MAX_CATEGORIES), -1)[found.codes]

    def encode(self, values: Array, notes: list[str]) -> list[Array]:
        empty = values < 0
        if empty.any() and self.categories[0]:  # an empty tick box is no gap
            notes.append(
                f"Column {self.name!r}: filled {counted(empty.sum(), 'empty cell')} with the usual mix."
            )
        return [np.where(empty, self.shares[j], values == j) for j in self._encoded()]


Column: TypeAlias = NumberColumn | DateColumn | CategoryColumn


def recognise(table: Table, name: str, *, use: bool, categorical: bool) -> tuple[Column, Array] | str:
    """The column's kind and what its `read` gives, or else the reason why it is no feature."""
    cells = table.frame[name]
    if categorical:
        return _categories(table, cells, use=True)
    if cells.dtype == object and any(isinstance(cell, np.ndarray | list | dict) for cell in cells.head(100)):
        return NESTED
    if not use and _ID_NAME.fullmatch(name):
        return ROW_IDS
    if not pd.api.types.is_datetime64_any_dtype(cells):
        numbers = _read_numbers(table, cells)
        if not numbers.stray.any() or _mostly_numbers(cells, numbers):
            return _numbers(table, cells, numbers, use)
    days, stray, day_first = read_dates(cells, table.day_first)
    if np.isfinite(days).sum() > stray.sum():
        _refuse(table, cells, stray, "a date in the form of the others")
        return DateColumn(name, float(np.nanmedian(days)), day_first), days
    return _categories(table, cells, use)


def _read_numbers(table: Table, cells: pd.Series) -> Numbers:
    if table.separator == ";" and table.decimal is None:  # semicolons come from where 1.234 is a thousand
        refuse_either_way(as_strings(cells), str(cells.name), ".")
    return read_numbers(cells, table.decimal)


def _mostly_numbers(cells: pd.Series, numbers: Numbers) -> bool:
    """Whether the words among the numbers are slips, rather than the column being one of codes or grades."""
    values = numbers.values[~np.isnan(numbers.values)]
    n_stray, n_values = numbers.stray.sum(), len(pd.unique(values))
    if n_stray >= len(values):
        return False
    n_words = cells[numbers.stray].nunique()
    if n_values <= _FEW_VALUES:
        return n_stray == n_words == 1 or n_stray < len(values) / 50
    return n_words <= max(2, n_values / 10)


def _numbers(table: Table, cells: pd.Series, numbers: Numbers, use: bool) -> tuple[Column, Array] | str:
    name, values = str(cells.name), numbers.values
    _refuse(table, cells, numbers.stray | np.isinf(values), "a finite number")
    filled = values[~np.isnan(values)]
    if len(filled) == 0:
        return EMPTY
    if not use and _are_ids(cells, filled):
        return ROW_IDS
    if _DATE_NAME.fullmatch(name) and _are_serials(numbers):
        return DateColumn(name, float(np.median(filled)) - SERIAL_OF_EPOCH, None), values - SERIAL_OF_EPOCH
    return NumberColumn(name, float(np.median(filled))), values


def _are_ids(cells: pd.Series, values: Array) -> bool:
    """Whole numbers that count the rows, or that never repeat and are padded with zeros."""
    if len(values) < _SORTED_ID_ROWS or (values[:100] % 1).any():
        return False
    if np.ptp(values) == len(values) - 1:
        ordered = np.sort(values) if len(values) >= _SHUFFLED_ID_ROWS else values
        return bool((np.diff(ordered) == 1).all())
    if len(set(values[:100].tolist())) < len(values[:100]):
        return False
    padded = any(re.match(r"0\d+$", cell) for cell in as_strings(cells.head(100)).to_pylist())
    return padded and len(pd.unique(values)) == len(values)


def _are_serials(numbers: Numbers) -> bool:
    outside = (numbers.values < SERIAL_RANGE[0]) | (numbers.values > SERIAL_RANGE[1])
    return not (numbers.stray | outside).any()


def _categories(table: Table, cells: pd.Series, use: bool) -> tuple[Column, Array] | str:
    if not use and _are_names(cells):
        return NAMES
    found = merge_spellings(read_words(cells), str(cells.name), table.notes)
    if len(found.words) < 2:
        if found.words and (found.codes < 0).any():  # a tick box: "x" or nothing
            return _ticks(str(cells.name), found)
        return CONSTANT if found.words else EMPTY
    counts = found.counts()
    order = sorted(range(len(counts)), key=lambda j: (-counts[j], found.words[j].casefold()))
    shares = np.bincount(np.minimum(np.arange(len(order)), _MAX_CATEGORIES), counts[order]) / counts.sum()
    column = CategoryColumn(str(cells.name), [found.words[j] for j in order], shares.tolist())
    return column, column.positions(found, table.notes)


def _ticks(name: str, found: Words) -> tuple[Column, Array]:
    return CategoryColumn(name, ["", *found.words], [1.0, 0.0]), found.codes + 1


def _are_names(cells: pd.Series) -> bool:
    texts = pd.Series(as_strings(cells), dtype=STRINGS)
    texts = texts[texts != ""]
    distinct = texts.unique()
    if len(distinct) > 2 * _FEW_VALUES:
        return len(distinct) > 0.5 * len(texts)
    return len(set(map(folded, distinct))) > max(2, 0.8 * len(texts))


def _filled(values: Array, fill: float, shown: str, name: str, notes: list[str]) -> Array:
    empty = np.isnan(values)
    if not empty.any():
        return values
    notes.append(f"Column {name!r}: filled {counted(empty.sum(), 'empty cell')} with the median, {shown}.")
    return np.where(empty, fill, values)


def _refuse(table: Table, cells: pd.Series, bad: Array, expected: str) -> None:
    if bad.any():
        first = int(bad.argmax())
        raise ValueError(
            f"Column {cells.name!r} of {table.name} has {str(cells.iloc[first])[:60]!r} in row "
            f"{cells.index[first]}, which is not {expected}. Mend or empty the cell, or train with "
            "--ignore or --categorical for this column."
        )
