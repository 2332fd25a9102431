"""Tables out, in which text stays text."""

import datetime
import gzip
import sys
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from m3._core.threads import run_each
from m3.io._numbers import STRINGS, as_strings, cell_text, plain_numbers, read_numbers
from m3.io.files import PathLike, format_suffix, replacing
from m3.io.table import Table, as_table

_FORMATS = (".csv", ".tsv", ".txt", ".xlsx", ".parquet", "")
_SHEET_SHAPE = (2**20 - 1, 2**14)
_CELL_CHARACTERS = 32_767
_CHUNK_CELLS = 2**23
# A spreadsheet runs a cell that starts so, unless it is only a sign or a signed number.
_FORMULA = r"^\s*[=+\-@]"
_HARMLESS = r"^\s*([+-]+|[+-][$€£¥]?[\d.,\p{Zs}']+([eE][+-]?\d+)?\p{Zs}?[%$€£¥]?|-inf)\s*$"
# Leading zeros, a plus sign, more digits than a float holds, TRUE and units would all be lost in a number.
_MORE_THAN_A_NUMBER = r"^\s*(?:0\d|[+tTfF]|\d{16,}\s*$)|[%$€£¥]"
_ISO_DATE = r"(?:19|2\d)\d\d-\d\d-\d\d(?: \d\d:\d\d:\d\d)?"


def check_writable(path: PathLike | None, shape: tuple[int, int] = (0, 0)) -> None:
    """Refuse a file name whose format is unknown, or cannot hold a table of this shape."""
    if path is None:
        return
    suffix = format_suffix(path)
    if suffix not in _FORMATS or (suffix in (".xlsx", ".parquet") and str(path).lower().endswith(".gz")):
        raise ValueError(f"Cannot write {Path(path).name}. End it in .csv, .tsv, .csv.gz, .xlsx or .parquet.")
    if suffix == ".xlsx" and np.greater(shape, _SHEET_SHAPE).any():
        raise ValueError("A sheet holds 1,048,575 rows and 16,384 columns at most. Write .csv or .parquet.")


def write_table(table: Table | pd.DataFrame, path: PathLike) -> None:
    """Write CSV, TSV (either may be gzipped), xlsx or Parquet by the extension, atomically.

    ``-`` writes CSV to standard output. In text files, a cell that a spreadsheet would run as a formula
    gets an apostrophe in front; in a workbook it is stored as text.

    Examples
    --------
    >>> path = getfixture("tmp_path") / "out.csv"
    >>> write_table(pd.DataFrame({"name": ["=SUM(A1)"], "size": [-2]}), path)
    >>> path.read_text().split()
    ['name,size', "'=SUM(A1),-2"]
    """
    table, suffix = as_table(table), format_suffix(path)
    check_writable(path, table.frame.shape)
    separator = "\t" if suffix == ".tsv" else ";" if table.separator == ";" else ","
    if str(path) == "-":
        sys.stdout.flush()
        _write_text(table, "\t" if table.separator == "\t" else separator, sys.stdout.buffer)
        sys.stdout.buffer.flush()
        return
    with replacing(path) as draft:
        if suffix == ".xlsx":
            _write_workbook(_typed(table), draft)
        elif suffix == ".parquet":
            _typed(table).to_parquet(draft, index=False)
        else:
            packed = str(path).lower().endswith(".gz")
            with gzip.open(draft, "wb", compresslevel=4) if packed else draft.open("wb") as file:
                _write_text(table, separator, file)


def _write_text(table: Table, separator: str, file: IO[bytes] | gzip.GzipFile) -> None:
    frame, step = table.frame, max(1, _CHUNK_CELLS // table.frame.shape[1])
    file.write(
        separator.join(_fields(pd.Series(frame.columns), separator, None).to_pylist()).encode() + b"\n"
    )
    for start in range(0, len(frame), step):
        part = [cells for _, cells in frame.iloc[start : start + step].items()]
        *firsts, last = run_each(lambda cells: _fields(cells, separator, table.decimal), part)
        lines = _join(*firsts, _join(last, "\n", ""), separator).cast(pa.large_binary())
        for chunk in filter(len, lines.chunks):
            file.write(chunk.buffers()[2][: chunk.total_values_length])  # the lines lie end to end


def _fields(cells: pd.Series, separator: str, decimal: str | None) -> pa.ChunkedArray:
    if pd.api.types.is_float_dtype(cells) or pd.api.types.is_integer_dtype(cells):
        texts = pa.chunked_array(pa.array(cells)).cast(pa.large_string()).fill_null("")
        if decimal != ",":
            return texts
        texts = pc.replace_substring(texts, ".", ",")
    else:
        texts = as_strings(cells)
        if plain_numbers(texts) is not None:
            return texts
    risky = pc.and_not(pc.match_substring_regex(texts, _FORMULA), pc.match_substring_regex(texts, _HARMLESS))
    texts = pc.if_else(risky, _join("'", texts, ""), texts)
    # A spreadsheet may split at a semicolon or a tab whatever the separator is, and so start a new cell.
    splits = pc.or_(
        pc.match_substring(texts, separator), pc.match_substring_regex(texts, '["\r\n;\t]|,\\s*[=+@-]')
    )
    return pc.if_else(splits, _join('"', pc.replace_substring(texts, '"', '""'), '"', ""), texts)


def _join(*parts: Any) -> pa.ChunkedArray:
    """Row by row; the last part goes between the others."""
    return pc.binary_join_element_wise(
        *(pa.scalar(p, pa.large_string()) if isinstance(p, str) else p for p in parts)
    )


def _typed(table: Table) -> pd.DataFrame:
    return pd.DataFrame({name: _typed_column(cells, table.decimal) for name, cells in table.frame.items()})


def _typed_column(cells: pd.Series, decimal: str | None) -> pd.Series:
    """Cells that were read as text become numbers or dates again, if they all are and nothing is lost."""
    if cells.dtype != STRINGS:
        return cells
    filled = cells[cells.fillna("") != ""]
    with suppress(ValueError):  # an ambiguous comma or an impossible date stays as it was written
        if len(filled) and filled.str.fullmatch(_ISO_DATE).all():
            return pd.to_datetime(cells, format="ISO8601")
        if not filled.str.contains(_MORE_THAN_A_NUMBER).any():
            values = read_numbers(cells, decimal).values
            if np.isfinite(values).sum() == len(filled):
                whole = (values == np.trunc(values)).all() and np.abs(values).max(initial=0) < 2**53
                return pd.Series(values, cells.index, np.int64 if whole else np.float64)
    return cells


def _write_workbook(frame: pd.DataFrame, path: Path) -> None:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    def as_cell(value: Any) -> Any:
        if isinstance(value, int | float) and abs(value) < (1e15 if isinstance(value, int) else np.inf):
            return value
        if isinstance(value, datetime.date) and getattr(value, "tzinfo", None) is None:
            return value
        if value is None or not (text := cell_text(value)):
            return None
        cell = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("\N{REPLACEMENT CHARACTER}", text))
        cell.data_type = "s"
        return cell

    for name, cells in frame.select_dtypes(["object", "string"]).items():
        if pc.any(pc.greater(pc.utf8_length(as_strings(cells)), _CELL_CHARACTERS)).as_py():
            raise ValueError(f"Column {name!r} has a cell too long for a sheet. Write .csv or .parquet.")
    book = Workbook(write_only=True)
    sheet = book.create_sheet("m3")
    for row in [frame.columns, *frame.astype(object).where(frame.notna(), None).to_numpy()]:
        sheet.append([as_cell(value) for value in row])
    book.save(path)
