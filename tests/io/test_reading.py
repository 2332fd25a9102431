import datetime
import gzip
import io
import sys
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

from m3.io import limits, prepare, read_labels, read_table

CLEAN = """\
name,weight,legs,born,kind
Zoë,1234.5,4,2021-03-04,cat
Bob,2.25,2,2020-11-25,bird
Cy,-3.125,4,2019-01-02,cat
Di,40000,2,2022-07-30,bird
"""
ROWS = [[1234.5, 4, 18690], [2.25, 2, 18591], [-3.125, 4, 17898], [40000, 2, 19203]]
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
HEADER, BODY = CLEAN.split("\n", 1)


VARIANTS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "decimal commas": SEMICOLONS,
    "thousands points": SEMICOLONS.replace("1234", "1.234").replace("40000", "40.000"),
    "thousands spaces": SEMICOLONS.replace("1234", "1\xa0234"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"').replace("40000", '"40,000"'),
    "currency and brackets": CLEAN.replace("2.25", "$2.25").replace("-3.125", "(3.125)"),
    "typographic minus": CLEAN.replace("-3.125", "−3.125"),
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows-1252": SEMICOLONS.encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode()),
    "title": "Pets, 2024\n\n" + CLEAN,
    "padded title": "Pets;;;;\n;;;;\n" + SEMICOLONS,
    "group names": "About,Sizes,,,\n" + CLEAN,
    "units": f"{HEADER}\n,kg,count,,\n{BODY}",
    "totals": CLEAN + "Total,41233.625,12,,\n",
    "unnamed totals": CLEAN + ",41233.625,12,,\n",
    "empty rows": CLEAN.replace("\nCy", "\n\n  \n,,,,\nCy") + "\n\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "spaces and quotes": CLEAN.replace(",", ", ").replace("cat", '"cat"'),
    "header case": f"{HEADER.upper()} \n{BODY}",
    "label case": CLEAN.replace("02,cat", "02, CAT"),
    "decomposed accent": CLEAN.replace("ë", "e\u0308"),
}


def saved(tmp_path, content, name="pets.csv"):
    path = tmp_path / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def assert_is_the_clean_table(table):
    preparation, rows = prepare(table, target="kind", scale=False)
    assert rows.tolist() == ROWS
    labels = read_labels(table, "kind")
    assert labels.classes[labels.codes].tolist() == ["cat", "bird", "cat", "bird"]
    assert preparation.row_names(table).str.normalize("NFC").tolist() == ["Zoë", "Bob", "Cy", "Di"]


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_variant_gives_the_clean_table(tmp_path, variant):
    assert_is_the_clean_table(read_table(saved(tmp_path, VARIANTS[variant])))


def test_spaces_separate_except_in_a_csv_file(tmp_path):
    assert_is_the_clean_table(
        read_table(saved(tmp_path, CLEAN.replace(",", "   ").replace("\n", " \n"), "a.txt"))
    )
    assert read_table(saved(tmp_path, "full name\nAnn Lee\nBob Ray\n")).frame.shape == (2, 1)


def test_long_cells_of_prose(tmp_path):
    prose = "One, two, three.\n" * 25 + "The end"
    pd.DataFrame({"text": [prose] * 4, "n": [3, 1, 4, 1]}).to_csv(tmp_path / "a.csv", sep=";", index=False)
    assert read_table(tmp_path / "a.csv").frame["text"].tolist() == [prose] * 4


def test_chinese_windows_text(tmp_path):
    table = read_table(saved(tmp_path, "城市,人口,类别\n北京,21,首都\n上海,24,港口城市\n".encode("gbk")))
    assert table.frame["城市"].tolist() == ["北京", "上海"] and "GB18030" in table.notes[0]


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(VARIANTS["gzip"])))
    assert_is_the_clean_table(read_table("-"))


