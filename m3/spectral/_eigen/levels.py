"""A graph's Laplacian at ever coarser levels, and the multigrid cycle that approximately inverts it."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from m3._core.checks import Array
from m3._core.compile import kernel
from m3._core.threads import run_blocks
from m3.graph._contract import contract
from m3.graph._product import combine
from m3.spectral._coarsen import aggregate

# Larger groups make coarse levels cheaper, and their eigenvectors worse.
_GROUP_SIZE = 8
_JACOBI_WEIGHT = 0.9
# Steps between groups make the coarse operator too stiff, and so its corrections too small.
_OVERCORRECTION = 1.6


@kernel
def _fill_operator(
    graph: tuple[Array, Array, Array],
    scales: Array,
    filled: tuple[Array, Array],
    diagonal: Array,
    first: int,
    stop: int,
) -> None:
    starts, columns, values = graph
    new_columns, new_values = filled
    for node in range(first, stop):
        degree = 0.0
        for at in range(starts[node], starts[node + 1]):
            degree += values[at]
            new_columns[at + node + 1] = columns[at]
            new_values[at + node + 1] = -values[at] * scales[node] * scales[columns[at]]
        diagonal[node] = degree * scales[node] * scales[node]
        new_columns[starts[node] + node], new_values[starts[node] + node] = node, diagonal[node]


def _one_per_row(values: Array, columns: Array, n_columns: int) -> sp.csr_array:
    return sp.csr_array(
        (values, columns, np.arange(len(values) + 1, dtype=np.int32)), shape=(len(values), n_columns)
    )


def _recast(matrix: sp.csr_array, dtype: Any) -> sp.csr_array:
    return sp.csr_array((matrix.data.astype(dtype), matrix.indices, matrix.indptr), shape=matrix.shape)


@dataclass
class Grouping:
    """An orthonormal basis of the vectors that, divided by the root of the mass, are constant on groups."""

    spread: sp.csr_array
    collect: sp.csr_array

    @classmethod
    def of(cls, groups: Array, mass: Array, group_mass: Array) -> Self:
        spread = _one_per_row(np.sqrt(mass / group_mass[groups]), groups, len(group_mass))
        return cls(spread, spread.T.tocsr())

    def astype(self, dtype: Any) -> Self:
        return replace(self, spread=_recast(self.spread, dtype), collect=_recast(self.collect, dtype))


@dataclass
class Level:
    """The operator ``M^-1/2 (D − W) M^-1/2`` of one level, for a diagonal mass matrix M."""

    matrix: sp.csr_array
    diagonal: Array
    null_space: Grouping
    to_coarser: Grouping | None = None
    upper_bound: float = field(init=False)

    def __post_init__(self) -> None:
        self.upper_bound = 2 * float(self.diagonal.max())

    @classmethod
    def of(cls, weights: sp.csr_array, mass: Array, components: Array) -> Self:
        n_nodes, size = len(mass), weights.nnz + len(mass)
        columns, values, diagonal = np.empty(size, np.int32), np.empty(size), np.empty(n_nodes)
        graph, scales = (weights.indptr, weights.indices, weights.data), 1 / np.sqrt(mass)
        run_blocks(
            lambda a, b: _fill_operator(graph, scales, (columns, values), diagonal, a, b), n_nodes, 2**14
        )
        starts = weights.indptr + np.arange(n_nodes + 1, dtype=np.int32)
        matrix = sp.csr_array((values, columns, starts), shape=weights.shape)
        return cls(matrix, diagonal, Grouping.of(components, mass, np.bincount(components, mass)))

    def astype(self, dtype: Any) -> Self:
        if self.matrix.dtype == dtype:
            return self
        coarser = self.to_coarser and self.to_coarser.astype(dtype)
        return replace(
            self,
            matrix=_recast(self.matrix, dtype),
            null_space=self.null_space.astype(dtype),
            to_coarser=coarser,
        )

    def apply(
        self,
        block: Array,
        of_product: float = 1,
        other: Array | None = None,
        of_other: float = 0,
        of_block: float = 0,
    ) -> Array:
        return combine(self.matrix, block, of_product, other, of_other, of_block, out=other)

    def deflate(self, block: Array) -> Array:
        return combine(
            self.null_space.spread, combine(self.null_space.collect, block), -1, block, 1, out=block
        )

    def dense_pairs(self) -> tuple[Array, Array]:
        """All eigenpairs outside the null space."""
        null = self.null_space.spread.toarray()
        values, vectors = np.linalg.eigh(self.matrix.toarray() + (2 * self.upper_bound or 1) * null @ null.T)
        count = len(values) - null.shape[1]
        return values[:count], vectors[:, :count]


def build_levels(weights: sp.csr_array, mass: Array, components: Array, coarsest: int) -> list[Level]:
    """Levels from the graph itself, which has no loops, down to one of at most `coarsest` nodes."""
    levels = [Level.of(weights, mass, components)]
    while len(mass) > coarsest:
        groups, n_groups = aggregate(weights, min(_GROUP_SIZE, -(-len(mass) // coarsest)))
        coarse_mass, coarse_components = np.bincount(groups, mass), np.empty(n_groups, np.int32)
        coarse_components[groups] = components
        levels[-1].to_coarser = Grouping.of(groups, mass, coarse_mass)
        weights, mass, components = contract(weights, groups, n_groups), coarse_mass, coarse_components
        levels.append(Level.of(weights, mass, components))
    return levels


class Multigrid:
    """Applies roughly ``(A + shift)⁻¹`` for the first level. The shift bounds what rounding errors can grow to."""

    def __init__(self, levels: list[Level], coarsest_pairs: tuple[Array, Array], shift: float) -> None:
        dtype = levels[0].matrix.dtype
        self.levels = [level.astype(dtype) for level in levels]
        self.relaxations = [(_JACOBI_WEIGHT / (level.diagonal + shift)).astype(dtype) for level in levels]
        values, vectors = coarsest_pairs
        self.inverse = ((vectors / (np.maximum(values, 0) + shift)) @ vectors.T).astype(dtype)

    def __call__(self, residuals: Array, depth: int = 0) -> Array:
        level, relaxation = self.levels[depth], self.relaxations[depth]
        if level.to_coarser is None:
            return self.inverse @ residuals
        guess = residuals * relaxation[:, None]
        left = combine(level.matrix, guess, -1, residuals, 1)
        correction = self._solve_coarser(combine(level.to_coarser.collect, left), depth + 1)
        combine(level.to_coarser.spread, correction, _OVERCORRECTION, guess, 1, out=guess)
        return combine(level.matrix, guess, -1, residuals, 1, 1, relaxation, out=left)

    def _solve_coarser(self, residuals: Array, depth: int) -> Array:
        """Two cycles where the level is small enough to afford them, so quality does not fall with depth."""
        level = self.levels[depth]
        solution = self(residuals, depth)
        if level.to_coarser is not None and 2.5 * level.matrix.nnz < self.levels[depth - 1].matrix.nnz:
            solution += self(level.apply(solution, -1, residuals, 1), depth)
            return solution
        return solution if level.to_coarser is None else solution / _OVERCORRECTION
