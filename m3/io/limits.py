"""The largest inputs that are read. Each is far above what the methods are used on in one process."""

MAX_BYTES = 4 * 2**30  # of one file, unpacked; reading text takes about four times its size
MAX_COLUMNS = 100_000
MAX_CELLS = 10**9  # 8 GB as float64
MAX_WORKBOOK_BYTES = 2**30  # unpacked; about 30 million cells, which take minutes to read
MAX_SHEET_CELLS = 50_000_000  # a workbook's cells are Python objects while they are read
MAX_NODES = 100_000_000
MAX_CLASSES = 2_000  # the classifier holds several arrays of rows x classes
GZIP_RATIO = 1032  # the most that gzip can compress


def check_bytes(name: str, size: int, max_bytes: int | None = None) -> None:
    """Refuse a file of too many bytes."""
    max_bytes = max_bytes or MAX_BYTES
    if size > max_bytes:
        raise ValueError(f"{name} holds more than the limit of {max_bytes / 2**30:g} GiB. Use a part of it.")


def check_shape(name: str, n_rows: int, n_columns: int, max_cells: int | None = None) -> None:
    """Refuse a table of too many columns or cells."""
    max_cells = max_cells or MAX_CELLS
    if n_columns > MAX_COLUMNS:
        raise ValueError(f"{name} has {n_columns:,} columns; the limit is {MAX_COLUMNS:,}. Use fewer.")
    if n_rows * n_columns > max_cells:
        raise ValueError(
            f"{name} has at least {n_rows:,} rows of {n_columns:,} columns; "
            f"the limit is {max_cells:,} cells. Use fewer rows or columns."
        )
