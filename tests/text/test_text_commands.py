import gzip
import io
import json

import pandas as pd
import pytest

from m3.cli import run
from m3.io.corpus import read_corpus

TEXTS = ["Rain, wind and café", "Wind, rain, snow", "=Rain again", "", "A late goal", "Goal wins the cup"]
LABELS = [0, 0, 0, -1, 1, 1]
FRAME = pd.DataFrame({"id": range(6), "body": TEXTS})


def as_folder(path):
    for number, text in enumerate(TEXTS):
        (path / f"part{number // 3}").mkdir(parents=True, exist_ok=True)
        (path / f"part{number // 3}" / f"{number}.txt").write_text(text, encoding="utf-8")
    (path / ".DS_Store").write_bytes(b"\0\1")
    (path / "scan.pdf").write_bytes(b"%PDF\0")


FORMS = {
    "folder": as_folder,
    "lines.txt": lambda path: path.write_text("\n".join(TEXTS), encoding="utf-8"),
    "windows.txt": lambda path: path.write_bytes("\r\n".join([*TEXTS, ""]).encode("utf-16")),
    "lines.txt.gz": lambda path: path.write_bytes(gzip.compress("\n".join(TEXTS).encode())),
    "records.jsonl": lambda path: FRAME.to_json(path, orient="records", lines=True),
    "records.txt": lambda path: FRAME.to_json(path, orient="records", lines=True),
    "list.json": lambda path: FRAME.to_json(path, orient="records", indent=2),
    "strings.json": lambda path: path.write_text(json.dumps(TEXTS)),
    "table.csv": lambda path: FRAME.to_csv(path, index=False),
    "table.parquet": FRAME.to_parquet,
}


@pytest.fixture
def m3(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    FORMS["lines.txt"](tmp_path / "lines.txt")

    def call(line):
        return run(line.split()), *capsys.readouterr()

    return call


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_documents_and_clusters(name, m3, tmp_path):
    FORMS[name](tmp_path / name)
    assert read_corpus(name).texts == TEXTS
    status, out, _ = m3(f"text {name} -k 2 -o out.csv")
    assert status == 0
    assert "Cluster 0 (3): rain, wind" in out
    assert pd.read_csv("out.csv")["cluster"].tolist() == LABELS


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("columns", [["review"], ["stars", "review"]])
@pytest.mark.parametrize(
    "first", ["a b", 'Rain, wind; "snow"\n\nand more, too\n' * 5000], ids=["short", "long"]
)
def test_prose_does_not_mislead_the_table_reader(separator, columns, first, tmp_path):
    texts = [first, "c, d", "e f", "g; h"]
    pd.DataFrame({"stars": 5, "review": texts})[columns].to_csv(
        tmp_path / "a.csv", index=False, sep=separator
    )
    assert read_corpus(tmp_path / "a.csv").texts == texts


def test_odd_json_values(tmp_path):
    lines = [r'{"text": "cut \ud83d", "id": 1.10}', "", '{"text": null}', '{"id": 3}', '{"text": ["a", "b"]}']
    (tmp_path / "a.jsonl").write_text("\n".join(lines))
    corpus = read_corpus(tmp_path / "a.jsonl")
    assert corpus.texts == ["cut ?", "", "", "a b"]
    assert corpus.table.frame["id"].tolist() == ["1.10", "", "3", ""]


def test_only_line_ends_separate_documents(tmp_path):
    (tmp_path / "a.txt").write_text("one\u2028still one\ntwo\n", encoding="utf-8")
    assert read_corpus(tmp_path / "a.txt").texts == ["one\u2028still one", "two"]


def test_json_summary_and_stop_words(m3, tmp_path):
    (tmp_path / "stop.txt").write_text("Rain\nand\nthe")
    summary = json.loads(m3("text lines.txt -k 2 --stop-words stop.txt --json")[1])
    assert (summary["n_documents"], summary["n_unassigned"]) == (6, 1)
    assert {cluster["terms"][0] for cluster in summary["clusters"]} == {"wind", "goal"}


def test_a_saved_model_sorts_new_documents_from_standard_input(m3, monkeypatch):
    assert m3("text lines.txt -k 2 --save model.m3")[0] == 0
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"the cup\nunheard\n=snow\n")))
    out = m3("text - --model model.m3 -o -")[1]
    assert out.splitlines() == ["line,text,cluster", "1,the cup,1", "2,unheard,-1", "3,'=snow,0"]


def test_text_stays_text_in_the_report(m3, tmp_path):
    (tmp_path / "a.txt").write_text("<script>rain</script> wind\nrain wind\ngoal cup\ncup goal\n")
    assert m3("text a.txt -k 2 --report a.html")[0] == 0
    page = (tmp_path / "a.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;rain" in page
    assert "<script>rain" not in page


def test_words(m3, tmp_path):
    (tmp_path / "a.txt").write_text("The cat ran\na dog ran\nthe dog sat\na cat sat\n")
    summary = json.loads(m3("words a.txt -k 3 -o paths --json")[1])
    classes = {cluster["path"]: cluster["words"] for cluster in summary["clusters"]}
    assert sorted(classes.values()) == [["a", "the"], ["cat", "dog"], ["ran", "sat"]]
    assert summary["mutual_information"] == pytest.approx(2)
    expected = "".join(f"{path}\t{word}\t2\n" for path, words in classes.items() for word in words)
    assert (tmp_path / "paths").read_text() == m3("words a.txt -k 3 -o -")[1] == expected

    assert m3("words lines.txt -k 2 --tokenized --keep-case -o words.csv")[0] == 0
    assert {"Rain,", "'=Rain"} < set(pd.read_csv("words.csv")["word"])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("text missing.txt", "No such file"),
        ("text empty.txt", "is empty"),
        ("text broken.jsonl", "line 2"),
        ("text table.csv --column txt", "no column 'txt'"),
        ("text folder/scan.pdf", "not plain text"),
        ("text folder -o folder/part0/0.txt", "inside the folder"),
        ("words lines.txt -o lines.txt", "also an input"),
        ("text lines.txt -k 9", "Ask for fewer"),
        ("text lines.txt --method lsa", "Unknown method"),
        ("text lines.txt --model lines.txt", "not an m3 model"),
        ("text lines.txt --model a.m3 -k 2", "already fitted"),
    ],
)
def test_bad_input_gets_one_line(line, message, m3, tmp_path):
    for name in ("folder", "table.csv"):
        FORMS[name](tmp_path / name)
    (tmp_path / "empty.txt").touch()
    (tmp_path / "broken.jsonl").write_text('{"text": "a"}\n{"text": oops}\n')
    status, out, err = m3(line)
    assert (status != 0, out, err.count("\n")) == (True, "", 1)
    assert message in err
