"""CSV, TSV and their kin."""

import csv
import io
import re
from collections import Counter
from itertools import islice

import clevercsv
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from pyarrow.csv import InvalidRow

from m3.io import limits
from m3.io._layout import HEAD_ROWS, split_head, trimmed
from m3.io.files import decode, format_suffix
from m3.io.table import Table, counted

_SEPARATORS = [",", ";", "\t", "|"]
_SNIFFED_CHARACTERS = 20_000
_HEAD_CHARACTERS = 2**22
_BLOCK_BYTES = 2**23  # also the longest row


def read_delimited(
    data: bytes,
    name: str,
    *,
    encoding: str | None,
    separator: str | None,
    header_row: int | None,
    decimal: str | None,
) -> Table:
    """The table in the bytes of a text file, every cell a string."""
    text, used = decode(data, name, encoding)
    text = text.replace("\0", "")
    if not text or text.isspace():
        raise ValueError(f"{name} is empty.")
    separator = separator or _sniff(text, name)
    try:
        if separator == " " or f'{separator} "' in text[:_HEAD_CHARACTERS]:
            text = _without_padding(text, separator)
        start = io.StringIO(text[:_HEAD_CHARACTERS], newline="")
        head = list(
            islice(csv.reader(start, delimiter=separator), HEAD_ROWS + min(header_row or 0, len(text)))
        )
    except csv.Error as error:
        raise ValueError(f"Cannot read {name} as a table: {error}. Is a quote left open?") from error
    header, n_above, notes = split_head(head, header_row)
    if encoding is None and not used.lower().startswith("utf") and not text.isascii():
        notes.append(f"Read {name} as {used}. If its letters look wrong, name another with --encoding.")
    start.seek(0)
    list(islice(csv.reader(start, delimiter=separator), n_above))
    header, width = _aligned(header, [row for row in head[n_above:] if "".join(row).strip()])
    limits.check_shape(name, text.count("\n") or text.count("\r"), width)
    frame = _parse(text, start.tell(), name, separator, width, n_above)
    return trimmed(Table(frame, name, notes, separator, decimal), header)


def _sniff(text: str, name: str) -> str:
    # In a CSV file, spaces are between the words of a cell.
    separators = _SEPARATORS if format_suffix(name) in (".csv", ".tsv") else [*_SEPARATORS, " "]
    # Quoted cells are masked, or the commas of their sentences would count.
    lines = re.sub(r'(?:"[^"]*(?:"|$))+', "x", text[:_SNIFFED_CHARACTERS]).splitlines()
    sample = "\n".join(lines[:-1][:HEAD_ROWS] if len(lines) > 2 else lines)
    dialect = clevercsv.Detector().detect(sample, delimiters=separators)
    return (dialect and dialect.delimiter) or ","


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
    return cells[:-1].to_pandas(types_mapper=lambda _: pd.StringDtype("pyarrow")).set_axis(numbers[:-1])
