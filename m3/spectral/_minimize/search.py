"""The search for a low cut: many starts, then rounds of splitting, merging and crossing with the best."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import scipy.sparse as sp

from m3._core.checks import Array
from m3._core.threads import run_each
from m3.graph._components import find_components
from m3.graph._contract import subgraph
from m3.spectral._cuts import Cut
from m3.spectral._merging import cut_into_pieces
from m3.spectral._minimize.exact import minimum_cut
from m3.spectral._minimize.refine import climb, refine
from m3.spectral._minimize.regroup import merge, split
from m3.spectral._moves import Nodes, descend
from m3.spectral._textbook import TEXTBOOK

# The eigenvectors, or random mixtures of them, along which splits are sought at a time.
_DIRECTIONS = 4
# Attempts in a round, which run side by side. Fixed, so that the result ignores the thread count.
_ATTEMPTS = 2


def _compact(labels: Array) -> Array:
    return np.unique(labels, return_inverse=True)[1].astype(np.int32)


@dataclass
class Search:
    nodes: Nodes
    vectors: Array
    n_clusters: int
    cut: Cut
    value: Callable[[Array], float]

    def run(self, n_rounds: int, rng: np.random.Generator) -> Array:
        starts: list[Callable[[np.random.Generator], Array]] = [
            *(partial(self._textbook, name) for name in TEXTBOOK),
            *(partial(self._from_pieces, share) for share in (0.0, 0.3, 1.0)),
            self._top_down,
        ]
        found = run_each(
            lambda job: self._polish(job[0](job[1]), job[1]), zip(starts, rng.spawn(len(starts)), strict=True)
        )
        best, *others = sorted(found, key=self.value)
        for other in others[:3]:
            best = self._cross(best, other, rng)
        for _ in range(n_rounds):
            best = min([best, *run_each(partial(self._attempt, best), rng.spawn(_ATTEMPTS))], key=self.value)
        return best

    def _textbook(self, name: str, rng: np.random.Generator) -> Array:
        ones = np.ones(len(self.vectors))
        return TEXTBOOK[name](self.vectors[:, : self.n_clusters], self.n_clusters, ones, 3, rng)

    def _from_pieces(self, share: float, rng: np.random.Generator) -> Array:
        """Cut finer, on this share of the spare eigenvectors, and merge back."""
        spare = int(share * (self.vectors.shape[1] - self.n_clusters))
        n_pieces = min(self.n_clusters + 2 * spare, len(self.vectors))
        pieces = cut_into_pieces(
            self.nodes, self.vectors[:, : self.n_clusters + spare], n_pieces, "auto", rng
        )
        return merge(self.nodes, descend(self.nodes, pieces.labels, self.cut), self.cut, self.n_clusters)

    def _top_down(self, _: np.random.Generator) -> Array:
        """From the components, split along the eigenvectors, the cheapest cuts first."""
        labels = find_components(self.nodes.weights).labels
        while (count := int(labels.max()) + 1) < self.n_clusters:
            orders = self._telling_orders(labels, count)
            labels = split(self.nodes, labels, self.cut, orders, min(1 + count // 4, self.n_clusters - count))
        return labels

    def _telling_orders(self, labels: Array, count: int) -> list[Array]:
        """Orders that sort each cluster along the eigenvectors that vary most in it, favouring low ones."""
        vectors, nodes = self.vectors[:, 1:], np.arange(len(labels))
        members = sp.csr_array((self.nodes.volumes, (labels, nodes)), shape=(count, len(labels)))
        volumes = np.maximum(members.sum(axis=1), np.finfo(float).tiny)[:, None]
        spreads = members @ vectors**2 - (members @ vectors) ** 2 / volumes
        picks = np.argsort(-spreads / np.arange(1, vectors.shape[1] + 1))[:, :_DIRECTIONS]
        return [np.argsort(vectors[nodes, pick[labels]]) for pick in picks.T]

    def _orders(self, rng: np.random.Generator) -> list[Array]:
        mixtures = rng.normal(size=(_DIRECTIONS, self.vectors.shape[1]))
        mixtures *= rng.random(mixtures.shape) ** 8  # some nearly pure, to find what one vector alone shows
        return [np.argsort(self.vectors @ mixture) for mixture in mixtures]

    def _polish(self, labels: Array, rng: np.random.Generator) -> Array:
        labels = _compact(labels)
        while missing := self.n_clusters - 1 - int(labels.max()):
            labels = split(self.nodes, labels, self.cut, self._orders(rng), missing)
        return min(labels, refine(self.nodes, labels, self.cut, rng), key=self.value)

    def _cross(self, one: Array, other: Array, rng: np.random.Generator) -> Array:
        better = min(one, other, key=self.value)
        zones = one.astype(np.int64) * self.n_clusters + other
        return min(better, refine(self.nodes, better, self.cut, rng, zones), key=self.value)

    def _attempt(self, best: Array, rng: np.random.Generator) -> Array:
        """Split a few clusters, merge as many other pairs, and keep what helps."""
        count = 1 + int(rng.integers(1 + self.n_clusters // 4))
        jitter = rng.lognormal(sigma=0.3, size=self.n_clusters)
        finer = split(self.nodes, best, self.cut, self._orders(rng), count, jitter)
        parents = np.empty(finer.max() + 1, np.int32)
        parents[finer] = best
        finer = climb(self.nodes, finer, self.cut, rng)
        changed = merge(self.nodes, finer, self.cut, self.n_clusters, parents if rng.random() < 0.7 else None)
        return self._cross(best, refine(self.nodes, changed, self.cut, rng), rng)


def peel_lightest_cuts(nodes: Nodes, n_clusters: int) -> Array:
    """Saran and Vazirani: take the lightest cut of any cluster, again and again. Exact for two clusters."""
    labels = find_components(nodes.weights).labels

    def lightest(cluster: int) -> tuple[float, Array]:
        members = np.flatnonzero(labels == cluster)
        weight, side = minimum_cut(subgraph(nodes.weights, members))
        return weight, members[side]

    cuts = [lightest(cluster) for cluster in range(labels.max() + 1)]
    for new in range(len(cuts), n_clusters):
        chosen = min(range(new), key=lambda cluster: cuts[cluster][0])
        labels[cuts[chosen][1]] = new
        if new + 1 < n_clusters:
            cuts[chosen] = lightest(chosen)
            cuts.append(lightest(new))
    return labels
