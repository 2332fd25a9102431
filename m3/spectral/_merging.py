"""The default labels: cut the embedding into more pieces than wanted, and merge them along the graph.

k-means on k eigenvectors suits round clusters, but it halves a long cluster before it parts two that
touch. Merging mends that, and can in turn spend a cluster on a small outlying group. So several
partitions are made, and the one with the clearest and most even clusters is kept.
"""

from typing import NamedTuple, Self

import numpy as np

from m3._core.centers import nearest_center
from m3._core.checks import Array
from m3._core.compile import kernel
from m3._core.lengths import unit_rows
from m3._core.threads import run_each, threads
from m3.cluster import kmeans
from m3.graph._contract import contract, subgraph
from m3.graph._distinct import distinct_rows
from m3.spectral._cuts import CUTS, Cut
from m3.spectral._eigen.blocks import by_rows
from m3.spectral._eigenpairs import solve
from m3.spectral._moves import Nodes, descend

# The spare eigenvectors stop growing with the cluster count here, as they cost more than they give.
_MOST_SPARE = 24
# k-means is fitted on a sample of this many rows for each piece.
_ROWS_PER_PIECE, _LEAST_SAMPLE = 60, 1500
# Each tree adds this share of the mean boundary to every piece's, which makes small pieces merge sooner.
_PADDINGS = (0.0, 0.5)
# A partition's flaw is the logarithm of its leakage plus this much of its unevenness.
_EVENNESS = 3.0
# Where every partition leaks over this many times the next eigenvalue, the gaps are chance ones, and
# evenness counts up to so many times more. Chance gaps are far deeper along a chain.
_MURKY, _MURKY_CHAIN, _MOST_EVENNESS = 2.0, 0.05, 20.0
# A merged partition must beat plain k-means by this much, as its borders are rougher; by less
# in a graph of more nodes than this.
_MERGE_MARGIN, _ROUGH_NODES = 0.4, 600
# k-means stops once fewer rows than this share change piece; the moves after it mend the rest.
_SETTLED = 0.002
# Above this many nodes, k-means' escape from local minima is a small part of the whole fit.
_SWAP_ROWS = 30_000
_BISECTION_VECTORS, _BISECTION_TOL = 13, 0.1
_NO_LEAKAGE = 1e-6
# Below this many nodes, cuttings spend their time in Python, where threads only hinder one another.
_THREADED_NODES = 8000


def vectors_needed(n_clusters: int) -> int:
    return n_clusters + min(n_clusters, _MOST_SPARE) + 4


class Clusters(NamedTuple):
    """Each cluster's size, the share of its edge weight that leaves it, and its volume."""

    sizes: Array
    leakages: Array
    volumes: Array


class Pieces(NamedTuple):
    """Each node's piece, and the pieces' sizes, volumes and weights to one another."""

    labels: Array
    sizes: Array
    volumes: Array
    links: Array

    @classmethod
    def of(cls, nodes: Nodes, labels: Array) -> Self:
        labels = (np.cumsum(np.bincount(labels) > 0) - 1).astype(np.int32)[labels]
        links = contract(nodes.weights, labels, int(labels.max()) + 1).toarray()
        return cls(labels, np.bincount(labels, nodes.sizes), np.bincount(labels, nodes.volumes), links)

    def tree(self, padding: float, least_size: float, n_left: int = 1) -> Array:
        """Row i holds each piece's cluster after i merges, named by one of its pieces."""
        levels = np.empty((max(1, len(self.sizes) - n_left + 1), len(self.sizes)), np.int32)
        levels[0] = np.arange(len(self.sizes))
        _merge(self.links.copy(), self.sizes.copy(), self.volumes.copy(), padding, float(least_size), levels)
        return levels

    def describe(self, clusters: Array | None = None) -> Clusters:
        """These clusters of pieces; by default, the pieces themselves."""
        clusters = np.arange(len(self.sizes)) if clusters is None else clusters
        present = np.flatnonzero(np.bincount(clusters))
        leaving = np.where(clusters[:, None] == clusters, 0, self.links).sum(axis=1)
        sizes, volumes, boundaries = (
            np.bincount(clusters, part)[present] for part in (self.sizes, self.volumes, leaving)
        )
        return Clusters(sizes, boundaries / np.maximum(volumes, np.finfo(float).tiny), volumes)


