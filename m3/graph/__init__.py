"""Neighbour search, the graph builders, Laplacians, and graphs in and out."""

from m3.graph._axes import Axes, principal_axes
from m3.graph._builders import epsilon_graph, gaussian_graph, knn_graph
from m3.graph._components import Components, components
from m3.graph._convert import as_graph, to_networkx
from m3.graph._laplacian import laplacian
from m3.graph._linkers import build_graph
from m3.graph._neighbors import NeighborIndex, Neighbors, build_index, nearest_neighbors
from m3.graph._product import block_product
from m3.graph._weights import neighbor_graph

__all__ = [
    "Axes",
    "Components",
    "NeighborIndex",
    "Neighbors",
    "as_graph",
    "block_product",
    "build_graph",
    "build_index",
    "components",
    "epsilon_graph",
    "gaussian_graph",
    "knn_graph",
    "laplacian",
    "nearest_neighbors",
    "neighbor_graph",
    "principal_axes",
    "to_networkx",
]
