"""One thread pool for the whole package, and the budget that governs it.

Kernels are serial and work on blocks of rows whose bounds do not depend on the number of threads,
so neither do the results. BLAS is held to one thread meanwhile, or its threads would fight ours.
"""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from numbers import Integral
from typing import Any, TypeVar

import joblib
import scipy.linalg  # noqa: F401  (loads SciPy's own BLAS, so that the controller finds it)
from threadpoolctl import ThreadpoolController

from m3._core.progress import report_share

Item = TypeVar("Item")
Result = TypeVar("Result")

_budget: ContextVar[int | None] = ContextVar("m3_thread_budget", default=None)
_cores = cache(joblib.cpu_count)


@cache
def _blas_libraries() -> list[Any]:
    return ThreadpoolController().select(user_api="blas").lib_controllers


class _Shared:
    """The pool, and the BLAS settings to restore once the last of any concurrent callers is done."""

    def __init__(self) -> None:
        self.holders = 0
        self.blas_counts: list[int] = []
        self.renew()

    def renew(self) -> None:
        self.lock = threading.Lock()
        self.pool = ThreadPoolExecutor(_cores(), thread_name_prefix="m3")

    def hold_blas(self) -> None:
        with self.lock:
            if self.holders == 0:
                self.blas_counts = [library.get_num_threads() for library in _blas_libraries()]
                _set_blas([1] * len(self.blas_counts))
            self.holders += 1

    def release_blas(self) -> None:
        with self.lock:
            self.holders -= 1
            if self.holders == 0:
                _set_blas(self.blas_counts)


def _set_blas(counts: list[int]) -> None:
    for library, count in zip(_blas_libraries(), counts, strict=True):
        library.set_num_threads(count)


_shared = _Shared()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_shared.renew)  # a child inherits the pool but not its threads


def _resolve(n_jobs: int | None) -> int:
    if n_jobs is None:
        # joblib's workers and threadpoolctl both state their limit by limiting BLAS.
        stated = os.environ.get("OMP_NUM_THREADS", "")
        limits = _shared.blas_counts or ([int(stated)] if stated.isdigit() else [])
        return _budget.get() or max(1, min([_cores(), *limits]))
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise ValueError(f"n_jobs must be None or a whole number other than 0, not {n_jobs!r}.")
    return min(n_jobs, _cores()) if n_jobs > 0 else max(1, _cores() + 1 + n_jobs)


@contextmanager
def threads(n_jobs: int | None = None) -> Iterator[int]:
    """Set the thread budget of the enclosed work, and hold BLAS to one thread.

    None keeps an enclosing budget, or else takes every core that joblib and threadpoolctl allow.
    """
    _shared.hold_blas()
    try:
        budget = _resolve(n_jobs)
        token = _budget.set(budget)
        try:
            yield budget
        finally:
            _budget.reset(token)
    finally:
        _shared.release_blas()


def run_each(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """``[work(item) for item in items]``, shared among threads. Nested calls run serially."""
    tasks = list(items)
    budget = _budget.get()
    if budget is None:
        with threads():
            return run_each(work, tasks)
    if budget == 1 or len(tasks) <= 1:
        return [work(task) for task in tasks]

    results: list[Any] = [None] * len(tasks)
    waiting = iter(range(len(tasks)))

    def drain() -> None:
        token = _budget.set(1)
        try:
            for position in waiting:
                results[position] = work(tasks[position])
                report_share((position + 1) / len(tasks))
        finally:
            _budget.reset(token)
            for _ in waiting:  # after an error or Ctrl-C, leave nothing for the other threads
                pass

    helpers = [_shared.pool.submit(drain) for _ in range(min(budget, len(tasks)) - 1)]
    try:
        drain()
    finally:
        started = [helper for helper in helpers if not helper.cancel()]
        wait(started)
    for helper in started:
        helper.result()
    return results


def run_blocks(work: Callable[[int, int], Result], n_rows: int, block_rows: int) -> list[Result]:
    """``work(start, stop)`` for each block of rows, shared among threads; the results in row order."""
    block_rows = max(1, block_rows)
    return run_each(lambda start: work(start, min(start + block_rows, n_rows)), range(0, n_rows, block_rows))
