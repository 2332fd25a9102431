"""A collection of documents from a folder, a text file, JSON Lines or a table's column."""

import codecs
import csv
import io
import json
import re
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from m3.io import limits
from m3.io._layout import HEAD_ROWS
from m3.io.files import PathLike, decode, display_name, format_suffix, read_bytes, read_text
from m3.io.reading import read_table
from m3.io.table import Table, counted, distinct_names, listing

_DELIMITED = {".csv", ".tsv", ".tab"}
_TABLES = _DELIMITED | {".xlsx", ".xlsm", ".parquet", ".xls", ".xlsb", ".ods", ".numbers"}
_JSON = {".jsonl", ".ndjson", ".json"}
#: What often lies among text files, and is not plain text.
_NOT_TEXT = (_TABLES - _DELIMITED) | {
    *(".pdf", ".doc", ".docx", ".odt", ".rtf", ".ppt", ".pptx", ".epub", ".zip", ".tar", ".bz2", ".xz"),
    *(".png", ".jpg", ".jpeg", ".gif", ".webp", ".mp3", ".mp4", ".wav", ".db", ".ini", ".pyc", ".m3"),
}
_HEAD_CHARACTERS = 2**24
_ONE_COLUMN = "\x1f"  # a separator that no text holds
# Not `str.splitlines`, which also breaks at form feeds and other characters that occur inside documents.
_LINE_BREAK = re.compile(r"\r*\n|\r")
# Spaces between words, and Chinese characters: long links and identifiers have neither.
_WORDINESS = "\\S \\S|[\u4e00-\u9fff]"


class Corpus(NamedTuple):
    """The documents, and a table with a row for each that says where it came from."""

    texts: list[str]
    table: Table

    def source(self, position: int) -> str:
        """Where a person finds a document: its file, or the number of its line, record or row."""
        index = self.table.frame.index
        return f"{index.name or 'row'} {index[position]}"


def read_corpus(
    path: PathLike, *, column: str | None = None, encoding: str | None = None, **table_options: Any
) -> Corpus:
    """Read documents, in order. Files may be gzipped; ``-`` is standard input.

    Parameters
    ----------
    path : str or path
        A folder, with a document a file; JSON Lines or a JSON list; a table that `read_table` reads;
        or any other text file, with a document a line.
    column : str, optional
        The column or field with the text. By default the one called "text", or else the wordiest.
    encoding : str, optional
    **table_options
        As for `read_table`.

    Examples
    --------
    >>> path = getfixture("tmp_path") / "notes.txt"
    >>> _ = path.write_text("Rain today\\n\\nA late goal\\n")
    >>> read_corpus(path).texts
    ['Rain today', '', 'A late goal']
    """
    name, suffix = display_name(path), format_suffix(path)
    if Path(path).is_dir():
        if column is not None:
            raise ValueError(f"{path} is a folder, whose files have no columns. Leave out --column.")
        return _read_folder(Path(path), encoding)
    if suffix in _NOT_TEXT - _TABLES:
        raise ValueError(f"{name} is not plain text. Save its text as .txt, or unpack it into a folder.")
    if suffix in _TABLES or (column is not None and suffix not in _JSON and str(path) != "-"):
        return _from_column(_read_table(path, encoding, **table_options), column)
    notes: list[str] = []
    text = _read_text(path, name, encoding, notes)
    if not text.strip():
        raise ValueError(f"{name} is empty.")
    if suffix in _JSON or column is not None or re.match(r'\s*\{\s*"', text):
        return _from_column(Table(_json_frame(text, name), name, notes), column)
    texts = _LINE_BREAK.split(text)
    if not texts[-1]:
        texts.pop()
    lines = pd.RangeIndex(1, len(texts) + 1, name="line")
    return Corpus(texts, Table(pd.DataFrame({"line": lines, "text": texts}, lines), name, notes))


def _read_table(path: PathLike, encoding: str | None, separator: str | None = None, **options: Any) -> Table:
    csv.field_size_limit(max(csv.field_size_limit(), _HEAD_CHARACTERS))  # a cell may hold a book
    if separator is None and format_suffix(path) not in _TABLES - _DELIMITED:
        separator = _prose_separator(read_text(path, encoding)[:_HEAD_CHARACTERS])
    table = read_table(path, encoding=encoding, separator=separator, **options)
    table.separator = table.separator.replace(_ONE_COLUMN, ",")
    return table


