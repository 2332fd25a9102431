"""The input of the table commands: its options, and reading it as they say."""

from __future__ import annotations

import ast
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from m3.cli._frame import FILE_OR_FOLDER, LAYOUT_OPTIONS, check_outputs, tell

if TYPE_CHECKING:
    from m3.io import NamedGraph, Table
    from m3.io.preparation import Prepared

_DATASETS = ["iris", "wine", "digits", "breast_cancer"]
# What a column of classes is usually called.
_CLASS_NAMES = ["class", "target", "label", "y"]
_NO_FEATURE_NAMES = ["class", "target", "label", "cluster"]  # "y" is as often a coordinate
CUTS = click.Choice(["normalized", "ratio", "min", "minmax"])
_MARKS = {"point": ".", "comma": ","}

_READING = [
    click.argument("path", metavar="[TABLE]", type=FILE_OR_FOLDER, required=False),
    click.option(
        "--dataset", type=click.Choice(_DATASETS), help="A set that comes with scikit-learn, for TABLE."
    ),
    *LAYOUT_OPTIONS,
    click.option(
        "--decimal",
        type=click.Choice(list(_MARKS)),
        callback=lambda _, __, name: _MARKS.get(name),
        help="The decimal mark, if no cell shows it.",
    ),
    click.option(
        "--day-first/--month-first", default=None, help="How to read 01/02/2024, if no date shows it."
    ),
]
_COLUMNS = [
    click.option("--ignore", multiple=True, metavar="COLUMN", help="Leave a column out (repeatable)."),
    click.option("--use", multiple=True, metavar="COLUMN", help="Use a column that looks like names or ids."),
    click.option("--categorical", multiple=True, metavar="COLUMN", help="Read a column as categories."),
    click.option(
        "--scale/--no-scale",
        default=None,
        help="Standardise numbers.  [default: if there are categories or dates]",
    ),
]
graph_option = click.option("--graph", "as_graph", is_flag=True, help="Read TABLE as an edge list.")
scheduler_option = click.option(
    "--scheduler", metavar="ADDRESS", help="The Dask cluster for a Parquet folder.  [default: this machine]"
)
settings_option = click.option(
    "--set", "settings", multiple=True, metavar="NAME=VALUE", help="Any other parameter of the estimator."
)


@dataclass
class Source:
    """The file that a command was given, and how to read it."""

    path: Path | None
    dataset: str | None
    sheet: str | None
    header_row: int | None
    separator: str | None
    decimal: str | None
    day_first: bool | None
    encoding: str | None
    ignore: tuple[str, ...] = ()
    use: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    scale: bool | None = None

    def check(
        self,
        output: Path | None,
        as_json: bool,
        *,
        reads: Path | None = None,
        writes: Sequence[Path | None] = (),
    ) -> None:
        """Refuse, before any work, options that do not go together."""
        if (self.path is None) == (self.dataset is None):
            raise click.UsageError("Give either a TABLE (a file, or - for standard input) or --dataset NAME.")
        check_outputs([self.path, reads], output, writes, as_json)
        from m3.io.writing import check_writable

        check_writable(output)

    def is_for_dask(self, scheduler: str | None) -> bool:
        """Whether the table is to stay on a cluster's workers."""
        return scheduler is not None or (self.path is not None and self.path.is_dir())

    def read(self, output: Path | None) -> Table:
        """The table. It is refused now, not after the fit, if its rows would not go into `output`."""
        from m3.io import read_table
        from m3.io.writing import check_writable

        if self.path is None:
            return _bundled(str(self.dataset))
        table = read_table(
            self.path,
            encoding=self.encoding,
            separator=self.separator,
            decimal=self.decimal,
            header_row=self.header_row,
            sheet=self.sheet,
            day_first=self.day_first,
        )
        check_writable(output, table.frame.shape)
        return table

    def prepare(self, table: Table, target: str | None, to_cluster: bool = False) -> Prepared:
        """The table's rows as numbers. What was done is said on standard error."""
        from m3.io import prepare
        from m3.io.table import counted, listing

        prepared = prepare(
            table,
            target=target,
            ignore=self.ignore,
            use=self.use,
            categorical=self.categorical,
            scale=self.scale,
        )
        if (
            to_cluster
            and self.scale is None
            and (muted := prepared.preparation.mute_slicing_features(prepared.rows))
        ):
            table.notes.append(
                f"Related to no other column, so given almost no weight: {listing(muted)}. See --scale."
            )
        if target is None:
            used = {column.name for column in prepared.preparation.columns}
            for name in sorted(used.intersection(map(table.find, _NO_FEATURE_NAMES))):
                table.notes.append(f"Column {name!r} counts as a feature; --ignore {name} leaves it out.")
        tell(
            f"Read {counted(len(table.frame), 'row')} from {table.name}.",
            *prepared.preparation.summary(),
            *table.notes,
        )
        return prepared

    def known_classes(self, table: Table) -> str | None:
        """The column that holds classes by convention: a bundled set's, or ``y`` of an npz file."""
        is_npz = self.path is not None and self.path.suffix.lower() == ".npz"
        return table.find("class" if self.dataset else "y") if self.dataset or is_npz else None

    def read_graph(self, as_graph: bool) -> NamedGraph | None:
        """The graph, if that is what the file holds."""
        from m3.io.files import format_suffix
        from m3.io.graphs import GRAPH_SUFFIXES, read_graph

        if self.path is None or not (as_graph or format_suffix(self.path) in GRAPH_SUFFIXES):
            return None
        graph = read_graph(
            self.path,
            encoding=self.encoding,
            separator=self.separator,
            header_row=self.header_row,
            decimal=self.decimal,
        )
        n_edges = (graph.weights.nnz + (graph.weights.diagonal() > 0).sum()) // 2
        tell(f"Read a graph of {len(graph.nodes):,} nodes and {n_edges:,} edges.", *graph.notes)
        return graph


def source_options(*, columns: bool = True) -> Callable[..., Any]:
    """Give a command the options of a `Source`, which it receives as the argument `source`."""

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(command)
        def gathered(**options: Any) -> Any:
            own = {field.name: options.pop(field.name) for field in fields(Source) if field.name in options}
            return command(source=Source(**own), **options)

        for option in reversed(_COLUMNS * columns + _READING):
            option(gathered)
        return gathered

    return decorate


def find_target(table: Table, wanted: str | None) -> str:
    """The column of classes: the one asked for, or else the one with a usual name."""
    from m3.io.table import listing

    found = table.column(wanted) if wanted else next(filter(None, map(table.find, _CLASS_NAMES)), None)
    if found is None:
        columns = listing(list(table.frame.columns))
        raise ValueError(f"Name the column of classes with --target. {table.name} has {columns}.")
    return found


def _bundled(name: str) -> Table:
    from sklearn import datasets

    from m3.io import Table

    bunch = getattr(datasets, f"load_{name}")(as_frame=True)
    frame = bunch.data.assign(**{"class": bunch.target_names[bunch.target]})
    return Table(frame.set_axis(range(1, len(frame) + 1)), name)


def apply_settings(estimator: Any, settings: tuple[str, ...]) -> None:
    """Set parameters given as NAME=VALUE. A value that is no Python literal is a string."""
    known = estimator.get_params()
    for setting in settings:
        name, _, text = setting.partition("=")
        if name not in known or not text:
            raise ValueError(f"--set takes NAME=VALUE, not {setting!r}. The names are: {', '.join(known)}.")
        try:
            value = ast.literal_eval(text)
        except (ValueError, SyntaxError):
            value = text
        estimator.set_params(**{name: value})
