"""Rows as points: in the mapped space, in an embedding, and in the input space."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp
from matplotlib.axes import Axes
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from m3._core.checks import Array, check_rows, choose
from m3.plot import _style
from m3.plot._boundary import draw_discs, draw_flat_boundary, shade_regions
from m3.plot._style import INK, MOST_GROUPS, Groups, as_groups, get_axes, key, plain
from m3.plot.views import View, group_means, group_view, principal_view, whitened

_MARGIN = 0.08
_RINGED = 300  # more rings than this would hide the points


class Picture(NamedTuple):
    """Where each row is drawn, and in which group."""

    points: Array
    groups: Groups
    view: View


def _check_dimensions(dimensions: int) -> None:
    if dimensions not in (2, 3):
        raise ValueError(f"dimensions must be 2 or 3, not {dimensions!r}.")


def picture_of_rows(
    X: Any, labels: ArrayLike | None = None, dimensions: int = 2, view: str = "principal"
) -> Picture:
    """The places that `scatter` draws."""
    _check_dimensions(dimensions)
    rows = check_rows(X)
    groups = as_groups(labels, rows.shape[0])
    if choose("view", view, {"principal": False, "groups": True}) and len(groups.names) > 1:
        rows = whitened(rows.toarray() if sp.issparse(rows) else rows)
        seen = group_view(group_means(rows, groups.codes, len(groups.names)), rows, groups.codes, dimensions)
    else:
        seen = principal_view(rows, dimensions)
    return Picture(seen.project(rows), groups, seen)


def picture_of_clusters(embedding: Array, labels: ArrayLike | None) -> Picture:
    """Each cluster at a corner. Rows are shaken a little, or a separate cluster would lie on one spot."""
    picture = picture_of_rows(embedding, labels, view="groups")
    spread = min(0.08, 0.6 / len(picture.groups.names))
    return picture._replace(points=np.random.default_rng(0).normal(picture.points, spread))


def picture_of_model(
    model: Any, y: ArrayLike, dimensions: int = 2, class_names: Sequence[Any] | None = None
) -> Picture:
    """The places that `mapped_space` draws for the training rows."""
    _check_dimensions(dimensions)
    check_is_fitted(model, "loo_embedding_")
    images = np.asarray(model.loo_embedding_, np.float64)
    groups = as_groups(y, len(images), getattr(model, "classes_", None))
    if len(np.unique(groups.codes[groups.codes >= 0])) < len(groups.names):
        raise ValueError("y lacks some of the model's classes. Pass the labels that it was fitted on.")
    prototypes = group_means(model.embedding_, groups.codes, len(groups.names))
    view = group_view(prototypes, images, groups.codes, dimensions)
    names = groups.names if class_names is None else list(class_names)
    return Picture(view.project(images), Groups(names, groups.codes), view)


def _draw(ax: Any, picture: Picture) -> None:
    points, groups, view = picture
    _style.draw_groups(ax, points, groups)
    if view.corners is None:
        _style.name_groups(ax, points, groups)
        return
    # Names go just outside the rows that reach furthest toward each corner.
    outward = view.corners / np.maximum(np.linalg.norm(view.corners, axis=1, keepdims=True), 1e-9)
    reach = np.quantile(np.linalg.norm(points, axis=1), 0.98)
    places = (
        outward * (max(reach, 1) + 0.14) if len(outward) > 2 else outward + 0.62 * np.eye(points.shape[1])[1]
    )
    drawn = np.vstack([points, _style.name_corners(ax, places, groups)])
    low, high = drawn.min(axis=0), drawn.max(axis=0)
    for name, start, stop in zip(
        "xyz", low - _MARGIN * (high - low), high + _MARGIN * (high - low), strict=False
    ):
        ax.set(**{f"{name}ticks": [], f"{name}lim": (start, stop)})
    if ax.name == "3d":
        ax.view_init(elev=55 if len(outward) == 3 else 25, azim=-80)  # so that no corner hides another
    else:
        ax.spines[:].set_visible(False)
        ax.set_ylabel("spread at random" if view.has_idle_axis else "")


def scatter(
    X: Any,
    labels: ArrayLike | None = None,
    *,
    dimensions: int = 2,
    view: str = "principal",
    ax: Axes | None = None,
) -> Axes:
    """Draw rows, or their embedding, by group.

    Parameters
    ----------
    X : array-like, data frame or sparse matrix of shape (n_rows, n_columns)
    labels : array-like of shape (n_rows,), optional
        None, NaN, and -1 among 0, 1, ... are drawn grey.
    dimensions : {2, 3}, default=2
    view : {"principal", "groups"}, default="principal"
        How further columns are dropped: by principal components, or by the linear map that sends each
        group's mean to a corner of its own. The second suits a dense spectral embedding of many clusters.
    ax : Axes, optional

    Examples
    --------
    >>> scatter([[0, 0], [0, 1], [5, 5]], ["low", "low", "high"]).get_xlabel()
    'column 1'
    """
    picture = picture_of_rows(X, labels, dimensions, view)
    ax = get_axes(ax, dimensions)
    _draw(ax, picture)
    if picture.view.corners is None:
        _name_axes(ax, X, picture.view)
    _style.add_legend(ax, picture.groups)
    return ax


def _name_axes(ax: Any, X: Any, view: View) -> None:
    n_columns, dimensions = view.matrix.shape
    names = list(getattr(X, "columns", [f"column {j + 1}" for j in range(n_columns)]))
    if n_columns > dimensions:
        names = [f"principal component {j + 1}" for j in range(dimensions)]
    for axis, name in zip("xyz"[:dimensions], names + ["spread at random"] * 2, strict=False):
        ax.set(**{f"{axis}label": plain(name)})


def mapped_space(
    model: Any,
    y: ArrayLike,
    X_new: Any = None,
    *,
    dimensions: int = 2,
    boundary: bool = True,
    class_names: Sequence[Any] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the space in which an `M3Classifier` decides.

    Each training row is at its leave-one-out image, where it would land if it were new. Each class has a
    corner; rows that the classifier would get wrong are ringed, if they are few.

    Parameters
    ----------
    model : fitted M3Classifier or ManifoldMapping
    y : array-like of shape (n_rows,)
        The labels that it was fitted on.
    X_new : array-like, optional
        New rows, drawn as stars in the colour of their predicted class.
    dimensions : {2, 3}, default=2
    boundary : bool, default=True
        Draw the linear classifier's boundary. In 2-D with more than three classes, only the parts between
        neighbouring corners can be shown; in 3-D with more than four, none.
    class_names : sequence, optional
        What to call the sorted classes.
    ax : Axes, optional

    Examples
    --------
    >>> import m3
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> ax = mapped_space(m3.M3Classifier().fit(X, y), y, X_new=X[:3] + 0.1)
    """
    picture = picture_of_model(model, y, dimensions, class_names)
    ax = get_axes(ax, dimensions)
    _draw(ax, picture)
    classifies = hasattr(model, "estimator_")
    keys = (
        _ring_mistakes(ax, picture, model.classes_.searchsorted(model.loo_predictions_)) if classifies else []
    )
    if X_new is not None:
        keys.append(_draw_new_rows(ax, picture, model, X_new))
    if classifies and boundary and len(model.classes_) <= MOST_GROUPS:
        if dimensions == 3:
            draw_discs(ax, picture.view, model)
        else:
            draw_flat_boundary(ax, picture.view, model, *np.transpose([ax.get_xlim(), ax.get_ylim()]))
    _style.add_legend(ax, picture.groups, keys)
    return ax


