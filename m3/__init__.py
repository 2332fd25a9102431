"""Spectral clustering, spectral embedding and the Manifold Mapping Machine.

Names load on first use, so ``import m3`` is instant and compiles nothing.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_HOMES = {
    "BisectingKMeans": "cluster",
    "Canopy": "cluster",
    "FuzzyCMeans": "cluster",
    "KMeans": "cluster",
    "M3Classifier": "supervised",
    "ManifoldMapping": "supervised",
    "SpectralClustering": "spectral",
    "SpectralEmbedding": "spectral",
    "load": "io",
    "save": "io",
}
_SUBMODULES = {
    *_HOMES.values(),
    "datasets",
    "distributed",
    "extension",
    "graph",
    "methods",
    "metrics",
    "plot",
    "text",
}

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"m3.{_HOMES[name]}"), name)
    if name in _SUBMODULES:
        return import_module(f"m3.{name}")
    raise AttributeError(f"module 'm3' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*_HOMES, *_SUBMODULES, "__version__"})
