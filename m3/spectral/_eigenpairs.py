"""The lowest eigenpairs of a graph's Laplacian, or of any symmetric operator."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from sklearn.exceptions import ConvergenceWarning

from m3._core.checks import Array, check_count, check_number, choose
from m3._core.copying import evenly_spaced
from m3._core.seeds import Seed, as_generator
from m3._core.threads import threads
from m3.graph import as_graph
from m3.graph._components import Components, find_components
from m3.graph._contract import subgraph
from m3.graph._convert import without_loops, without_specks
from m3.graph._laplacian import degrees
from m3.spectral._cuts import CUTS
from m3.spectral._eigen.blocks import Ritz, by_rows, column_products, exact_pairs, random_block, sum_by_rows
from m3.spectral._eigen.cascade import block_width, lowest_pairs
from m3.spectral._eigen.chebyshev import filtered_iteration

DEFAULT_TOL, _TIGHTEST_TOL = 1e-6, 1e-9
# Dividing by the root of a degree this far below the mean would magnify a node's error.
_FAINT_DEGREE = 1e-3
# The rows of a block that fit in a core's own cache.
_NEAR_IN_MEMORY = 4096
# Renumbering a graph pays if it brings linked nodes this many times nearer.
_NEARER = 2
_PROBES = 2000


class Spectrum(NamedTuple):
    """Eigenvalues, ascending; their vectors as columns; and each pair's residual ``‖Au − λu‖``.

    A is the symmetric form of the problem, and u the unit eigenvector of that form.
    """

    values: Array
    vectors: Array
    residuals: Array


def eigenpairs(
    W: Any,
    n: int,
    cut: str = "normalized",
    *,
    tol: float = DEFAULT_TOL,
    random_state: Seed = 0,
    n_jobs: int | None = None,
) -> Spectrum:
    """The `n` lowest eigenpairs of a criterion's relaxation.

    That is ``Lv = λv`` with unit vectors for Min and Ratio Cut, and ``Lv = λDv`` with ``vᵀDv = 1``
    for Normalized and Min-Max Cut. Each connected component, even an isolated node, gives one exact
    zero. The first vector is constant, and the next ones set the largest components apart.

    Parameters
    ----------
    W : matrix or networkx graph
    n : int
    cut : {"min", "ratio", "normalized", "minmax"}
    tol : float
        The error allowed in each vector, relative to the size of the eigenvalues sought. A
        `ConvergenceWarning` says if it was not reached.
    random_state : int, Generator or None
    n_jobs : int or None

    Examples
    --------
    >>> import networkx as nx
    >>> eigenpairs(nx.cycle_graph(4), 3, "ratio").values.round(6).tolist()
    [0.0, 2.0, 2.0]
    """
    by_degree = choose("cut", cut, CUTS).by_degree
    weights = without_specks(as_graph(W))
    if check_count("n", n) > weights.shape[0]:
        raise ValueError(f"{n} eigenpairs were asked for, but the graph has only {weights.shape[0]} nodes.")
    with threads(n_jobs):
        return solve(weights, n, by_degree, check_number("tol", tol, above=True), as_generator(random_state))


def solve(weights: sp.csr_array, n: int, by_degree: bool, tol: float, rng: np.random.Generator) -> Spectrum:
    """`eigenpairs` of a checked graph."""
    tol = max(tol, _TIGHTEST_TOL)
    degree = degrees(weights)
    unit = degree.mean() or 1.0
    mass = np.where(degree > 0, degree, unit) if by_degree else np.ones(len(degree))
    parts = find_components(weights)
    n_null = min(n, len(parts.sizes))
    values, vectors, residuals = np.zeros(n), np.empty((len(mass), n)), np.zeros(n)
    vectors[:, :n_null] = _null_vectors(parts, mass, n_null)
    if n > n_null:
        # Ratio Cut's eigenvalues scale with the weights; the solver sees them near 1.
        scale = 1.0 if by_degree else unit
        order = parts.order if _brings_together(weights, parts.order) else slice(None)
        ordered = without_loops(weights) if isinstance(order, slice) else subgraph(weights, order)
        found = lowest_pairs(ordered, scale * mass[order], parts.labels[order], n - n_null, tol, rng)
        rest = _finish(found, n - n_null, tol)
        values[n_null:], residuals[n_null:] = scale * np.maximum(rest.values, 0), scale * rest.residuals
        signs, roots = _signs(rest.vectors), np.sqrt(mass[order, None])

        def write(rows: slice) -> None:
            places = rows if isinstance(order, slice) else order[rows]
            vectors[places, n_null:] = rest.vectors[rows] * signs / roots[rows]

        by_rows(write, vectors)
        if by_degree:
            _mend_faint_nodes(weights, degree, values, vectors)
    return Spectrum(values, vectors, residuals)


def _null_vectors(parts: Components, mass: Array, count: int) -> Array:
    """The constant vector, then each of the largest components against all smaller ones."""
    masses = np.bincount(parts.labels, mass)
    rest = np.cumsum(masses[::-1])[::-1]
    table = np.zeros((len(masses), count))
    table[:, 0] = 1
    for part in range(count - 1):
        table[part, part + 1], table[part + 1 :, part + 1] = 1, -masses[part] / rest[part + 1]
    return (table / np.sqrt(masses @ table**2))[parts.labels]


def _mend_faint_nodes(weights: sp.csr_array, degree: Array, values: Array, vectors: Array) -> None:
    """Read barely linked nodes off their neighbours, by ``Wv = (1 − λ)Dv``."""
    faint, smooth = (
        np.flatnonzero((degree > 0) & (degree < _FAINT_DEGREE * degree.mean())),
        np.sum(values < 0.5),
    )
    if len(faint):
        vectors[faint, :smooth] = (
            (weights[faint] @ vectors)[:, :smooth] / degree[faint, None] / (1 - values[:smooth])
        )


def _signs(vectors: Array) -> Array:
    """The factors that turn each vector so that it is skewed to the positive side."""
    probes = evenly_spaced(vectors, _PROBES)
    return np.where(column_products(probes * probes, probes) < 0, -1, 1).astype(vectors.dtype)


def _brings_together(weights: sp.csr_array, order: Array) -> bool:
    """Whether this order would put linked nodes much nearer in memory, as it cannot in a random graph."""
    nodes = np.arange(0, weights.shape[0], -(-weights.shape[0] // _PROBES))
    middles = np.minimum(
        (weights.indptr[nodes].astype(np.intp) + weights.indptr[nodes + 1]) // 2, weights.nnz - 1
    )
    ends = weights.indices[middles]
    apart = np.median(np.abs(ends - nodes))
    if apart < _NEAR_IN_MEMORY:
        return False
    places = np.empty_like(order)
    places[order] = np.arange(len(order), dtype=order.dtype)
    return bool(_NEARER * np.median(np.abs(places[ends] - places[nodes])) < apart)


def _finish(found: Ritz, n: int, tol: float) -> Spectrum:
    """The first `n` pairs and their residuals, with a warning if they fell short."""

    def squares(rows: slice) -> Array:
        residuals = found.images[rows] - found.vectors[rows] * found.values.astype(found.vectors.dtype)
        return column_products(residuals, residuals)

    norms = np.sqrt(sum_by_rows(squares, found.vectors))[:n]
    if not found.errors[:n].max() <= tol:
        warnings.warn(
            f"The eigenvectors stopped at an error of {found.errors[:n].max():.1e}, short of {tol:.1e}; "
            f"the largest residual is {norms.max():.1e}. The weights may span too many orders of magnitude.",
            ConvergenceWarning,
            stacklevel=2,
        )
    return Spectrum(found.values[:n], found.vectors[:, :n], norms)


@dataclass
class _GivenOperator:
    multiply: Callable[[Array], Array]
    upper_bound: float

    def apply(
        self,
        block: Array,
        of_product: float = 1,
        other: Array | None = None,
        of_other: float = 0,
        of_block: float = 0,
    ) -> Array:
        result = np.multiply(self.multiply(block), of_product, dtype=block.dtype, order="C")
        if of_block:
            result += float(of_block) * block
        if other is None:
            return result
        other[:] = result + float(of_other) * other if of_other else result
        return other

    def deflate(self, block: Array) -> Array:
        return block


def operator_eigenpairs(
    multiply: Callable[[Array], Array],
    start: Array,
    n: int,
    *,
    upper_bound: float,
    tol: float = DEFAULT_TOL,
    random_state: Seed = 0,
) -> Spectrum:
    """The `n` lowest eigenpairs of a symmetric operator whose eigenvalues lie from 0 to `upper_bound`.

    `multiply` applies it to a block of columns, in the dtype of `start`. `start` holds any number of
    guesses as columns. Float32 is enough for a `tol` down to about 1e-3.

    Examples
    --------
    >>> diagonal = np.arange(1.0, 501)[:, None]
    >>> found = operator_eigenpairs(lambda V: diagonal * V, np.ones((500, 1)), 2, upper_bound=500)
    >>> found.values.round(6).tolist()
    [1.0, 2.0]
    """
    size, width, rng = len(start), block_width(n), as_generator(random_state)
    with threads():
        if size <= 4 * width:
            values, vectors = np.linalg.eigh(multiply(np.eye(size, dtype=start.dtype)))
            found = exact_pairs(values, vectors, multiply)
        else:
            guesses = start[:, : width - 1]
            block = np.hstack([guesses, random_block(size, width - guesses.shape[1], start.dtype, rng)])
            found = filtered_iteration(_GivenOperator(multiply, upper_bound), block, n, tol, rng)
        values, vectors, residuals = _finish(found, n, tol)
    return Spectrum(values, vectors * _signs(vectors), residuals)
