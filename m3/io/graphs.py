"""Graphs from edge lists, GraphML and Matrix Market files."""

import io
import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple
from xml.etree.ElementTree import ParseError

import numpy as np
import pandas as pd
import scipy.sparse as sp

from m3._core.checks import Array
from m3.io import limits
from m3.io._delimited import find_header, read_delimited
from m3.io._layout import HEAD_ROWS
from m3.io._numbers import looks_numeric, read_numbers
from m3.io.files import PathLike, decode, display_name, format_suffix, read_bytes
from m3.io.table import Table, counted, folded, listing, tidy

GRAPH_SUFFIXES = (".edges", ".edgelist", ".graphml", ".mtx")
_END_NAMES = [("source", "target"), ("from", "to"), ("src", "dst"), ("node1", "node2"), ("node_1", "node_2")]
_WEIGHT_NAMES = {"weight", "weights", "value", "count"}
_COMMENT = re.compile(r"(?m)^[#%]([^\w\r\n][^\r\n]*)?(?=[\r\n]|$)")  # but not a #hashtag
# networkx ends each line of an edge list in a dictionary: {} or {'weight': 2}.
_ATTRIBUTES = re.compile(r"(?m)(?<=[ \t,;])\{(?:'[^\r\n]*)?\}(?=\r?$)")
_WEIGHT_ATTRIBUTE = re.compile(r"'weight': (?:np\.\w+\()?([^,)}]+)")


class NamedGraph(NamedTuple):
    """Symmetric `weights`, the `nodes`' names in the order of its rows, and what the reader decided."""

    weights: sp.csr_array
    nodes: Array
    notes: list[str]


def read_graph(path: PathLike, *, encoding: str | None = None, **table_options: Any) -> NamedGraph:
    """Read GraphML, Matrix Market, or else an edge list: two nodes and maybe a weight on each line.

    Directions are dropped. Where a pair is given in both directions, the larger weight counts.
    An edge list takes `read_table`'s `separator`, `header_row` and `decimal` too.

    Examples
    --------
    >>> path = getfixture("tmp_path") / "friends.edges"
    >>> _ = path.write_text("ann bob 2\\nbob cy 1\\n")
    >>> graph = read_graph(path)
    >>> graph.nodes.tolist(), graph.weights.toarray()[1].tolist()
    (['ann', 'bob', 'cy'], [2.0, 0.0, 1.0])
    """
    data, name, suffix = read_bytes(path), display_name(path), format_suffix(path)
    notes: list[str] = []
    if suffix == ".graphml" or b"<graphml" in data[:1000]:
        weights, nodes = _graphml(data, name)
    elif suffix == ".mtx" or data.startswith(b"%%MatrixMarket"):
        weights, nodes = _matrix_market(decode(data, name, encoding, notes), name)
    else:
        table = _edge_table(decode(data, name, encoding, notes), name, notes, **table_options)
        (weights, nodes), notes = _edge_list(table), table.notes
    bad = ~(np.isfinite(weights.data) & (weights.data >= 0))
    if bad.any():
        raise ValueError(
            f"{name} has the weight {weights.data[bad][0]}. Weights must be finite and not negative."
        )
    return NamedGraph(sp.csr_array(weights.maximum(weights.T)), nodes, notes)


def _graphml(data: bytes, name: str) -> tuple[sp.csr_array, Array]:
    import networkx as nx

    try:
        graph = nx.read_graphml(io.BytesIO(data))
        weights = nx.to_scipy_sparse_array(graph, dtype=np.float64)
    except (ParseError, nx.NetworkXException, ValueError, LookupError) as error:
        raise ValueError(f"Cannot read {name} as GraphML: {error}.") from error
    return weights, np.array(list(graph), dtype=object)


def _matrix_market(text: str, name: str) -> tuple[sp.csr_array, Array]:
    import scipy.io

    data = ("\n".join(filter(str.strip, text.splitlines())) + "\n").encode()
    try:
        n_rows, n_columns, n_entries, _, field, _ = scipy.io.mminfo(io.BytesIO(data))
        if n_rows != n_columns or field == "complex":
            raise ValueError(
                f"a graph is a square real matrix, and this one is {n_rows} by {n_columns}, {field}"
            )
        if n_rows > limits.MAX_NODES:
            raise ValueError(f"it has {n_rows:,} nodes, and the limit is {limits.MAX_NODES:,}")
        if n_entries > len(data):
            raise ValueError(f"it is too short for the {n_entries:,} entries that it claims")
        weights = sp.csr_array(scipy.io.mmread(io.BytesIO(data), spmatrix=False), dtype=np.float64)
    except (ValueError, OverflowError) as error:
        raise ValueError(f"Cannot read {name} as a Matrix Market graph: {str(error).rstrip('.')}.") from error
    return weights, np.arange(1, n_rows + 1)


