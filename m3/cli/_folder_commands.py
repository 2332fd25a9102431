"""``m3 cluster``, ``m3 classify`` and ``m3 predict`` for a Parquet folder."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd

from m3 import distributed
from m3._core.checks import Array
from m3.cli import _frame as cli
from m3.cli._clustering import Clustering
from m3.cli._folder import Answering, Folder, Tally, on_cluster
from m3.cli._results import Confusion, model_writer, predicted_columns, tell_accuracy
from m3.cli._source import Source, find_target
from m3.cluster import cluster_profiles
from m3.io import Labels, TableModel, read_labels
from m3.io.files import format_suffix
from m3.io.folders import new_folder
from m3.io.table_model import as_table_model


@dataclass
class FolderRun:
    """The options that the three commands share."""

    source: Source
    scheduler: str | None
    output: Path | None
    as_json: bool
    save: Path | None = None
    report: Path | None = None

    @contextmanager
    def started(self) -> Iterator[tuple[Folder, Path | None]]:
        """The input, and the draft of the output folder, while a cluster is at hand."""
        path, output = self.source.path, self.output
        if path is None or path == cli.STANDARD_STREAM:
            raise click.UsageError("--scheduler needs a Parquet folder or file that its workers can read.")
        if self.report is not None:
            raise click.UsageError("--report draws every row, so it is for single files, not for a folder.")
        if output == cli.STANDARD_STREAM or (output and format_suffix(output) not in ("", ".parquet")):
            raise click.UsageError("The results for a folder are a Parquet folder. Name a new one with -o.")
        if output is not None and output.exists():
            raise ValueError(f"{output} exists already. Remove it, or choose another name.")
        folder = Folder(path, self.source)
        drafting = new_folder(output) if output else nullcontext()
        with drafting as draft, on_cluster(self.scheduler), cli.progress_bars():
            yield folder, draft

    def cluster(self, estimator: Any, method: str, compare: str | None) -> None:
        wrapper = _wrapper_of(estimator, method)
        with self.started() as (folder, draft):
            sample, compare = folder.sample(), compare and folder.header.column(compare)
            preparation, rows = folder.prepare(sample, compare, to_cluster=True)
            local = wrapper.fit(folder.arrays(preparation)[0]).local_
            tally = folder.answer(Answering(TableModel(preparation, local), predicted_columns, draft))
            profiles = cluster_profiles(
                preparation.unscaled(rows), local.predict(rows), preparation.feature_names
            )
            cli.write_outputs([model_writer(self.save, preparation, local)])
        sample.notes[:] = tally.notes
        cli.tell(*tally.notes)
        by_cluster = {profile.cluster: profile for profile in profiles}
        found = _Clusters(sample, local, None, rows, preparation, by_cluster, _agreement(tally), tally)
        if self.as_json:
            cli.print_json({"method": method, **found.as_dict()})
        else:
            found.print(method)

    def classify(self, target: str | None, test: Path | None, make: Callable[[Labels], Any]) -> None:
        with self.started() as (folder, draft):
            target = find_target(folder.header, target)
            measured = folder if test is None else Folder(test, self.source)
            sample = folder.sample(target)
            labels, preparation = read_labels(sample, target), folder.prepare(sample, target)[0]
            wrapper = _wrapper_of(make(labels), "").fit(*folder.arrays(preparation, labels.classes))
            model = TableModel(preparation, wrapper.local_, labels.classes)
            # The model has seen the landmarks' labels, and no others.
            left_out = pd.Series(model.named(wrapper.loo_predictions_), wrapper.landmarks_)
            tally = measured.answer(Answering(model, predicted_columns, draft, None if test else left_out))
            if (confusion := _confusion(tally, labels.classes, held_out=test is not None)) is None:
                raise ValueError(
                    f"No row of {test} has a label. To classify it, use --save and `m3 predict`."
                )
            cli.write_outputs([model_writer(self.save, preparation, wrapper.local_, labels.classes)])
        cli.tell(*tally.notes)
        if self.as_json:
            about = {"n_rows": folder.n_rows, "columns": preparation.roles(), "notes": tally.notes}
            cli.print_json(confusion.as_dict() | about)
        else:
            confusion.print()

    def predict(self, saved: Any, probabilities: bool) -> None:
        with self.started() as (folder, draft):
            model = saved if isinstance(saved, TableModel) else as_table_model(saved, folder.sample())
            tally = folder.answer(
                Answering(model, partial(predicted_columns, probabilities=probabilities), draft)
            )
        cli.tell(*tally.notes)
        accuracy = None if model.classes is None else tell_accuracy(_confusion(tally, model.classes))
        if self.as_json:
            cli.print_json({"n_rows": folder.n_rows, "accuracy": accuracy, "notes": tally.notes})


def _wrapper_of(estimator: Any, method: str) -> Any:
    kind = getattr(distributed, type(estimator).__name__, None)
    if kind is None:
        raise click.UsageError(f"A folder is clustered by spectral or kmeans, not by {method}.")
    return kind(**estimator.get_params(deep=False))


@dataclass
class _Clusters(Clustering):
    """The sizes are those of all rows, and the traits those of the sample."""

    tally: Tally = field(default_factory=lambda: Tally(Counter(), []))

    @property
    def labels(self) -> Any:
        return None

    @cached_property
    def sizes(self) -> dict[int, int]:
        sizes: Counter[int] = Counter()
        for (_, cluster), count in self.tally.counts.items():
            sizes[int(cluster)] += count
        return dict(sorted(sizes.items()))

    def members(self, cluster: int) -> str:
        return ""


def _crossed(tally: Tally) -> pd.DataFrame | None:
    """Known classes down and answers across; None if no row has a class."""
    counts = {pair: count for pair, count in tally.counts.items() if pair[0] is not None}
    return pd.Series(counts).unstack(fill_value=0) if counts else None


def _confusion(tally: Tally, classes: Array, held_out: bool = True) -> Confusion | None:
    if (crossed := _crossed(tally)) is None:
        return None
    names = {str(name): name for name in classes.tolist()}
    names |= {name: name for name in crossed.index if name not in names}
    square = crossed.rename(columns=str).reindex(index=list(names), columns=list(names), fill_value=0)
    return Confusion(list(names.values()), square.to_numpy(), held_out)


def _agreement(tally: Tally) -> float | None:
    """The adjusted Rand index, from counts of pairs of rows."""
    if (crossed := _crossed(tally)) is None:
        return None
    counts = crossed.to_numpy(np.float64)
    both, true, found, every = (
        np.sum(sizes * (sizes - 1))
        for sizes in (counts, counts.sum(axis=1), counts.sum(axis=0), counts.sum())
    )
    chance = true * found / max(every, 1)
    return 1.0 if both == true == found else float((both - chance) / ((true + found) / 2 - chance))
