"""From a graph to clusters: set outliers aside, solve, choose the count, assign labels."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from m3._core.checks import Array, Rows
from m3._core.progress import stage
from m3.graph._components import Components, find_components
from m3.graph._contract import subgraph
from m3.graph._laplacian import degrees
from m3.graph._linkers import GraphOptions, NeighborLinker
from m3.spectral._components import (
    count_major,
    count_small_groups,
    nearest_among,
    pool_by_gaps,
    pool_evenly,
    volumes_with_crowds,
    without_negligible_edges,
)
from m3.spectral._count import Candidate, rank_counts
from m3.spectral._cuts import CUTS, Cut
from m3.spectral._eigenpairs import Spectrum, solve
from m3.spectral._merging import merged_labels, vectors_needed
from m3.spectral._moves import Nodes
from m3.spectral._networks import has_hubs, regularized_pairs
from m3.spectral._row_graph import SHARP_NEIGHBORS, RowGraph, usual_neighbors
from m3.spectral._textbook import TEXTBOOK

_LEAST_CLUSTER = 5
# Labels stop changing at the loose tolerances; small graphs can afford eigenvalues good to six digits.
_MERGE_TOL, _TEXTBOOK_TOL, _FINE_TOL, _SMALL_GRAPH = 0.1, 0.03, 1e-3, 500
# The count is first sought among this many eigenvectors, then twice as many while there may be more.
_AUTO_VECTORS, _MOST_AUTO_VECTORS = 44, 176
# Clusters outrank the small groups in them if they hold this many each, and their eigenvalues are under
# this share of the next.
_GROUPS_PER_CLUSTER, _CLEAR_GAP = 8, 0.1


class Plan(NamedTuple):
    """The checked parameters of a cut; None where the choice is ours."""

    n_clusters: int | None
    cut: Cut
    assign_labels: str
    least_size: int | None
    regularization: float | None
    n_vectors: int | None
    n_init: int | str
    tol: float | None

    @property
    def merges(self) -> bool:
        return self.assign_labels not in TEXTBOOK


class Partition(NamedTuple):
    """Each node's label; the nodes that are not outliers, with their eigenpairs; and any warnings."""

    labels: Array
    is_major: Array
    values: Array
    vectors: Array
    regularization: float
    candidates: list[Candidate]
    remarks: list[str]


def partition(
    graph: RowGraph, plan: Plan, rng: np.random.Generator, earlier: Partition | None = None
) -> Partition:
    """Cluster the graph's nodes, with the eigenvectors of an `earlier` partition if they will do."""
    if plan.n_clusters is None and (usual := _usual_graph(graph, plan)):
        counting = Plan(None, CUTS["normalized"], "merge", plan.least_size, None, None, "auto", None)
        candidates = partition(usual, counting, rng).candidates or [Candidate(1, 0.0)]
        found = partition(graph, plan._replace(n_clusters=candidates[0].n_clusters), rng, earlier)
        return found._replace(candidates=candidates)
    remarks: list[str] = []
    asked_size, plan = plan.least_size, _feasible(plan, graph, remarks)
    parts, n_major, nodes = _major_part(graph, plan)
    is_major = parts.labels < n_major
    if not asked_size:
        plan = plan._replace(least_size=min(plan.least_size or 1, int(parts.sizes[0])))
    rows = graph.linker.index.rows[is_major] if graph.linker and not plan.n_clusters else None
    known = earlier if earlier is not None and np.array_equal(earlier.is_major, is_major) else None
    values, vectors, candidates = _solve_and_count(nodes, rows, n_major, plan, known, rng)
    if candidates and isinstance(graph.linker, NeighborLinker):
        n_groups = count_small_groups(graph.linker.index, SHARP_NEIGHBORS, plan.least_size or 1)
        own, score = candidates[0]
        others = [other for other in candidates if other.n_clusters != n_groups]
        if n_groups > own and _holds_many_groups(values, own, n_groups):
            candidates = [others[0], Candidate(n_groups, score), *others[1:]]
        elif n_groups > own:
            found = partition(graph, plan._replace(n_clusters=n_groups), rng)
            return found._replace(candidates=[Candidate(n_groups, score + 1), *others])
    n_clusters = plan.n_clusters or candidates[0].n_clusters

    with stage("labels"):
        labels = np.full(len(is_major), -1, np.int32)
        if n_major > n_clusters > 1 and not (plan.merges and graph.linker):
            remarks.append(
                f"The graph has {n_major} components but {n_clusters} clusters are wanted. "
                "Nothing in the graph says which components belong together."
            )
        if plan.merges and n_major >= n_clusters:
            labels[is_major] = _pool(graph, parts, n_major, n_clusters)[parts.labels[is_major]]
        else:
            labels[is_major] = _assign(nodes, values, vectors, n_clusters, graph.copies[is_major], plan, rng)
        _settle_outliers(graph, labels, is_major, remarks)
    labels = _by_size(labels, graph.row_nodes)
    if labels.max() + 1 < n_clusters:
        remarks.append(
            f"The eigenvectors set apart only {labels.max() + 1} of the {n_clusters} clusters asked for."
        )
    if asked_size and (smallest := int(np.bincount(labels + 1, graph.copies)[1:].min())) < asked_size:
        remarks.append(
            f"No cut was found that meets min_cluster_size; the smallest cluster has {smallest} rows."
        )
    return Partition(labels, is_major, values, vectors, plan.regularization or 0.0, candidates, remarks)


