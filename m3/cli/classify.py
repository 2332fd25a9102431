"""``m3 classify``."""

from __future__ import annotations

from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import m3
from m3.cli import _frame as cli
from m3.cli._source import (
    Source,
    apply_settings,
    find_target,
    scheduler_option,
    settings_option,
    source_options,
)

if TYPE_CHECKING:
    from m3.io import Labels, Table

# Beside the estimator's own default, logistic regression.
_CLASSIFIERS: dict[str, tuple[str, str, dict[str, Any]]] = {
    "ridge": ("linear_model", "RidgeClassifier", {}),
    "svm": ("svm", "LinearSVC", {"dual": False}),
    "lda": ("discriminant_analysis", "LinearDiscriminantAnalysis", {}),
}


@click.command(
    epilog="\b\nExamples:\n  m3 classify --dataset digits\n"
    "  m3 classify cars.xlsx --target make --save cars.m3 --report cars.html"
)
@click.option("-t", "--target", metavar="COLUMN", help="The classes.  [default: class, target, label or y]")
@click.option("--test", type=cli.FILE_OR_FOLDER, help="Measure on this table, in place of leaving rows out.")
@click.option(
    "--classifier",
    type=click.Choice(["logistic", *_CLASSIFIERS]),
    default="logistic",
    help="The linear classifier.",
)
@cli.output_option("the rows that were measured on, with a column `prediction`")
@cli.save_option
@cli.report_option
@cli.json_option
@cli.seed_option
@settings_option
@scheduler_option
@source_options()
def classify(
    source: Source,
    target: str | None,
    test: Path | None,
    classifier: str,
    output: Path | None,
    save: Path | None,
    report: Path | None,
    as_json: bool,
    seed: int,
    settings: tuple[str, ...],
    scheduler: str | None,
) -> None:
    """Learn a table's classes, and say how well new rows would be classified.

    TABLE is a CSV, TSV, xlsx, Parquet, npy or npz file, a folder of Parquet files, or - for standard input.
    Rows with no label help to shape the map, and are classified too.
    """
    source.check(output, as_json, reads=test, writes=[save, report])

    def make_classifier(labels: Labels) -> Any:
        estimator = _make_classifier(classifier, labels, seed)
        apply_settings(estimator, settings)
        return estimator

    if source.is_for_dask(scheduler):
        from m3.cli._folder_commands import FolderRun

        FolderRun(source, scheduler, output, as_json, save, report).classify(target, test, make_classifier)
        return
    from m3.cli import _results
    from m3.io import TableModel, read_labels

    table = source.read(None if test else output)
    target = find_target(table, target)
    labels = _training_labels(table, target)
    preparation, rows = source.prepare(table, target)
    measured, truth, new_rows = table, labels, None
    if test is not None:
        measured = replace(source, path=test).read(output)
        truth, new_rows = read_labels(measured, target, labels.classes), preparation.transform(measured)
        cli.tell(*(f"In {measured.name}: {note}" for note in measured.notes))

    estimator = make_classifier(labels)
    with cli.progress_bars():
        estimator.fit(rows, labels.codes)
        predicted = estimator.loo_predictions_ if new_rows is None else estimator.predict(new_rows)
    model = TableModel(preparation, estimator, labels.classes)
    confusion = _results.confusion(truth, labels.classes, predicted, held_out=test is not None)
    if confusion is None:
        raise ValueError(
            f"No row of {measured.name} has a label. To classify it, use --save and `m3 predict`."
        )

    cli.write_outputs(
        [
            _results.report_writer(
                report, "classification_report", table, labels, model, new_rows, confusion
            ),
            _results.model_writer(save, preparation, estimator, labels.classes),
            _results.table_writer(output, measured, {"prediction": model.named(predicted)}),
        ]
    )
    if as_json:
        cli.print_json(
            {
                **confusion.as_dict(),
                "n_rows": len(rows),
                "n_unlabelled": (labels.codes < 0).sum(),
                "columns": preparation.roles(),
                "notes": table.notes,
            }
        )
    elif output != cli.STANDARD_STREAM:
        confusion.print()


def _training_labels(table: Table, target: str) -> Labels:
    from m3.io import read_labels
    from m3.io.table import counted

    labels = read_labels(table, target)
    if len(labels.classes) < 2:
        raise ValueError(
            f"Column {target!r} has only the class {labels.classes[0]!r}; two or more are needed."
        )
    if n_unlabelled := (labels.codes < 0).sum():
        table.notes.append(
            f"Column {target!r} is empty in {counted(n_unlabelled, 'row')}, taken as unlabelled."
        )
    return labels


def _make_classifier(name: str, labels: Labels, seed: int) -> Any:
    linear = None
    if name in _CLASSIFIERS:
        module, class_name, parameters = _CLASSIFIERS[name]
        linear = getattr(import_module(f"sklearn.{module}"), class_name)(**parameters)
    return m3.M3Classifier(linear, random_state=seed, unlabeled=-1 if (labels.codes < 0).any() else None)
