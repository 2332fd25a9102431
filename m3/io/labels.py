"""The column of classes."""

import re
from typing import NamedTuple

import numpy as np

from m3._core.checks import Array
from m3.io import limits
from m3.io._categories import match_words, merge_spellings, read_words
from m3.io.table import Table

_INTEGER = re.compile(r"0|-?[1-9]\d{0,17}")
# With more classes than this, most of them holding one row, the column is a measurement or a name.
_FEW_CLASSES = 20


class Labels(NamedTuple):
    """The sorted `classes`, and each row's position among them: -1 for a row with no label."""

    classes: Array
    codes: Array


def read_labels(table: Table, column: str, known: Array | None = None) -> Labels:
    """The classes in a column: integers if all of them are, else strings.

    Labels that match one of the `known` classes but for letter case take its spelling.

    Examples
    --------
    >>> import pandas as pd
    >>> read_labels(Table(pd.DataFrame({"kind": ["cat", "dog", "", "Cat ", "cat"]})), "kind").codes
    array([ 0,  1, -1,  0,  0])
    """
    found = read_words(table.frame[table.column(column)])
    _check_classes(len(found.words), int((found.codes >= 0).sum()), column, table.name, known is None)
    if known is None:
        found = merge_spellings(found, column, table.notes)
    else:
        names = list(map(str, known))
        matches = match_words(found.words, names)
        found = found.renamed(
            [names[i] if i >= 0 else word for i, word in zip(matches, found.words, strict=True)]
        )
    if not all(map(_INTEGER.fullmatch, found.words)):
        return Labels(np.array(found.words, dtype=object), found.codes)
    classes, ranks = np.unique(np.array(list(map(int, found.words)), np.int64), return_inverse=True)
    return Labels(classes, np.append(ranks, -1)[found.codes])


def _check_classes(n_classes: int, n_rows: int, column: str, table: str, training: bool) -> None:
    if training and n_rows == 0:
        raise ValueError(f"Column {column!r} of {table} is empty. Choose another column of classes.")
    if n_classes > limits.MAX_CLASSES or (training and n_classes > max(_FEW_CLASSES, 0.7 * n_rows)):
        raise ValueError(
            f"Column {column!r} has {n_classes:,} different values in {n_rows:,} rows, so it does not "
            f"look like classes (of which there can be {limits.MAX_CLASSES:,}). "
            "Choose another column, or bin its values."
        )
