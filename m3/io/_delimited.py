"""CSV, TSV and their kin."""

import csv
import io
import re
from collections import Counter
from itertools import islice

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from pyarrow.csv import InvalidRow

from m3.io import limits
from m3.io._layout import HEAD_ROWS, split_head, trimmed
from m3.io._numbers import STRINGS
from m3.io.files import format_suffix
from m3.io.table import Table, counted

_SEPARATORS = [",", ";", "\t", "|"]
_ONE_COLUMN = "\x1f"  # a separator that no text holds
_QUOTED = re.compile(r'(?:"[^"]*(?:"|$))+')
_DECIMAL_COMMAS = re.compile(r"[^\d,][^,\n]*(\n-?\d+(,\d+)?)+")  # a name, and one number a line
_SNIFFED_CHARACTERS = 20_000
_ALIKE_SHARE = 0.6  # of the rows; sentences seldom agree so well in their count of commas
_HEAD_CHARACTERS = 2**22
_BLOCK_BYTES = 2**23  # also the longest row


def read_delimited(
    text: str,
    name: str,
    notes: list[str],
    *,
    separator: str | None = None,
    header_row: int | None = None,
    decimal: str | None = None,
) -> Table:
    """The table in the text of a file, every cell a string. Its remarks follow `notes`."""
    if not text or text.isspace():
        raise ValueError(f"{name} is empty.")
    separator = _find_separator(text, name, separator)
    # The csv module refuses cells over 128 kB unless told otherwise, and a cell may hold a book.
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    if _is_padded(text, separator):
        text = _without_padding(text, separator)
    head, starts = _head(text, separator, HEAD_ROWS + (header_row or 0))
    header, n_above, layout_notes = split_head(head, header_row)
    header, width = _aligned(header, [row for row in head[n_above:] if "".join(row).strip()])
    limits.check_shape(name, text.count("\n") or text.count("\r"), width)
    frame = _parse(text, starts[n_above], name, separator, width, n_above)
    kept_separator = "," if separator == _ONE_COLUMN else separator
    return trimmed(Table(frame, name, notes + layout_notes, kept_separator, decimal), header)


def find_header(text: str, name: str, separator: str | None) -> list[str]:
    """The cells that `read_delimited` would take for the names of the columns."""
    start = text[:_SNIFFED_CHARACTERS]
    head, _ = _head(start, _find_separator(start, name, separator), HEAD_ROWS)
    return split_head(head, None)[0] if head else []


def _find_separator(text: str, name: str, given: str | None) -> str:
    if given is not None:
        if len(given) != 1 or not given.isascii() or given in '"\r\n':
            raise ValueError(f"The separator must be one ASCII character other than a quote, not {given!r}.")
        return given
    # Quoted cells are masked, or the commas of their sentences would count.
    lines = _QUOTED.sub("x", text[:_SNIFFED_CHARACTERS]).splitlines()
    if len(text) > _SNIFFED_CHARACTERS and len(lines) > 2:
        lines.pop()  # it is cut short
    lines = [re.sub(" +", " ", line.strip(" ")) for line in lines if line.strip()][:HEAD_ROWS]
    # In a CSV file, spaces are between the words of a cell.
    allowed = _SEPARATORS if format_suffix(name) in (".csv", ".tsv") else [*_SEPARATORS, " "]
    likely = [separator for separator in allowed if _makes_columns(lines, separator)]
    if not likely or _DECIMAL_COMMAS.fullmatch("\n".join(lines)):
        return _ONE_COLUMN
    if len(likely) == 1:
        return likely[0]
    import clevercsv

    dialect = clevercsv.Detector().detect("\n".join(lines), delimiters=likely)
    return (dialect and dialect.delimiter) or likely[0]


