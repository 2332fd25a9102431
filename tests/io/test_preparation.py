import numpy as np
import pandas as pd
import pytest

from m3.io import Table, prepare, read_labels


def table_of(cells, name="c", **options):
    return Table(pd.DataFrame({name: cells, "x": np.cos(np.arange(len(cells)))}), **options)


def role(cells, name="c", **options):
    return prepare(table_of(cells, name), **options).preparation.roles()[name]


def values(cells, **options):
    return prepare(table_of(cells, **options), scale=False).rows[:, 0].tolist()


@pytest.mark.parametrize(
    ("name", "cells", "expected"),
    [
        ("c", list(range(1, 9)), "not used (row ids)"),
        ("c", np.random.default_rng(0).permutation(30) + 500, "not used (row ids)"),
        ("c", ["007", "021", "113", "040", "500"], "not used (row ids)"),
        ("PatientID", [5, 90, 5, 12], "not used (row ids)"),
        ("acid", [5, 90, 5, 12], "numbers"),
        ("c", [3, 1, 4, 2, 5], "numbers"),
        ("c", ["TRUE", "false", "True"], "numbers"),
        ("c", ["Jan 2020", "Mar 2021"], "dates"),
        ("c", pd.to_timedelta([1, 9], "h"), "numbers"),
        ("c", [[1, 2], [3, 4]], "not used (lists or records; give each value a column)"),
        ("c", [7, 7, 7], "numbers"),
        ("c", ["Ann", "Bob", "Cy"], "not used (names)"),
        ("c", ["", " ", "NA"], "not used (empty)"),
        ("c", ["UK", "UK", "UK"], "not used (the same in every row)"),
        ("c", ["red", "Red ", "blue", "RED", "blue"], "2 categories"),
        ("c", ["AA", "Aa", "aa"] * 2, "3 categories"),
        ("c", ["2", "3", "4", "5more"] * 2, "4 categories"),
        ("c", ["x", "", "", "x"], "2 categories"),
        ("c", [f"town {i % 70}" for i in range(700)], "70 categories (the 20 rarest as one)"),
        ("c", ["13/02/2024", "01/03/2024"], "dates (day first)"),
        ("Start date", [45000, 45100, 44000], "dates"),
    ],
)
def test_roles(name, cells, expected):
    assert role(cells, name) == expected


def test_roles_can_be_overruled():
    assert role(list(range(8)), use=["c"]) == "numbers"
    assert role([10, 20, 10], categorical=["C"]) == "2 categories"
    assert role([10, 20, 10], ignore=["c"]) == "not used (ignored)"


@pytest.mark.parametrize(
    "cells",
    [
        ["1970-01-31", "1970-02-01"],
        ["31/01/1970", "01/02/1970"],
        ["1/31/1970", "2/1/1970"],
        ["31.01.1970", "01.02.1970"],
        ["31.01.70", "01.02.70"],
        ["1970/01/31", "1970/02/01"],
        ["31 Jan 1970", "1 Feb 1970"],
        ["January 31, 1970", "February 1, 1970"],
        ["1970-01-31T01:00:00+01:00", "1970-02-01 00:00"],
        pd.to_datetime(["1970-01-31", "1970-02-01"]),
    ],
)
def test_dates(cells):
    assert values(cells) == [30, 31]


def test_what_is_ambiguous_needs_an_option():
    dates, numbers = ["01/02/1970", "01/01/1970"], ["1,234", "5"]
    with pytest.raises(ValueError, match=r"'01/02/1970'.*--day-first"):
        values(dates)
    assert (values(dates, day_first=True), values(dates, day_first=False)) == ([31, 0], [1, 0])
    with pytest.raises(ValueError, match=r"'1,234'.*--decimal"):
        values(numbers)
    assert (values(numbers, decimal=","), values(numbers, decimal=".")) == ([1.234, 5], [1234, 5])


@pytest.mark.parametrize("cell", ["about 3", "inf", "1.2.3"])
def test_a_slip_among_numbers_is_named(cell):
    with pytest.raises(ValueError, match=f"'c' of the table has '{cell}' in row 2"):
        values(["1.5", "2", cell, "4"])


def test_gaps_are_filled_and_told():
    table = table_of(["1", "", "n/a", "10", "#DIV/0!", "300%"])
    assert prepare(table).rows[:, 0].tolist() == [1, 3, 3, 10, 3, 3]
    assert table.notes == ["Column 'c': filled 3 empty cells with the median, 3."]


def test_numbers_are_scaled_only_beside_other_kinds():
    frame = pd.DataFrame({"pay": [1e4, 3e4, 1e4, 3e4], "town": ["a", "a", "a", "b"]})
    assert prepare(frame[["pay"]]).rows.tolist() == frame[["pay"]].to_numpy().tolist()
    preparation, rows = prepare(frame)
    assert rows.tolist() == [[-1, 0], [1, 0], [-1, 0], [1, 1]]
    assert preparation.unscaled(rows)[:, 0].tolist() == frame["pay"].tolist()


def test_new_tables_are_matched_by_name_and_prepared_row_by_row():
    training = pd.DataFrame(
        {"Size": [1, 2, 9, 2], "code": ["01", "01", "Bee", "7x"], "day": ["13/01/1970"] * 4}
    )
    preparation = prepare(training, scale=False).preparation
    new = pd.DataFrame(
        {"day": ["02/01/1970", "", ""], "more": 0, "CODE": ["01", "BEE", "new"], "size ": [5, None, 1]}
    )
    expected = [[5, 1, 0, 0, 1], [2, 0, 0, 1, 12], [1, 0.5, 0.25, 0.25, 12]]
    assert preparation.transform(new).tolist() == expected
    assert [preparation.transform(new[i : i + 1])[0].tolist() for i in range(3)] == expected
    with pytest.raises(ValueError, match="needs 'code'"):
        preparation.transform(new.drop(columns="CODE"))


@pytest.mark.parametrize(
    ("cells", "classes", "codes"),
    [
        (["10", "2", "2.0", "", "-1"], [-1, 2, 10], [2, 1, 1, -1, 0]),
        ([1.0, np.nan, 0.0], [0, 1], [1, -1, 0]),
        (["hid", "hId", "NA", "?"], ["hId", "hid"], [1, 0, -1, -1]),
        (["EU", "NA", "None"], ["EU", "NA", "None"], [0, 1, 2]),
        (["01", "1"], ["01", "1"], [0, 1]),
        (["café", "cafe\u0301", "Café.", "tea"], ["café", "tea"], [0, 0, 0, 1]),
    ],
)
def test_labels(cells, classes, codes):
    labels = read_labels(table_of(cells), "c")
    assert (labels.classes.tolist(), labels.codes.tolist()) == (classes, codes)


def test_measurements_are_not_classes():
    with pytest.raises(ValueError, match="50 different values in 50 rows"):
        read_labels(table_of(np.linspace(0, 1, 50)), "c")
