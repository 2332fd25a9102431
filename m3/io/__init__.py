"""Tables and graphs from files, their preparation for an estimator, and model files."""

from m3.io.files import read_bytes, read_text, replacing
from m3.io.graphs import NamedGraph, read_graph
from m3.io.labels import Labels, read_labels
from m3.io.models import load, save
from m3.io.preparation import Preparation, prepare
from m3.io.reading import read_table
from m3.io.table import Table
from m3.io.table_model import TableModel
from m3.io.writing import write_table

__all__ = [
    "Labels",
    "NamedGraph",
    "Preparation",
    "Table",
    "TableModel",
    "load",
    "prepare",
    "read_bytes",
    "read_graph",
    "read_labels",
    "read_table",
    "read_text",
    "replacing",
    "save",
    "write_table",
]
