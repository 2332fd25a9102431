import pandas as pd
import pytest

from m3.io.corpus import read_corpus

TEXTS = ["Rain, wind and snow", "Good", "A late goal; a cup", "Shares rose, but bonds did not"]


def saved(tmp_path, above, columns):
    frame = pd.DataFrame({"kind": "news", columns[-1]: TEXTS})[columns]
    (tmp_path / "a.csv").write_text(above + frame.to_csv(index=False))
    return tmp_path / "a.csv"


@pytest.mark.parametrize("columns", [["text"], ["body"], ["kind", "text"], ["kind", "body"]])
@pytest.mark.parametrize(
    "above", ["", "Our reviews\n\n", "Export, 2024\n\n", "# By m3\n# Today\n", "sep=,\n"]
)
def test_rows_above_the_header_are_no_documents(tmp_path, above, columns):
    corpus = read_corpus(saved(tmp_path, above, columns))
    assert (corpus.texts, list(corpus.table.frame.columns)) == (TEXTS, columns)


def test_a_title_with_no_gap_is_told_by_the_columns_name(tmp_path):
    path = saved(tmp_path, "Reviews\n", ["body"])
    assert read_corpus(path, column="body").texts == TEXTS
    assert "Took 'Reviews' for the header" in read_corpus(path).table.notes[0]


def test_a_cell_that_says_text_is_no_header(tmp_path):
    (tmp_path / "a.csv").write_text("type,message\ntext,Hello\nimage,A cat on a mat\ntext,So long\n")
    assert read_corpus(tmp_path / "a.csv").texts == ["Hello", "A cat on a mat", "So long"]
