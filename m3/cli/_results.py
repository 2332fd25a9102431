"""Results that several commands print or write."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from m3._core.checks import Array
from m3.cli._frame import print_table, say, tell
from m3.io import Labels, NamedGraph, Preparation, Table, TableModel, save, write_table
from m3.io.table import counted, distinct_names

_MATRIX_CLASSES = 30  # a wider matrix fits no terminal
_WORST_CONFUSIONS = 15


def node_table(graph: NamedGraph) -> Table:
    """A graph's nodes as a table, to which results are added."""
    return Table(
        pd.DataFrame({"node": graph.nodes}, index=range(1, len(graph.nodes) + 1)), "the graph", graph.notes
    )


def with_columns(table: Table, columns: dict[str, Any]) -> Table:
    """The table with further columns. One whose name is taken gets another, so that no input is lost."""
    names = distinct_names([*table.frame.columns, *columns])[table.frame.shape[1] :]
    for wanted, name in zip(columns, names, strict=True):
        if name != wanted:
            tell(f"The table has a column {wanted!r} already, so the new one is {name!r}.")
    added = pd.DataFrame(dict(zip(names, columns.values(), strict=True)), index=table.frame.index)
    return replace(table, frame=pd.concat([table.frame, added], axis=1))


def table_writer(path: Path | None, table: Table, columns: dict[str, Any]) -> tuple[Path | None, Any]:
    """An entry for `write_outputs`."""
    return path, lambda draft: write_table(with_columns(table, columns), draft)


def model_writer(
    path: Path | None, preparation: Preparation | None, estimator: Any, classes: Array | None = None
) -> tuple[Path | None, Any]:
    """An entry for `write_outputs`. A graph has no `preparation`, and its model is not saved."""
    if preparation is None:
        return None, None
    return path, lambda draft: save(TableModel(preparation, estimator, classes), draft)


def report_writer(path: Path | None, page: str, *arguments: Any) -> tuple[Path | None, Any]:
    """An entry for `write_outputs`. `page` names a function of `_reports`, which is slow to import."""

    def write(draft: Path) -> None:
        from m3.cli import _reports

        draft.write_text(getattr(_reports, page)(*arguments).html(), "utf-8")

    return path, write


def coordinates(points: Array) -> dict[str, Array]:
    """Columns for an embedding."""
    return {f"z{j + 1}": column for j, column in enumerate(np.asarray(points).T)}


def predicted_columns(model: TableModel, rows: Array, probabilities: bool = False) -> dict[str, Any]:
    """What a model says of prepared rows: first the class, the cluster or the coordinates."""
    estimator, given = model.estimator, model.as_input(rows)
    soft = getattr(estimator, "predict_proba", None) or getattr(estimator, "predict_memberships", None)
    if probabilities and soft is None:
        raise ValueError("This model gives no probabilities. Leave out --probabilities.")
    if not hasattr(estimator, "predict"):
        return coordinates(estimator.transform(given))
    classifies = hasattr(estimator, "classes_")
    columns = {"prediction" if classifies else "cluster": model.named(estimator.predict(given))}
    if probabilities and soft:
        shares = soft(given)
        names = model.named(estimator.classes_) if classifies else range(shares.shape[1])
        columns |= {f"p({name})": column for name, column in zip(names, shares.T, strict=True)}
    return columns


def tell_accuracy(found: "Confusion | None") -> float | None:
    """Remark on a saved model's accuracy, if any row has a label, and return it."""
    if found is None:
        return None
    tell(f"Accuracy on the rows that have a label: {found.accuracy:.1%}")
    return found.accuracy


class Confusion(NamedTuple):
    """`counts` of labelled rows, with true `classes` down and predicted ones across."""

    classes: list[Any]
    counts: Array
    held_out: bool

    @property
    def measure(self) -> str:
        return "Held-out" if self.held_out else "Leave-one-out"

    @property
    def accuracy(self) -> float:
        return float(np.trace(self.counts) / self.counts.sum())

    def headline(self) -> str:
        wrong = self.counts.sum() - np.trace(self.counts)
        commonest = self.counts.sum(axis=1).max() / self.counts.sum()
        return (
            f"{self.measure} accuracy: {self.accuracy:.1%} "
            f"({wrong:,} of {counted(self.counts.sum(), 'row')} wrong; "
            f"the commonest class alone gives {commonest:.1%})"
        )

    def as_dict(self) -> dict[str, Any]:
        return {
            "measure": self.measure.lower(),
            "accuracy": self.accuracy,
            "classes": self.classes,
            "confusion": self.counts,
        }

    def print(self) -> None:
        say(self.headline())
        say()
        if len(self.classes) > _MATRIX_CLASSES:
            wrong = (self.counts - np.diag(self.counts.diagonal())).ravel()
            worst = [at for at in np.argsort(-wrong, kind="stable")[:_WORST_CONFUSIONS] if wrong[at]]
            say("The commonest confusions:")
            pairs = [divmod(at, len(self.classes)) for at in worst]
            print_table(
                ["true", "predicted", "rows"],
                [(str(self.classes[i]), str(self.classes[j]), self.counts[i, j]) for i, j in pairs],
            )
        else:
            rows = [[str(name), *row] for name, row in zip(self.classes, self.counts, strict=True)]
            print_table(["true \\ predicted", *self.classes], rows)


def confusion(truth: Labels, classes: Array, predicted: Array, held_out: bool = True) -> Confusion | None:
    """Compare labels with `predicted` positions among `classes`. None if no row has a label."""
    labelled = truth.codes >= 0
    if not labelled.any():
        return None
    names = {str(name): name for name in classes.tolist()}
    names |= {str(name): name for name in truth.classes.tolist() if str(name) not in names}
    true = pd.Index(list(names)).get_indexer(list(map(str, truth.classes)))[truth.codes[labelled]]
    counts = np.bincount(true * len(names) + predicted[labelled], minlength=len(names) ** 2)
    return Confusion(list(names.values()), counts.reshape(len(names), -1), held_out)
