"""Dask collections as blocks of rows: passes over them, and lazy maps of them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd

from m3._core.checks import Array, check_rows, check_weights
from m3._core.threads import threads
from m3.distributed._cluster import send_once
from m3.extension._blocks import Block, Summary, naming

# Summaries are merged in a tree of fixed shape, so that sums do not depend on which worker ends first.
_MERGED_AT_ONCE = 8


def is_collection(X: Any) -> bool:
    return isinstance(X, da.Array | dd.DataFrame | dd.Series)


def as_rows(X: Any) -> da.Array | dd.DataFrame:
    """A Dask data frame, or a Dask array whose chunks hold whole rows."""
    if not is_collection(X):
        raise ValueError(
            f"m3.distributed takes a Dask array or data frame, not {type(X).__name__}. "
            "Use dask.array.from_array or dask.dataframe.from_pandas, or m3's estimator of the same name."
        )
    if X.ndim != 2:
        raise ValueError(f"X must have rows and columns, but it has {X.ndim} dimension(s). Reshape it.")
    return X.rechunk({1: -1}) if isinstance(X, da.Array) and X.numblocks[1] > 1 else X


def _parts(collection: Any) -> list[Any]:
    # Optimising would merge small partitions, differently for X and y, and change their numbers.
    parts = collection.to_delayed(optimize_graph=False)
    return list(parts.ravel()) if isinstance(parts, np.ndarray) else parts


def _parts_beside(X: Any, values: Any, name: str) -> list[Any]:
    """One value a row, cut where `X` is."""
    count = X.npartitions
    if values is None:
        return [None] * count
    if not is_collection(values):
        values = da.from_array(np.asarray(values), chunks=-1, name=False)
    if values.ndim != 1:
        raise ValueError(f"{name} must hold one value a row, but it has {values.ndim} dimensions.")
    cuts = [each.chunks[0] for each in (X, values) if isinstance(each, da.Array)]
    are_known_to_differ = len(cuts) == 2 and not np.isnan(cuts[0] + cuts[1]).any() and cuts[0] != cuts[1]
    if values.npartitions == count and not are_known_to_differ:
        return _parts(values)
    wanted, given = _lengths(X), _lengths(values)
    if sum(wanted) != sum(given):
        raise ValueError(
            f"X has {sum(wanted):,} rows but {name} has {sum(given):,}; they must be equally many."
        )
    parts, starts = _parts(values), np.cumsum([0, *given])

    def cut(start: int, stop: int) -> Any:
        first = min(int(starts.searchsorted(start, "right")), len(parts)) - 1
        last = max(first + 1, int(starts.searchsorted(stop)))
        return dask.delayed(_joined)(parts[first:last], slice(start - starts[first], stop - starts[first]))

    return [cut(*span) for span in pairwise(np.cumsum([0, *wanted]))]


def _joined(parts: list[Any], span: slice) -> Array:
    return np.concatenate(parts)[span]


def _lengths(collection: Any) -> tuple[int, ...]:
    if isinstance(collection, da.Array) and not np.isnan(collection.shape[0]):
        return collection.chunks[0]
    return dask.compute(*map(dask.delayed(len), _parts(collection)))


@dataclass
class Partitions:
    """The partitions of a collection, each a lazy (rows, y, weights). `check_labels` sees each one's y."""

    parts: list[tuple[Any, Any, Any]]
    check_labels: Callable[[Array], Any] | None = None

    @classmethod
    def of(cls, X: Any, y: Any = None, weights: Any = None, check_labels: Any = None) -> "Partitions":
        beside = _parts_beside(X, y, "y"), _parts_beside(X, weights, "sample_weight")
        return cls(list(zip(_parts(X), *beside, strict=True)), check_labels)

    def fold(self, work: Callable[[Block], Summary], merge: Callable[[list[Summary]], Summary]) -> Summary:
        """Make one pass. Only the last summary leaves the workers."""
        sent = send_once((partial(_summarize, work, self.check_labels), partial(_merge_present, merge)))
        call = dask.delayed(_call, pure=False)
        level = [
            call(sent, 0, number, *part, dask_key_name=f"summarize-{sent.key[-32:]}-{number}")
            for number, part in enumerate(self.parts)
        ]
        while len(level) > 1:
            level = [
                call(sent, 1, *level[at : at + _MERGED_AT_ONCE])
                for at in range(0, len(level), _MERGED_AT_ONCE)
            ]
        summary = level[0].compute()
        if summary is None:
            raise ValueError("X has no rows.")
        return summary


def _call(functions: Any, which: int, *arguments: Any) -> Any:
    with threads(1):  # Dask runs as many tasks at once as there are cores
        return functions[which](*arguments)


def _summarize(work: Any, check_labels: Any, number: int, rows: Any, y: Any, weights: Any) -> Any:
    n_rows = rows.shape[0]
    with naming(f"partition {number}"):
        for name, values in (("y", y), ("sample_weight", weights)):
            if values is not None and len(values) != n_rows:
                raise ValueError(
                    f"X has {n_rows:,} rows but {name} has {len(values):,}. Partition them alike."
                )
        if n_rows == 0:
            return None
        y, weights = (None if values is None else np.asarray(values) for values in (y, weights))
        if y is not None and check_labels is not None:
            check_labels(y)
        if weights is not None and weights.any():
            weights = check_weights(weights, n_rows)
        return work(Block(number, check_rows(rows), y, weights))


def _merge_present(merge: Any, *summaries: Any) -> Any:
    present = [summary for summary in summaries if summary is not None]
    return merge(present) if present else None


def map_rows(X: Any, method: Callable[[Any], Array], example: Array, names: Any) -> Any:
    """``method(X)``, lazily, in the partitions of `X`. Its results look like `example`.

    A data frame gives a series or a data frame on the same index, with the name or the columns `names`.
    """
    sent, blank = send_once(method), example[:0]
    if isinstance(X, dd.DataFrame):
        meta = _framed(blank, X._meta.index, names)
        return X.map_partitions(_map_frame, sent, _Form(blank, names), meta=meta, enforce_metadata=False)
    layout = {"drop_axis": 1} if blank.ndim == 1 else {"chunks": (X.chunks[0], blank.shape[1:])}
    return X.map_blocks(_map_chunk, sent, _Form(blank, names), dtype=blank.dtype, meta=blank, **layout)


class _Form:
    """What the results of a partition look like, be it empty."""

    def __init__(self, blank: Array, names: Any) -> None:
        self.blank, self.names = blank, names

    def results(self, method: Any, rows: Any, number: int) -> Array:
        with naming(f"partition {number}"), threads(1):
            return np.asarray(method(rows), self.blank.dtype) if rows.shape[0] else self.blank


def _map_chunk(rows: Any, method: Any, form: _Form, block_id: tuple[int, ...] = (0,)) -> Array:
    return form.results(method, rows, block_id[0])


def _map_frame(rows: pd.DataFrame, method: Any, form: _Form, partition_info: Any = None) -> Any:
    return _framed(form.results(method, rows, partition_info["number"]), rows.index, form.names)


def _framed(results: Array, index: pd.Index, names: Any) -> pd.Series | pd.DataFrame:
    if results.ndim == 2:
        return pd.DataFrame(results, index, names)
    return pd.Series(results, index, "str" if results.dtype.kind == "U" else results.dtype, names)
