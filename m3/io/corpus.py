"""A collection of documents from a folder, a text file, JSON Lines or a table's column."""

import json
import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from m3.io import limits
from m3.io._numbers import looks_numeric
from m3.io.files import PathLike, decode, display_name, format_suffix, read_bytes
from m3.io.reading import read_table
from m3.io.table import Table, counted, distinct_names, folded, listing

_DELIMITED = {".csv", ".tsv", ".tab"}
_TABLES = _DELIMITED | {".xlsx", ".xlsm", ".parquet", ".xls", ".xlsb", ".ods", ".numbers"}
_JSON = {".jsonl", ".ndjson", ".json"}
#: What often lies among text files, and is not plain text.
_NOT_TEXT = (_TABLES - _DELIMITED) | {
    *(".pdf", ".doc", ".docx", ".odt", ".rtf", ".ppt", ".pptx", ".epub", ".zip", ".tar", ".bz2", ".xz"),
    *(".png", ".jpg", ".jpeg", ".gif", ".webp", ".mp3", ".mp4", ".wav", ".db", ".ini", ".pyc", ".m3"),
}
_TITLE_ROWS = 10
_REMARK = re.compile(r"# |sep=")
_NAME_WORDS = 3  # a column's name has no more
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
        table = read_table(path, encoding=encoding, **table_options)
        if suffix != ".parquet" and table_options.get("header_row") is None:
            _drop_titles(table, column or "text")
        return _from_column(table, column)
    notes: list[str] = []
    text = decode(read_bytes(path), name, encoding, notes)
    if not text.strip():
        raise ValueError(f"{name} is empty.")
    if suffix in _JSON or column is not None or re.match(r'\s*\{\s*"', text):
        return _from_column(Table(_json_frame(text, name), name, notes), column)
    texts = _LINE_BREAK.split(text)
    if not texts[-1]:
        texts.pop()
    lines = pd.RangeIndex(1, len(texts) + 1, name="line")
    return Corpus(texts, Table(pd.DataFrame({"line": lines, "text": texts}, lines), name, notes))


def _drop_titles(table: Table, wanted: str) -> None:
    """Mend a table whose title was taken for its header, as happens where no column holds numbers.

    The header is then the row that says `wanted`, the first below a program's remarks, or a short one below
    the only gap.
    """
    if table.find(wanted) is not None:
        return
    frame, first = table.frame, table.frame.columns[0]
    below_gaps = frame.index[np.diff(frame.index, prepend=1) > 1].tolist()
    for row, cells in frame.iloc[:-1].head(_TITLE_ROWS).iterrows():
        ends_remarks = _REMARK.match(first) and not _REMARK.match(cells.iloc[0])
        ends_title = below_gaps == [row] and max(map(len, cells)) < max(map(len, frame.columns))
        if (folded(wanted) in map(folded, cells) or ends_remarks or ends_title) and _are_names(cells, frame):
            table.notes.append(f"Skipped {counted(row - 1, 'row')} above the table, starting {first[:40]!r}.")
            table.frame = frame.loc[row + 1 :].set_axis(distinct_names(cells.tolist()), axis=1)
            return
    if frame.shape[1] == 1:
        table.notes.append(f"Took {first[:40]!r} for the header; --header-row names another row, or 0 none.")


def _are_names(cells: pd.Series, frame: pd.DataFrame) -> bool:
    return all(
        len(cell.split()) <= _NAME_WORDS and not looks_numeric(cell) and (frame[name] == cell).sum() == 1
        for name, cell in cells.items()
    )


def _read_folder(folder: Path, encoding: str | None) -> Corpus:
    found = sorted(path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    visible = [path.as_posix() for path in found if not any(part.startswith(".") for part in path.parts)]
    names = [name for name in visible if format_suffix(name) not in _NOT_TEXT]
    skipped = sorted(set(visible) - set(names))
    if not names:
        hint = f" Save the text of {listing(skipped)} as .txt." if skipped else ""
        raise ValueError(f"The folder {folder} has no plain text files.{hint}")
    limits.check_bytes(str(folder), sum((folder / name).stat().st_size for name in names))
    texts, notes, size = [], list[str](), 0
    for name in names:
        texts.append(decode(read_bytes(folder / name), name, encoding, notes))
        size += len(texts[-1])  # gzipped files grow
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