@kernel
def _merge(
    links: Array, sizes: Array, volumes: Array, padding: float, least_size: float, levels: Array
) -> None:
    """Average-link merging. A piece under `least_size` goes first; a merged-away piece gets size 0."""
    count = len(sizes)
    boundaries = np.zeros(count)
    for step in range(1, len(levels)):
        smallest, pad = -1, 0.0
        for a in range(count):
            boundaries[a] = 0
            for b in range(count):
                boundaries[a] += links[a, b]
            pad += padding * boundaries[a] / (count - step + 1)
            if sizes[a] and (smallest < 0 or sizes[a] < sizes[smallest]):
                smallest = a
        kept, gone, best = smallest, -1, -1.0
        for a in range(count):
            if not sizes[a] or (sizes[smallest] < least_size and a != smallest):
                continue
            for b in range(count):
                if links[a, b] > 0:
                    score = (
                        links[a, b] / volumes[a] / volumes[b] * (1 + pad / min(boundaries[a], boundaries[b]))
                    )
                    if score > best:
                        kept, gone, best = a, b, score
        if gone < 0:  # no edge joins them, so the two smallest go together
            for b in range(count):
                if sizes[b] and b != kept and (gone < 0 or sizes[b] < sizes[gone]):
                    gone = b
        sizes[kept] += sizes[gone]
        volumes[kept] += volumes[gone]
        sizes[gone] = 0
        for b in range(count):
            links[kept, b] = links[b, kept] = 0 if b in (kept, gone) else links[kept, b] + links[gone, b]
            links[gone, b] = links[b, gone] = 0
            levels[step, b] = kept if levels[step - 1, b] == gone else levels[step - 1, b]


def cut_into_pieces(
    nodes: Nodes, vectors: Array, n_pieces: int, n_init: int | str, rng: np.random.Generator
) -> Pieces:
    """k-means on the directions of the rows of `vectors`, with stray nodes then moved to their neighbours."""
    rows = training = np.empty(vectors.shape, np.float32)
    by_rows(lambda some: np.copyto(rows[some], unit_rows(vectors[some])), vectors)
    sample_size = max(_LEAST_SAMPLE, _ROWS_PER_PIECE * n_pieces)
    if len(rows) > 2 * sample_size:
        # Half of the sample is drawn by leverage, so that the smallest cluster is in it.
        leverage = np.einsum("ij,ij->i", vectors, vectors) * np.where(
            nodes.volumes > 0, nodes.volumes, nodes.volumes.mean()
        )
        training = rows[rng.random(len(rows)) < sample_size / 2 * (leverage / leverage.sum() + 1 / len(rows))]
    algorithm = "swap" if len(rows) > _SWAP_ROWS else "lloyd"
    n_pieces = min(n_pieces, len(distinct_rows(training).firsts))
    centers = kmeans(
        training, n_pieces, n_init=n_init, random_state=rng, algorithm=algorithm, changed_share=_SETTLED
    ).centers
    return Pieces.of(nodes, descend(nodes, nearest_center(rows, centers)[0], CUTS["normalized"]))


def _flaw(sizes: Array, leakages: Array, evenness: float) -> float:
    unevenness = -np.log(sizes / sizes.mean()).mean()
    return 2 * np.log(np.sqrt(leakages).sum() + _NO_LEAKAGE) + evenness * unevenness


