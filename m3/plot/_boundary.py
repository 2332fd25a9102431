"""A linear classifier's boundary, as far as a view of its space can show it."""

from itertools import combinations
from typing import Any

import numpy as np
from scipy.linalg import null_space
from scipy.ndimage import gaussian_filter

from m3._core.checks import Array
from m3.plot._style import GREY, INK, colors
from m3.plot.views import View
from m3.supervised._head import class_scores

_GRID = 300
_TINT = 0.13
_DISC_RADIUS = 0.35  # corners are at distance 1 from the centre


def shade_regions(ax: Any, decide: Any, low: Array, high: Array) -> None:
    """Tint a box by `decide`, which gives the group of each of some points, and outline the regions."""
    xs, ys = np.linspace(low[0], high[0], _GRID), np.linspace(low[1], high[1], _GRID)
    codes = decide(np.stack(np.meshgrid(xs, ys), axis=-1).reshape(-1, 2)).reshape(_GRID, _GRID)
    extent = low[0], high[0], low[1], high[1]
    ax.imshow(
        1 - _TINT * (1 - colors(codes)), extent=extent, origin="lower", aspect=ax.get_aspect(), zorder=0
    )
    for code in np.unique(codes)[1:]:
        inside = gaussian_filter((codes == code).astype(np.float32), 1.2)  # or the outline shows the grid
        ax.contour(xs, ys, inside, [0.5], colors=INK, linewidths=0.6, zorder=1)


def _lift(view: View, points: Array) -> Array:
    """The points of the mapped space that stand for points of the picture.

    With more classes than a simplex has corners, each is a mix of the centre and the two nearest corners.
    """
    assert view.corners is not None and view.prototypes is not None
    n_groups, dimensions = view.corners.shape
    if n_groups <= dimensions + 1:
        return view.origin + points @ np.linalg.pinv(view.matrix, rtol=1e-6)
    pairs = np.argsort(-(points @ view.corners.T), axis=1)[:, :2]
    shares = np.einsum("nd,ndk->nk", points, np.linalg.pinv(view.corners[pairs]))
    return view.origin + np.einsum("nk,nkd->nd", shares, (view.prototypes - view.origin)[pairs])


def _scores(model: Any, view: View, points: Array) -> Array:
    return class_scores(model.estimator_, _lift(view, points), model.classes_)


def draw_flat_boundary(ax: Any, view: View, model: Any, low: Array, high: Array) -> None:
    def decide(points: Array) -> Array:
        return _scores(model, view, points).argmax(axis=1)

    shade_regions(ax, decide, low, high)


def draw_discs(ax: Any, view: View, model: Any) -> None:
    """Between each two corners, a disc of the plane on which their classes score alike."""
    from mpl_toolkits.mplot3d.art3d import Poly3DCollection

    assert view.corners is not None
    if len(view.corners) > 4:  # three dimensions cannot show more classes' planes
        return
    probes = _scores(model, view, np.vstack([np.zeros(3), np.eye(3)]))
    turn = np.linspace(0, 2 * np.pi, 40)
    circle = _DISC_RADIUS * np.column_stack([np.cos(turn), np.sin(turn)])
    for a, b in combinations(range(len(view.corners)), 2):
        lead = probes[:, a] - probes[:, b]
        normal = lead[1:] - lead[0]
        at_a, at_b = lead[0] + view.corners[[a, b]] @ normal
        if at_a > 0 > at_b:
            centre = view.corners[a] + (view.corners[b] - view.corners[a]) * at_a / (at_a - at_b)
            disc = centre + circle @ null_space([normal]).T
            ax.add_collection3d(
                Poly3DCollection([disc], facecolor=(0, 0, 0, 0.06), edgecolor=GREY, linewidth=0.8)
            )
