"""A table as it was saved, with what is needed to read its cells and to speak about them."""

import difflib
import unicodedata
from collections import Counter
from dataclasses import dataclass, field

import pandas as pd

_NAMES_LISTED = 12


@dataclass
class Table:
    """Named columns of cells.

    Attributes
    ----------
    frame : DataFrame
        Cells of text files and workbooks are strings, exactly as saved. The index holds the row numbers
        that a spreadsheet would show.
    name : str
        What messages call the table.
    notes : list of str
        What the reader decided or left out.
    separator : str
        The separator of a text file; written tables keep it.
    decimal : {".", ",", None}
        The decimal mark, if it was given or some cell shows it.
    day_first : bool or None
        Whether 01/02/2024 is in February, if that was given.
    """

    frame: pd.DataFrame
    name: str = "the table"
    notes: list[str] = field(default_factory=list)
    separator: str = ","
    decimal: str | None = None
    day_first: bool | None = None

    def find(self, wanted: str) -> str | None:
        """The column called `wanted`, or else the only one that differs from it in case and spaces alone."""
        if wanted in self.frame.columns:
            return wanted
        alike = [name for name in self.frame.columns if folded(name) == folded(wanted)]
        return alike[0] if len(alike) == 1 else None

    def column(self, wanted: str) -> str:
        """As `find`, but a missing column is an error."""
        found = self.find(wanted)
        if found is None:
            names = list(self.frame.columns)
            close = difflib.get_close_matches(wanted, names, n=1, cutoff=0.8)
            hint = f"Did you mean {close[0]!r}?" if close else f"Its columns are {listing(names)}."
            raise ValueError(f"There is no column {wanted!r} in {self.name}. {hint}")
        return found


def as_table(table: Table | pd.DataFrame) -> Table:
    """A data frame as a `Table`, its column names turned into strings."""
    if isinstance(table, Table):
        return table
    if not isinstance(table, pd.DataFrame):
        raise ValueError(f"Columns are matched by name, so give a data frame, not {type(table).__name__}.")
    return Table(table.set_axis(distinct_names(list(table.columns)), axis=1))


def tidy(text: str) -> str:
    """`text` without stray spaces, and with one spelling of each accent."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def folded(text: str) -> str:
    """What is left of `text` when case, letter width and a final full stop do not count."""
    return unicodedata.normalize("NFKC", tidy(text)).casefold().removesuffix(".")


def distinct_names(header: list[object]) -> list[str]:
    """Column names: a blank one becomes ``column 3``, a repeated one ``size (2)``."""
    names: dict[str, None] = {}
    copies: Counter[str] = Counter()
    for position, cell in enumerate(header, 1):
        name = stem = tidy(str(cell)) or f"column {position}"
        while name in names:
            copies[stem] += 1
            name = f"{stem} ({copies[stem] + 1})"
        names[name] = None
    return list(names)


def listing(items: list[str]) -> str:
    """The first few of `items`, quoted, for a message."""
    more = f" and {len(items) - _NAMES_LISTED:,} more" if len(items) > _NAMES_LISTED else ""
    return ", ".join(map(repr, items[:_NAMES_LISTED])) + more


def counted(count: int, noun: str) -> str:
    """``1 row``, ``1,200 rows``."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
