"""A folder of Parquet files as pieces that are read one at a time, and a new folder that appears whole."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from m3.io._arrays import from_arrow
from m3.io.files import draft_name
from m3.io.table import Table, distinct_names

# Preparing a piece takes about six times its size. A row group is never split, so it may be larger.
_PIECE_CELLS = 2**23


@dataclass
class Piece:
    """Some row groups of the file `name`, from its row `first_row` on. `schema` is the whole folder's."""

    name: str
    fragment: Any
    schema: pa.Schema
    first_row: int
    n_rows: int

    def read(self) -> pa.Table:
        """The cells, with a column for each ``key=value`` among the names of the file's folders."""
        with _blaming(self.name):
            return self.fragment.to_table(schema=self.schema, use_threads=False)

    def as_table(self, cells: pa.Table) -> Table:
        """Cells that were read, with the rows numbered as in the file."""
        table = from_arrow(cells, self.name)
        table.frame.index += self.first_row
        return table


@contextmanager
def _blaming(name: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"{name} cannot be read as Parquet ({error}).") from error


def _in_natural_order(fragment: Any) -> list[Any]:
    """So that part-10 comes after part-9."""
    return [int(run) if at % 2 else run for at, run in enumerate(re.split(r"([0-9]+)", fragment.path))]


def find_pieces(path: Path) -> list[Piece]:
    """The rows of a Parquet file, or of all under a folder whose names do not start with ``.`` or ``_``."""
    root = path.resolve(strict=True)
    with _blaming(str(path)):
        dataset = ds.dataset(root, format="parquet", partitioning="hive")
        files = sorted(dataset.get_fragments(), key=_in_natural_order)
        schemas = [dataset.schema, *(file.physical_schema for file in files)]
        schema = pa.unify_schemas(schemas, promote_options="permissive").remove_metadata()
    pieces = []
    for file in files:
        name, first_row = os.path.relpath(file.path, root.parent), 0
        sizes = np.array([group.num_rows for group in file.row_groups], np.int64)
        turns = (np.cumsum(sizes) - sizes // 2) * len(schema) // _PIECE_CELLS
        for turn in np.unique(turns[sizes > 0]):
            groups = np.flatnonzero(turns == turn)
            fragment = file.subset(row_group_ids=groups.tolist())
            pieces.append(Piece(name, fragment, schema, first_row, int(sizes[groups].sum())))
            first_row += pieces[-1].n_rows
    if not pieces:
        raise ValueError(f"{path} holds no Parquet file with rows in it.")
    return pieces


def write_piece(cells: pa.Table, columns: dict[str, Any], path: Path) -> None:
    """Write cells with further `columns`. One whose name is taken gets another, so that no input is lost."""
    names = distinct_names([*cells.column_names, *columns])[cells.num_columns :]
    for name, values in zip(names, columns.values(), strict=True):
        cells = cells.append_column(name, pa.array(values))
    # Measurements hardly repeat, and the attempt at a dictionary would take most of the time.
    repeating = [field.name for field in cells.schema if not pa.types.is_floating(field.type)]
    pq.write_table(cells, path, use_dictionary=repeating)


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """Yield a hidden folder, which gets the name `path` only if the block succeeds."""
    target = path.resolve()
    draft = target.with_name(draft_name(target))
    draft.mkdir()
    try:
        yield draft
        draft.rename(target)
    except BaseException:
        # Writers that are still at work must not find the folder while it is emptied.
        shutil.rmtree(draft.rename(f"{draft}-failed"))
        raise
