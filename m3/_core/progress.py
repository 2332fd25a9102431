"""Named stages of a fit: shown as bars when asked for, and always logged with their duration."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

_log = logging.getLogger("m3.stages")
_display: ContextVar[Any] = ContextVar("m3_progress_display", default=None)
_bar: ContextVar[Any] = ContextVar("m3_progress_bar", default=None)


@contextmanager
def progress(verbose: bool | int) -> Iterator[None]:
    """Show the stages of the enclosed work on standard error, if `verbose`."""
    if not verbose or _display.get() is not None:
        yield
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as display:
        token = _display.set(display)
        try:
            yield
        finally:
            _display.reset(token)


@contextmanager
def stage(name: str) -> Iterator[None]:
    """Mark one step of a fit. The logger ``m3.stages`` gets its name and seconds at level DEBUG."""
    display = _display.get()
    bar = None if display is None else display.add_task(name, total=None)
    token = _bar.set(bar)
    started = time.perf_counter()
    try:
        yield
    finally:
        _bar.reset(token)
    _log.debug("%s took %.3f s", name, time.perf_counter() - started)
    if display is not None:
        display.update(bar, total=1, completed=1)


def report_share(share: float) -> None:
    """Say how much of the current stage is done, from 0 to 1."""
    bar = _bar.get()
    if bar is not None:
        # A full bar stops its clock, and a stage may make several passes.
        _display.get().update(bar, total=1, completed=min(share, 0.99))
