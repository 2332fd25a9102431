"""A Parquet folder on Dask's workers: a sample of it, its rows as numbers, and a model's answers for it."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from m3._core.checks import Array
from m3._core.progress import stage
from m3._core.threads import threads
from m3.cli._frame import tell
from m3.cli._source import Source
from m3.distributed import connect  # before Dask, since it says how to install that
from m3.distributed._cluster import send_once
from m3.io import Preparation, Table, TableModel, read_labels
from m3.io._arrays import from_arrow
from m3.io._columns import ROW_IDS, NumberColumn, recognise
from m3.io.folders import Piece, find_pieces, write_piece
from m3.io.limits import MAX_CLASSES
from m3.io.table import counted

# isort: split
import dask
import dask.array as da
from distributed import KilledWorker

# The kinds of the columns, their scales and the clusters' traits come from a sample of this size.
_SAMPLE_ROWS, _SAMPLE_CELLS = 100_000, 2**23
_HEAD_ROWS = 1000
_MOST_NOTES = 10
#: Settings for new workers that hold a piece at a time. They have nothing to spill but the model, and would
#: never wake from a pause.
STREAMING = {"distributed.worker.memory.spill": False, "distributed.worker.memory.pause": False}


@contextmanager
def on_cluster(scheduler: str | None) -> Iterator[None]:
    """Do the enclosed work on the cluster at an address, or on a new one on this machine."""
    try:
        with dask.config.set(STREAMING), connect(scheduler):
            yield
    except KilledWorker as error:
        raise MemoryError(
            "Workers kept dying at one task. Give them more memory, or save the files in smaller row groups."
        ) from error


class Tally(NamedTuple):
    """The rows of each (known class or None, answer), and what was noticed on the way."""

    counts: Counter[tuple[Any, Any]]
    notes: list[str]


@dataclass
class Folder:
    """The Parquet files under `path`, to be read as `source` says."""

    path: Path
    source: Source

    def __post_init__(self) -> None:
        self.pieces = find_pieces(self.path)
        self.first_rows = np.cumsum([0, *(piece.n_rows for piece in self.pieces)])
        self.n_rows = int(self.first_rows[-1])
        self.header = from_arrow(self.pieces[0].schema.empty_table(), self.path.resolve().name)

    def _each(self, work: Callable[..., Any], job: Any) -> list[Any]:
        """Lazily, ``work(number, piece, job)`` for each piece."""
        sent, task = send_once(job), dask.delayed(work, pure=False)
        return [task(number, piece, sent) for number, piece in enumerate(self.pieces)]

    def sample(self, target: str | None = None) -> Table:
        """Random rows from all over the folder, and one of each value of the column `target`."""
        size = min(_SAMPLE_ROWS, _SAMPLE_CELLS // len(self.header.frame.columns))
        position = None if target is None else self.header.frame.columns.get_loc(target)
        with stage("sampling the files"):
            parts = dask.compute(*self._each(_sample, (size / self.n_rows, position)))
        return _as_told(from_arrow(pa.concat_tables(parts), f"a sample of {self.header.name}"), self.source)

    def prepare(
        self, sample: Table, target: str | None, to_cluster: bool = False
    ) -> tuple[Preparation, Array]:
        """The preparation that a `sample` suggests, and the sample's rows."""
        # A column that counts the rows is plain only where none is left out.
        first, source = self.pieces[0], self.source
        head = first.as_table(dask.delayed(_head)(first).compute())
        ids = [name for name in head.frame if name != target and _counts_rows(head, name, source)]
        files = counted(len({piece.name for piece in self.pieces}), "file")
        tell(f"Found {counted(self.n_rows, 'row')} in {files}.")
        preparation, rows = replace(source, ignore=(*source.ignore, *ids)).prepare(sample, target, to_cluster)
        preparation.unused.update(dict.fromkeys(ids, ROW_IDS))
        return preparation, rows

    def arrays(self, preparation: Preparation, classes: Array | None = None) -> tuple[da.Array, da.Array]:
        """The prepared rows, and their positions among `classes`: -1 for a row without a label."""
        pairs = list(zip(self._each(_lessons, (self.source, preparation, classes)), self.pieces, strict=True))
        width = len(preparation.feature_names)
        rows = [da.from_delayed(read[0], (piece.n_rows, width), preparation.dtype) for read, piece in pairs]
        codes = [da.from_delayed(read[1], (piece.n_rows,), np.intp) for read, piece in pairs]
        return da.concatenate(rows), da.concatenate(codes)

    def answer(self, job: "Answering") -> Tally:
        """Apply a model to every row."""
        with stage("mapping every row"):
            parts = dask.compute(*self._each(_answer, (self.source, self.first_rows, job)))
        notes = [note for part in parts for note in part.notes]
        more = [f"{len(notes) - _MOST_NOTES:,} more remarks are left out."] * (len(notes) > _MOST_NOTES)
        return Tally(sum((part.counts for part in parts), Counter()), notes[:_MOST_NOTES] + more)


