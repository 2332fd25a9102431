"""An estimator that takes tables."""

from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from m3._core.checks import Array
from m3.io._columns import NumberColumn
from m3.io.preparation import Preparation, prepare
from m3.io.table import Table


@dataclass
class TableModel:
    """A fitted estimator with the preparation of its table: what the commands save.

    `classes` turns the estimator's predictions, if they are positions, back into labels.
    """

    preparation: Preparation
    estimator: Any
    classes: Array | None = None

    def predict(self, table: Table | pd.DataFrame) -> Array:
        """The class or cluster of each row of a table."""
        return self.named(self.estimator.predict(self.as_input(self.preparation.transform(table))))

    def predict_proba(self, table: Table | pd.DataFrame) -> Array:
        """Each row's probability of each class or cluster, if the estimator gives them."""
        return self.estimator.predict_proba(self.as_input(self.preparation.transform(table)))

    def transform(self, table: Table | pd.DataFrame) -> Array:
        """Each row's image in the estimator's space."""
        return self.estimator.transform(self.as_input(self.preparation.transform(table)))

    def named(self, predictions: Array) -> Array:
        """The estimator's own predictions as the table's labels."""
        return predictions if self.classes is None else self.classes[predictions]

    def as_input(self, rows: Array) -> Array | pd.DataFrame:
        """Prepared rows, with column names if the estimator was fitted with them."""
        names = getattr(self.estimator, "feature_names_in_", None)
        return rows if names is None else pd.DataFrame(rows, columns=names)


def as_table_model(saved: Any, table: Table) -> TableModel:
    """An estimator fitted on plain numbers takes the table's columns by name, or else by position."""
    if isinstance(saved, TableModel):
        return saved
    names = getattr(saved, "feature_names_in_", None)
    if names is None:
        columns = prepare(replace(table, notes=[]), scale=False).preparation.columns
        names = [column.name for column in columns if isinstance(column, NumberColumn)]
        if len(names) != saved.n_features_in_:
            raise ValueError(
                f"The model was fitted on {saved.n_features_in_} columns without names, "
                f"and {table.name} has {len(names)} columns of numbers. Keep only those."
            )
    return TableModel(Preparation([NumberColumn(str(name), None) for name in names], {}), saved)
