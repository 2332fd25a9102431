"""From a file in any of the formats to a `Table`."""

from m3.io._arrays import read_npy, read_npz, read_parquet
from m3.io._delimited import read_delimited
from m3.io._workbook import read_workbook
from m3.io.files import PathLike, decode, display_name, format_suffix, read_bytes
from m3.io.table import Table

_OTHER_FORMATS = {
    *(".xls", ".xlsb", ".ods", ".numbers", ".json", ".jsonl"),
    *(".zip", ".bz2", ".xz", ".pdf", ".m3"),
}


def read_table(
    path: PathLike,
    *,
    encoding: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    header_row: int | None = None,
    sheet: str | None = None,
    day_first: bool | None = None,
) -> Table:
    """Read a CSV, TSV, xlsx, Parquet, npy or npz file, gzipped or not; ``-`` is standard input.

    Parameters
    ----------
    path : str or path
    encoding, separator : str, optional
        Of a text file. Found from the file by default.
    decimal : {".", ","}, optional
        The decimal mark, for a table whose cells do not show it.
    header_row : int, optional
        The row with the column names, from 1; 0 if there is none. Found from the file by default.
    sheet : str, optional
        The sheet of a workbook. By default the first that holds more than a few notes.
    day_first : bool, optional
        Whether 01/02/2024 is in February, for a column whose dates do not show it.

    Examples
    --------
    >>> path = getfixture("tmp_path") / "prices.csv"
    >>> _ = path.write_text("Price list\\n\\nitem;price\\ntea;2,50\\nbun;1,20\\n")
    >>> table = read_table(path)
    >>> list(table.frame.columns), table.decimal
    (['item', 'price'], ',')
    """
    name, suffix = display_name(path), format_suffix(path)
    if suffix in _OTHER_FORMATS:
        raise ValueError(f"{name}: {suffix} files are not read as tables. Save it as CSV, xlsx or Parquet.")
    data = read_bytes(path)
    is_zip = data.startswith(b"PK\x03\x04")
    if suffix == ".parquet" or data[:4] == data[-4:] == b"PAR1":
        table = read_parquet(data, name)
    elif suffix == ".npy" or data.startswith(b"\x93NUMPY"):
        table = read_npy(data, name)
    elif suffix == ".npz" or (is_zip and b".npy" in data[:200]):
        table = read_npz(data, name)
    elif suffix in (".xlsx", ".xlsm") or is_zip:
        table = read_workbook(data, name, sheet=sheet, header_row=header_row, decimal=decimal)
    else:
        notes: list[str] = []
        text = decode(data, name, encoding, notes)
        del data  # the file's size again, in memory
        table = read_delimited(text, name, notes, separator=separator, header_row=header_row, decimal=decimal)
    if table.frame.empty:
        raise ValueError(f"{name} has no rows of data.")
    table.decimal, table.day_first = decimal or table.decimal, day_first
    return table
