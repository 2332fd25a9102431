"""The supervised graph and its lowest eigenvectors, Z."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.linalg import orthogonal_procrustes

from m3._core.checks import Array
from m3.extension._task import Task
from m3.graph import block_product
from m3.spectral import Spectrum, eigenpairs, operator_eigenpairs
from m3.spectral._cuts import CUTS

# No node's mass is below this share of the mean, or its row of Z would be rounding error.
_LEAST_MASS = 1e-2
# The error allowed in the eigenvectors, relative to the graph's share of the operator.
_TOLERANCE = 1e-3
# With this much supervision, the class vectors stand so far below the rest that float32 finds them.
STRONG_SUPERVISION = 0.9


class Embedding(NamedTuple):
    values: Array
    rows: Array


class SupervisedGraph(NamedTuple):
    """A neighbourhood graph, to be blended with same-class affinity."""

    weights: sp.csr_array
    supervision: float
    cut: str

    def embed(self, memberships: Array, n_components: int, rng: np.random.Generator) -> Embedding:
        """The lowest eigenvectors, with rows on the unit sphere. Columns past the node count are zero."""
        count = min(n_components, len(memberships))
        if self.supervision == 0:
            spectrum = eigenpairs(self.weights, count, self.cut, random_state=rng)
        else:
            # The class vectors' eigenvalues are nearly equal, so they converge only as a whole.
            n_found = min(max(count, memberships.shape[1]), len(memberships))
            spectrum = self._blended_spectrum(memberships, n_found, rng)
        vectors = np.pad(spectrum.vectors[:, :count].astype(np.float64), [(0, 0), (0, n_components - count)])
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
        return Embedding(np.maximum(spectrum.values[:count], 0), vectors / np.where(lengths > 0, lengths, 1))

    def embed_hiding(self, task: Task, hidden: Array, like: Array, rng: np.random.Generator) -> Array:
        """Z without the labels of the `hidden` nodes, turned to match `like` on the others."""
        vague = np.where(hidden[:, None], task.mean, task.memberships)
        rows = self.embed(vague, like.shape[1], rng).rows
        return rows @ orthogonal_procrustes(rows[~hidden], like[~hidden])[0]

    def _blended_spectrum(self, memberships: Array, count: int, rng: np.random.Generator) -> Spectrum:
        """Of ``(1 − s)·M^-½ L M^-½ + s·(I − BBᵀ)``, where B holds the unit class vectors.

        ``BBᵀ`` is the normalised graph that links every pair in a class, and is never formed.
        """
        share = 1 - self.supervision
        degrees = self.weights.sum(axis=1)
        unit = degrees.mean() or 1.0
        by_degree = CUTS[self.cut].by_degree
        mass = np.maximum(degrees, _LEAST_MASS * unit) if by_degree else np.full(len(degrees), unit)
        volumes = mass @ memberships
        class_vectors = np.sqrt(mass)[:, None] * memberships[:, volumes > 0] / np.sqrt(volumes[volumes > 0])
        is_easy = count <= class_vectors.shape[1] and self.supervision >= STRONG_SUPERVISION
        dtype = np.float32 if is_easy else np.float64
        links = self.weights.copy()
        links.data *= share / np.sqrt(np.repeat(mass, np.diff(links.indptr)) * mass[links.indices])
        links, start = links.astype(dtype), class_vectors.astype(dtype)
        diagonal = (share * degrees / mass + self.supervision).astype(dtype)[:, None]
        pull = dtype(self.supervision) * start

        def multiply(block: Array) -> Array:
            product = diagonal * block
            product -= block_product(links, block)
            product -= pull @ (start.T @ block)
            return product

        guesses = start
        if count > start.shape[1]:  # the further vectors resemble the graph's own
            own = eigenpairs(self.weights, count, self.cut, tol=_TOLERANCE, random_state=rng).vectors
            guesses = np.hstack([start, np.sqrt(mass / unit)[:, None] * own[:, 1:]])
        bound = 2 * share * (degrees / mass).max() + self.supervision
        tolerance = _TOLERANCE * (1 if is_easy else max(share, _TOLERANCE))
        return operator_eigenpairs(
            multiply, guesses, count, upper_bound=1.01 * bound, tol=tolerance, random_state=rng
        )
