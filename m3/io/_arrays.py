"""Formats whose cells have types: Parquet, npy and npz."""

import io
import math
import tokenize
import zipfile
import zlib

import numpy as np
import pandas as pd
import pyarrow as pa

from m3._core.checks import Array
from m3.io import limits
from m3.io.table import Table, distinct_names, listing

# What pandas and Dask call an index that has no name.
_INDEX_COLUMNS = {"__index_level_0__": "index", "__null_dask_index__": "index"}


def read_parquet(data: bytes, name: str) -> Table:
    """The table in the bytes of a Parquet file. An index that names the rows becomes a column."""
    import pyarrow.parquet

    try:
        file = pyarrow.parquet.ParquetFile(pa.BufferReader(data))
        about = file.metadata
        limits.check_shape(name, about.num_rows, about.num_columns)
        limits.check_bytes(name, sum(about.row_group(i).total_byte_size for i in range(about.num_row_groups)))
        return from_arrow(file.read(), name)
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"{name} is damaged, or is not a Parquet file ({error}).") from error


def from_arrow(cells: pa.Table, name: str) -> Table:
    """Arrow's cells as a table."""
    frame = cells.to_pandas(
        ignore_metadata=True, date_as_object=False, types_mapper=_keep_integers, split_blocks=True
    )
    return _numbered(frame.rename(columns=_INDEX_COLUMNS), name)


def _keep_integers(kind: pa.DataType) -> pd.ArrowDtype | None:
    """NumPy would turn long ids with a gap among them into rounded floats."""
    return pd.ArrowDtype(kind) if pa.types.is_integer(kind) else None


def read_npy(data: bytes, name: str) -> Table:
    """The array in the bytes of an npy file, its columns called ``column 1`` and so on."""
    return _numbered(_as_frame(read_array(data, name), name), name)


def read_npz(data: bytes, name: str) -> Table:
    """An npz file's one matrix, and each of its vectors that has an entry a row as a further column."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            limits.check_bytes(name, sum(part.file_size for part in archive.infolist()))
            arrays = {
                part.removesuffix(".npy"): read_array(archive.read(part), name) for part in archive.namelist()
            }
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise ValueError(f"{name} is damaged, or is not an npz file ({error}).") from error
    matrices = [key for key, array in arrays.items() if array.ndim > 1]
    if "X" not in matrices and len(matrices) != 1:
        raise ValueError(f"{name} holds {listing(list(arrays))}. Save one dense matrix, or call the rows X.")
    frame = _as_frame(arrays["X" if "X" in matrices else matrices[0]], name)
    vectors = {key: array for key, array in arrays.items() if array.shape == (len(frame),)}
    return _numbered(pd.concat([frame, pd.DataFrame(vectors, index=frame.index)], axis=1), name)


def read_array(data: bytes, name: str) -> Array:
    """The array in the bytes of an npy file, whose claimed size is checked before memory is taken."""
    formats, file = np.lib.format, io.BytesIO(data)
    try:
        read_header = (
            formats.read_array_header_1_0
            if formats.read_magic(file) == (1, 0)
            else formats.read_array_header_2_0
        )
        shape, by_columns, dtype = read_header(file)
    except (ValueError, tokenize.TokenError) as error:
        raise ValueError(f"{name} is damaged, or is not a NumPy file ({error}).") from error
    if dtype.hasobject:
        raise ValueError(f"{name} holds pickled objects, which could run code. Save numbers or strings.")
    if math.prod(shape) * dtype.itemsize > len(data) - file.tell():
        raise ValueError(f"{name} is cut short. Get a fresh copy.")
    return np.ndarray(shape, dtype, data, file.tell(), order="F" if by_columns else "C").copy("K")


def _as_frame(array: Array, name: str) -> pd.DataFrame:
    limits.check_shape(name, math.prod(array.shape[:1]), math.prod(array.shape[1:]))
    array = np.atleast_1d(array).astype(array.dtype.newbyteorder("="), copy=False)
    if array.dtype.names:
        return pd.DataFrame(array)
    rows = array.reshape(len(array), math.prod(array.shape[1:]))  # a stack of images is a row an image
    return pd.DataFrame(rows, columns=distinct_names([""] * rows.shape[1]))


def _numbered(frame: pd.DataFrame, name: str) -> Table:
    frame = frame.set_axis(distinct_names(list(frame.columns)), axis=1)
    return Table(frame.set_axis(pd.RangeIndex(1, len(frame) + 1)), name)
