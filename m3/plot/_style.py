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
_LEGEND_LINES = 24
_LETTER_SHARE = np.array([0.0021, 0.0043])  # of a usual picture's width and height, for each point of size
_SPOKE_LETTER = 0.03  # of the ring's radius
_LETTERS_AROUND = 110  # more do not fit around a ring while they are level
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


def name_groups(ax: Any, points: Array, groups: Groups) -> None:
    """Write each group's name at the member nearest its median, unless it would run into another name."""
    for code, place in name_places(points, groups).items():
        _write_name(ax, place, groups, code, ha="center")


def name_places(points: Array, groups: Groups) -> dict[int, Array]:
    """By group, where its name goes. Of names that would overlap, the first is kept."""
    places: dict[int, Array] = {}
    if not 1 < len(groups.names) <= MOST_GROUPS:
        return places
    letter = _LETTER_SHARE * _name_size(groups) * np.ptp(points[:, :2], axis=0)
    lengths = [len(plain(name)) for name in groups.names]
    for code in np.unique(groups.codes[groups.codes >= 0]).tolist():
        members = points[groups.codes == code]
        place = members[np.abs(members - np.median(members, axis=0)).sum(axis=1).argmin()]
        if not any(
            (np.abs(place - taken)[:2] < letter * [(lengths[code] + lengths[other]) / 2, 1]).all()
            for other, taken in places.items()
        ):
            places[code] = place
    return places


def name_corners(ax: Any, places: Array, groups: Groups) -> Array:
    """Write the groups' names at `places` around the origin, and return how far out they reach.

    Names that are too many to lie level point outward, like spokes.
    """
    if len(groups.names) > MOST_GROUPS:
        return places
    lengths = [len(plain(name)) for name in groups.names]
    if ax.name == "3d" or len(lengths) <= _MOST_IN_LEGEND or sum(lengths) <= _LETTERS_AROUND:
        for code, place in enumerate(places):
            _write_name(ax, place, groups, code, ha="center")
        return places
    ax.set_aspect("equal")
    for code, place in enumerate(places):
        angle, is_left = np.degrees(np.arctan2(place[1], place[0])), place[0] < 0
        turned = {"rotation": angle + 180 * is_left, "rotation_mode": "anchor"}
        _write_name(ax, place, groups, code, ha="right" if is_left else "left", **turned)
    return places * (1 + _SPOKE_LETTER * max(lengths))


def _name_size(groups: Groups) -> float:
    return 10 if len(groups.names) <= _MOST_IN_LEGEND else 7.5


def _write_name(ax: Any, place: Array, groups: Groups, code: int, **alignment: Any) -> None:
    style = {"size": _name_size(groups), "color": INK, "weight": "bold", "path_effects": HALO}
    ax.text(*place, plain(groups.names[code]), va="center", zorder=10**4, **style, **alignment)


def key(label: str, **style: Any) -> Line2D:
    """An entry for the legend."""
    return Line2D([], [], label=label, **{"linestyle": "", **style})


def add_legend(ax: Any, groups: Groups, extras: list[Line2D] | None = None) -> None:
    """A legend beside the axes. Of many groups, it holds only those whose names are not written on them."""
    names, written = [*map(plain, groups.names), NO_GROUP], {text.get_text() for text in ax.texts}
    codes = list(range(len(groups.names))) if 1 < len(groups.names) <= MOST_GROUPS else []
    if len(codes) > _MOST_IN_LEGEND:
        codes = [code for code in codes if names[code] not in written]
    codes += [-1] * bool((groups.codes < 0).any())
    shaped = len(groups.codes) <= _MARKED_POINTS
    keys = [key(names[c], color=color(c), marker=marker(c) if shaped else "o") for c in codes]
    keys += extras or []
    if keys:
        legend = ax.legend(
            keys,
            [" "] * len(keys),
            loc="upper left",
            bbox_to_anchor=(1.02, 1),
            frameon=False,
            fontsize=_name_size(groups),
            ncols=1 + len(keys) // _LEGEND_LINES,
        )
        for text, entry in zip(legend.get_texts(), keys, strict=True):
            text.set_text(entry.get_label())  # passed as a label, a name that starts with _ would be dropped
