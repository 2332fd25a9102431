"""The map itself: a graph, its supervised embedding Z, and the extension of Z to new rows."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from m3._core.checks import Array, check_count, check_number, choose
from m3._core.progress import stage
from m3.extension import KernelExtension, NystromExtension, Setting
from m3.extension._kernel.fit import KernelFit
from m3.extension._kernel.recipes import Choices
from m3.extension._kernel.weighting import PRINCIPAL_AXES
from m3.extension._nystrom import NystromFit
from m3.extension._task import Task
from m3.graph import neighbor_graph
from m3.graph._linkers import DEFAULT_NEIGHBORS, LINKERS, GraphOptions
from m3.spectral._cuts import CUTS
from m3.spectral._row_graph import RowGraph, graph_of_rows
from m3.supervised._embedding import STRONG_SUPERVISION, SupervisedGraph
from m3.supervised._examples import Examples

_EMBEDDING_FOLDS = 5
# Past these sizes of Z, a fit takes hours or more than about 20 GB.
_MOST_COMPONENTS, _MOST_VALUES = 2000, 200_000_000
# Nyström's correction divides by 1 − λ, but by no less than this.
_LEAST_SHRINKAGE = 0.1


@dataclass
class MapOptions:
    n_components: int | None
    supervision: float
    cut: str
    affinity: str
    n_neighbors: int | None
    extension: str
    choices: Choices

    def __post_init__(self) -> None:
        choose("cut", self.cut, CUTS)
        choose("affinity", self.affinity, dict.fromkeys([*LINKERS, "precomputed"]))
        choose("extension", self.extension, dict.fromkeys(["kernel", "nystrom"]))
        self.supervision = check_number("supervision", self.supervision, 0, 1)
        for name in ("n_components", "n_neighbors"):
            if getattr(self, name) is not None:
                check_count(name, getattr(self, name))

    def check_size(self, n_rows: int, n_classes: int) -> None:
        count = max(n_classes, self.n_components or 0)
        if count > _MOST_COMPONENTS or n_rows * count > _MOST_VALUES:
            cause = f"y has {n_classes:,} classes" if count == n_classes else f"n_components is {count:,}"
            limit = min(_MOST_COMPONENTS, _MOST_VALUES // n_rows)
            raise ValueError(
                f"{cause}, and the limit for {n_rows:,} rows is {limit:,}. "
                "Use fewer; a column of identifiers or measurements is no column of classes."
            )

    @property
    def uses_kernel(self) -> bool:
        """A precomputed graph has no columns to put a kernel on."""
        return self.extension == "kernel" and self.affinity != "precomputed"


class Graph(NamedTuple):
    """The `weights` between examples, and the graph of distinct rows that they come from."""

    weights: sp.csr_array
    of_rows: RowGraph


class Map(NamedTuple):
    """`embedding` and `left_out` have a row for each example."""

    eigenvalues: Array
    embedding: Array
    center: Array
    left_out: Array
    extension: KernelExtension | NystromExtension
    settings: list[Setting]
    column_weights: Array | None


def example_graph(
    examples: Examples, options: MapOptions, rng: np.random.Generator, sharpen: bool = False
) -> Graph:
    """The graph of `SpectralEmbedding`, or the sharper one of `SpectralClustering`. It sees no labels."""
    if options.affinity == "precomputed":
        return Graph(examples.rows, RowGraph(examples.rows, np.arange(len(examples.weights))))
    with stage("graph"):
        rule = GraphOptions(options.n_neighbors, random_state=rng, sharpen=sharpen)
        built = graph_of_rows(
            examples.rows, options.affinity, rule, max_columns=PRINCIPAL_AXES if sharpen else None
        )
    is_same = np.array_equal(built.row_nodes, np.arange(len(built.row_nodes)))
    return Graph(built.weights if is_same else built.between_rows(), built)


def fit_map(examples: Examples, graph: Graph | None, options: MapOptions, rng: np.random.Generator) -> Map:
    """Embed labelled examples, and extend the embedding. `graph` is built if it is not given."""
    task, n_classes = examples.task(), examples.tallies.shape[1]
    count = options.n_components or n_classes
    fit, weights = _prepare_extension(examples, task, graph, options, rng)
    supervised = SupervisedGraph(weights, options.supervision, options.cut)
    with stage("embedding"):
        eigenvalues, embedding = supervised.embed(task.memberships, count, rng)
    center = np.average(embedding, axis=0, weights=task.weights)
    targets = embedding - center
    if options.supervision == 0 and not options.uses_kernel and CUTS[options.cut].by_degree:
        # Averaging over neighbours shrinks an eigenvector by 1 − λ.
        targets[:, : len(eigenvalues)] /= np.maximum(1 - eigenvalues, _LEAST_SHRINKAGE)
    with stage("leaving rows out"):
        extension, left_out = fit.solve(targets)
        if 0 < options.supervision < STRONG_SUPERVISION:
            left_out = _left_out_of_z_too(examples, fit, supervised, embedding, center, rng)
    left_out = np.where(examples.alone[:, None], embedding, center + left_out)
    return Map(eigenvalues, embedding, center, left_out, extension, fit.settings(), fit.column_weights())


def _left_out_of_z_too(
    examples: Examples,
    fit: KernelFit | NystromFit,
    graph: SupervisedGraph,
    embedding: Array,
    center: Array,
    rng: np.random.Generator,
) -> Array:
    """Under weak supervision a label shows in its neighbours' z, so Z is refitted without each fold's."""
    task, folds = examples.task(), examples.folds(_EMBEDDING_FOLDS, rng)
    blind = [graph.embed_hiding(task, folds == fold, embedding, rng) for fold in range(_EMBEDDING_FOLDS)]
    _, images = fit.solve(np.hstack([rows - center for rows in blind]))
    return images.reshape(len(folds), _EMBEDDING_FOLDS, -1)[np.arange(len(folds)), folds]


def _prepare_extension(
    examples: Examples, task: Task, graph: Graph | None, options: MapOptions, rng: np.random.Generator
) -> tuple[KernelFit | NystromFit, sp.csr_array]:
    """The extension, ready for its targets, and the weights of the neighbourhood graph."""
    if not options.uses_kernel:
        weights, built = graph or example_graph(examples, options, rng)
        linking = built.preparation, built.linker, built.row_nodes
        return NystromFit(examples.rows, task.weights, weights, *linking), weights
    fit = KernelFit(examples.rows, task, options.choices, rng)
    if graph is None and _graph_only_nudges(options, task):
        with stage("neighbours"):
            if neighbors := fit.neighbors(options.n_neighbors or DEFAULT_NEIGHBORS):
                return fit, neighbor_graph(neighbors)
    return fit, (graph or example_graph(examples, options, rng)).weights


def _graph_only_nudges(options: MapOptions, task: Task) -> bool:
    """Whether Z is so near the class indicators that neighbours from the patches will do."""
    has_few_components = (options.n_components or 0) <= len(task.mean)
    return (
        options.affinity == "nearest_neighbors"
        and options.supervision >= STRONG_SUPERVISION
        and has_few_components
    )
