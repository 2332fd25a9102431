"""The two decorators through which all of m3's machine code is made."""

import logging
from collections.abc import Callable
from typing import Any

import numba
from numba.core import event

# Full fastmath would let the compiler assume that infinity and NaN never occur.
_njit: Any = numba.njit  # its type hints leave out some documented options
_OPTIONS = {"fastmath": {"reassoc", "contract"}, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a serial function that Python calls: on first use, without the GIL, cached on disk.

    The cache notices edits to the kernel's own file only. After editing an `inlined` function
    that other files use, delete the ``__pycache__`` folders.
    """
    try:
        return _njit(function, nogil=True, cache=True, **_OPTIONS)
    except RuntimeError:  # no cache folder is writable
        _notice.outlook = "no cache folder is writable, so set NUMBA_CACHE_DIR to keep them"
        return _njit(function, nogil=True, **_OPTIONS)


def inlined(function: Callable[..., Any]) -> Any:
    """Compile a step that only kernels call. It cannot allocate or return arrays.

    That spares the atomic reference counts on its arguments, which threads would contend for.
    """
    return _njit(function, forceinline=True, _nrt=False, no_cpython_wrapper=True, **_OPTIONS)


class _FirstCompileNotice(event.Listener):
    """Says once why a first run is slow."""

    said = False
    outlook = "later runs reuse them"

    def on_start(self, started: Any) -> None:
        if not self.said and started.data["dispatcher"].py_func.__module__.startswith("m3."):
            self.said = True
            logging.getLogger("m3").warning("m3 is compiling kernels for this computer; %s.", self.outlook)

    def on_end(self, ended: Any) -> None:
        pass


_notice = _FirstCompileNotice()
event.register("numba:compile", _notice)
