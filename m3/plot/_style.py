"""How groups are told apart: by colour, by marker and by name, so that no reader depends on colour alone."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke
from numpy.typing import ArrayLike

from m3._core.checks import Array

#: Okabe and Ito's colours for colour-blind readers, with Tol's wine in place of their pale yellow and black.
COLORS = ["#0072B2", "#E69F00", "#009E73", "#D55E00", "#56B4E9", "#CC79A7", "#882255"]
#: Six markers beside seven colours give 42 different pairs.
MARKERS = ["o", "s", "^", "D", "v", "P"]
GREY, INK = "#B0B0B0", "#222222"
HALO = [withStroke(linewidth=3, foreground="white")]
NO_GROUP = "none"

_LABEL_CHARACTERS = 28
#: Past this many groups, a name, a corner or a region for each shows nothing.
MOST_GROUPS = 60
_MOST_IN_LEGEND = 14
_MARKED_POINTS = 10_000  # past this, markers are too small to have a shape
_VECTOR_POINTS = 2_000  # past this, an SVG or PDF holds the points as an image


class Groups(NamedTuple):
    """Sorted `names`, and each row's position among them: -1 for no group."""

    names: list[Any]
    codes: Array


def as_groups(labels: ArrayLike | None, n_rows: int, names: ArrayLike | None = None) -> Groups:
    """None and NaN are no group. So is -1 among labels 0, 1, ..., or whatever is not among given `names`."""
    if labels is None:
        return Groups([""], np.zeros(n_rows, np.intp))
    values = np.asarray(labels)
    if values.shape != (n_rows,):
        raise ValueError(f"The labels have shape {values.shape}; give one for each of {n_rows} rows.")
    if names is None:
        found = pd.factorize(values, sort=True)[1]
        names = found[1:] if list(found[:2]) == [-1, 0] else found
    known = pd.Index(np.asarray(names))
    return Groups(known.tolist(), known.get_indexer(values))


def color(code: int) -> str:
    return GREY if code < 0 else COLORS[code % len(COLORS)]


def colors(codes: Array) -> Array:
    """RGB rows."""
    return to_rgba_array([*COLORS, GREY])[np.where(codes < 0, -1, codes % len(COLORS)), :3]


def marker(code: int) -> str:
    return "." if code < 0 else MARKERS[code % len(MARKERS)]


def plain(text: Any) -> str:
    """A user's text for a label: short, on one line, and never taken for a formula."""
    line = "".join(filter(str.isprintable, " ".join(str(text).split())))
    line = line if len(line) <= _LABEL_CHARACTERS else line[: _LABEL_CHARACTERS - 1] + "…"
    return line.replace("$", r"\$")


def get_axes(ax: Axes | None, dimensions: int = 2, size: tuple[float, float] = (7, 5.5)) -> Any:
    """`ax`, or the axes of a new pyplot figure."""
    projection = "3d" if dimensions == 3 else None
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.figure(figsize=size, layout="constrained").add_subplot(projection=projection)
    if (ax.name == "3d") != (dimensions == 3):
        raise ValueError(f"This is a {dimensions}-D plot; make its axes with projection={projection!r}.")
    if dimensions == 2:
        ax.spines[["top", "right"]].set_visible(False)
    return ax


def point_area(n_points: int) -> float:
    return float(np.clip(9_000 / max(n_points, 1) ** 0.85, 1.5, 30))


def draw_groups(ax: Any, points: Array, groups: Groups) -> None:
    """Scatter the points, and write each group's name on it."""
    style = {"s": point_area(len(points)), "linewidths": 0, "rasterized": len(points) > _VECTOR_POINTS}
    style |= {"depthshade": False} if ax.name == "3d" else {}
    if len(points) > _MARKED_POINTS:
        order = np.random.default_rng(0).permutation(len(points))  # or the last group would hide the others
        order = order[np.argsort(groups.codes[order] >= 0, kind="stable")]
        ax.scatter(*points[order].T, c=colors(groups.codes[order]), alpha=0.5, **style)
    else:
        for code in np.unique(groups.codes):
            ax.scatter(
                *points[groups.codes == code].T, color=color(code), marker=marker(code), alpha=0.75, **style
            )


def name_groups(ax: Any, points: Array, groups: Groups, places: Array | None = None) -> None:
    """Write each group's name at its entry in `places`, or else at the member nearest its median."""
    if not 1 < len(groups.names) <= MOST_GROUPS:
        return
    for code, name in enumerate(groups.names):
        members = points[groups.codes == code]
        if places is not None or len(members):
            place = (
                places[code]
                if places is not None
                else members[np.abs(members - np.median(members, axis=0)).sum(axis=1).argmin()]
            )
            ax.text(
                *place,
                plain(name),
                ha="center",
                va="center",
                color=INK,
                weight="bold",
                path_effects=HALO,
                zorder=10**4,
            )


def key(label: str, **style: Any) -> Line2D:
    """An entry for the legend."""
    return Line2D([], [], label=label, **{"linestyle": "", **style})


def add_legend(ax: Any, groups: Groups, extras: list[Line2D] | None = None) -> None:
    """A legend beside the axes. Many groups are left to the names written on them."""
    codes = list(range(len(groups.names))) if 1 < len(groups.names) <= _MOST_IN_LEGEND else []
    codes += [-1] * bool((groups.codes < 0).any())
    names, shaped = [*groups.names, NO_GROUP], len(groups.codes) <= _MARKED_POINTS
    keys = [key(plain(names[c]), color=color(c), marker=marker(c) if shaped else "o") for c in codes] + (
        extras or []
    )
    if keys:
        legend = ax.legend(keys, [" "] * len(keys), loc="upper left", bbox_to_anchor=(1.02, 1), frameon=False)
        for text, entry in zip(legend.get_texts(), keys, strict=True):
            text.set_text(entry.get_label())  # passed as a label, a name that starts with _ would be dropped
