"""What the two commands on text share: how they name and read a corpus."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from m3.cli._frame import STANDARD_STREAM, check_outputs, encoding_option, tell
from m3.cli._source import _SEPARATORS

if TYPE_CHECKING:
    from m3.io.corpus import Corpus

_PARAMETERS = [
    click.argument("corpus", type=click.Path(path_type=Path, allow_dash=True)),
    click.option("--column", metavar="NAME", help="The column or field with the text.  [default: text]"),
    click.option(
        "--header-row", type=click.IntRange(0, 10**6), metavar="N", help="A table's row of names; 0 for none."
    ),
    click.option("--separator", metavar="CHAR", help="A table's separator, if it is misjudged."),
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook."),
    encoding_option,
]


def corpus_parameters(command: Callable[..., Any]) -> Callable[..., Any]:
    """CORPUS, and the options that `load_corpus` takes."""
    for parameter in reversed(_PARAMETERS):
        command = parameter(command)
    return command


def check_corpus_outputs(
    corpus: Path, reads: Iterable[Path | None], as_json: bool, output: Path | None, *others: Path | None
) -> None:
    """`check_outputs`; and nothing may go into a corpus folder, to replace a document or be taken for one."""
    if STANDARD_STREAM in others or (as_json and output == STANDARD_STREAM):
        raise click.UsageError("Only -o can go to standard output, and not together with --json.")
    outputs = output, *others
    check_outputs([corpus, *reads], outputs)
    for path in outputs:
        if path and path != STANDARD_STREAM and path.resolve().is_relative_to(corpus.resolve()):
            raise ValueError(f"{path} is inside the folder of documents. Write it somewhere else.")


def load_corpus(corpus: Path, separator: str | None, **options: Any) -> "Corpus":
    """Read the corpus, and pass on the reader's notes."""
    from m3.io.corpus import read_corpus

    documents = read_corpus(corpus, separator=_SEPARATORS.get(separator or "", separator), **options)
    tell(*documents.table.notes)
    return documents
