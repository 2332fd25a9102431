"""Where the table lies among a file's cells: below any title, above any totals."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from m3._core.checks import Array
from m3.io._numbers import NO_NUMBER, NO_VALUE, as_strings, decimal_mark, looks_numeric, read_numbers
from m3.io.table import Table, counted, distinct_names, tidy

#: Rows that are searched for the header.
HEAD_ROWS = 60
_HEAD_COLUMNS = 40  # enough to tell a header from data
_LONG_RISE = 7  # steps
_HEADER_FILL = 0.75  # of the fullest row: a header may have gaps, a title is mostly gaps
_DECIMAL_SAMPLE = 2_000  # cells
_SUMMARY = re.compile(
    r"((grand|sub) ?)?(totals?|sum|summe|gesamt|totaal|totale|average|итого|合计|合計):?", re.I
)

Grid = Sequence[Sequence[str]]


def split_head(head: Grid, header_row: int | None) -> tuple[list[str], int, list[str]]:
    """The header's cells (none, if there is no header), the count of rows above the data, and notes."""
    if header_row is not None:
        if header_row > len(head):
            raise ValueError(
                f"--header-row is {header_row}, but the file has only {counted(len(head), 'row')}."
            )
        return (list(head[header_row - 1]) if header_row else []), header_row, []
    rows = [[cell.strip() for cell in row] for row in head]
    numeric = _numeric_columns(rows)
    top = _first_table_row(rows, numeric)
    title = [cell for row in rows[:top] for cell in row if cell]
    notes = [f"Skipped {counted(top, 'row')} above the table, starting {title[0][:40]!r}."] if title else []
    if _is_header(rows[top], rows[top + 1 :], numeric):
        if numeric and not _has_words(rows[top], numeric):
            notes.append(f"Took the numbers in row {top + 1} for column names; --header-row 0 overrules.")
        has_units = top + 2 < len(rows) and _is_units_row(rows[top + 1], numeric)
        notes += [f"Skipped row {top + 2}, which has no numbers and looks like units."] * has_units
        return list(head[top]), top + 1 + has_units, notes
    notes.append(
        f"Row {top + 1} looks like data, so the columns are numbered; --header-row {top + 1} overrules."
    )
    return [], top, notes


def _numeric_columns(rows: Grid) -> list[int]:
    filled = [row for row in rows if any(row)]
    lower = filled[len(filled) // 2 :]
    width = max(map(len, lower), default=0)
    columns = {
        j: [row[j] for row in lower if j < len(row) and row[j]] for j in range(min(width, _HEAD_COLUMNS))
    }
    return [j for j, cells in columns.items() if 2 * sum(map(looks_numeric, cells)) > len(cells)]


def _has_words(row: Sequence[str], numeric: list[int]) -> bool:
    return any(row[j].lower() not in NO_NUMBER and not looks_numeric(row[j]) for j in numeric if j < len(row))


def _has_numbers(row: Sequence[str], numeric: list[int]) -> bool:
    return any(looks_numeric(row[j]) for j in numeric if j < len(row))


def _first_table_row(rows: Grid, numeric: list[int]) -> int:
    # Programs leave the corner above the row names blank.
    fills = [sum(map(bool, row)) + (any(row) and not row[0]) for row in rows]
    full = [i for i, fill in enumerate(fills) if fill >= _HEADER_FILL * max(fills)]
    top = full[0]
    for i in full:
        if not _has_words(rows[i], numeric) or _has_numbers(rows[i], numeric):
            break
        if i > 0 and not fills[i - 1]:  # what came before the blank line was a preamble
            top = i
    above = rows[top - 1] if top else []
    if numeric and not _has_words(rows[top], numeric) and _has_words(above, numeric) and fills[top - 1] > 1:
        return top - 1  # a header with many gaps
    return top


def _is_header(row: Sequence[str], below: Grid, numeric: list[int]) -> bool:
    if not numeric or _has_words(row, numeric):
        return True
    # Names may be numbers too: 0, 1, 2 from pandas, or years, or wavelengths.
    return _climbs(row, numeric) and sum(_climbs(other, numeric) for other in below) <= len(below) // 20


def _is_units_row(row: Sequence[str], numeric: list[int]) -> bool:
    marks = [row[j] for j in numeric if j < len(row) and row[j].lower() not in NO_VALUE | {"na"}]
    return len(marks) >= min(2, max(1, sum(map(bool, row)))) and not any(map(looks_numeric, marks))


def _climbs(row: Sequence[str], numeric: list[int]) -> bool:
    """Whether the numbers rise in equal steps, or rise for so long that it is no accident."""
    cells = [row[j] for j in numeric if j < len(row) and looks_numeric(row[j])]
    steps = np.diff(read_numbers(pd.Series(cells, dtype=str), ".").values)
    if len(steps) < 2:
        return steps.tolist() == [1]
    return bool((steps > 0).all() and (len(steps) >= _LONG_RISE or np.ptp(steps) == 0))


def trimmed(table: Table, header: list[str]) -> Table:
    """The table with its columns named, its decimal mark found, and without blank edges or a totals row."""
    frame = table.frame
    header = header + [""] * (frame.shape[1] - len(header))
    blank_rows = np.ones(len(frame), bool)
    kept = []
    for j, name in enumerate(header):
        if blank_rows.any() or not name.strip():
            blank = pc.equal(pc.utf8_trim_whitespace(as_strings(frame.iloc[:, j])), "").to_numpy()
            blank_rows &= blank
            if blank.all() and not name.strip():
                continue
        kept.append(j)
    frame = frame.iloc[:, kept] if len(kept) < len(header) else frame
    frame = frame.set_axis(distinct_names([header[j] for j in kept]), axis=1)
    frame = frame[~blank_rows] if blank_rows.any() else frame
    table = replace(table, frame=frame, decimal=table.decimal or _find_decimal(frame))
    if len(frame) > 2 and _ends_in_totals(table):
        table.notes.append(f"Left out row {frame.index[-1]}, which sums up the others.")
        table.frame = frame.iloc[:-1]
    return table


def _find_decimal(frame: pd.DataFrame) -> str | None:
    columns = frame.iloc[:, :: max(1, frame.shape[1] // _HEAD_COLUMNS)]
    return decimal_mark(set(columns.iloc[:: max(1, columns.size // _DECIMAL_SAMPLE)].to_numpy().ravel()))


def _ends_in_totals(table: Table) -> bool:
    last = {name: tidy(cell) for name, cell in table.frame.iloc[-1].items()}
    first_filled = next((name for name, cell in last.items() if cell), None)
    named = first_filled is not None and bool(_SUMMARY.fullmatch(last[first_filled]))
    if named and not all(last.values()):  # a full row may be a real one that happens to be called so
        return (table.frame[first_filled].str.strip() == last[first_filled]).sum() == 1
    columns = (
        read_numbers(table.frame[name], table.decimal or ".").values
        for name in last
        if looks_numeric(last[name])
    )
    if named:
        return any(map(_adds_up, columns))
    n_telling = 0  # a sum of one or two terms is too easily an accident
    for values in columns:
        if not _adds_up(values):
            return False
        n_telling += int(np.count_nonzero(np.nan_to_num(values[:-1])) > 2)
    return n_telling > 1


def _adds_up(values: Array) -> bool:
    return bool(np.isclose(np.nansum(values[:-1]), values[-1], rtol=1e-6, atol=0))
