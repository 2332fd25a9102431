"""``m3 words``: Brown classes of the words in a corpus."""

import sys
from functools import partial
from pathlib import Path
from typing import Any

import click

from m3.cli._corpus import corpus_parameters, load_corpus
from m3.cli._frame import (
    FILE,
    STANDARD_STREAM,
    check_outputs,
    json_option,
    print_json,
    print_table,
    progress_bars,
    say,
    write_outputs,
)

_WORDS_SHOWN = 8
_TABLE_FORMATS = ".csv", ".tsv", ".xlsx", ".parquet"


@click.command(epilog="\b\nExample:\n  m3 words sentences.txt -k 200 -o paths")
@corpus_parameters
@click.option(
    "-k",
    "n_classes",
    type=click.IntRange(1),
    default=100,
    metavar="K",
    help="Number of classes.  [default: 100]",
)
@click.option("--min-count", type=click.IntRange(1), default=1, metavar="N", help="Leave out rarer words.")
@click.option("--keep-case", is_flag=True, help="Tell 'Bank' from 'bank'.")
@click.option("--tokenized", is_flag=True, help="Split at spaces only: the text is already tokenized.")
@click.option(
    "-o",
    "--output",
    type=FILE,
    help="Write the usual paths file (- for standard output), or a .csv, .tsv, .xlsx or .parquet table.",
)
@json_option
def words(
    corpus: Path,
    n_classes: int,
    min_count: int,
    keep_case: bool,
    tokenized: bool,
    output: Path | None,
    as_json: bool,
    **reading: Any,
) -> None:
    """Group the words that are used alike, by Brown clustering.

    CORPUS is a folder of text files, a text file with a sentence or document a line, JSON Lines, or a table.
    """
    from m3.io.writing import check_writable
    from m3.text import BrownClustering

    check_outputs([corpus], output, [], as_json)
    if output and _is_table(output):
        check_writable(output)
    texts = load_corpus(corpus, **reading).texts
    sentences = [(text if keep_case else text.lower()).split() for text in texts] if tokenized else texts
    with progress_bars():
        model = BrownClustering(n_classes, min_count=min_count, lowercase=not keep_case).fit(sentences)
    write_outputs([(output, partial(_write, model))])
    if output != STANDARD_STREAM:
        (print_json if as_json else _print_summary)(_summary(model))


def _is_table(output: Path) -> bool:
    from m3.io.files import format_suffix

    return format_suffix(output) in _TABLE_FORMATS


def _write(model: Any, output: Path) -> None:
    import pandas as pd

    from m3.io.writing import write_table

    if output == STANDARD_STREAM:
        model.write_paths(sys.stdout)
    elif _is_table(output):
        rows = pd.DataFrame(model.path_rows(), columns=["path", "word", "count"])
        write_table(rows.assign(cluster=sorted(model.labels_)), output)
    else:
        model.write_paths(output)


def _summary(model: Any) -> dict[str, Any]:
    return {
        "n_tokens": int(model.counts_.sum()),
        "n_words": len(model.words_),
        "n_clusters": model.n_clusters_,
        "mutual_information": model.mutual_information_,
        "clusters": [
            {"path": model.paths_[members[0]], "size": len(members), "words": members[:_WORDS_SHOWN]}
            for members in model.classes()
        ],
    }


def _print_summary(summary: dict[str, Any]) -> None:
    say(
        "Tokens: {n_tokens:,}. Words: {n_words:,}. Classes: {n_clusters:,}. "
        "Mutual information between adjacent classes: {mutual_information:.3f} bits.".format(**summary)
    )
    say()
    rows = [(cluster["path"], cluster["size"], " ".join(cluster["words"])) for cluster in summary["clusters"]]
    print_table(["path", "words", "most frequent"], rows)
