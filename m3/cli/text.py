"""``m3 text``: named groups from a collection of documents."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from m3.cli._corpus import corpus_parameters, load_corpus
from m3.cli._frame import (
    FILE,
    STANDARD_STREAM,
    check_outputs,
    json_option,
    one_line,
    output_option,
    print_json,
    progress_bars,
    report_option,
    say,
    seed_option,
    write_outputs,
)

if TYPE_CHECKING:
    from m3.io.corpus import Corpus

_EXCERPT_CHARACTERS = 80
_REPORT_FIGURES = 30
_METHOD_HELP = (
    "bottleneck (the default), kmeans, divisive, agglomerative, spectral, em, fuzzy, canopy, dbscan, "
    "plsa, lda, or another method of `m3 cluster`."
)


@click.command(
    epilog="\b\nExamples:\n  m3 text articles/ -k 5\n  m3 text reviews.csv --column body -o groups.csv"
)
@corpus_parameters
@click.option(
    "-k", "n_clusters", type=click.IntRange(1), metavar="K", help="Number of clusters; found if left out."
)
@click.option("--method", metavar="M", help=_METHOD_HELP)
@click.option("--stop-words", type=FILE, help="A file of words to ignore, in place of the built-in list.")
@output_option("the documents with a column 'cluster'")
@click.option("--save", type=FILE, metavar="MODEL", help="Save the model for --model.")
@click.option(
    "--model", "saved", type=FILE, metavar="MODEL", help="Sort the documents into a saved model's clusters."
)
@report_option
@json_option
@seed_option
def text(
    corpus: Path,
    n_clusters: int | None,
    method: str | None,
    stop_words: Path | None,
    output: Path | None,
    save: Path | None,
    saved: Path | None,
    report: Path | None,
    as_json: bool,
    seed: int,
    **reading: Any,
) -> None:
    """Group documents by topic, and name each group by its telling terms.

    CORPUS is a folder of text files, a text file with a document a line, JSON Lines, or a table.
    """
    import m3
    from m3.cli._results import table_writer
    from m3.io.writing import check_writable

    if saved and (n_clusters or method or stop_words or save):
        raise click.UsageError("--model is already fitted: leave out -k, --method, --stop-words and --save.")
    check_outputs([corpus, stop_words, saved], output, [save, report], as_json)
    check_writable(output)
    model = _load_model(saved) if saved else _new_model(n_clusters, method, stop_words, seed)
    documents = load_corpus(corpus, **reading)
    check_writable(output, documents.table.frame.shape)
    with progress_bars():
        labels = model.predict(documents.texts) if saved else model.fit_predict(documents.texts)
    summary = _summary(model, documents, labels, fitted_here=not saved)
    write_outputs(
        [
            table_writer(output, documents.table, {"cluster": labels}),
            (save, partial(m3.save, model)),
            (report, partial(_write_report, model, summary, documents.table.name)),
        ]
    )
    if output != STANDARD_STREAM:
        (print_json if as_json else _print_summary)(summary)


def _new_model(n_clusters: int | None, method: str | None, stop_words: Path | None, seed: int) -> Any:
    from m3.io import read_text
    from m3.text import TextClustering

    ignored = read_text(stop_words).replace(",", " ").split() if stop_words else "auto"
    return TextClustering(
        n_clusters or "auto", method=method or "auto", stop_words=ignored, random_state=seed
    )


def _load_model(path: Path) -> Any:
    from m3.io import load
    from m3.text import TextClustering

    model = load(path)
    if not isinstance(model, TextClustering):
        raise ValueError(f"{path.name} holds no clustering of text. Make one with `m3 text --save`.")
    return model


def _summary(model: Any, documents: "Corpus", labels: Any, fitted_here: bool) -> dict[str, Any]:
    def example(position: int) -> dict[str, Any]:
        whole = one_line(documents.texts[position])
        excerpt = whole if len(whole) <= _EXCERPT_CHARACTERS else whole[: _EXCERPT_CHARACTERS - 1] + "…"
        return {"source": documents.source(position), "excerpt": excerpt}

    typical = model.typical_documents() if fitted_here else [[]] * model.n_clusters_
    return {
        "n_documents": len(labels),
        "n_clusters": model.n_clusters_,
        "n_unassigned": int((labels < 0).sum()),
        "method": model.method_,
        "clusters": [
            {
                "cluster": c,
                "size": int((labels == c).sum()),
                "terms": terms,
                "typical": list(map(example, typical[c])),
            }
            for c, terms in enumerate(model.top_terms())
        ],
    }


def _overview(summary: dict[str, Any]) -> str:
    from m3.io.table import counted

    found = f"{counted(summary['n_documents'], 'document')} in {counted(summary['n_clusters'], 'cluster')}"
    overview = f"{found}, by the method {summary['method']}."
    if summary["n_unassigned"]:
        why = "as noise or for lack of words" if summary["method"] == "dbscan" else "for lack of known words"
        overview += f" Left in no cluster (-1), {why}: {summary['n_unassigned']:,}."
    return overview


def _heading(cluster: dict[str, Any]) -> str:
    return f"Cluster {cluster['cluster']} ({cluster['size']:,}): {', '.join(cluster['terms'])}"


def _print_summary(summary: dict[str, Any]) -> None:
    say(_overview(summary))
    for cluster in summary["clusters"]:
        say()
        say(_heading(cluster))
        for example in cluster["typical"]:
            say("{source}: {excerpt}".format(**example), indent=4)


def _write_report(model: Any, summary: dict[str, Any], name: str, path: Path) -> None:
    from m3.plot import topic_terms
    from m3.plot.report import Report

    page = Report(f"Topics in {name}")
    page.add_text(_overview(summary))
    columns = {term: column for column, term in enumerate(model.terms_)}
    for number, cluster in enumerate(summary["clusters"]):
        page.add_heading(_heading(cluster))
        if cluster["terms"] and number < _REPORT_FIGURES:
            scores = [model.term_scores_[number, columns[term]] for term in cluster["terms"]]
            page.add_figure(partial(topic_terms, cluster["terms"], scores), "The most telling terms.", (7, 3))
        if cluster["typical"]:
            page.add_table(["typical document", "its start"], [[*row.values()] for row in cluster["typical"]])
    path.write_text(page.html(), encoding="utf-8")