def _cutting_plans(values: Array, n_nodes: int, n_clusters: int) -> list[tuple[int, int]]:
    """The number of eigenvectors and of pieces for each cutting."""
    most, plain = min(vectors_needed(n_clusters), len(values)), (n_clusters, n_clusters)
    # Past a gap wider than all the spare eigenvalues span, their vectors are noise.
    if most > n_clusters + 3 and 2 * values[n_clusters] > values[n_clusters - 1] + values[most - 1]:
        return [plain]
    some = min(n_clusters + 2 + min(n_clusters, _MOST_SPARE) // 3, most)
    finest = max(most, min(most + min(n_clusters, _MOST_SPARE), n_nodes // 2))
    # The finest cutting varies most from seed to seed, so it is made twice.
    return [(most, finest), (most, finest), (some, some), plain]


def merged_labels(
    nodes: Nodes,
    values: Array,
    vectors: Array,
    n_clusters: int,
    cut: Cut,
    least_size: int,
    n_init: int | str,
    rng: np.random.Generator,
) -> Array:
    """Labels from the eigenvectors of a graph that has no more than `n_clusters` components."""
    plans = _cutting_plans(values, len(vectors), n_clusters)
    with threads(1 if len(vectors) < _THREADED_NODES else None):
        cuttings = run_each(
            lambda plan: cut_into_pieces(nodes, vectors[:, : plan[0][0]], plan[0][1], n_init, plan[1]),
            zip(plans, rng.spawn(len(plans)), strict=True),
        )

    options = [
        (pieces, pieces.tree(pad, least_size, n_clusters)[-1]) for pieces in cuttings for pad in _PADDINGS
    ]
    descriptions = [pieces.describe(clusters) for pieces, clusters in options]
    least_leakage = min(clusters.leakages.max() for clusters in descriptions)
    murkiness = least_leakage / max(values[min(n_clusters, len(values) - 1)], np.finfo(float).eps)
    is_chain = np.count_nonzero(cuttings[0].links) <= 2 * len(cuttings[0].links)
    evenness = _EVENNESS * np.clip(murkiness / (_MURKY_CHAIN if is_chain else _MURKY), 1, _MOST_EVENNESS)
    roughness = _MERGE_MARGIN * min(1, np.sqrt(_ROUGH_NODES / len(vectors)))

    def judge(option: int) -> tuple[float, ...]:
        sizes, leakages, _ = descriptions[option]
        margin = roughness if len(options[option][1]) > n_clusters else 0
        return -len(sizes), -min(sizes.min(), least_size), _flaw(sizes, leakages, evenness) + margin

    pieces, clusters = options[min(range(len(options)), key=judge)]
    labels = np.unique(clusters, return_inverse=True)[1][pieces.labels]
    return descend(nodes, _mend_sizes(nodes, labels, n_clusters, least_size, rng), cut, least_size)


def _mend_sizes(
    nodes: Nodes, labels: Array, n_clusters: int, least_size: int, rng: np.random.Generator
) -> Array:
    """Where the eigenvectors were spent on small groups, dissolve those, and bisect the largest clusters."""
    if labels.max() + 1 == n_clusters and np.bincount(labels, nodes.sizes).min() >= least_size:
        return labels
    pieces = Pieces.of(nodes, labels)
    sound = next(
        level for level in pieces.tree(0.0, least_size) if pieces.describe(level).sizes.min() >= least_size
    )
    mended = np.unique(sound, return_inverse=True)[1][pieces.labels]
    for new in range(mended.max() + 1, n_clusters):
        members = np.flatnonzero(mended == np.bincount(mended).argmax())
        if len(members) < 2 * least_size:
            return labels
        part = subgraph(nodes.weights, members)
        vectors = solve(part, min(len(members), _BISECTION_VECTORS), True, _BISECTION_TOL, rng).vectors[:, 1:]
        sides = np.sum(vectors > 0, axis=0)
        vector = vectors[:, np.argmax(np.minimum(sides, len(members) - sides) >= least_size)]
        mended[
            members[np.argsort(-vector)[: np.clip(np.sum(vector > 0), least_size, len(members) - least_size)]]
        ] = new
    return mended