def _edge_list(table: Table) -> tuple[sp.csr_array, Array]:
    ends = pd.concat([table.frame.iloc[:, 0], table.frame.iloc[:, 1]]).str.strip()
    if (ends == "").any():
        raise ValueError(f"Row {ends.index[ends == ''][0]} of {table.name} lacks a node. An edge has two.")
    codes, names = ends.factorize()
    nodes = np.array([tidy(node) for node in names], dtype=object)
    numbered = all(re.fullmatch(r"0|[1-9]\d{0,17}", node) for node in nodes)
    nodes, ranks = np.unique(nodes.astype(np.int64) if numbered else nodes, return_inverse=True)
    if not numbered and len(alike := nodes[pd.Series(map(folded, nodes)).duplicated(keep=False)]):
        table.notes.append(f"The nodes {listing(alike.tolist())} are kept apart, alike as they are.")
    weights = sp.coo_array((_edge_weights(table), ranks[codes].reshape(2, -1)), shape=(len(nodes),) * 2)
    return weights.tocsr(), nodes


def _edge_table(
    text: str,
    name: str,
    notes: list[str],
    separator: str | None = None,
    header_row: int | None = None,
    decimal: str | None = None,
) -> Table:
    """The columns of the two ends, and of the weights if there are any: by name, or else by position."""
    if "#" in text or "%" in text:
        text = _COMMENT.sub("", text)
    if "}" in text:
        text = _ATTRIBUTES.sub(_weight_among, text)
    may_hide_header = header_row is None and _end_names(find_header(text, name, separator)) is None
    header_row = 0 if may_hide_header else header_row
    table = read_delimited(text, name, notes, separator=separator, header_row=header_row, decimal=decimal)
    frame = table.frame
    if (pair := _end_names(frame.columns)) is not None:
        ends = list(map(table.column, pair))
        rest = frame.columns.drop(ends).tolist()
        weight = [column for column in rest if folded(column) in _WEIGHT_NAMES][:1]
        frame = frame[ends + weight]
        if unused := [column for column in rest if column not in weight]:
            table.notes.append(f"Not used: {listing(unused)}. A column of weights is called 'weight'.")
    elif frame.shape[1] not in (2, 3):
        raise ValueError(
            f"{name} has {counted(frame.shape[1], 'column')}. An edge list has two nodes and maybe a weight, "
            "or a header with 'source' and 'target'."
        )
    elif may_hide_header and _starts_with_header(frame):
        table.notes.append(f"Took row {frame.index[0]} for a header.")
        frame = frame.iloc[1:]
    elif may_hide_header and _starts_apart(frame):
        row = frame.index[0]
        table.notes.append(f"Took row {row} for an edge. If it names the columns, give --header-row {row}.")
    if frame.empty:
        raise ValueError(f"{name} has no edges.")
    return replace(table, frame=frame)


def _weight_among(attributes: re.Match[str]) -> str:
    found = _WEIGHT_ATTRIBUTE.search(attributes[0])
    return found[1] if found else "1"


def _end_names(header: Iterable[str]) -> tuple[str, str] | None:
    names = set(map(folded, header))
    return next((pair for pair in _END_NAMES if names.issuperset(pair)), None)


def _starts_apart(frame: pd.DataFrame) -> bool:
    """Whether the first row holds only words that no other row has, as a header would."""
    first = frame.iloc[:1].to_numpy().ravel().tolist()
    if len(frame) < 2 or any(map(looks_numeric, first)):
        return False
    return not any(cells.str.strip().isin(map(str.strip, first)).any() for _, cells in frame.iloc[1:].items())


def _starts_with_header(frame: pd.DataFrame) -> bool:
    return len(frame) > 1 and any(
        not looks_numeric(cells.iloc[0]) and all(map(looks_numeric, cells.iloc[1:]))
        for _, cells in frame.head(HEAD_ROWS).items()
    )


def _edge_weights(table: Table) -> Array:
    if table.frame.shape[1] == 2:
        return np.ones(len(table.frame))
    cells = table.frame.iloc[:, 2]
    values = read_numbers(cells, table.decimal).values
    if np.isnan(values).any():
        row = cells.index[np.isnan(values)][0]
        raise ValueError(f"Row {row} of {table.name} has the weight {cells[row]!r}, which is not a number.")
    return values
