"""The libraries of the ``text`` extra, imported when first needed."""

from importlib import import_module
from types import ModuleType


def require(library: str, purpose: str) -> ModuleType:
    """Import `library`, or say how to install it."""
    try:
        return import_module(library)
    except ModuleNotFoundError as error:
        raise ImportError(
            f"{purpose} needs the library {library}, which is part of m3's 'text' extra. "
            f"Install it with: pip install {library}"
        ) from error