def test_a_workbook_with_notes_a_title_and_an_offset(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Pets")
    for row in [["Pets"], [], HEADER.split(",")]:
        sheet.append([None, *row])
    for name, weight, legs, born, kind in (line.split(",") for line in BODY.splitlines()):
        sheet.append([None, name, float(weight), int(legs), datetime.date.fromisoformat(born), kind])
    book.save(tmp_path / "pets.xlsx")
    table = read_table(tmp_path / "pets.xlsx")
    assert_is_the_clean_table(table)
    assert table.frame.index.tolist() == [4, 5, 6, 7]
    with pytest.raises(ValueError, match="Its sheets are 'Sheet', 'Pets'"):
        read_table(tmp_path / "pets.xlsx", sheet="Cars")


def test_parquet_with_names_in_its_index(tmp_path):
    pd.read_csv(io.StringIO(CLEAN), parse_dates=["born"], index_col="name").to_parquet(tmp_path / "p.parquet")
    assert_is_the_clean_table(read_table(tmp_path / "p.parquet"))


def test_numpy_files(tmp_path):
    images = np.random.default_rng(0).random((3, 2, 2), dtype=np.float32)
    np.save(tmp_path / "a.npy", images)
    np.savez_compressed(tmp_path / "a.npz", X=images, y=["a", "b", "a"])
    for name, target in [("a.npy", None), ("a.npz", "y")]:
        rows = prepare(read_table(tmp_path / name), target=target).rows
        np.testing.assert_array_equal(rows, images.reshape(3, 4), strict=True)


@pytest.mark.parametrize(
    ("text", "columns", "n_rows"),
    [
        ("5.1,3.5,a\n4.9,3,b\n4.7,3.2,a\n", ["column 1", "column 2", "column 3"], 3),
        (",0,1\n0,2.5,3.5\n1,1.5,0.5\n2,7,1\n", ["column 1", "0", "1"], 3),
        ("land,2019,2020,2021\nPeru,4,1,2\nChad,3,3,9\n", ["land", "2019", "2020", "2021"], 2),
        ('"x","y"\n"r1",1,2\n"r2",3,4\n"r3",5,7\n', ["column 1", "x", "y"], 3),
        ("x,x,x\n1,5,2\n3,4,1\n", ["x", "x (2)", "x (3)"], 2),
        ("By,Ann\nOn,Monday\n\nx,y\n1,5\n2,3\n4,4\n7,1\n", ["x", "y"], 4),
        (
            "1.5,2,3,5,8,9,10,12,kind\n" + "3,1,4,1,5,9,2,6,a\n" * 3,
            ["1.5", "2", "3", "5", "8", "9", "10", "12", "kind"],
            3,
        ),
        ("firm,staff\nShell,9\nBP,7\nTotal,10\n", ["firm", "staff"], 3),
        ("firm,staff\nShell,9\nBP,7\nTotal,16\n", ["firm", "staff"], 2),
        ("x,y\n\nabout 1,2\n3,1\n5,2\n7,1\n", ["x", "y"], 4),
        ("size\n3\n\n4\n", ["size"], 2),
    ],
)
def test_headers(tmp_path, text, columns, n_rows):
    frame = read_table(saved(tmp_path, text)).frame
    assert (list(frame.columns), len(frame)) == (columns, n_rows)


@pytest.mark.parametrize("cells", ["1,5 2,25 3", "1,5 2,25 3,0"])
def test_one_column_of_decimal_commas_is_not_split(tmp_path, cells):
    table = read_table(saved(tmp_path, "\n".join(["kg", *cells.split()])))
    assert prepare(table).rows.tolist() == [[1.5], [2.25], [3]]


def test_among_semicolons_a_point_may_mark_thousands(tmp_path):
    path = saved(tmp_path, "pay;age\n29.080;31\n950;19\n")
    with pytest.raises(ValueError, match=r"'29\.080', where the point may mark decimals or thousands"):
        prepare(read_table(path))
    assert prepare(read_table(path, decimal=",")).rows[:, 0].tolist() == [29080, 950]
    assert prepare(read_table(saved(tmp_path, "pay;age\n29.080;31\n9.5;19\n"))).rows[0, 0] == 29.08


def test_a_workbooks_numbers_do_not_depend_on_the_decimal_mark(tmp_path):
    pd.DataFrame({"number": [1.234, 7], "text": ["1,234", "7"]}).to_excel(tmp_path / "a.xlsx", index=False)
    assert prepare(read_table(tmp_path / "a.xlsx", decimal=",")).rows[0].tolist() == [1.234, 1.234]


def test_a_named_encoding_drops_the_byte_order_mark_too(tmp_path):
    assert (
        read_table(saved(tmp_path, VARIANTS["byte-order mark"]), encoding="utf-8").frame.columns[0] == "name"
    )


def test_a_long_cell_is_kept_as_it_is(tmp_path):
    cells = ['He said, "no" \r\n' * 10_000, "Fine"]
    pd.DataFrame({"n": [3, 1], "note": cells}).to_csv(tmp_path / "a.csv", index=False)
    assert read_table(tmp_path / "a.csv").frame["note"].tolist() == cells


def test_options_overrule_what_is_found(tmp_path):
    table = read_table(
        saved(tmp_path, "Рост:Вес\n1:2\n".encode("cp1251")), encoding="cp1251", separator=":", header_row=0
    )
    assert table.frame.to_numpy().tolist() == [["Рост", "Вес"], ["1", "2"]]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "is empty"),
        ("a.csv", HEADER, "no rows of data"),
        ("a.csv", CLEAN + "\nEd,1,2\n", "Row 7 of a.csv has 3 cells where the table has 5"),
        ("a.csv", CLEAN.replace("25,bird", '25,"bird'), "quote in row 3 of a.csv is never closed"),
        ("a.csv.gz", VARIANTS["gzip"][:-9], "damaged gzip"),
        ("a.csv", b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "does not look like text"),
        ("a.xlsx", CLEAN, "not an xlsx workbook"),
        ("a.parquet", CLEAN, "not a Parquet file"),
        ("a.npy", CLEAN, "not a NumPy file"),
        ("a.xls", CLEAN, "Save it as CSV"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, name, content, message):
    with pytest.raises(ValueError, match=message):
        read_table(saved(tmp_path, content, name))


