import subprocess
import sys
from pathlib import Path

import pytest

import m3
from m3.cli import commands


@pytest.mark.parametrize("name", commands.commands)
def test_help_shows_an_example(command, name):
    outcome = command(f"{name} --help")
    assert outcome.status == 0 and f"  m3 {name} " in outcome.out.partition("Example")[2]


def test_help_loads_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "m3", "cluster", "-h"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert "--method" in done.stdout and "click" in done.stderr and "numpy" not in done.stderr


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("classify", "Give either a TABLE"),
        ("classify gone.csv", "No such file or directory: gone.csv"),
        ("classify fruit.csv", "--target"),
        ("classify fruit.csv -t kinds", "Did you mean 'kind'?"),
        ("classify fruit.csv -t name", "does not look like classes"),
        ("classify fruit.csv -t kind --test other.csv --save other.csv", "is also an input"),
        ("cluster fruit.csv --method magic", "'magic' is not one of"),
        ("cluster fruit.csv --method ward", "-k"),
        ("cluster fruit.csv -k 2 --method ward --metric manhattan", "cannot use the metric"),
        ("cluster fruit.csv --set speed=9", "The names are"),
        ("cluster fruit.csv --encoding klingon", "--encoding"),
        ("cluster fruit.csv -o ./fruit.csv", "is also an input"),
        ("cluster fruit.csv --report link.html", "is also an input"),
        ("cluster fruit.csv -o a.csv --save a.csv", "another output"),
        ("cluster fruit.csv -o nowhere/a.csv", "no folder nowhere"),
        ("cluster fruit.csv -o a.doc", "End it in .csv"),
        ("predict fruit.csv fruit.csv", "not an m3 model file"),
    ],
)
def test_bad_input_gets_one_line(command, fruit, line, cause):
    Path("link.html").symlink_to("fruit.csv")
    before = Path("fruit.csv").read_bytes()
    status, out, err = command(line)
    assert status in (1, 2) and out == ""
    assert err.startswith("Error: ") and err.count("\n") == 1 and cause in err
    assert Path("fruit.csv").read_bytes() == before


@pytest.mark.parametrize(("failure", "status"), [(OSError("disk full"), 1), (KeyboardInterrupt(), 130)])
def test_a_run_that_fails_at_its_last_output_changes_none(command, fruit, monkeypatch, failure, status):
    def fail(*_):
        raise failure

    monkeypatch.setattr("m3.cli._results.write_table", fail)
    Path("model.m3").write_text("old")
    assert command("cluster fruit.csv -k 3 --method kmeans --save model.m3 -o out.csv").status == status
    assert Path("model.m3").read_text() == "old"
    assert sorted(path.name for path in Path().iterdir()) == ["fruit.csv", "model.m3"]


def test_no_output_goes_into_a_folder_that_is_read(command, fruit):
    Path("held").mkdir()
    fruit.to_parquet("held/part.parquet")
    assert "inside the folder" in command("classify fruit.csv --test held --save held/part.parquet").err


def test_a_file_behind_standard_input_is_an_input(tmp_path, fruit):
    with (tmp_path / "fruit.csv").open() as file:
        line = [sys.executable, "-m", "m3", "cluster", "-", "--save", file.name]
        done = subprocess.run(line, stdin=file, capture_output=True, text=True)
    assert "is also an input" in done.stderr


def test_too_many_rows_for_a_sheet_are_refused_before_the_fit(command, fruit, monkeypatch):
    monkeypatch.setattr("m3.io.writing._SHEET_SHAPE", (50, 50))
    monkeypatch.delattr(m3.KMeans, "fit")
    assert command("cluster fruit.csv -k 3 --method kmeans -o a.xlsx").err.startswith("Error: A sheet holds")


def test_cells_cannot_steer_the_terminal(command, fruit):
    fruit.replace({"fruit 7": "\x1b]0;title\x07fruit 7"}).to_csv("in.csv", index=False)
    out = command("cluster in.csv -k 3 --method kmeans").out
    assert "fruit 7" in out and "\x1b" not in out and "\x07" not in out


def test_version(command):
    assert m3.__version__ in command("--version").out