def _prose_separator(head: str) -> str:
    """The separator that splits most rows alike. Punctuation in sentences misleads a general sniffer."""

    def regularity(separator: str) -> tuple[float, bool]:
        rows = filter(None, csv.reader(io.StringIO(head, newline=""), delimiter=separator))
        widths = [len(row) for row in islice(rows, HEAD_ROWS)] or [1]
        commonest = max((widths.count(width) for width in widths if width > 1), default=0)
        return commonest / len(widths), widths[0] > 1

    scores = {separator: regularity(separator) for separator in "\t,;|"}
    likely = [separator for separator, (share, in_header) in scores.items() if in_header or share > 0.5]
    return max(likely, key=scores.__getitem__, default=_ONE_COLUMN)


def _read_text(path: PathLike, name: str, encoding: str | None, notes: list[str]) -> str:
    text, used = decode(read_bytes(path), name, encoding)
    if encoding is None and not codecs.lookup(used).name.startswith("utf") and not text.isascii():
        notes.append(f"Read {name} as {used}. If its letters look wrong, name another with --encoding.")
    return text.removeprefix("\ufeff").replace("\0", "")


def _read_folder(folder: Path, encoding: str | None) -> Corpus:
    found = sorted(path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    visible = [path.as_posix() for path in found if not any(part.startswith(".") for part in path.parts)]
    names = [name for name in visible if format_suffix(name) not in _NOT_TEXT]
    skipped = sorted(set(visible) - set(names))
    if not names:
        hint = f" Save the text of {listing(skipped)} as .txt." if skipped else ""
        raise ValueError(f"The folder {folder} has no plain text files.{hint}")
    texts, notes, size = [], list[str](), 0
    for name in names:
        texts.append(_read_text(folder / name, name, encoding, notes))
        size += len(texts[-1])
        limits.check_bytes(str(folder), size)
    if len(notes) > 1:
        notes[1:] = [f"The same goes for {counted(len(notes) - 1, 'other file')}."]
    if skipped:
        notes.append(f"Left out {counted(len(skipped), 'file')} with no plain text: {listing(skipped)}.")
    files = pd.Index(map(_storable, names), name="file")
    return Corpus(texts, Table(pd.DataFrame({"file": files}, files), folder.resolve().name, notes))


def _json_frame(text: str, name: str) -> pd.DataFrame:
    """One row for each JSON value in `text`, or for each item if there is just one list."""
    decoder, gap = json.JSONDecoder(parse_float=str, parse_int=str, strict=False), re.compile(r"\s*")
    values, at = [], len(text) - len(text.lstrip())
    try:
        while at < len(text):
            value, at = decoder.raw_decode(text, at)
            values.append(value)
            at = gap.match(text, at).end()  # type: ignore[union-attr]
    except (json.JSONDecodeError, RecursionError) as error:
        raise ValueError(f"{name} is not valid JSON: {error}. Mend or remove that record.") from error
    if len(values) == 1 and isinstance(values[0], list):
        values = values[0]
    records = [value if isinstance(value, dict) else {"text": value} for value in values]
    keys = list(dict.fromkeys(key for record in records for key in record))
    limits.check_shape(name, len(records), len(keys))
    if not keys:
        raise ValueError(f"{name} has no documents.")
    cells = [[_cell(record.get(key)) for key in keys] for record in records]
    numbers = pd.RangeIndex(1, len(cells) + 1, name="record")
    return pd.DataFrame(cells, numbers, distinct_names(list(map(_storable, keys))))


def _cell(value: Any) -> str:
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        value = " ".join(value)
    if value is None or isinstance(value, str):
        return _storable(value or "")
    return _storable(json.dumps(value, ensure_ascii=False))


def _storable(text: str) -> str:
    """Without lone surrogates, such as half an emoji in a shortened post, which UTF-8 cannot hold."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def _from_column(table: Table, wanted: str | None) -> Corpus:
    def texts_of(name: str) -> pd.Series:
        return table.frame[name].astype("string").fillna("")

    name = table.find("text") if wanted is None else table.column(wanted)
    if name is None:
        name = max(table.frame.columns, key=lambda name: _wordiness(texts_of(name)))
        if table.frame.shape[1] > 1:
            table.notes.append(f"Took the text from {name!r}, the wordiest column; --column names another.")
    return Corpus(texts_of(name).tolist(), table)


def _wordiness(texts: pd.Series) -> tuple[int, int]:
    return texts.str.count(_WORDINESS).sum(), texts.str.len().sum()
