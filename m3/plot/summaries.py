"""What was found, in brief: trees, profiles, terms and confusions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from numpy.typing import ArrayLike
from scipy.cluster import hierarchy

from m3._core.checks import Array, check_count, check_rows
from m3.cluster import cluster_profiles
from m3.plot._style import COLORS, INK, MOST_GROUPS, color, get_axes, plain

_MOST_LEAVES, _FOLDED_LEAVES = 110, 30
_NUMBERED_CELLS = 30  # rows or columns, past which numbers no longer fit in a cell
_LARGEST_EFFECT = 2.5  # standard deviations


def list_height(n_lines: int) -> float:
    """Inches for a figure with a label on each of `n_lines`."""
    return 1.4 + min(n_lines, _MOST_LEAVES) * (0.26 if n_lines < 40 else 0.125)


def matrix_side(n_classes: int) -> float:
    """Inches for a confusion matrix."""
    return float(np.clip(2.5 + 0.3 * n_classes, 4, 9.5))


def leaves_shown(n_leaves: int) -> int:
    """How many labels `dendrogram` writes."""
    return n_leaves if n_leaves <= _MOST_LEAVES else _FOLDED_LEAVES


def dendrogram(model: Any, names: Sequence[Any] | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw a tree of merges or splits. Past 110 leaves, the lowest branches are folded and show their size.

    Parameters
    ----------
    model : fitted estimator with `linkage_`, or a linkage matrix in SciPy's form
        An estimator's clusters colour the branches.
    names : sequence, optional
        One for each leaf.
    ax : Axes, optional

    Examples
    --------
    >>> ax = dendrogram(hierarchy.linkage([[0], [1], [9]]), ["ant", "bee", "cow"])
    >>> sorted(label.get_text() for label in ax.get_yticklabels())
    ['ant', 'bee', 'cow']
    """
    tree = np.asarray(getattr(model, "linkage_", model), np.float64)
    n_leaves = len(tree) + 1
    if n_leaves < 2 or (names is not None and len(names) != n_leaves):
        raise ValueError(f"The tree has {n_leaves} leaves. It needs two or more, and one name for each.")
    groups = _node_groups(tree, getattr(model, "labels_", None))
    ax = get_axes(ax, size=(7, list_height(leaves_shown(n_leaves))))
    hierarchy.dendrogram(
        tree,
        p=leaves_shown(n_leaves),
        truncate_mode="lastp",
        orientation="right",
        labels=[plain(name) for name in (range(n_leaves) if names is None else names)],
        leaf_font_size=7 if 40 <= n_leaves <= _MOST_LEAVES else 9,
        link_color_func=lambda node: INK if groups[node] < 0 else color(int(groups[node])),
        ax=ax,
    )
    ax.spines["left"].set_visible(False)
    ax.set_xlabel("height of the merge")
    return ax


def _node_groups(tree: Array, labels: Array | None) -> Array:
    """For each leaf and merge, the cluster that holds all its leaves, or -1."""
    n_leaves = len(tree) + 1
    groups = np.full(2 * n_leaves - 1, -1)
    if labels is not None and len(labels) == n_leaves:
        groups[:n_leaves] = labels
        for node, (left, right) in enumerate(tree[:, :2].astype(int), n_leaves):
            groups[node] = groups[left] if groups[left] == groups[right] else -1
    return groups


def profiles(
    X: Any,
    labels: ArrayLike,
    names: Sequence[str] | None = None,
    *,
    n_columns: int = 20,
    ax: Axes | None = None,
) -> Axes:
    """Draw each cluster's mean in the columns that tell clusters apart, coloured by its gap from the rest.

    Parameters
    ----------
    X : array-like, data frame or sparse matrix of shape (n_rows, n_columns)
    labels : array-like of shape (n_rows,)
    names : sequence of str, optional
        By default a data frame's column names.
    n_columns : int, default=20
        The most columns shown. Each cluster's strongest trait comes before any cluster's second.
    ax : Axes, optional

    Examples
    --------
    >>> ax = profiles([[4, 1], [4, 1], [2, 1]], [0, 0, 1], ["legs", "tail"])
    >>> [label.get_text() for label in ax.get_yticklabels()]
    ['legs']
    """
    found = cluster_profiles(X, labels, names, n_traits=check_rows(X).shape[1])
    ranked = sorted(
        (rank, at, trait.name) for at, one in enumerate(found) for rank, trait in enumerate(one.against_rest)
    )
    owners: dict[str, int] = {}
    for _, at, name in ranked:
        owners.setdefault(name, at)
    shown = sorted(list(owners)[: check_count("n_columns", n_columns)], key=owners.__getitem__)
    if not shown:
        raise ValueError("No column differs between the clusters, so there is nothing to draw.")
    traits = [{trait.name: trait for trait in one.against_rest} for one in found]
    effects = np.array([[own[name].effect if name in own else 0 for own in traits] for name in shown])
    means = [[_brief(own[name].mean) if name in own else "" for own in traits] for name in shown]
    ax = get_axes(ax, size=(min(12, 4.5 + 0.45 * len(found)), list_height(len(shown))))
    image = ax.imshow(effects, cmap="RdBu_r", vmin=-_LARGEST_EFFECT, vmax=_LARGEST_EFFECT, aspect="auto")
    ax.figure.colorbar(image, ax=ax, label="standard deviations from the rest", extend="both", shrink=0.8)
    _label_cells(ax, shown, [one.cluster for one in found], means, np.abs(effects) > 0.6 * _LARGEST_EFFECT)
    ax.set_xlabel("cluster")
    return ax


