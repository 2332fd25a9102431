"""Rows that are met a block at a time, because they would not fit in memory together."""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np
import scipy.sparse as sp

from m3._core.checks import Array, Rows, check_rows
from m3._core.progress import report_share

Summary = TypeVar("Summary")

# 64 MB of float64, and few enough rows that their neighbour lists take no more than that.
_BLOCK_VALUES, _BLOCK_ROWS = 2**23, 2**18


class Block(NamedTuple):
    """Checked `rows`, at least one, with their labels and weights if any. `number` orders the blocks."""

    number: int
    rows: Rows
    y: Array | None = None
    weights: Array | None = None


class Blocks(Protocol):
    """Rows in one array, or in the partitions of a Dask collection."""

    def fold(self, work: Callable[[Block], Summary], merge: Callable[[list[Summary]], Summary]) -> Summary:
        """Make one pass: `work` sums up each block, and `merge` joins consecutive summaries."""


@contextmanager
def naming(place: str) -> Iterator[None]:
    """Say in an error which part of the input it is about."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"In {place}: {error}") from error


@dataclass
class ArrayBlocks:
    """An array, a CSR matrix or a data frame. Only one slice of it is converted at a time."""

    X: Any
    y: Array | None = None
    weights: Array | None = None

    @classmethod
    def of(cls, X: Any) -> "ArrayBlocks":
        """From anything that an estimator accepts."""
        if sp.issparse(X) or len(getattr(X, "shape", ())) != 2:
            X = check_rows(X)
        return cls(X)

    def __len__(self) -> int:
        return int(self.X.shape[0])

    @property
    def columns(self) -> Any:
        """The names of a data frame's columns, or None."""
        return getattr(self.X, "columns", None)

    def take(self, picks: Any) -> Any:
        """Some rows, in the input's own form."""
        return getattr(self.X, "iloc", self.X)[picks]

    def fold(self, work: Callable[[Block], Summary], merge: Callable[[list[Summary]], Summary]) -> Summary:
        def summarize(span: slice) -> Summary:
            y, weights = (None if values is None else values[span] for values in (self.y, self.weights))
            return work(Block(span.start, check_rows(self.take(span)), y, weights))

        return functools.reduce(lambda *pair: merge(list(pair)), self._each(summarize))

    def map(self, method: Callable[[Any], Array]) -> Array:
        """``method(X)``, for a method that treats each row by itself."""
        results = None
        for span, found in self._each(lambda span: (span, np.asarray(method(self.take(span))))):
            if results is None:
                results = np.empty((len(self), *found.shape[1:]), found.dtype)
            results[span] = found
        assert results is not None
        return results

    def _each(self, work: Callable[[slice], Summary]) -> Iterator[Summary]:
        width = self.X.nnz // len(self) if sp.issparse(self.X) else self.X.shape[1]
        step = max(1, min(_BLOCK_ROWS, _BLOCK_VALUES // max(1, width)))
        yield work(slice(0, step))
        for start in range(step, len(self), step):
            report_share(start / len(self))
            with naming(f"the block of rows that starts at row {start:,}"):
                found = work(slice(start, start + step))
            yield found


def in_blocks(method: Callable[[Any, Any], Array]) -> Callable[[Any, Any], Array]:
    """Let an estimator's method go through a memory-mapped array, which it would else convert whole."""

    @functools.wraps(method)
    def blockwise(self: Any, X: Any) -> Array:
        if isinstance(X, np.memmap) and X.ndim == 2:
            return ArrayBlocks(np.asarray(X)).map(functools.partial(method, self))
        return method(self, X)

    return blockwise
