"""A connection to a Dask cluster, and objects that travel to it once."""

import logging
import warnings
from typing import Any

import dask
from dask.base import get_scheduler
from dask.system import CPU_COUNT
from distributed import Client

# Dask has glibc give memory back so eagerly that every scratch array is mapped and zeroed anew,
# which makes the classifier three times slower. Arrow's own allocator would keep a second stock of memory.
_ALLOCATION = {
    "MALLOC_TRIM_THRESHOLD_": 2**25,
    "MALLOC_MMAP_THRESHOLD_": 2**22,
    "ARROW_DEFAULT_MEMORY_POOL": "system",
}


def connect(scheduler: str | None = None, **options: Any) -> Client:
    """A Dask client of the `scheduler` at that address, or else of a new cluster on this machine.

    The new cluster has a worker process for each core, listens on 127.0.0.1 only, serves no dashboard, and
    ends with the client. Any other `distributed.Client` serves the estimators as well.

    Parameters
    ----------
    scheduler : str, optional
        Such as ``tcp://HOST:8786``.
    **options
        For `distributed.Client`; for a new cluster, also `n_workers`, `memory_limit` and the like.

    Examples
    --------
    >>> with connect(n_workers=2, memory_limit="1GB") as client:  # doctest: +SKIP
    ...     len(client.nthreads())
    2
    """
    if scheduler is not None:
        return Client(scheduler, **options)
    local = {
        "n_workers": CPU_COUNT,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        # Even without a dashboard the scheduler answers health checks, by default on every address.
        "dashboard_address": "127.0.0.1:0",
        "scheduler_kwargs": {"dashboard": False},
        # A failed task is raised in the caller; its worker need not print it too.
        "silence_logs": logging.CRITICAL,
    }
    with dask.config.set(
        {f"distributed.nanny.pre-spawn-environ.{name}": value for name, value in _ALLOCATION.items()}
    ):
        return Client(**local | options)


def _unpack(parcel: Any) -> Any:
    return parcel.content


class _Parcel:
    """Keeps Dask from searching its content for tasks, and from rebuilding its dataclasses."""

    def __init__(self, content: Any) -> None:
        self.content = content


def send_once(content: Any) -> Any:
    """`content` as one task that any number of others can depend on.

    The scheduler keeps the task, so unlike scattered data it outlives the workers.
    """
    sent = dask.delayed(_unpack, pure=False)(_Parcel(content))
    if not isinstance(getattr(get_scheduler(), "__self__", None), Client):
        return sent
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")  # its advice is to scatter
        return sent.persist()
