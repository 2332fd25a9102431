"""How many clusters a graph has, read off the merge tree and the eigenvalues.

The coefficients were fitted on public shape sets and generated data, and checked on other draws.
"""

from typing import NamedTuple

import numpy as np
from sklearn.metrics.pairwise import euclidean_distances

from m3._core.checks import Array, Rows
from m3.graph import principal_axes
from m3.graph._laplacian import degrees
from m3.spectral._communities import Communities, modularity
from m3.spectral._merging import Clusters, cut_into_pieces
from m3.spectral._moves import Nodes

# A count scores by how much more the next split would leak, plus these multiples of the logarithms of
# the next eigenvalue, the smallest cluster's size and the mean leakage.
_PER_EIGENVALUE, _PER_SIZE, _PER_LEAKAGE = 0.7, 0.75, -0.45
# Some count must show an eigengap, plus these multiples of the logarithms of itself and the mean
# leakage, above the threshold; otherwise there is one cluster.
_GAP_PER_COUNT, _GAP_PER_LEAKAGE, _GAP_THRESHOLD = 0.3, -0.24, 2.7
# Failing that, an eigenvector spread over enough nodes must be this many times smoother than a linear
# function, plus an allowance for chance that is divided by the number of nodes.
_SMOOTHER, _SMOOTHER_BY_CHANCE = 2.6, 450
_SPREAD_NODES, _SPREAD_SHARE = 12, 0.03
# Where no gap is clear, the top splits always look best, so finer counts get this much of their logarithm.
_BLURRED_PER_COUNT = 0.25
# Ratios level off at 1/_SATURATION, so that a clean split does not hide a finer one that is also clear.
_SATURATION, _ROUNDING, _SLIGHT_LEAKAGE = 0.1, 1e-7, 1e-3
_ROWS_PER_VECTOR, _FEWEST_VECTORS = 5, 6
# Where even the finest level leaks less than this many times its eigenvalue, there may be more clusters.
_STILL_CLEAR, _ROWS_PER_HIDDEN_CLUSTER = 1.2, 20
# Above this second eigenvalue, a given graph has no geometry and is judged as a network.
_EXPANDER = 0.05
# With fewer rows than this, chance alone makes eigengaps, so the distances decide.
_FEW_ROWS = 40
# Up to this size, a given graph gets more eigenvectors until the bulk of its spectrum is in sight.
_SEARCHED_NODES = 20_000


class Candidate(NamedTuple):
    """A number of clusters, and its score: higher is better, and only differences mean anything."""

    n_clusters: int
    score: float


class Ranking(NamedTuple):
    candidates: list[Candidate]
    wants_more_vectors: bool = False