def test_pickled_arrays_are_refused(tmp_path):
    np.save(tmp_path / "a.npy", np.array([[{}, {}]]))
    with pytest.raises(ValueError, match="pickled"):
        read_table(tmp_path / "a.npy")


def test_sizes_are_refused_before_they_are_read(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(limits.MAX_BYTES + 1)  # a sparse file, which takes no room
    with (tmp_path / "huge.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(
            file, {"descr": "<f8", "fortran_order": False, "shape": (10**9, 99)}
        )
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(tmp_path / "huge.xlsx")
    saved(tmp_path, ("1," * limits.MAX_COLUMNS + "1\n") * 2, "wide.csv")
    for name, message in [
        ("huge.csv", "limit of 4 GiB"),
        ("huge.npy", "cut short"),
        ("huge.xlsx", "limit is"),
        ("wide.csv", "100,001 columns"),
    ]:
        with pytest.raises(ValueError, match=message):
            read_table(tmp_path / name)


def test_the_limit_holds_for_the_unpacked_size(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 10_000)
    monkeypatch.setattr(limits, "MAX_WORKBOOK_BYTES", 10_000)
    saved(tmp_path, gzip.compress(b"1,2\n" * 5000), "a.csv.gz")
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", " " * 20_000)
    np.savez_compressed(tmp_path / "a.npz", X=np.zeros((5000, 2)))
    for name in ["a.csv.gz", "a.xlsx", "a.npz"]:
        with pytest.raises(ValueError, match="more than the limit"):
            read_table(tmp_path / name)
