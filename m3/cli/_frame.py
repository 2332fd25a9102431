"""What every command shares: its common options, and how it speaks."""

import json
import re
import sys
import textwrap
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from typing import Any

import click

FILE = click.Path(dir_okay=False, path_type=Path)
FILE_OR_FOLDER = click.Path(path_type=Path)
STANDARD_STREAM = Path("-")
_REDIRECTED = Path("/dev/stdin")  # leads to the file behind ``< table.csv``

# Control characters in a user's text could move the cursor or recolour the terminal.
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_LINE_WIDTH = 100
_GLUE = "\N{NO-BREAK SPACE}"
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}

json_option = click.option("--json", "as_json", is_flag=True, help="Print the results as one JSON object.")
seed_option = click.option(
    "--seed", type=click.IntRange(0), default=0, metavar="N", help="Random seed.  [default: 0]"
)
metric_option = click.option(
    "--metric", type=click.Choice(["euclidean", "cosine", "manhattan"]), help="The distance."
)
save_option = click.option("--save", type=FILE, metavar="MODEL", help="Save the model for `m3 predict`.")
report_option = click.option("--report", type=FILE, metavar="FILE.html", help="Write a page with figures.")
#: How a table is saved, for the files that do not show it.
LAYOUT_OPTIONS = [
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook."),
    click.option(
        "--header-row",
        type=click.IntRange(0, 10**6),
        metavar="N",
        help="The row of column names; 0 for none.",
    ),
    click.option(
        "--separator",
        metavar="CHAR",
        callback=lambda _, __, name: _SEPARATOR_NAMES.get(name, name),
        help="The separator, if it is misjudged: a character, tab or space.",
    ),
    click.option("--encoding", metavar="NAME", help="Text encoding, if it is misjudged: cp1251, cp932, ..."),
]


def output_option(what: str) -> Callable[..., Any]:
    """``-o FILE``, for a table that holds `what`."""
    text = f"Write {what}: .csv, .tsv, .xlsx, .parquet, or - for standard output."
    return click.option("-o", "--output", type=FILE, help=text)


def one_line(value: Any) -> str:
    """`value` as text that is safe to print on one line of a terminal."""
    return _CONTROLS.sub("\N{REPLACEMENT CHARACTER}", " ".join(str(value).split()))


def tell(*lines: str) -> None:
    """Print remarks on standard error, which leaves standard output to the results."""
    for line in lines:
        click.echo(one_line(line), err=True)


def say(text: str = "", indent: int = 0) -> None:
    """Print a paragraph of results. A list is wrapped between its items."""
    items, margin = one_line(text).split(", "), " " * indent
    glued = ", ".join(item.replace(" ", _GLUE) if len(item) < _LINE_WIDTH / 2 else item for item in items)
    wrapper = textwrap.TextWrapper(
        _LINE_WIDTH, margin, margin + "  ", break_long_words=False, break_on_hyphens=False
    )
    click.echo(wrapper.fill(glued).replace(_GLUE, " "))


def print_table(header: Sequence[Any], rows: Iterable[Sequence[Any]]) -> None:
    """Print aligned columns: numbers to the right, text to the left."""
    from rich.cells import cell_len

    body = [list(row) for row in rows]
    is_text = [any(isinstance(row[j], str) for row in body) for j in range(len(header))]
    lines = [[one_line(cell) for cell in row] for row in [header, *body]]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        pads = [" " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True)]
        cells = [c + pad if left else pad + c for c, pad, left in zip(line, pads, is_text, strict=True)]
        click.echo("  ".join(cells).rstrip())


def print_json(result: dict[str, Any]) -> None:
    """Print strict JSON: NumPy values become plain ones, NaN and infinity become null."""
    loose = json.dumps(result, default=lambda value: value.tolist())
    click.echo(json.dumps(json.loads(loose, parse_constant=lambda _: None)))


def progress_bars() -> AbstractContextManager[None]:
    """Show the stages of the enclosed work, if standard error is a terminal."""
    from m3._core.progress import progress

    return progress(sys.stderr.isatty())


def check_outputs(
    inputs: Iterable[Path | None], output: Path | None, others: Sequence[Path | None], as_json: bool
) -> None:
    """Refuse, before any work, outputs that would change an input or each other, or have no folder."""
    if STANDARD_STREAM in others or (as_json and output == STANDARD_STREAM):
        raise click.UsageError("Only -o can go to standard output, and not together with --json.")
    taken = [(_REDIRECTED if path == STANDARD_STREAM else path, "an input") for path in inputs if path]
    for path in (output, *others):
        if path is None or path == STANDARD_STREAM:
            continue
        if not path.resolve().parent.is_dir():
            raise ValueError(f"Cannot write {path}: there is no folder {path.parent}.")
        for other, role in taken:
            if _is_same_file(path, other):
                raise ValueError(
                    f"{path} is also {role} of this command. Choose another name for the output."
                )
            if path.resolve().is_relative_to(other.resolve()):
                raise ValueError(
                    f"{path} is inside the folder {other}, and would become part of the input. "
                    "Write it somewhere else."
                )
        taken.append((path, "another output"))


def _is_same_file(path: Path, other: Path) -> bool:
    return path.samefile(other) if path.is_file() and other.is_file() else path.resolve() == other.resolve()


def write_outputs(writers: Iterable[tuple[Path | None, Callable[[Path], Any]]]) -> None:
    """Call each writer whose path was given. If any of them fails, no file is changed."""
    from m3.io.files import replacing

    with ExitStack() as drafts:
        for path, write in writers:
            if path is not None:
                write(path if path == STANDARD_STREAM else drafts.enter_context(replacing(path)))
