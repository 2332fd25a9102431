"""What each command's ``--report`` page holds."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from m3 import plot
from m3._core.checks import Array
from m3._core.lengths import unit_rows
from m3.cli._clustering import Clustering
from m3.cli._results import Confusion
from m3.io import Labels, Preparation, Table, TableModel
from m3.io.table import counted
from m3.plot._style import MOST_GROUPS
from m3.plot.graphs import graph_layout
from m3.plot.report import HOVER_COLUMNS, Report
from m3.plot.spaces import picture_of_clusters, picture_of_model, picture_of_rows
from m3.plot.summaries import leaves_shown, list_height, matrix_side

_MOST_LISTED = 200  # rows of a table on the page


def _named(labels: Labels) -> Array:
    return np.array([*labels.classes.tolist(), None], object)[labels.codes]


def _cells(table: Table, preparation: Preparation | None, first: dict[str, Any]) -> pd.DataFrame:
    """For hovering: `first`, then the names and classes, then the features."""
    names = list(table.frame.columns)
    if preparation is not None:
        used = {column.name for column in preparation.columns}
        names.sort(key=used.__contains__)
    return pd.concat(
        [pd.DataFrame(first, index=table.frame.index), table.frame[names[:HOVER_COLUMNS]]], axis=1
    )


def _add_columns(page: Report, table: Table, preparation: Preparation | None) -> None:
    if preparation is not None:
        page.add_heading("The input")
        page.add_text(f"Read {counted(len(table.frame), 'row')}.", *preparation.summary(), *table.notes)


def classification_report(
    table: Table, labels: Labels, model: TableModel, new_rows: Array | None, confusion: Confusion
) -> Report:
    estimator = model.estimator
    page = Report(f"Classes of {table.name}")
    page.add_text(confusion.headline())
    page.add_heading("The mapped space")
    picture = picture_of_model(estimator, labels.codes, class_names=labels.classes.tolist())
    cells = _cells(table, model.preparation, {"prediction": model.named(estimator.loo_predictions_)})
    page.add_map(
        picture, cells, "Each row is where it would land if it were new, in its true class's colour."
    )
    if len(labels.classes) <= MOST_GROUPS:
        draw = partial(
            plot.mapped_space, estimator, labels.codes, new_rows, class_names=labels.classes.tolist()
        )
        page.add_figure(
            draw,
            "The same space, with the linear classifier's boundary between neighbouring classes.",
            (8, 6.5),
        )
    page.add_heading("Mistakes")
    side = matrix_side(len(confusion.classes))
    page.add_figure(
        partial(plot.confusion, confusion.counts, confusion.classes),
        f"{confusion.measure} confusion matrix.",
        (side, side),
    )
    right, true, called = (
        confusion.counts.diagonal(),
        confusion.counts.sum(axis=1),
        confusion.counts.sum(axis=0),
    )
    shares = [
        [f"{n / total:.1%}" if total else "" for n, total in zip(right, totals, strict=True)]
        for totals in (true, called)
    ]
    page.add_table(
        ["class", "rows", "recall", "precision"], zip(confusion.classes, true, *shares, strict=True)
    )
    _add_columns(page, table, model.preparation)
    return page


def clustering_report(found: Clustering, method: str) -> Report:
    page = Report(f"Clusters of {found.table.name}")
    page.add_text(*found.headlines(method))
    page.add_heading("The map")
    _add_cluster_map(page, found)
    page.add_heading("The clusters")
    _add_profiles(page, found)
    estimator = found.estimator
    if hasattr(estimator, "linkage_") and estimator.linkage_[:, 2].any():
        n_leaves = len(estimator.linkage_) + 1
        rows = found.table.frame.index if found.names is None else found.names
        names = rows.tolist() if n_leaves == len(rows) else [f"cluster {c}" for c in range(n_leaves)]
        page.add_heading("The tree")
        page.add_figure(
            partial(plot.dendrogram, estimator, names),
            "The order of the merges.",
            (8, list_height(leaves_shown(n_leaves))),
        )
    if method == "spectral":
        page.add_heading("The graph")
        weights, labels = estimator.affinity_matrix_, found.labels
        places = found.rows if found.rows is not None and found.rows.shape[1] == 2 else None
        page.add_figure(
            partial(plot.graph, weights, labels, places), "The graph, and the edges that are cut."
        )
        page.add_figure(
            partial(plot.affinity_matrix, weights, labels), "The weights, sorted by cluster.", (6.5, 5.5)
        )
        page.add_figure(partial(plot.spectrum, estimator), "The lowest eigenvalues.", (8, 3.5))
    _add_columns(page, found.table, found.preparation)
    return page


def _add_cluster_map(page: Report, found: Clustering) -> None:
    estimator, labels = found.estimator, found.labels
    if found.rows is None:
        picture = picture_of_rows(graph_layout(estimator.affinity_matrix_, labels), labels)
        caption = "Linked nodes are drawn together, and those of one cluster more so."
    elif found.rows.shape[1] <= 2:
        assert found.preparation is not None
        picture = picture_of_rows(found.preparation.unscaled(found.rows), labels)
        caption = f"Across and up: {' and '.join(found.preparation.feature_names)}."
    elif hasattr(estimator, "embedding_") and 2 < len(found.sizes) <= MOST_GROUPS:
        picture = picture_of_clusters(unit_rows(estimator.embedding_), labels)
        caption = "The spectral embedding, seen so that each cluster has a corner, and shaken a little."
    else:
        picture, caption = picture_of_rows(found.rows, labels), "The rows' first two principal components."
    page.add_map(picture, _cells(found.table, found.preparation, {"cluster": labels}), caption)


def _add_profiles(page: Report, found: Clustering) -> None:
    sizes = list(found.sizes.items())[:_MOST_LISTED]
    columns: dict[str, list[Any]] = {
        "cluster": ["none" if cluster < 0 else cluster for cluster, _ in sizes],
        "size": [f"{size:,}" for _, size in sizes],
        "against the rest": [
            found.traits(found.profiles[c].against_rest) if c in found.profiles else "" for c, _ in sizes
        ],
        "members": [found.members(cluster) for cluster, _ in sizes],
    }
    columns = {name: cells for name, cells in columns.items() if any(map(str, cells))}
    page.add_table(list(columns), zip(*columns.values(), strict=True))
    if "against the rest" in columns and len(sizes) <= MOST_GROUPS:
        assert found.preparation is not None and found.rows is not None
        names = found.preparation.feature_names
        draw = partial(plot.profiles, found.preparation.unscaled(found.rows), found.labels, names)
        page.add_figure(draw, "Each cluster's means.", (9, list_height(min(len(names), 20)) + 0.8))


def embedding_report(
    table: Table, preparation: Preparation | None, estimator: Any, labels: Labels | None
) -> Report:
    page = Report(f"Embedding of {table.name}")
    picture = picture_of_rows(estimator.embedding_[:, :2], None if labels is None else _named(labels))
    page.add_map(picture, _cells(table, preparation, {}), "The first two coordinates.")
    page.add_figure(partial(plot.spectrum, estimator), "The lowest eigenvalues.", (8, 3.5))
    _add_columns(page, table, preparation)
    return page
