"""How many clusters a collection has, when the user does not say."""

from collections.abc import Callable
from functools import partial

import numpy as np
import scipy.sparse as sp
from sklearn.metrics import silhouette_score

from m3._core.checks import Array, Rows
from m3._core.lengths import unit_rows
from m3._core.threads import run_each
from m3.graph._distinct import distinct_rows
from m3.text._bottleneck import Collection
from m3.text._latent import project, quick_kmeans, spectral_axes

# Tried first; then every number between the best one's two neighbours.
_CANDIDATES = 2, 3, 4, 5, 6, 7, 8, 10, 12, 14, 17, 20, 24, 30
# Each candidate is a clustering of its own, so they see a sample.
_SAMPLE_COUNTS = 300_000
_SAMPLE_ROWS = 2_000
_N_STARTS = 3
_SMALLEST_MEAN_SIZE = 3
# With this added to k, the choice came closest to the number of classes in labelled collections.
_SHIFT = 2

_Score = Callable[[int, np.random.Generator], float]


def _information_rate(counts: sp.csr_array, vectors: Array, k: int, rng: np.random.Generator) -> float:
    """What a document's cluster tells about its terms, over what it costs to name the cluster."""
    collection = Collection(counts, k)
    _, scores = collection.improve(quick_kmeans(unit_rows(vectors[:, :k]), k, rng, _N_STARTS), rng)
    alone = Collection(counts, 1).left_out_scores(np.zeros(len(vectors), np.intp))[:, 0]
    return float(np.average(scores.max(axis=1) - alone, weights=collection.masses) / np.log(k + _SHIFT))


def _silhouette(vectors: Rows, k: int, rng: np.random.Generator) -> float:
    labels = quick_kmeans(vectors, k, rng, _N_STARTS)
    return silhouette_score(vectors, labels) if labels.min() < labels.max() else -1


def choose_n_clusters(rows: Rows, has_terms: bool, rng: np.random.Generator) -> int:
    """The best number of clusters for rows that are not all zero."""
    distinct = distinct_rows(rows).firsts
    enough = max(_SAMPLE_ROWS, rows.shape[0] * _SAMPLE_COUNTS // rows.size if has_terms else 0)
    sample = rows[rng.permutation(distinct)[:enough]]
    most = min(_CANDIDATES[-1], sample.shape[0] // _SMALLEST_MEAN_SIZE)
    if most <= 2:
        return min(2, len(distinct))
    if not has_terms:
        return _best(partial(_silhouette, unit_rows(sample)), most, rng)
    vectors = project(sample, spectral_axes(sample, most // 2, rng))
    return _best(partial(_information_rate, sample, vectors), most, rng)


def _best(score: _Score, most: int, rng: np.random.Generator) -> int:
    seed, scores = int(rng.integers(2**63)), dict[int, float]()

    def try_out(candidates: list[int]) -> int:
        found = run_each(lambda k: score(k, np.random.default_rng([seed, k])), candidates)
        scores.update(zip(candidates, found, strict=True))
        return max(sorted(scores), key=scores.__getitem__)

    best = try_out([k for k in _CANDIDATES if k < most] + [most])
    below = max((k for k in scores if k < best), default=best)
    above = min((k for k in scores if k > best), default=best)
    return try_out([k for k in range(below + 1, above) if k != best])
