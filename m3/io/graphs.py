"""Graphs from edge lists, GraphML and Matrix Market files."""

import io
import re
from dataclasses import replace
from typing import NamedTuple
from xml.etree.ElementTree import ParseError

import numpy as np
import pandas as pd
import scipy.io
import scipy.sparse as sp

from m3._core.checks import Array
from m3.io import limits
from m3.io._delimited import read_delimited
from m3.io._layout import HEAD_ROWS
from m3.io._numbers import looks_numeric, read_numbers
from m3.io.files import PathLike, decode, display_name, format_suffix, read_bytes
from m3.io.table import Table, counted, folded, listing, tidy

GRAPH_SUFFIXES = (".edges", ".edgelist", ".graphml", ".mtx")
_END_NAMES = [("source", "target"), ("from", "to"), ("src", "dst"), ("node1", "node2"), ("node_1", "node_2")]
_WEIGHT_NAMES = {"weight", "weights", "value", "count"}
_COMMENT = r"(?m)^[#%]([^\w\r\n][^\r\n]*)?(?=[\r\n]|$)"  # but not a #hashtag


class NamedGraph(NamedTuple):
    """Symmetric `weights`, the `nodes`' names in the order of its rows, and what the reader decided."""

    weights: sp.csr_array
    nodes: Array
    notes: list[str]


def read_graph(path: PathLike, *, encoding: str | None = None) -> NamedGraph:
    """Read GraphML, Matrix Market, or else an edge list: two nodes and maybe a weight on each line.

    Directions are dropped. Where a pair is given in both directions, the larger weight counts.

    Examples
    --------
    >>> path = getfixture("tmp_path") / "friends.edges"
    >>> _ = path.write_text("ann bob 2\\nbob cy 1\\n")
    >>> graph = read_graph(path)
    >>> graph.nodes.tolist(), graph.weights.toarray()[1].tolist()
    (['ann', 'bob', 'cy'], [2.0, 0.0, 1.0])
    """
    data, name, suffix = read_bytes(path), display_name(path), format_suffix(path)
    if suffix == ".graphml" or b"<graphml" in data[:1000]:
        weights, nodes, notes = _graphml(data, name)
    elif suffix == ".mtx" or data.startswith(b"%%MatrixMarket"):
        weights, nodes, notes = _matrix_market(decode(data, name, encoding)[0], name)
    else:
        weights, nodes, notes = _edge_list(decode(data, name, encoding)[0], name)
    bad = ~(np.isfinite(weights.data) & (weights.data >= 0))
    if bad.any():
        raise ValueError(
            f"{name} has the weight {weights.data[bad][0]}. Weights must be finite and not negative."
        )
    return NamedGraph(sp.csr_array(weights.maximum(weights.T)), nodes, notes)


def _graphml(data: bytes, name: str) -> NamedGraph:
    import networkx as nx

    try:
        graph = nx.read_graphml(io.BytesIO(data))
        weights = nx.to_scipy_sparse_array(graph, dtype=np.float64)
    except (ParseError, nx.NetworkXException, ValueError, LookupError) as error:
        raise ValueError(f"Cannot read {name} as GraphML: {error}.") from error
    return NamedGraph(weights, np.array(list(graph), dtype=object), [])


def _matrix_market(text: str, name: str) -> NamedGraph:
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
    return NamedGraph(weights, np.arange(1, n_rows + 1), [])


def _edge_list(text: str, name: str) -> NamedGraph:
    table = _edge_table(re.sub(_COMMENT, "", text), name)
    ends = pd.concat([table.frame.iloc[:, 0], table.frame.iloc[:, 1]]).str.strip()
    if (ends == "").any():
        raise ValueError(f"Row {ends.index[ends == ''][0]} of {name} lacks a node. An edge has two.")
    codes, names = ends.factorize()
    nodes = np.array([tidy(node) for node in names], dtype=object)
    numbered = all(re.fullmatch(r"0|[1-9]\d{0,17}", node) for node in nodes)
    nodes, ranks = np.unique(nodes.astype(np.int64) if numbered else nodes, return_inverse=True)
    if not numbered and len(alike := nodes[pd.Series(map(folded, nodes)).duplicated(keep=False)]):
        table.notes.append(f"The nodes {listing(alike.tolist())} are kept apart, alike as they are.")
    weights = sp.coo_array((_edge_weights(table), ranks[codes].reshape(2, -1)), shape=(len(nodes),) * 2)
    return NamedGraph(weights.tocsr(), nodes, table.notes)


def _edge_table(text: str, name: str) -> Table:
    """The columns of the two ends, and of the weights if there are any: by name, or else by position."""
    lines = [set(re.findall(r"\w+", line.lower())) for line in text[:10_000].splitlines()[:HEAD_ROWS]]
    found = ((row, pair) for row, words in enumerate(lines, 1) for pair in _END_NAMES if words >= set(pair))
    header_row, pair = next(found, (0, ()))
    table = read_delimited(
        text.encode(), name, encoding="utf-8", separator=None, header_row=header_row, decimal=None
    )
    frame = table.frame
    if header_row:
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
    elif _starts_with_header(frame):
        table.notes.append(f"Took row {frame.index[0]} for a header.")
        frame = frame.iloc[1:]
    if frame.empty:
        raise ValueError(f"{name} has no edges.")
    return replace(table, frame=frame)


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
