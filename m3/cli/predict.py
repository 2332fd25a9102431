"""``m3 predict``."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import m3
from m3.cli import _frame as cli
from m3.cli._source import Source, scheduler_option, source_options

if TYPE_CHECKING:
    from m3._core.checks import Array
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
    from m3.cli._results import table_writer

    saved = m3.load(model_path)
    if source.is_for_dask(scheduler):
        from m3.cli._folder_commands import FolderRun

        FolderRun(source, scheduler, output, as_json).predict(saved, probabilities)
        return
    table = source.read()
    model = _as_table_model(saved, table)
    rows = model.preparation.transform(table)
    with cli.progress_bars():
        columns = _results_for(model, rows) | (_probabilities(model, rows) if probabilities else {})
    accuracy = _accuracy(model, table, columns)
    cli.tell(
        *table.notes,
        *[f"Accuracy on the rows that have a label: {accuracy or 0:.1%}"] * (accuracy is not None),
    )
    cli.write_outputs([table_writer(output, table, columns)])
    if as_json:
        cli.print_json({**columns, "accuracy": accuracy, "notes": table.notes})


def _as_table_model(saved: Any, table: Table) -> TableModel:
    """An estimator that was saved from Python has no preparation, and takes plain numbers."""
    from m3.io import TableModel
    from m3.io.preparation import plain_preparation

    if isinstance(saved, TableModel):
        return saved
    if type(saved).__module__.startswith("m3.text."):
        raise ValueError(
            "This model is for text. Apply it with `m3 text CORPUS --model MODEL`, or in Python."
        )
    if not hasattr(saved, "n_features_in_") or getattr(saved, "affinity", None) == "precomputed":
        raise ValueError(
            f"This {type(saved).__name__} was not fitted on a table. Use it in Python, with m3.load."
        )
    return TableModel(plain_preparation(saved, table), saved)


def _results_for(model: TableModel, rows: Array) -> dict[str, Any]:
    from sklearn.base import is_classifier

    from m3.cli._results import coordinates

    estimator = model.estimator
    if not hasattr(estimator, "predict"):
        return coordinates(estimator.transform(model.as_input(rows)))
    return {
        "prediction" if is_classifier(estimator) else "cluster": model.named(
            estimator.predict(model.as_input(rows))
        )
    }


def _probabilities(model: TableModel, rows: Array) -> dict[str, Any]:
    estimator = model.estimator
    method = getattr(estimator, "predict_proba", None) or getattr(estimator, "predict_memberships", None)
    if method is None:
        raise ValueError("This model gives no probabilities. Leave out --probabilities.")
    shares = method(model.as_input(rows))
    names = model.named(estimator.classes_) if hasattr(estimator, "classes_") else range(shares.shape[1])
    return {f"p({name})": column for name, column in zip(names, shares.T, strict=True)}


def _accuracy(model: TableModel, table: Table, columns: dict[str, Any]) -> float | None:
    import pandas as pd

    from m3.cli._results import confusion
    from m3.io import read_labels

    target = model.preparation.target
    if model.classes is None or target is None or table.find(target) is None:
        return None
    predicted = pd.Index(model.classes).get_indexer(columns["prediction"])
    found = confusion(read_labels(table, target, model.classes), model.classes, predicted)
    return None if found is None else found.accuracy
