"""Laplacian eigenmaps that can also place new rows."""

import warnings
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags

from m3._core.checks import Array, check_count, check_number, choose
from m3._core.progress import progress, stage
from m3._core.seeds import Seed, as_generator
from m3._core.threads import threads
from m3.extension._blocks import in_blocks
from m3.extension._landmark_fit import fit_and_map, wants_landmarks
from m3.spectral._cuts import CUTS
from m3.spectral._eigenpairs import solve
from m3.spectral._row_graph import GraphEstimator

_AUTO_TOL = 1e-4
# Nyström divides by 1 − λ; a factor nearer to zero than this would fling new rows far out.
_LEAST_FACTOR = 0.1


class SpectralEmbedding(ClassNamePrefixFeaturesOutMixin, TransformerMixin, GraphEstimator):
    """Embed rows by the lowest non-constant eigenvectors of their graph's Laplacian.

    Parameters
    ----------
    n_components : int
    cut : {"min", "ratio", "normalized", "minmax"}
        The first two solve ``Lv = λv``, the others ``Lv = λDv``.
    affinity, n_neighbors, radius, gamma, metric, rescale, eigen_tol, eigen_solver
        As for `SpectralClustering`. The neighbour graph is that of `m3.graph.knn_graph`.
    n_landmarks : int, optional
        Fit on this many rows, chosen to cover the data, and then map every row in blocks, so that a
        memory-mapped array is never loaded whole.
    random_state : int, Generator or None
    n_jobs : int or None
    verbose : bool

    Attributes
    ----------
    embedding_ : ndarray of shape (n_rows, n_components)
    eigenvalues_ : ndarray of shape (n_components,)
        The eigenvalue of each column; the constant vector and its zero are left out.
    affinity_matrix_, column_scales_, nodes_
        As for `SpectralClustering`.
    landmarks_ : ndarray or None
        The numbers of the landmarks, if any were chosen. Then `embedding_` covers every row, and all other
        attributes, and any parameter that counts rows, are about the landmarks alone.

    Examples
    --------
    >>> from sklearn.datasets import make_swiss_roll
    >>> X, position = make_swiss_roll(1200, random_state=0)
    >>> unrolled = SpectralEmbedding(random_state=0).fit(X[:1000]).transform(X[1000:])
    >>> bool(abs(np.corrcoef(unrolled[:, 0], position[1000:])[0, 1]) > 0.95)
    True
    """

    def __init__(
        self,
        n_components: int = 2,
        *,
        cut: str = "normalized",
        affinity: str = "nearest_neighbors",
        n_neighbors: int | None = None,
        radius: float | None = None,
        gamma: float | None = None,
        metric: str = "euclidean",
        rescale: bool | str = "auto",
        eigen_tol: float | str = "auto",
        eigen_solver: str | None = None,
        n_landmarks: int | None = None,
        random_state: Seed = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.cut = cut
        self.affinity = affinity
        self.n_neighbors = n_neighbors
        self.radius = radius
        self.gamma = gamma
        self.metric = metric
        self.rescale = rescale
        self.eigen_tol = eigen_tol
        self.eigen_solver = eigen_solver
        self.n_landmarks = n_landmarks
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: None = None) -> Self:
        """Build the graph of the rows of `X` (or take `X` as the graph) and find its eigenvectors."""
        by_degree = choose("cut", self.cut, CUTS).by_degree
        count, rng = check_count("n_components", self.n_components), as_generator(self.random_state)
        tol = _AUTO_TOL if self.eigen_tol == "auto" else check_number("eigen_tol", self.eigen_tol)
        if blocks := wants_landmarks(self, X):
            self.embedding_ = fit_and_map(self, blocks, "transform")
            return self
        with threads(self.n_jobs), progress(self.verbose):
            graph = self._fit_graph(X, rng)
            if count >= graph.weights.shape[0]:
                raise ValueError(
                    f"n_components is {count}, which takes {count + 1} distinct rows or more; "
                    f"there are {graph.weights.shape[0]}."
                )
            with stage("eigenvectors"):
                values, vectors, _ = solve(graph.weights, count + 1, by_degree, tol, rng)
        if values[1] == 0:
            warnings.warn(
                "The graph is not connected, so the first coordinates only tell its components apart. "
                "Use more neighbours or a wider graph, or embed each component by itself.",
                stacklevel=2,
            )
        self.eigenvalues_, self._vectors = values[1:], np.ascontiguousarray(vectors[:, 1:])
        self.embedding_ = self._vectors[graph.row_nodes]
        self._n_features_out = count
        return self

    def fit_transform(self, X: Any, y: None = None) -> Array:
        """Fit, and return `embedding_`."""
        return self.fit(X).embedding_.copy()

    @in_blocks
    def transform(self, X: Any) -> Array:
        """Place new rows by consistent mapping. With a precomputed graph, `X` holds their edges."""
        rows = self._new_rows(X)
        with threads(self.n_jobs):
            return self._graph.map_rows(rows, self._image)

    def _image(self, coincidence: sp.csr_array, weights: sp.csr_array, degrees: Array) -> Array:
        """Solve the eigenvector equation of a new node for its own coordinates."""
        masses = 1 if CUTS[self.cut].by_degree else np.maximum(degrees, 1e-300)[:, None]
        factors = 1 - self.eigenvalues_ / masses
        if self._graph.linker is not None and not CUTS[self.cut].by_degree:
            factors = np.maximum(factors, 0.5)  # a far row has too small a degree for the equation to hold
        factors = np.where(np.abs(factors) < _LEAST_FACTOR, np.copysign(_LEAST_FACTOR, factors), factors)
        return coincidence @ self._vectors + (weights @ self._vectors) / factors

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64"]
        return tags
