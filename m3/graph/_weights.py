"""Weights for the edges of a neighbour graph: plain local scaling, or sharpened to bring out gaps."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.sparse as sp

from m3._core.checks import Array, canonical_csr
from m3._core.compile import kernel
from m3._core.threads import run_blocks
from m3.graph._neighbors import Neighbors
from m3.graph._symmetric import symmetric_graph

#: No chosen edge weighs less than exp(-this), so a far row stays linked to its nearest.
FAINTEST_EXPONENT = 30.0
# A sharpened graph takes each row's spacing from this share of its neighbours, or this many.
_SPACING_SHARE, _SPACING_NEIGHBORS = 2 / 3, 10
# Distances bunch together in many dimensions; stretch them until the exponents of a row span this much.
_EXPONENT_SPAN = 4.0
# Below this span, as in text, the order of the neighbours is mostly noise, and the sharpening fades out.
_LEAST_SPAN = 0.5
# Rows along a line span less than this; a wider span comes from gaps, which must stay.
_MOST_SPAN = 4.0
# So few neighbours say little about the span; that of rows in a plane stands in.
_FEW_NEIGHBORS, _PLANE_SPAN = 4, 2.0
# Among more rows than this, chance gaps grow and real ones are well sampled, so the span shrinks, to a limit.
_SHARPEST_ROWS, _SOFTENING_POWER, _SOFTEST = 500, 0.3, 0.5
# The kernel (1 + x/t)^-t falls like exp(-x) at first, yet keeps wide gaps apart from wider ones.
_TAIL = 10
# Edges in regions sparser than the median fade by this power of the spacing, so cuts follow the valleys.
_VALLEY_POWER = 3
# The weight of an edge that only one end chose, in a plain and in a sharpened graph.
_ONE_WAY_PLAIN, _ONE_WAY_SHARP = 0.5, 0.05
_FAINTEST_SHARP = 1e-60


@kernel
def _sharp_weights(
    indices: Array,
    distances: Array,
    own: Array,
    spacings: Array,
    shape: tuple[float, float, float, int, int],
    weights: Array,
) -> None:
    contrast, offset, usual, tail, power = shape
    for row in range(len(indices)):
        for at in range(indices.shape[1]):
            theirs = spacings[np.uintp(indices[row, at])]
            exponent = max(contrast * (distances[row, at] ** 2 / (own[row] * theirs)) - offset, 0.0)
            valley = min(1.0, usual / max(own[row], theirs))
            weights[row, at] = max((tail / (tail + exponent)) ** tail * valley**power, _FAINTEST_SHARP)


def as_matrix(indices: Array, values: Array, n_columns: int) -> sp.csr_array:
    starts = np.arange(0, indices.size + 1, indices.shape[1], dtype=np.int32)
    return sp.csr_array((values.ravel(), indices.ravel(), starts), shape=(len(indices), n_columns))


def _nearer(distances: Array) -> Array:
    return distances[:, : max(_SPACING_NEIGHBORS, round(_SPACING_SHARE * distances.shape[1]))]


def _spacings(distances: Array) -> Array:
    """Each row's mean distance. Among copies it is zero, and the least positive one stands in."""
    means = np.einsum("ij->i", distances) / distances.shape[1]
    return (
        means
        if means.all()
        else np.where(means > 0, means, means.min(where=means > 0, initial=means.max() or 1))
    )


@dataclass
class LocalScaling:
    """``exp(−d²/(s_i s_j))``, where s is a row's mean distance to its neighbours."""

    spacings: Array

    @classmethod
    def fit(cls, found: Neighbors) -> Self:
        return cls(_spacings(found.distances))

    def affinities(self, found: Neighbors) -> sp.csr_array:
        weights, own = np.empty(found.distances.shape), _spacings(found.distances)[:, None]

        def weigh(start: int, stop: int) -> None:
            distances, theirs = found.distances[start:stop], self.spacings[found.indices[start:stop]]
            exponents = distances * distances / (own[start:stop] * theirs)
            np.exp(-np.minimum(exponents, FAINTEST_EXPONENT), out=weights[start:stop])

        run_blocks(weigh, len(weights), 4096)
        return as_matrix(found.indices, weights, len(self.spacings))

    def graph(self, found: Neighbors, mutual: bool = False) -> sp.csr_array:
        return symmetric_graph(self.affinities(found), 0 if mutual else _ONE_WAY_PLAIN)


@dataclass
class Sharpening:
    """Local scaling that falls faster, and fades where rows are sparse. It suits cuts, not pictures."""

    spacings: Array
    contrast: float
    offset: float
    usual_spacing: float
    one_way: float

    @classmethod
    def fit(cls, found: Neighbors) -> Self:
        near = _nearer(found.distances)
        spacings = _spacings(near)
        first, last = (near[:, 0] / spacings) ** 2, (near[:, -1] / spacings) ** 2
        span = float(np.median(last - first)) if near.shape[1] > _FEW_NEIGHBORS else _PLANE_SPAN
        trust = min(1.0, span / _LEAST_SPAN) ** 2
        softening = float(np.clip((_SHARPEST_ROWS / len(near)) ** _SOFTENING_POWER, _SOFTEST, 1))
        contrast = (
            1 - trust + trust * softening * _EXPONENT_SPAN / float(np.clip(span, _LEAST_SPAN, _MOST_SPAN))
        )
        offset = contrast * float(np.median(first * spacings / spacings[found.indices[:, 0]]))
        one_way = _ONE_WAY_PLAIN ** (1 - trust) * _ONE_WAY_SHARP**trust
        return cls(spacings, contrast, offset, float(np.median(spacings)), one_way)

    def affinities(self, found: Neighbors) -> sp.csr_array:
        indices, distances = found
        weights, own = np.empty(distances.shape), _spacings(_nearer(distances))
        shape = self.contrast, self.offset, self.usual_spacing, _TAIL, _VALLEY_POWER
        run_blocks(
            lambda a, b: _sharp_weights(
                indices[a:b], distances[a:b], own[a:b], self.spacings, shape, weights[a:b]
            ),
            len(weights),
            8192,
        )
        return as_matrix(indices, weights, len(self.spacings))

    def graph(self, found: Neighbors) -> sp.csr_array:
        return symmetric_graph(self.affinities(found), self.one_way)


def neighbor_graph(neighbors: Neighbors, *, mutual: bool = False) -> sp.csr_array:
    """The weighted graph of `knn_graph`, from each row's neighbours."""
    return canonical_csr(LocalScaling.fit(neighbors).graph(neighbors, mutual))