def _ring_mistakes(ax: Any, picture: Picture, predicted: Array) -> list[Any]:
    wrong = (predicted != picture.groups.codes) & (picture.groups.codes >= 0)
    if not 0 < wrong.sum() <= _RINGED:
        return []
    area = 2.5 * _style.point_area(len(wrong)) + 10
    ax.scatter(*picture.points[wrong].T, s=area, facecolors="none", edgecolors=INK, linewidths=0.6)
    return [key("misclassified", marker="o", markerfacecolor="none", color=INK)]


def _draw_new_rows(ax: Any, picture: Picture, model: Any, X_new: Any) -> Any:
    points = picture.view.project(np.asarray(model.transform(X_new)))
    predicted = model.predict(X_new) if hasattr(model, "predict") else np.full(len(points), None)
    fills = _style.colors(as_groups(predicted, len(points), getattr(model, "classes_", None)).codes)
    area = min(140, 4 * _style.point_area(10 * len(points)))
    ax.scatter(
        *points.T, s=area, c=fills, marker="*", edgecolors=INK, linewidths=min(0.7, area / 100), zorder=3
    )
    return key("new row", marker="*", markersize=11, markerfacecolor="none", color=INK)


def decision_regions(model: Any, X: Any, y: ArrayLike | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw what a classifier or a clustering predicts all over the input space, with the rows on top.

    With more than two columns, the picture is the plane of the first two principal components, and rows
    off that plane may lie in another region than they seem to.

    Parameters
    ----------
    model : fitted estimator with `predict`
    X : array-like or data frame of shape (n_rows, n_columns)
    y : array-like of shape (n_rows,), optional
        The rows' labels; by default, their predictions.
    ax : Axes, optional

    Examples
    --------
    >>> import m3
    >>> X = [[0, 0], [0, 1], [5, 5]]
    >>> ax = decision_regions(m3.KMeans(2, random_state=0).fit(X), X)
    """
    rows = check_rows(X)
    view = principal_view(rows, 2)
    labels = model.predict(X) if y is None else y
    groups = as_groups(labels, rows.shape[0], getattr(model, "classes_", None))
    picture = Picture(view.project(rows), groups, view)

    def decide(points: Array) -> Array:
        plane = view.origin + points @ view.matrix.T
        names = getattr(model, "feature_names_in_", None)
        predicted = model.predict(plane if names is None else pd.DataFrame(plane, columns=names))
        return as_groups(predicted, len(points), np.array(groups.names, object)).codes

    ax = get_axes(ax)
    _draw(ax, picture)
    shade_regions(ax, decide, *np.transpose([ax.get_xlim(), ax.get_ylim()]))
    _name_axes(ax, X, view)
    _style.add_legend(ax, groups)
    return ax