@dataclass
class Answering:
    """`columns` gives a model's new columns for prepared rows; the first is counted, unless it is a measure.

    They are written under `draft`, if any. The rows numbered in the index of `overrides` get those answers.
    """

    model: TableModel
    columns: Callable[[TableModel, Array], dict[str, Any]]
    draft: Path | None
    overrides: pd.Series | None = None


def _head(piece: Piece) -> pa.Table:
    return piece.read().take(np.arange(min(piece.n_rows, _HEAD_ROWS)))


def _as_told(table: Table, source: Source) -> Table:
    return replace(table, decimal=source.decimal, day_first=source.day_first)


def _counts_rows(head: Table, name: str, source: Source) -> bool:
    cells, chosen = head.frame[name], map(head.column, [*source.use, *source.categorical])
    is_whole = pd.api.types.is_integer_dtype(cells) and name not in chosen
    return is_whole and recognise(head, name, use=False, categorical=False) == ROW_IDS


def _sample(number: int, piece: Piece, job: tuple[float, int | None]) -> pa.Table:
    (share, target), cells = job, piece.read()
    kept = np.random.default_rng(number).random(piece.n_rows) < share
    if target is not None:
        is_repeat = cells.column(target).to_pandas().duplicated().to_numpy()
        kept[np.flatnonzero(~is_repeat)[: MAX_CLASSES + 1]] = True
    return cells.filter(kept)


def _prepared(piece: Piece, cells: pa.Table, source: Source, preparation: Preparation) -> tuple[Table, Array]:
    table = _as_told(piece.as_table(cells), source)
    # In so many rows a count of filled cells would go unread, and a file that lacks a column unnoticed.
    for name in (
        table.find(column.name) for column in preparation.columns if isinstance(column, NumberColumn)
    ):
        if name is not None and table.frame[name].hasnans:
            row = table.frame[name].isna().idxmax()
            raise ValueError(
                f"Column {name!r} of {piece.name} is NaN or empty in row {row:,}. "
                "Fill it in, or leave the row or the column out."
            )
    return table, preparation.transform(table)


def _lessons(_: int, piece: Piece, job: tuple[Source, Preparation, Array | None]) -> tuple[Array, Any]:
    source, preparation, classes = job
    with threads(1):
        table, rows = _prepared(piece, piece.read(), source, preparation)
    if classes is None:
        return rows, None
    labels = read_labels(table, str(preparation.target), classes)
    positions = pd.Index(map(str, classes)).get_indexer(list(map(str, labels.classes)))
    return rows, np.append(positions, -1)[labels.codes]


def _answer(number: int, piece: Piece, task: tuple[Source, Array, Answering]) -> Tally:
    (source, first_rows, job), cells = task, piece.read()
    with threads(1):
        table, rows = _prepared(piece, cells, source, job.model.preparation)
        columns = job.columns(job.model, rows)
    answers = next(iter(columns.values()))
    if job.overrides is not None:
        own = job.overrides.loc[first_rows[number] : first_rows[number + 1] - 1]
        answers[own.index - first_rows[number]] = own.to_numpy()
    if job.draft is not None:
        write_piece(cells, columns, job.draft / f"part-{number:0{len(str(len(first_rows)))}}.parquet")
        for name in set(columns).intersection(cells.column_names if number == 0 else ()):
            table.notes.append(f"There is a column {name!r} already, so the new one has a number added.")
    counts = Counter() if answers.dtype.kind == "f" else _count(table, job.model, answers)
    return Tally(counts, [f"In {piece.name}: {note}" for note in table.notes])


def _count(table: Table, model: TableModel, answers: Array) -> Counter[tuple[Any, Any]]:
    truths: list[str | None] = [None]
    target, codes = model.preparation.target, np.zeros(len(answers), np.intp)
    if target is not None and table.find(target) is not None:
        labels = read_labels(table, target, np.array([]) if model.classes is None else model.classes)
        truths, codes = [None, *map(str, labels.classes)], labels.codes + 1
    counts = pd.DataFrame({"truth": codes, "answer": answers}).value_counts()
    return Counter({(truths[code], answer): count for (code, answer), count in counts.items()})
