"""The clustering methods by name: one table for the text tools, the command and the experiments."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import m3
from m3._core.checks import choose
from m3._core.seeds import Seed
from m3.cluster import DBSCAN, Agglomerative, BisectingKMeans, Canopy, FuzzyCMeans, KMeans, Mixture

__all__ = ["METHODS", "Method", "make_clusterer"]

_ANY_METRIC = "euclidean", "cosine", "manhattan"
_NO_MANHATTAN = "euclidean", "cosine"


class Method(NamedTuple):
    """An entry of `METHODS`. `build` makes the estimator from ``n_clusters``, which may be None."""

    summary: str
    build: Callable[..., Any]
    needs_n_clusters: bool = True
    metrics: tuple[str, ...] = _ANY_METRIC


def _spectral(n_clusters: int | None) -> Any:
    return m3.SpectralClustering("auto" if n_clusters is None else n_clusters)


def _canopy(n_clusters: int | None) -> Any:
    return Canopy() if n_clusters is None else KMeans(n_clusters, init="canopy", algorithm="lloyd")


def _linkage(name: str, summary: str, metrics: tuple[str, ...] = _ANY_METRIC) -> Method:
    return Method(f"a tree that merges by {summary}", partial(Agglomerative, linkage=name), metrics=metrics)


METHODS: dict[str, Method] = {
    "spectral": Method("groups of any shape, from a neighbour graph", _spectral, needs_n_clusters=False),
    "kmeans": Method("compact groups around centres", KMeans),
    "bisecting": Method("a divisive tree of k-means splits", BisectingKMeans),
    "fuzzy": Method("fuzzy c-means: soft memberships", FuzzyCMeans, metrics=_NO_MANHATTAN),
    "canopy": Method(
        "coarse overlapping groups; given k, k-means from them", _canopy, needs_n_clusters=False
    ),
    "ward": _linkage("ward", "the least rise in squared error", _NO_MANHATTAN),
    "average": _linkage("average", "the mean distance"),
    "complete": _linkage("complete", "the farthest pair"),
    "single": _linkage("single", "the nearest pair"),
    "weighted": _linkage("weighted", "the mean distance of each side's two halves"),
    "centroid": _linkage("centroid", "the distance between means", _NO_MANHATTAN),
    "median": _linkage("median", "the distance between midpoints", _NO_MANHATTAN),
    "dbscan": Method("dense regions, and noise; k only guides the radius", DBSCAN, needs_n_clusters=False),
    "em": Method("a mixture of Gaussians: soft memberships", Mixture, metrics=_NO_MANHATTAN),
}


def make_clusterer(
    name: str,
    n_clusters: int | str | None = None,
    *,
    metric: str = "euclidean",
    random_state: Seed = None,
    **params: Any,
) -> Any:
    """An unfitted estimator for the method `name`.

    Every one has `fit`, `labels_` and `predict`, and takes dense or sparse rows. Trees have `linkage_`,
    whose leaves are the rows, or the clusters for "bisecting". Soft methods have `memberships_` and
    `predict_memberships`.

    Parameters
    ----------
    name : str
        A key of `METHODS`.
    n_clusters : int, "auto" or None
        "auto" and None leave it to the data, which "spectral", "canopy" and "dbscan" allow.
    metric : {"euclidean", "cosine", "manhattan"}, default="euclidean"
    random_state : int, RandomState, Generator or None
        Ignored by methods that draw nothing.
    **params
        Further parameters of the estimator. All take `n_jobs` and `verbose`.

    Examples
    --------
    >>> make_clusterer("ward", 2).fit([[0], [1], [9]]).labels_.tolist()
    [0, 0, 1]
    """
    method = choose("method", name, METHODS)
    count = None if n_clusters == "auto" else n_clusters
    if count is None and method.needs_n_clusters:
        finders = ", ".join(repr(key) for key, other in METHODS.items() if not other.needs_n_clusters)
        raise ValueError(
            f"The method {name!r} needs the number of clusters. Give it, or use one of: {finders}."
        )
    if metric not in method.metrics:
        allowed = ", ".join(map(repr, method.metrics))
        raise ValueError(f"The method {name!r} cannot use the metric {metric!r}. Choose one of: {allowed}.")
    estimator = method.build(n_clusters=count)
    if "random_state" in estimator.get_params():
        params["random_state"] = random_state
    return estimator.set_params(metric=metric, **params)
