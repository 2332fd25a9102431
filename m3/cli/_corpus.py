"""What the two commands on text share: how they name and read a corpus."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from m3.cli._frame import LAYOUT_OPTIONS, tell

if TYPE_CHECKING:
    from m3.io.corpus import Corpus

_PARAMETERS = [
    click.argument("corpus", type=click.Path(path_type=Path, allow_dash=True)),
    click.option("--column", metavar="NAME", help="The column or field with the text.  [default: text]"),
    *LAYOUT_OPTIONS,
]


def corpus_parameters(command: Callable[..., Any]) -> Callable[..., Any]:
    """CORPUS, and the options that `load_corpus` takes."""
    for parameter in reversed(_PARAMETERS):
        command = parameter(command)
    return command


def load_corpus(corpus: Path, **options: Any) -> "Corpus":
    """Read the corpus, and pass on the reader's notes."""
    from m3.io.corpus import read_corpus

    documents = read_corpus(corpus, **options)
    tell(*documents.table.notes)
    return documents