def rank_counts(
    nodes: Nodes,
    values: Array,
    vectors: Array,
    rows: Rows | None,
    least_size: int,
    regularization: float,
    rng: np.random.Generator,
) -> Ranking:
    """The counts that these eigenpairs can show, best first. `rows` are the nodes' own, if they have any."""
    n_nodes = len(vectors)
    n_vectors = min(
        len(values), max(_FEWEST_VECTORS, n_nodes // _ROWS_PER_VECTOR, int(np.sum(values == 0)) + 3)
    )
    n_pieces = max(n_vectors, min(3 * n_vectors // 2, n_nodes // 4))
    pieces = cut_into_pieces(nodes, vectors[:, :n_vectors], n_pieces, "auto", rng)
    tree = pieces.tree(0.0, least_size)[::-1][:n_vectors]
    levels = [pieces.describe(row) for row in tree]
    counts = [k for k in range(2, min(len(levels) + 1, n_vectors)) if levels[k - 1].sizes.min() >= least_size]
    if not counts:
        return Ranking([Candidate(1, 0.0)])
    scores = {
        k: _score(levels[k - 1], levels[k].leakages.max() if k < len(levels) else 1, values[k])
        for k in counts
    }
    is_clear = max(_gap_evidence(levels[k - 1], values) for k in counts) > _GAP_THRESHOLD
    may_hide_more = levels[-1].leakages.mean() <= _STILL_CLEAR * values[n_vectors - 1] + _ROUNDING
    if rows is None:
        communities = Communities(nodes, 1 - values, regularization)
        modularities = {k: modularity(levels[k - 1]) for k in counts}
        if regularization or (not is_clear and values[1] > _EXPANDER):
            scores = {k: modularities[k] - (k > communities.n_outside) for k in counts}
            is_clear = communities.are_real(levels[max(scores, key=scores.__getitem__) - 1])
        count = communities.count_at_gap(vectors, max(modularities.values()), rng)
        if count and count * least_size <= n_nodes:
            scores[count] = max(scores.values()) + 1
            return Ranking(_ranked(scores, is_clear=True))
        may_hide_more |= n_nodes <= _SEARCHED_NODES and not communities.bulk_is_in_sight
    elif values[1] > 0:
        roughness = _linear_roughness(nodes, rows, rng)
        # A long cloud has clear eigengaps too, but nothing smoother than a linear function.
        if not (is_clear and roughness > _SMOOTHER * values[1]):
            scores = {k: score + _BLURRED_PER_COUNT * np.log(k) for k, score in scores.items()}
            margin = _SMOOTHER + _SMOOTHER_BY_CHANCE / n_nodes
            is_clear = roughness > margin * _spread_value(nodes, values, vectors)
    if rows is not None and n_nodes < _FEW_ROWS:
        is_clear = _stand_apart(rows, tree[max(scores, key=scores.__getitem__) - 1][pieces.labels])
    ranked = _ranked(scores, is_clear)
    may_hide_more |= ranked[0].n_clusters >= n_vectors - 2
    # Small groups of rows are counted from their distances, but a given graph has only its spectrum.
    least_nodes = _ROWS_PER_VECTOR if rows is None else _ROWS_PER_HIDDEN_CLUSTER
    return Ranking(ranked, may_hide_more and n_nodes > least_nodes * len(values))


def _ranked(scores: dict[int, float], is_clear: bool) -> list[Candidate]:
    """Best first, with one cluster after all the others if they are clear, or else before them."""
    alone = min(scores.values()) - 1 if is_clear else max(scores.values()) + 1
    candidates = (Candidate(count, float(score)) for count, score in {**scores, 1: alone}.items())
    return sorted(candidates, key=lambda candidate: -candidate.score)


def _log_ratio(larger: float, smaller: float) -> float:
    larger = max(larger, _ROUNDING**2)
    return np.log(larger / (smaller + _SATURATION * larger + _ROUNDING))


def _score(level: Clusters, next_leakage: float, next_value: float) -> float:
    return (
        _log_ratio(next_leakage, level.leakages.max())
        + _PER_EIGENVALUE * np.log(max(next_value, _ROUNDING**2))
        + _PER_SIZE * np.log(level.sizes.min())
        + _PER_LEAKAGE * np.log(level.leakages.mean() + _SLIGHT_LEAKAGE)
    )


def _gap_evidence(level: Clusters, values: Array) -> float:
    count = len(level.sizes)
    gap = _log_ratio(values[count], values[count - 1]) if level.leakages.any() else -np.log(_SATURATION)
    return (
        gap
        + _GAP_PER_COUNT * np.log(count)
        + _GAP_PER_LEAKAGE * np.log(level.leakages.mean() + _SLIGHT_LEAKAGE)
    )


def _stand_apart(rows: Rows, labels: Array) -> bool:
    """Whether the narrowest gap between clusters is wider than the mean distance within them."""
    distances, same = euclidean_distances(rows - rows[[0] * len(labels)]), labels[:, None] == labels
    return bool(distances[~same].min() * (same.sum() - len(labels)) > distances[same].sum())


def _linear_roughness(nodes: Nodes, rows: Rows, rng: np.random.Generator) -> float:
    """The first principal component's Rayleigh quotient. In one convex cloud, no eigenvalue is far lower."""
    mass = degrees(nodes.weights)
    position = principal_axes(rows, 1, rng).project(rows)[:, 0].astype(np.float64)
    position -= mass @ position / mass.sum()
    return 1 - position @ (nodes.weights @ position) / max(mass @ position**2, np.finfo(float).tiny)


def _spread_value(nodes: Nodes, values: Array, vectors: Array) -> float:
    """The lowest eigenvalue whose vector is not confined to a few nodes."""
    for value, vector in zip(values[1:], vectors.T[1:], strict=True):
        shares = nodes.volumes * vector**2
        if shares.sum() ** 2 / (shares @ shares) >= max(_SPREAD_NODES, _SPREAD_SHARE * len(shares)):
            return value
    return np.inf