def _makes_columns(lines: list[str], separator: str) -> bool:
    """A sniffer takes any punctuation in a single column of sentences for a separator."""
    counts = [line.count(separator) for line in lines] or [0]
    if counts[0] and 2 * np.count_nonzero(counts) >= len(counts):
        return True
    lower = counts[len(counts) // 2 :]  # below any titles
    usual, n_alike = Counter(lower).most_common(1)[0]
    return usual > 0 and n_alike > _ALIKE_SHARE * len(lower)


def _head(text: str, separator: str, n_rows: int) -> tuple[list[list[str]], list[int]]:
    """The first rows, and the character at which each of them and the next one starts."""
    file = io.StringIO(text[:_HEAD_CHARACTERS], newline="")
    rows, starts = [], [0]
    for row in islice(csv.reader(file, delimiter=separator, skipinitialspace=True), n_rows):
        rows.append(row)
        starts.append(file.tell())
    return rows, starts


def _is_padded(text: str, separator: str) -> bool:
    if separator == " ":
        return text.startswith(" ") or any(pair in text for pair in ("  ", " \n", " \r", "\n ", "\r "))
    start, padding = text[:_HEAD_CHARACTERS], f'{separator} "'
    return padding in start and padding in _QUOTED.sub('"', start)  # not within a quoted cell


def _without_padding(text: str, separator: str) -> str:
    """Arrow takes a quote after a space for text, and a run of spaces for empty cells."""
    lines = (line.rstrip(" \r\n") + "\n" for line in io.StringIO(text, newline=""))
    tight = io.StringIO()
    csv.writer(tight, delimiter=separator).writerows(
        csv.reader(lines, delimiter=separator, skipinitialspace=True)
    )
    return tight.getvalue()


def _aligned(header: list[str], rows: list[list[str]]) -> tuple[list[str], int]:
    """The header, lined up with the rows, and their width."""
    width = Counter(map(len, rows)).most_common(1)[0][0] if rows else len(header)
    if len(header) == width - 1 and any(row[-1].strip() for row in rows):
        return ["", *header], width  # R gives the column of row names no header cell
    if any(cell.strip() for cell in header[width:]):
        return header, len(header)
    return header[:width], width


def _split(body: pa.Buffer, separator: str, width: int, threaded: bool) -> tuple[pa.Table, list[InvalidRow]]:
    """The rows of `width` cells, and the others. Only one thread can tell the numbers of those."""
    odd: list[InvalidRow] = []

    def set_aside(row: InvalidRow) -> str:
        odd.append(row)
        return "skip"

    names = [str(j) for j in range(width)]
    cells = pyarrow.csv.read_csv(
        pa.BufferReader(body),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=threaded, block_size=_BLOCK_BYTES),
        pyarrow.csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        pyarrow.csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(names, pa.large_string())),
    )
    return _split(body, separator, width, False) if odd and threaded else (cells, odd)


def _parse(text: str, start: int, name: str, separator: str, width: int, n_above: int) -> pd.DataFrame:
    """The cells from character `start` on, indexed by their rows' numbers in the file."""
    # Arrow lets an open quote run to the end in silence. It then swallows this last row, which shows it.
    last_row = "end" + separator * (width - 1)
    data = b"".join([text.encode(), b"" if text[-1] in "\r\n" else b"\n", last_row.encode()])
    try:
        body = pa.py_buffer(data)[len(text[:start].encode()) :]
        cells, odd = _split(body, separator, width, threaded=len(body) > _BLOCK_BYTES)
    except pa.ArrowInvalid as error:
        raise ValueError(f"Cannot read {name} as a table. Is a quote left open? ({error})") from error
    for row in odd:
        if row.text.strip(separator + " \t\r\n"):
            raise ValueError(
                f"Row {row.number + n_above} of {name} has {counted(row.actual_columns, 'cell')} where the "
                f"table has {width}: {row.text.removesuffix(last_row)[:60]!r}. "
                "Mend or remove it, and check its quotes."
            )
    numbers = np.delete(np.arange(len(cells) + len(odd)), [row.number - 1 for row in odd]) + n_above + 1
    if cells.column(width - 1)[-1].as_py() not in ("", "end"):
        raise ValueError(f"A quote in row {numbers[-1]} of {name} is never closed. Close or remove it.")
    return cells[:-1].to_pandas(types_mapper=lambda _: STRINGS).set_axis(numbers[:-1])