def _holds_many_groups(values: Array, n_clusters: int, n_groups: int) -> bool:
    """Whether the small groups are more like repeated measurements, within a few clear clusters."""
    is_coarse = 1 < n_clusters < min(len(values), n_groups / _GROUPS_PER_CLUSTER)
    return is_coarse and values[n_clusters - 1] <= _CLEAR_GAP * values[n_clusters]


def _usual_graph(graph: RowGraph, plan: Plan) -> RowGraph | None:
    """The graph to count clusters on, unless the plan is already the default one that the rule suits."""
    is_usual_plan = plan.merges and plan.cut.by_degree and not (graph.linker and plan.regularization)
    if graph.linker is None or (is_usual_plan and isinstance(graph.linker, NeighborLinker)):
        return None if is_usual_plan else graph
    index = graph.linker.index
    count = usual_neighbors(index.rows.shape[0], index.n_columns, sharp=True)
    weights, linker = NeighborLinker.build(index, GraphOptions(count, sharpen=True))
    return RowGraph(weights, graph.row_nodes, graph.preparation, linker)


def _major_part(graph: RowGraph, plan: Plan) -> tuple[Components, int, Nodes]:
    """The components, how many of them are not outliers, and the graph of those."""
    weights, least_size, copies = graph.weights, plan.least_size or 1, graph.copies
    # A row repeated more than the others counts as several, up to as many as make a cluster.
    sizes = np.clip(copies // np.median(copies), 1, least_size)
    volumes = volumes_with_crowds(weights, sizes, least_size) if plan.merges else degrees(weights)
    if plan.merges and graph.linker:
        weights = without_negligible_edges(weights, volumes)
    parts = find_components(weights, sizes)
    n_major = len(parts.sizes)
    if plan.merges:
        n_major = count_major(parts.sizes, plan.n_clusters, least_size, bool(plan.regularization))
    if n_major == len(parts.sizes):
        return parts, n_major, Nodes.of(weights, sizes, volumes)
    majors = np.flatnonzero(parts.labels < n_major)
    return parts, n_major, Nodes.of(subgraph(weights, majors), sizes[majors], volumes[majors])


def _feasible(plan: Plan, graph: RowGraph, remarks: list[str]) -> Plan:
    """The plan with a cluster count, a least size and a regularisation that suit this graph."""
    n_nodes, n_rows, n_clusters = graph.weights.shape[0], len(graph.row_nodes), plan.n_clusters
    if n_clusters and n_clusters > n_rows:
        raise ValueError(
            f"n_clusters is {n_clusters}, but there are only {n_rows} rows (n_samples={n_rows})."
        )
    if n_nodes < (n_clusters or 2):
        remarks.append(
            f"There are only {n_nodes} distinct rows, and so as many clusters: equal rows share one."
        )
        n_clusters = n_nodes
    if plan.least_size and plan.least_size * (n_clusters or 1) > n_nodes:
        raise ValueError(
            f"{n_clusters or 1} clusters of min_cluster_size={plan.least_size} do not fit in "
            f"{n_nodes} distinct rows."
        )
    least_size = plan.least_size or min(_LEAST_CLUSTER, max(1, n_nodes // (2 * (n_clusters or 2))))
    regularization = plan.regularization
    if regularization is None:
        is_given = graph.preparation is None and graph.weights.nnz > 0
        regularization = float(is_given and plan.merges and plan.cut.by_degree and has_hubs(graph.weights))
    return plan._replace(n_clusters=n_clusters, least_size=least_size, regularization=regularization)


def _solve_and_count(
    nodes: Nodes,
    rows: Rows | None,
    n_major: int,
    plan: Plan,
    known: Partition | None,
    rng: np.random.Generator,
) -> tuple[Array, Array, list[Candidate]]:
    """Enough eigenvalues and vectors for the plan; and the ranked counts, if it leaves the count open."""
    values, vectors = (known.values, known.vectors) if known else (np.empty(0), np.empty(0))
    wanted = _vectors_wanted(plan, n_major)
    while True:
        if len(values) < min(wanted, len(nodes.sizes)):
            with stage("eigenvectors"):
                values, vectors, _ = _spectrum(nodes, min(wanted, len(nodes.sizes)), plan, rng)
        if plan.n_clusters:
            return values, vectors, []
        if n_major >= len(values):
            return values, vectors, [Candidate(n_major, 0.0)]
        with stage("number of clusters"):
            ranking = rank_counts(
                nodes, values, vectors, rows, plan.least_size or 1, plan.regularization or 0, rng
            )
        wanted = 2 * len(values)
        if not ranking.wants_more_vectors or plan.n_vectors or wanted > _MOST_AUTO_VECTORS:
            return values, vectors, ranking.candidates


def _vectors_wanted(plan: Plan, n_major: int) -> int:
    if plan.n_clusters is None:
        return plan.n_vectors or min(max(_AUTO_VECTORS, 2 * n_major), _MOST_AUTO_VECTORS)
    spares = plan.merges and n_major < plan.n_clusters
    return plan.n_vectors or (vectors_needed(plan.n_clusters) if spares else plan.n_clusters)


def _spectrum(nodes: Nodes, n: int, plan: Plan, rng: np.random.Generator) -> Spectrum:
    weights = nodes.weights
    if plan.merges and nodes.sizes.max() > 1:  # the edges among a row's copies are a loop
        weights = weights + sp.diags_array(np.maximum(nodes.volumes - degrees(weights), 0))
    tol = _FINE_TOL if weights.shape[0] <= _SMALL_GRAPH else _MERGE_TOL if plan.merges else _TEXTBOOK_TOL
    tol = tol if plan.tol is None else plan.tol
    if plan.regularization:
        return regularized_pairs(weights, n, plan.regularization * weights.sum() / weights.shape[0], tol, rng)
    return solve(weights, n, plan.cut.by_degree, tol, rng)


def _pool(graph: RowGraph, parts: Components, n_major: int, n_clusters: int) -> Array:
    if graph.linker is None or n_clusters in (1, n_major):
        return pool_evenly(parts.sizes[:n_major], n_clusters)
    return pool_by_gaps(graph.linker.index, parts, n_major, n_clusters)


def _assign(
    nodes: Nodes,
    values: Array,
    vectors: Array,
    n_clusters: int,
    copies: Array,
    plan: Plan,
    rng: np.random.Generator,
) -> Array:
    if n_clusters in (1, len(vectors)):
        return np.arange(len(vectors)) % n_clusters
    if plan.merges:
        return merged_labels(
            nodes, values, vectors, n_clusters, plan.cut, plan.least_size or 1, plan.n_init, rng
        )
    return TEXTBOOK[plan.assign_labels](
        vectors[:, : plan.n_vectors or n_clusters], n_clusters, copies, plan.n_init, rng
    )


def _settle_outliers(graph: RowGraph, labels: Array, is_major: Array, remarks: list[str]) -> None:
    if is_major.all():
        return
    outliers, majors = np.flatnonzero(~is_major), np.flatnonzero(is_major)
    if graph.linker is None:
        remarks.append(
            f"{len(outliers)} nodes are isolated or in components too small to be clusters. "
            "They have the label -1."
        )
    else:
        labels[outliers] = labels[majors[nearest_among(graph.linker.index, outliers, majors)]]


def _by_size(labels: Array, row_nodes: Array) -> Array:
    """Renumber the clusters from the largest, equal ones by their first row, keeping -1."""
    shifted = labels[row_nodes] + 1
    sizes = np.bincount(shifted)
    firsts = np.zeros(len(sizes), np.intp)
    firsts[shifted[::-1]] = np.arange(len(shifted))[::-1]
    return np.append(np.argsort(np.lexsort((firsts[1:], -sizes[1:]))), -1).astype(np.int32)[labels]
