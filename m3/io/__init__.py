"""Tables and graphs from files, their preparation for an estimator, and model files."""

from m3.io.files import read_bytes, read_text, replacing
from m3.io.reading import read_table
from m3.io.table import Table
from m3.io.writing import write_table

__all__ = ["Table", "read_bytes", "read_table", "read_text", "replacing", "write_table"]
