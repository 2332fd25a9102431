"""Numbers as people write them: 1,234.5 and 1.234,5, (12) and 12-, 5%, $5 and TRUE."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from m3._core.checks import Array

#: The type of the cells of a text file or a workbook.
STRINGS = pd.StringDtype("pyarrow")
#: Cells that stand for no value, in lower case: R's, SQL's, the UCI repository's and spreadsheets' errors.
NO_VALUE = frozenset(
    {"", "?", "n/a", "nan", "null", "<na>", "#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?"}
)
#: These too among numbers and dates. Among words they may be North America, or a grade.
NO_NUMBER = NO_VALUE | {"na", "none", "nat", "missing", "-", "--", "–", "—", "."}


def _pattern(decimal: str, thousands: str) -> str:
    whole = rf"(?:[1-9]\d{{0,2}}(?:[{thousands} '’]\d{{2,3}})*[{thousands} '’]\d{{3}}|\d+)"
    return rf"^[+-]?(?:(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:e[+-]?\d+)?|inf|infinity)$"


_WRITTEN = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_OTHER_MARK = {".": ",", ",": "."}
_PLAINLY_POINTED = re.compile(r"-?[0-9]{1,20}\.([0-9]{1,2}|[0-9]{4,20})")
_REWRITES = [
    ("−", "-"),
    ("^true$", "1"),
    ("^false$", "0"),
    (r" ?[$€£¥%] ?", ""),
    (r"^\((.*)\)$", r"-\1"),
    (r"^(.*\d)-$", r"-\1"),
]


class Numbers(NamedTuple):
    """A column read as numbers: NaN where a cell is empty or `stray`, that is, holds something else."""

    values: Array
    stray: Array


def cell_text(cell: object) -> str:
    """As `str`, but an array keeps its middle."""
    return str(cell.tolist() if isinstance(cell, np.ndarray) else cell)


def as_strings(cells: pd.Series) -> pa.ChunkedArray:
    """The cells as Arrow strings, empty where they are null."""
    if cells.dtype == object:
        cells = cells.map(cell_text, na_action="ignore")
    texts = cells.array if cells.dtype == STRINGS else cells.array.astype(STRINGS)
    strings = pa.chunked_array(pa.array(texts)).cast(pa.large_string())
    return strings.fill_null("") if strings.null_count else strings


def looks_numeric(cell: str) -> bool:
    """Whether one cell is a number, with either decimal mark."""
    return any(_readable_with(cell).values())


def _readable_with(cell: str) -> dict[str, bool]:
    if _PLAINLY_POINTED.fullmatch(cell):  # most cells, and much quicker
        return {".": True, ",": False}
    text = unicodedata.normalize("NFKC", cell).strip().lower()
    for pattern, replacement in _REWRITES:
        text = re.sub(pattern, replacement, text)
    return {mark: len(text) < 100 and bool(re.match(pattern, text)) for mark, pattern in _WRITTEN.items()}


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark that most of the telling cells use: 1.5 and 1,234.5 tell, 1,234 does not."""
    readings = [_readable_with(cell) for cell in cells if "." in cell or "," in cell]
    lead = sum(reading["."] - reading[","] for reading in readings)
    return None if lead == 0 else "." if lead > 0 else ","


def plain_numbers(strings: pa.ChunkedArray) -> Array | None:
    """The values, if every cell is empty or a number as programs write it. This is the fast path."""
    with suppress(pa.ArrowInvalid):
        has_gaps = pc.min(pc.binary_length(strings)).as_py() == 0
        whole = pc.if_else(pc.not_equal(strings, ""), strings, None) if has_gaps else strings
        whole[:100].cast(pa.float64())  # Arrow goes through a whole column of words before it gives up
        return whole.cast(pa.float64()).to_numpy()
    return None


def read_numbers(cells: pd.Series, decimal: str | None = None) -> Numbers:
    """The cells as float64. `decimal` is the table's mark, which the column's cells may overrule."""
    if pd.api.types.is_timedelta64_dtype(cells):
        cells = cells.dt.total_seconds()
    if pd.api.types.is_numeric_dtype(cells) and not pd.api.types.is_complex_dtype(cells):
        return Numbers(cells.to_numpy(np.float64, na_value=np.nan), np.zeros(len(cells), bool))
    strings = as_strings(cells)
    points_may_group = decimal == "," and pc.any(pc.match_substring(strings, ".")).as_py()
    if not points_may_group and (values := plain_numbers(strings)) is not None:
        return Numbers(values, np.zeros(len(cells), bool))
    coded = strings.combine_chunks().dictionary_encode()
    values, stray = _written_numbers(coded.dictionary, decimal, str(cells.name))
    codes = coded.indices.to_numpy()
    return Numbers(values[codes], stray[codes])


def _written_numbers(texts: pa.Array, decimal: str | None, column: str) -> Numbers:
    texts = pc.utf8_lower(pc.utf8_trim_whitespace(pc.utf8_normalize(texts, "NFKC")))
    empty = _flags(pc.is_in(texts, pa.array(sorted(NO_NUMBER), texts.type)))
    percent = _flags(pc.ends_with(texts, "%"))
    for pattern, replacement in _REWRITES:
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    fits = {mark: _flags(pc.match_substring_regex(texts, pattern)) for mark, pattern in _WRITTEN.items()}
    lead = int(fits["."].sum()) - int(fits[","].sum())
    mark = (decimal or ".") if lead == 0 else "." if lead > 0 else ","
    if lead == 0 and decimal is None and fits["."].sum() > (~empty).sum() / 2:
        refuse_either_way(texts, column, ",")
    digits = pc.replace_substring_regex(texts, f"[{_OTHER_MARK[mark]} '’]", "")
    values = pc.if_else(fits[mark], pc.replace_substring(digits, ",", "."), None).cast(pa.float64())
    return Numbers(values.to_numpy(zero_copy_only=False) / np.where(percent, 100, 1), ~fits[mark] & ~empty)


def refuse_either_way(texts: pa.Array | pa.ChunkedArray, column: str, mark: str) -> None:
    """Refuse a column whose cells with `mark` all look like 1,234, which may be a thousand or about one."""
    unclear = texts.filter(pc.match_substring_regex(texts, rf"^\s*[+-]?[1-9]\d{{0,2}}[{mark}]\d{{3}}\s*$"))
    if 0 < len(unclear) == _flags(pc.match_substring_regex(texts, rf"^[\s\d+-]*[{mark}][\s\d]*$")).sum():
        raise ValueError(
            f"Column {column!r} has {unclear[0].as_py()!r}, where the {'comma' if mark == ',' else 'point'} "
            "may mark decimals or thousands. Say which with --decimal comma or --decimal point."
        )


def _flags(flags: pa.Array) -> Array:
    return flags.to_numpy(zero_copy_only=False)