def confusion(counts: ArrayLike, classes: Sequence[Any], *, ax: Axes | None = None) -> Axes:
    """Draw a confusion matrix (true classes down, predicted across), shaded by each row's shares.

    Examples
    --------
    >>> confusion([[9, 1], [0, 5]], ["cat", "dog"]).get_xlabel()
    'predicted'
    """
    table = np.asarray(counts)
    shares = table / np.maximum(table.sum(axis=1, keepdims=True), 1)
    side = matrix_side(len(table))
    ax = get_axes(ax, size=(side, side))
    ax.imshow(shares, cmap="Blues", norm=PowerNorm(0.5, 0, 1), aspect="auto")
    _label_cells(ax, classes, classes, [[str(count or "") for count in row] for row in table], shares > 0.35)
    ax.set(xlabel="predicted", ylabel="true")
    return ax


def _brief(number: float) -> str:
    return (
        f"{number:.0f}" if 100 <= abs(number) < 1e5 else f"{number:.{3 if 10 <= abs(number) < 100 else 2}g}"
    )


def _label_cells(
    ax: Any, down: Sequence[Any], across: Sequence[Any], texts: list[list[str]], dark: Array
) -> None:
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0, labelsize=10 if max(len(down), len(across)) <= _NUMBERED_CELLS else 7)
    tops = list(map(plain, across))
    rows, columns = (range(0, len(names), 1 + (len(names) - 1) // MOST_GROUPS) for names in (down, across))
    ax.set_yticks(rows, [plain(down[i]) for i in rows])
    longest = max(map(len, tops))
    is_crowded = longest * len(tops) > (45 if longest > 2 else 80)  # letters
    ax.set_xticks(columns, tops[:: columns.step], rotation=90 * is_crowded)
    if max(len(down), len(across)) <= _NUMBERED_CELLS:
        size = 9 if len(across) < 14 else 6.5
        for (i, j), is_dark in np.ndenumerate(dark):
            if texts[i][j]:
                ax.text(
                    j, i, texts[i][j], ha="center", va="center", size=size, color="white" if is_dark else INK
                )


def topic_terms(
    terms: Sequence[str], weights: ArrayLike, *, n_terms: int = 10, ax: Axes | None = None
) -> Axes:
    """Draw the heaviest terms of a topic or a cluster of documents.

    Parameters
    ----------
    terms : sequence of str
    weights : array-like of shape (len(terms),)
        Such as one row of a topic model's `components_`.
    n_terms : int, default=10
    ax : Axes, optional

    Examples
    --------
    >>> ax = topic_terms(["goal", "vote", "team"], [0.5, 0.1, 0.4], n_terms=2)
    >>> [label.get_text() for label in ax.get_yticklabels()]
    ['goal', 'team']
    """
    values = np.asarray(weights, np.float64)
    if values.shape != (len(terms),):
        raise ValueError(f"The weights have shape {values.shape}; give one for each of {len(terms)} terms.")
    top = np.argsort(-values, kind="stable")[: check_count("n_terms", n_terms)]
    ax = get_axes(ax, size=(5, list_height(len(top))))
    ax.barh(range(len(top)), values[top], color=COLORS[0])
    ax.set_yticks(range(len(top)), [plain(terms[j]) for j in top])
    ax.set(xlabel="weight", ylim=(len(top) - 0.4, -0.6))
    return ax
