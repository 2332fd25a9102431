"""The default method: clusters that keep the most information about the terms, by consensus.

One run starts from k-means on latent vectors, then moves documents to the cluster whose *other*
documents predict their terms best. That is the sequential information bottleneck's step, taken by
many documents at once. Single runs end in poor local optima, but err in different ways, so the
documents are finally grouped by how all the runs see them.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.special import softmax

from m3._core.checks import Array, canonical_csr
from m3._core.lengths import unit_rows
from m3._core.progress import stage
from m3._core.threads import run_each
from m3.graph import block_product
from m3.graph._distinct import distinct_rows
from m3.text._latent import (
    damped,
    inverse,
    project,
    quick_kmeans,
    rescaled,
    sample_rows,
    semantic_axes,
    spectral_axes,
)

_N_RUNS = 8
_SEMANTIC_AXES = 96
_MAX_SWEEPS = 10
# Moving only some documents in a sweep keeps two of them from swapping places for ever.
_MOVING_SHARE = 0.7
_SETTLED_SHARE = 0.002
# Every cluster gets this share of one occurrence of each term. The exact gain in information from
# adding a document amounts to a share between 1/e and 1/2.
_PSEUDOCOUNT = 0.4
# Clusters also share out this much of the whole collection, so that common words count for little.
_BACKGROUND = 0.1
# Terms are far from independent, so a document's evidence counts as that of this many.
_EFFECTIVE_TERMS = 4


class TermProfiles(NamedTuple):
    """The log-probability of each term (row) in each cluster (column)."""

    log_shares: Array

    def predict_memberships(self, counts: sp.csr_array) -> Array:
        """How much each document belongs to each cluster."""
        frequencies = damped(counts)
        scores = block_product(rescaled(frequencies, inverse(frequencies.sum(axis=1))), self.log_shares)
        return softmax(_EFFECTIVE_TERMS * scores.astype(np.float64), axis=1)

    def predict(self, counts: sp.csr_array) -> Array:
        """Each document's cluster."""
        return self.predict_memberships(counts).argmax(axis=1)


class Collection:
    """Documents as masses spread over terms. A document's mass is the square root of its length."""

    def __init__(self, counts: sp.csr_array, n_clusters: int) -> None:
        frequencies = damped(counts)
        self.n_clusters = n_clusters
        self.masses = np.sqrt(frequencies.sum(axis=1))
        self.by_document = rescaled(frequencies, 1 / self.masses)
        self.by_term = canonical_csr(self.by_document.T)
        overall = self.by_term.sum(axis=1)
        typical = overall / np.maximum(np.diff(self.by_term.indptr), 1)
        typical[overall == 0] = self.by_term.data.min()
        self.pseudocounts = (_PSEUDOCOUNT * typical + _BACKGROUND / n_clusters * overall).astype(np.float32)
        self.lengths = np.diff(counts.indptr)
        self.first_cells = counts.indices.astype(np.intp) * n_clusters

    def pool(self, labels: Array) -> tuple[Array, Array]:
        """The mass of each term in each cluster, and each cluster's total."""
        members = np.zeros((len(labels), self.n_clusters), np.float32)
        members[np.arange(len(labels)), labels] = 1
        totals = np.bincount(labels, self.masses, self.n_clusters) + self.pseudocounts.sum()
        return block_product(self.by_term, members) + self.pseudocounts[:, None], totals

    def left_out_scores(self, labels: Array) -> Array:
        """The mean log-probability of each document's terms in each cluster, without the document."""
        pooled, totals = self.pool(labels)
        own = self.by_document.data
        scores = block_product(self.by_document, np.log(pooled)) / self.masses[:, None]
        scores -= np.log(totals).astype(np.float32)
        others = pooled.ravel()[self.first_cells + np.repeat(labels, self.lengths)] - own
        logs = np.log(np.maximum(others, np.finfo(np.float32).tiny))
        at_home = np.add.reduceat(own * logs, self.by_document.indptr[:-1]) / self.masses
        scores[np.arange(len(labels)), labels] = at_home - np.log(totals[labels] - self.masses)
        return scores

    def improve(self, labels: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """Move documents until few want to. Return their labels, and the last `left_out_scores`."""
        for _ in range(_MAX_SWEEPS):
            scores = self.left_out_scores(labels)
            wanted = scores.argmax(axis=1)
            if np.mean(wanted != labels) <= _SETTLED_SHARE:
                break
            moved = np.where(rng.random(len(labels)) < _MOVING_SHARE, wanted, labels)
            labels = _without_desertion(labels, moved, self.n_clusters)
        return labels, scores

    def profiles(self, labels: Array) -> TermProfiles:
        """Of the clusters that have documents."""
        pooled, totals = self.pool(labels)
        used = np.unique(labels)
        return TermProfiles(np.log(pooled[:, used] / totals[used]).astype(np.float32, order="C"))


def _without_desertion(labels: Array, moved: Array, n_clusters: int) -> Array:
    """`moved`, except that the documents of a cluster that would be left empty stay in it."""
    while (staying := (np.bincount(moved, minlength=n_clusters) == 0)[labels]).any():
        moved = np.where(staying, labels, moved)
    return moved


def _consensus(counts: sp.csr_array, n_clusters: int, rng: np.random.Generator) -> TermProfiles:
    # The spectral vectors suit short texts and even clusters, the semantic ones small clusters.
    finders = (spectral_axes, n_clusters), (semantic_axes, max(_SEMANTIC_AXES, n_clusters))
    with stage("Finding latent vectors"):
        spaces = [project(counts, find(counts, size, rng)) for find, size in finders]
    collection = Collection(counts, n_clusters)

    def run(task: tuple[int, np.random.Generator]) -> Array:
        number, own_rng = task
        start = quick_kmeans(spaces[number % len(spaces)], n_clusters, own_rng)
        return softmax(_EFFECTIVE_TERMS * collection.improve(start, own_rng)[1], axis=1)

    with stage("Grouping documents"):
        generators = map(np.random.default_rng, rng.integers(2**63, size=_N_RUNS))
        views = unit_rows(np.hstack(run_each(run, enumerate(generators))))
        return collection.profiles(quick_kmeans(views, n_clusters, rng, n_init=_N_RUNS))


def fit_bottleneck(counts: sp.csr_array, n_clusters: int, rng: np.random.Generator) -> TermProfiles:
    """Profiles of at most `n_clusters` clusters, from documents that each have a term."""
    counts = counts[distinct_rows(counts).firsts]  # or copies would vouch for each other
    n_clusters = min(n_clusters, counts.shape[0])
    profiles = _consensus(sample_rows(counts, n_clusters, rng), n_clusters, rng)
    with stage("Placing every document"):
        collection = Collection(counts, n_clusters)
        labels, _ = collection.improve(profiles.predict(counts), rng)
        return collection.profiles(labels)
