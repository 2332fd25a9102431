"""The four criteria, and their value for a given partition."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from m3._core.checks import Array, choose
from m3._core.compile import kernel
from m3.graph import as_graph


class Cut(NamedTuple):
    """A criterion adds up, over clusters, ``boundary / (constant + a·size + b·volume − c·boundary)``."""

    constant: float
    per_node: float
    per_volume: float
    less_boundary: float

    @property
    def by_degree(self) -> bool:
        """Whether its relaxation is ``Lv = λDv`` rather than ``Lv = λv``."""
        return self.per_volume > 0


CUTS = {
    "min": Cut(1.0, 0.0, 0.0, 0.0),
    "ratio": Cut(0.0, 1.0, 0.0, 0.0),
    "normalized": Cut(0.0, 0.0, 1.0, 0.0),
    "minmax": Cut(0.0, 0.0, 1.0, 1.0),
}


@kernel
def _add_weights(
    starts: Array, columns: Array, values: Array, labels: Array, inner: Array, boundary: Array
) -> None:
    for node in range(len(labels)):
        within = across = 0.0
        for at in range(np.uintp(starts[node]), np.uintp(starts[node + 1])):
            same = labels[np.uintp(columns[at])] == labels[node]
            within += values[at] if same else 0.0
            across += 0.0 if same else values[at]
        inner[labels[node]] += within
        boundary[labels[node]] += across


def cluster_weights(weights: sp.csr_array, labels: Array) -> tuple[Array, Array]:
    """Each cluster's ``cut(V_i, V_i)`` and ``cut(V_i, V∖V_i)``, for labels from 0."""
    inner, boundary = np.zeros((2, labels.max() + 1))
    _add_weights(
        weights.indptr, weights.indices, weights.data, labels.astype(np.int32, copy=False), inner, boundary
    )
    return inner, boundary


def objective(weights: sp.csr_array, labels: Array, cut: Cut, node_sizes: Array | None = None) -> float:
    """`cut_value` of a checked graph and labels from 0, where a node may stand for several."""
    inner, boundary = cluster_weights(weights, labels)
    volume = cut.per_volume * inner + (cut.per_volume - cut.less_boundary) * boundary
    divisors = cut.constant + cut.per_node * np.bincount(labels, node_sizes) + volume
    with np.errstate(divide="ignore"):
        return float(np.sum(boundary[boundary > 0] / divisors[boundary > 0]))


def cut_value(W: Any, labels: ArrayLike, cut: str = "normalized") -> float:
    """The value of a partition under one of the four criteria.

    With ``cut(A, B)`` the weight from A to B, it is the sum over clusters of ``cut(V_i, V∖V_i)``
    divided by: 1 ("min"), the cluster's size ("ratio"), ``cut(V_i, V)`` ("normalized") or
    ``cut(V_i, V_i)`` ("minmax"). A cluster that no edge leaves adds 0. Under Min-Max Cut, a cluster
    with edges to others but none inside makes the value infinite.

    Parameters
    ----------
    W : matrix or networkx graph
    labels : array-like of shape (n_nodes,)
        Each distinct value is a cluster.
    cut : {"min", "ratio", "normalized", "minmax"}

    Examples
    --------
    >>> import networkx as nx
    >>> cut_value(nx.path_graph(4), [0, 0, 1, 1], "ratio")
    1.0
    """
    criterion = choose("cut", cut, CUTS)
    weights, given = as_graph(W), np.asarray(labels)
    if given.shape != weights.shape[:1]:
        raise ValueError(
            f"labels has shape {given.shape}; give one label for each of {weights.shape[0]} nodes."
        )
    return objective(weights, np.unique(given, return_inverse=True)[1], criterion)
