"""Eigenvectors of the coarsest level, carried up and improved at each finer one."""

import numpy as np
import scipy.sparse as sp

from m3._core.checks import Array
from m3._core.lanes import aligned_empty, whole_lanes
from m3.graph._product import combine
from m3.spectral._eigen.blocks import Ritz, exact_pairs, random_block
from m3.spectral._eigen.chebyshev import damp, filtered_iteration, rayleigh_ritz
from m3.spectral._eigen.levels import Level, Multigrid, build_levels
from m3.spectral._eigen.lobpcg import lobpcg

# A dense solver is fastest up to this many nodes, or this many for each vector of the block. A graph
# that has to be coarsened anyway is taken a little further.
_DENSE_NODES, _DENSE_NODES_PER_VECTOR, _COARSEST_NODES = 200, 4, 140
# Coarse eigenvectors are only a start: the steps between groups leave larger errors than this.
_COARSE_TOL = 0.2
# The filter that smooths those steps damps the spectrum above this share of its width.
_SMOOTHING_EDGE, _SMOOTHING_DEGREE = 0.05, 8
# What multigrid costs, in products, for each factor e of accuracy; a slower filter gives way to it.
# Its dense algebra doubles that cost at this width.
_PRODUCTS_PER_FOLD, _COSTLY_WIDTH = 6, 128
# No filter is tried where the coarser level's eigenvalues are under this share of the largest.
_NARROW = 0.015
# Float32 serves while the tolerance, and the eigenvalues relative to the largest, are above these.
_FLOAT32_TOL, _FLOAT32_GAP = 5e-3, 2e-5
# LOBPCG's steps, by bytes a number: float32 that stalls soon gives way to float64.
_MOST_STEPS = {4: 25, 8: 300}
_NOISY_VECTORS = 2
# In a symmetric graph, coarse vectors can be exact yet not the lowest; noise above the tolerance
# makes them iterate. A loose solve takes that trouble where it is cheap: wide gaps, and few nodes.
_NOISE, _WIDE, _CHEAP_NODES = 0.01, 0.1, 100_000


def block_width(n: int) -> int:
    """Spare vectors speed convergence, and catch a group of equal eigenvalues whole."""
    return whole_lanes(n + max(3, n // 10))


def lowest_pairs(
    weights: sp.csr_array, mass: Array, components: Array, n: int, tol: float, rng: np.random.Generator
) -> Ritz:
    """At least the `n` lowest pairs outside the null space."""
    width = block_width(n)
    dense_nodes = _DENSE_NODES if len(mass) <= _DENSE_NODES else _COARSEST_NODES
    coarsest = max(dense_nodes, _DENSE_NODES_PER_VECTOR * width) + 2 * (int(components.max()) + 1)
    levels = build_levels(weights, mass, components, coarsest)
    coarsest_pairs = values, vectors = levels[-1].dense_pairs()
    found = exact_pairs(values[:width], vectors[:, :width], levels[-1].matrix.dot)
    for depth in reversed(range(len(levels) - 1)):
        widest = found.values[min(n, len(found.values) - 1)] if len(found.values) else np.inf
        single = tol >= _FLOAT32_TOL and widest >= _FLOAT32_GAP * levels[depth].upper_bound
        level = levels[depth].astype(np.float32 if single else np.float64)
        goal = max(tol, _COARSE_TOL) if depth else tol
        is_cheap = widest > _WIDE * level.upper_bound and len(level.diagonal) < _CHEAP_NODES
        noise = max(_NOISE, 4 * goal) if goal < _NOISE or is_cheap else 0
        start = _carry_up(level, found.vectors, width, noise, rng)
        patience = _PRODUCTS_PER_FOLD * (1 + width / _COSTLY_WIDTH) * np.log(3 / goal)
        is_narrow = widest < _NARROW * level.upper_bound
        found = filtered_iteration(level, start, n, goal, rng, 0 if is_narrow else patience)
        if found.errors[:n].max() > goal:
            found = _with_multigrid([level, *levels[depth + 1 :]], coarsest_pairs, found, n, goal)
        if single and found.errors[:n].max() > goal:
            exact = rayleigh_ritz(levels[depth], found.vectors.astype(float), found.images.astype(float), rng)
            found = _with_multigrid(levels[depth:], coarsest_pairs, exact, n, goal)
    return found


def _with_multigrid(
    levels: list[Level], coarsest_pairs: tuple[Array, Array], start: Ritz, n: int, tol: float
) -> Ritz:
    level = levels[0]
    shift = max(start.values[n - 1] / 10, np.finfo(level.matrix.dtype).eps * level.upper_bound)
    return lobpcg(
        level,
        Multigrid(levels, coarsest_pairs, shift),
        start,
        n,
        tol,
        _MOST_STEPS[level.matrix.dtype.itemsize],
    )


def _carry_up(level: Level, coarse: Array, width: int, noise: float, rng: np.random.Generator) -> Array:
    """A smooth start from coarse vectors. The last few are random, for what the coarse level cannot show."""
    assert level.to_coarser is not None
    dtype, kept = level.matrix.dtype, min(coarse.shape[1], width - _NOISY_VECTORS)
    padded = aligned_empty((len(coarse), width), dtype)
    padded[:, :kept], padded[:, kept:] = coarse[:, :kept], 0
    block = combine(level.to_coarser.spread, padded)
    block[:, kept:] = random_block(len(block), width - kept, dtype, rng)
    if noise:
        block += noise * random_block(len(block), width, dtype, rng)
    damp(
        level,
        block,
        aligned_empty(block.shape, dtype),
        _SMOOTHING_EDGE * level.upper_bound,
        _SMOOTHING_DEGREE,
    )
    return block
