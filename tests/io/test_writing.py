import csv

import openpyxl
import pandas as pd
import pytest

from m3.io import read_table, replacing, write_table

FORMULAS = ["=SUM(A1)", "+A1", "-1+A1", "@SUM(A1)", " =1"]


@pytest.mark.parametrize("name", ["out.csv", "out.tsv", "out.csv.gz", "out.xlsx", "out.parquet"])
def test_cells_survive(tmp_path, name):
    frame = pd.DataFrame(
        {"code": ["007", "12345678901234567"], "text": ['a,"b"\nc', "é; 北京"], "size": ["-2.5", "3.5"]},
        dtype="string",
    )
    write_table(frame, tmp_path / name)
    assert read_table(tmp_path / name).frame.astype(str).to_numpy().tolist() == frame.to_numpy().tolist()


def test_formulas_stay_text(tmp_path):
    frame = pd.DataFrame({"=head": FORMULAS, "fine": ["-3", "+4", "-", "-1,5", "-2e-3"]})
    write_table(frame, tmp_path / "out.csv")
    with (tmp_path / "out.csv").open() as file:
        first, second = zip(*csv.reader(file), strict=True)
    assert list(first) == ["'" + cell for cell in ["=head", *FORMULAS]]
    assert list(second[1:]) == frame["fine"].tolist()
    write_table(frame, tmp_path / "out.xlsx")
    cells = openpyxl.load_workbook(tmp_path / "out.xlsx").active["A"]
    assert [(cell.value, cell.data_type) for cell in cells] == [(text, "s") for text in ["=head", *FORMULAS]]


def test_numbers_are_written_as_the_input_had_them(tmp_path):
    (tmp_path / "in.csv").write_text("a;b\n1,50;x\n2;y\n")
    table = read_table(tmp_path / "in.csv")
    table.frame["z"] = [0.25, -1.5]
    write_table(table, tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == "a;b;z\n1,50;x;0,25\n2;y;-1,5\n"
    write_table(table, tmp_path / "out.xlsx")
    assert openpyxl.load_workbook(tmp_path / "out.xlsx").active["A2"].value == 1.5


def test_standard_output_keeps_the_gaps_of_a_table_with_spaces(tmp_path, capsys):
    (tmp_path / "in.txt").write_text('a b c\n1 "" 3\n4 5 7\n')
    write_table(read_table(tmp_path / "in.txt"), "-")
    assert capsys.readouterr().out == "a,b,c\n1,,3\n4,5,7\n"


def test_a_failed_write_changes_nothing(tmp_path):
    path = tmp_path / "out.csv"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


def test_a_replaced_file_keeps_its_mode_and_its_links(tmp_path):
    path, link = tmp_path / "out.csv", tmp_path / "link.csv"
    path.touch(0o600)
    link.symlink_to(path)
    write_table(pd.DataFrame({"a": [1]}), link)
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("a\n1\n", 0o600)
