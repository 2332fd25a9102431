"""A graph's Laplacian at ever coarser levels, and the multigrid cycle that approximately inverts it."""

import copy
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from m3._core.checks import Array
from m3._core.compile import kernel
from m3._core.copying import copied
from m3._core.lanes import aligned_empty
from m3._core.threads import run_blocks
from m3.graph._contract import contract
from m3.graph._product import combine
from m3.spectral._coarsen import aggregate
from m3.spectral._eigen.blocks import by_rows

# Larger groups make coarse levels cheaper, and their eigenvectors worse.
_GROUP_SIZE = 8
# A node whose diagonal is below this share of the median is nearly a component. Merging it away would
# hide its eigenvalue from all coarser levels.
_DETACHED = 0.1
_JACOBI_WEIGHT = 0.9
# Steps between groups make the coarse operator too stiff, and so its corrections too small.
_OVERCORRECTION = 1.6
# A level gets two cycles if it has this many times fewer edges than the one above.
_SECOND_CYCLE = 2.5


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
    recast = copy.copy(matrix)  # shares the indices, and skips the constructor's checks
    recast.data = copied(matrix.data, dtype)
    return recast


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
        diagonal = levels[-1].diagonal
        attached = np.flatnonzero(diagonal >= _DETACHED * np.median(diagonal[diagonal > 0]))
        groups, n_groups = aggregate(weights, min(_GROUP_SIZE, -(-len(mass) // coarsest)), attached)
        coarse_mass, coarse_components = np.bincount(groups, mass), np.empty(n_groups, np.int32)
        coarse_components[groups] = components
        levels[-1].to_coarser = Grouping.of(groups, mass, coarse_mass)
        weights, mass, components = contract(weights, groups, n_groups), coarse_mass, coarse_components
        levels.append(Level.of(weights, mass, components))
    return levels


class Multigrid:
    """Roughly ``(A + shift)⁻¹`` for the first level. The shift bounds what rounding errors can grow to."""

    def __init__(self, levels: list[Level], coarsest_pairs: tuple[Array, Array], shift: float) -> None:
        dtype = levels[0].matrix.dtype
        self.levels = [level.astype(dtype) for level in levels]
        self.relaxations = [(_JACOBI_WEIGHT / (level.diagonal + shift)).astype(dtype) for level in levels]
        values, vectors = coarsest_pairs
        self.inverse = ((vectors / (np.maximum(values, 0) + shift)) @ vectors.T).astype(dtype)

    def __call__(self, residuals: Array, guess: Array, out: Array, depth: int = 0) -> None:
        """Write the solution to `out`; `guess` is scratch space."""
        level, relaxation = self.levels[depth], self.relaxations[depth]
        assert level.to_coarser is not None
        by_rows(lambda rows: np.multiply(residuals[rows], relaxation[rows, None], out=guess[rows]), guess)
        combine(level.matrix, guess, -1, residuals, 1, out=out)
        correction, weight = self._solve_coarser(combine(level.to_coarser.collect, out), depth + 1)
        combine(level.to_coarser.spread, correction, weight, guess, 1, out=guess)
        combine(level.matrix, guess, -1, residuals, 1, 1, relaxation, out=out)

    def _solve_coarser(self, residuals: Array, depth: int) -> tuple[Array, float]:
        """A correction and its weight. Two cycles, where affordable, keep quality from falling with depth."""
        level = self.levels[depth]
        if level.to_coarser is None:
            return self.inverse @ residuals, _OVERCORRECTION
        solution, scratch, further = aligned_empty((3, *residuals.shape), residuals.dtype)
        self(residuals, scratch, solution, depth)
        if _SECOND_CYCLE * level.matrix.nnz > self.levels[depth - 1].matrix.nnz:
            return solution, 1.0
        self(level.apply(solution, -1, residuals, 1), scratch, further, depth)
        return np.add(solution, further, out=solution), _OVERCORRECTION
