"""Excel workbooks."""

import datetime
import io
import warnings
import zipfile
import zlib
from itertools import chain
from typing import Any

import pandas as pd

from m3.io import limits
from m3.io._layout import HEAD_ROWS, split_head, trimmed
from m3.io._numbers import STRINGS
from m3.io.table import Table, folded, listing

_DAMAGE = (zipfile.BadZipFile, zlib.error, KeyError, SyntaxError, EOFError, OSError, TypeError, IndexError)
_SHEET_ROWS = 2**20
# A sheet of notes is much smaller than the sheet of data beside it.
_NOTES_SHARE = 0.25


def read_workbook(
    data: bytes, name: str, *, sheet: str | None, header_row: int | None, decimal: str | None
) -> Table:
    """The table in the bytes of an xlsx file, every cell a string."""
    import openpyxl

    try:
        parts = zipfile.ZipFile(io.BytesIO(data)).infolist()
        limits.check_bytes(name, sum(part.file_size for part in parts), limits.MAX_WORKBOOK_BYTES)
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # about styles that it drops
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
            page, notes = _choose_sheet(book.worksheets, sheet, name)
            rows = _read_rows(page, name, _SHEET_ROWS, decimal or ".")
    except _DAMAGE as error:
        raise ValueError(f"{name} is damaged, or is not an xlsx workbook ({error}).") from error
    if not any(rows):
        raise ValueError(f"Sheet {page.title!r} of {name} is empty.")
    frame = pd.DataFrame(rows, index=range(1, len(rows) + 1), dtype=STRINGS)
    frame = frame.loc[:, (frame != "").any()]
    header, n_above, layout_notes = split_head(
        frame[: HEAD_ROWS + (header_row or 0)].to_numpy().tolist(), header_row
    )
    table = trimmed(Table(frame.iloc[n_above:], name, notes + layout_notes, decimal=decimal), header)
    if (
        decimal is None and table.decimal == ","
    ):  # true of text cells only: a cell that holds the number 1.234 is not 1234
        table.decimal = None
    return table


def _choose_sheet(pages: list[Any], wanted: str | None, name: str) -> tuple[Any, list[str]]:
    titles = [page.title for page in pages]
    if wanted is not None:
        if folded(wanted) not in map(folded, titles):
            raise ValueError(f"There is no sheet {wanted!r} in {name}. Its sheets are {listing(titles)}.")
        return pages[list(map(folded, titles)).index(folded(wanted))], []
    shown = [page for page in pages if page.sheet_state == "visible"]
    if len(shown) == 1:
        return shown[0], []
    sizes = [sum(map(bool, chain(*_read_rows(page, name, HEAD_ROWS)))) for page in shown]
    page = next(page for page, size in zip(shown, sizes, strict=True) if size >= _NOTES_SHARE * max(sizes))
    return page, [f"Read sheet {page.title!r} of {listing(titles)}; --sheet picks another."]


def _read_rows(page: Any, name: str, n_rows: int, decimal: str = ".") -> list[list[str]]:
    page.reset_dimensions()  # some programs state a wrong size
    rows: list[list[str]] = []
    width = 0
    for _, values in zip(range(n_rows), page.iter_rows(values_only=True), strict=False):
        row = [_as_text(value, decimal) for value in values]
        while row and not row[-1]:
            row.pop()
        rows.append(row)
        if row:
            width = max(width, len(row))
            limits.check_shape(name, len(rows), width, limits.MAX_SHEET_CELLS)
    while rows and not rows[-1]:
        rows.pop()
    return [row + [""] * (width - len(row)) for row in rows]


def _as_text(value: Any, decimal: str) -> str:
    if isinstance(value, float):
        return str(value).replace(".", decimal)
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    return "" if value is None else str(value)
