"""``m3 predict``."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import m3
from m3.cli import _frame as cli
from m3.cli._source import Source, scheduler_option, source_options

if TYPE_CHECKING:
    from m3.cli._results import Confusion
    from m3.io import Table, TableModel


@click.command(
    epilog="\b\nExample:\n  m3 classify cars.csv --target make --save cars.m3\n"
    "  m3 predict cars.m3 new.csv -o answers.csv"
)
@click.argument("model_path", metavar="MODEL", type=cli.FILE)
@click.option("--probabilities", is_flag=True, help="Add a column for each class or soft cluster.")
@cli.output_option("the rows with their results (printed by default)")
@cli.json_option
@scheduler_option
@source_options(columns=False)
def predict(
    source: Source,
    model_path: Path,
    probabilities: bool,
    output: Path | None,
    as_json: bool,
    scheduler: str | None,
) -> None:
    """Apply a saved model to a table.

    Columns are matched by name and prepared as in training. The rows get a column `prediction` or `cluster`,
    or coordinates z1, z2, ... from an embedding.
    """
    output = output or (None if as_json else cli.STANDARD_STREAM)
    source.check(output, as_json, reads=model_path)
    saved = _load_table_model(model_path)
    if source.is_for_dask(scheduler):
        from m3.cli._folder_commands import FolderRun

        FolderRun(source, scheduler, output, as_json).predict(saved, probabilities)
        return
    from m3.cli._results import predicted_columns, table_writer, tell_accuracy
    from m3.io.table_model import as_table_model

    table = source.read(output)
    model = as_table_model(saved, table)
    rows = model.preparation.transform(table)
    with cli.progress_bars():
        columns = predicted_columns(model, rows, probabilities)
    cli.tell(*table.notes)
    accuracy = tell_accuracy(_confusion(model, table, columns))
    cli.write_outputs([table_writer(output, table, columns)])
    if as_json:
        cli.print_json({**columns, "accuracy": accuracy, "notes": table.notes})


def _load_table_model(path: Path) -> Any:
    """A `TableModel`, or an estimator that was fitted on rows of numbers in Python."""
    saved = m3.load(path)
    kind = type(saved).__name__
    if kind == "TextClustering":
        raise ValueError(f"{path.name} clusters documents. Apply it with `m3 text CORPUS --model {path}`.")
    takes_rows = hasattr(saved, "n_features_in_") and getattr(saved, "affinity", None) != "precomputed"
    if not (takes_rows or isinstance(saved, m3.io.TableModel)):
        raise ValueError(f"This {kind} was not fitted on a table. Use it in Python, with m3.load.")
    return saved


def _confusion(model: TableModel, table: Table, columns: dict[str, Any]) -> Confusion | None:
    import pandas as pd

    from m3.cli._results import confusion
    from m3.io import read_labels

    target = model.preparation.target
    if model.classes is None or target is None or table.find(target) is None:
        return None
    predicted = pd.Index(model.classes).get_indexer(columns["prediction"])
    return confusion(read_labels(table, target, model.classes), model.classes, predicted)
