"""A graph, its matrix and its spectrum."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import PowerNorm
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike
from sklearn.preprocessing import normalize

from m3._core.checks import Array
from m3._core.lengths import unit_rows
from m3.graph import as_graph, to_networkx
from m3.plot import _style
from m3.plot._style import COLORS, GREY, INK, MOST_GROUPS, as_groups, get_axes, key, plain
from m3.plot.spaces import picture_of_clusters, picture_of_rows
from m3.spectral import eigenpairs

_DRAWN_EDGES = 20_000  # of each kind; more would be a solid patch
_SPRING_NODES = 500  # networkx's force layout takes quadratic time
_CUT_SPRING = 0.1  # cut edges pull less, so that clusters do not run into each other
_MATRIX_PIXELS = 400
_RANK_LINES = ["-", "--", "-.", ":"]
_MOST_TICKS = 40


def graph_layout(W: Any, labels: ArrayLike | None = None) -> Array:
    """Places for the nodes of a graph that has none.

    A small graph is laid out by springs. In a large one each cluster has a corner, and a node is drawn
    toward the corners of its neighbours; with no clusters, the eigenvectors give the places.
    """
    weights = as_graph(W)
    n_nodes = weights.shape[0]
    groups = as_groups(labels, n_nodes)
    if n_nodes < _SPRING_NODES:
        import networkx as nx

        springs = (weights / (weights.max() or 1)).tocoo()
        springs.data[groups.codes[springs.row] != groups.codes[springs.col]] *= _CUT_SPRING
        linked = to_networkx(springs)
        return np.array(list(nx.spring_layout(linked, iterations=150, seed=0).values()))
    if not 1 < len(groups.names) <= MOST_GROUPS:
        return picture_of_rows(unit_rows(eigenpairs(weights, 4).vectors)).points
    shares = (groups.codes[:, None] == np.arange(len(groups.names))).astype(np.float32)
    walk = normalize(weights + sp.diags_array(weights.sum(axis=1) / 2 + np.finfo(float).tiny), "l1")
    return picture_of_clusters(walk @ (walk @ shares), labels).points


def graph(W: Any, labels: ArrayLike | None = None, X: Any = None, *, ax: Axes | None = None) -> Axes:
    """Draw a graph, with the edges between clusters in black.

    Parameters
    ----------
    W : weight matrix or networkx graph
    labels : array-like of shape (n_nodes,), optional
    X : array-like of shape (n_nodes, n_columns), optional
        The nodes' rows, which place them (by principal components, if there are more than two columns).
    ax : Axes, optional

    Examples
    --------
    >>> import networkx as nx
    >>> ax = graph(nx.barbell_graph(4, 0), [0, 0, 0, 0, 1, 1, 1, 1])
    >>> ax.get_legend().get_texts()[-1].get_text()
    'cut edges (1)'
    """
    weights = as_graph(W)
    groups = as_groups(labels, weights.shape[0])
    points = graph_layout(weights, labels) if X is None else picture_of_rows(X, labels).points
    if len(points) != weights.shape[0]:
        raise ValueError(f"X has {len(points)} rows; give one for each of {weights.shape[0]} nodes.")
    edges = np.column_stack(sp.triu(weights, 1, format="coo").coords)
    cut = groups.codes[edges[:, 0]] != groups.codes[edges[:, 1]]
    ax = get_axes(ax)
    for chosen, shade, zorder in [(edges[~cut], GREY, 0.5), (edges[cut], INK, 0.8)]:
        drawn = np.random.default_rng(0).permutation(chosen)[:_DRAWN_EDGES]
        width = float(np.clip(8 / np.sqrt(len(drawn) + 1), 0.1, 1.2))
        ax.add_collection(
            LineCollection(points[drawn], colors=shade, linewidths=width, zorder=zorder, rasterized=True)
        )
    _style.draw_groups(ax, points, groups)
    _style.name_groups(ax, points, groups)
    ax.set_axis_off()
    _style.add_legend(
        ax, groups, [key(f"cut edges ({cut.sum():,})", color=INK, linestyle="-")] * (labels is not None)
    )
    return ax


def affinity_matrix(W: Any, labels: ArrayLike | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw the weight matrix with its rows and columns sorted by cluster, so that clusters are blocks.

    Past 400 nodes, a pixel is the mean weight of a block of pairs.

    Examples
    --------
    >>> affinity_matrix([[0, 0, 2], [0, 0, 0], [2, 0, 0]], ["a", "b", "a"]).images[0].get_array()[0].tolist()
    [0.0, 2.0, 0.0]
    """
    weights = as_graph(W)
    n_nodes = weights.shape[0]
    groups = as_groups(labels, n_nodes)
    pixels = np.argsort(groups.codes, kind="stable").argsort() * min(_MATRIX_PIXELS, n_nodes) // n_nodes
    pooling = sp.csr_array((1 / np.bincount(pixels)[pixels], (pixels, np.arange(n_nodes))))
    image = (pooling @ weights @ pooling.T).toarray()
    ax = get_axes(ax, size=(6.5, 5.5))
    top = np.quantile(image[image > 0], 0.9) if image.any() else 1
    shown = ax.imshow(image, cmap="Blues", norm=PowerNorm(0.5, 0, top), extent=(0, n_nodes, n_nodes, 0))
    ax.figure.colorbar(shown, ax=ax, label="weight", shrink=0.7, extend="max")
    ax.spines[:].set_visible(True)
    if 1 < len(groups.names) <= _MOST_TICKS:
        ends = np.cumsum(np.bincount(groups.codes + 1))
        for draw in (ax.hlines, ax.vlines):
            draw(ends[:-1], 0, n_nodes, color=INK, linewidth=0.4)
        names, middles = list(map(plain, groups.names)), (ends[:-1] + ends[1:]) / 2
        ax.set_xticks(middles, names, rotation=90 * (max(map(len, names)) > 2))
        ax.set_yticks(middles, names)
    return ax


def spectrum(model: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the lowest eigenvalues, with the chosen number of clusters and its runners-up.

    Parameters
    ----------
    model : fitted spectral estimator, or array-like of eigenvalues
    ax : Axes, optional

    Examples
    --------
    >>> spectrum([0, 0, 0.4, 0.5]).get_ylabel()
    'eigenvalue'
    """
    values = np.sort(np.asarray(getattr(model, "eigenvalues_", model), np.float64))
    ax = get_axes(ax, size=(7, 4))
    ax.plot(
        np.arange(1, len(values) + 1),
        values,
        "o-",
        color=COLORS[0],
        linewidth=0.8,
        markersize=5 if len(values) < 60 else 2,
    )
    ax.set(xlabel="position", ylabel="eigenvalue")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    chosen = getattr(model, "n_clusters_", None)
    scores = dict(list(getattr(model, "candidates_", None) or [])[:4])
    for rank, count in enumerate(dict.fromkeys([*filter(None, [chosen]), *scores])):
        label = f"k = {count}" + (f" (score {scores[count]:.3g})" if count in scores else "")
        style = _RANK_LINES[rank % len(_RANK_LINES)]
        ax.axvline(count + 0.5, color=INK if rank else COLORS[3], linestyle=style, linewidth=1, label=label)
    if len(ax.lines) > 1:
        ax.legend(frameon=False)
    return ax
