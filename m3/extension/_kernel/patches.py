"""Neighbourhoods for many rows: space is cut into cells, and a *patch* is a cell's rows and those around.

Few rows make a single patch, which holds them all.
"""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from m3._core.centers import nearest_center
from m3._core.checks import Array, Rows
from m3._core.threads import run_blocks, run_each
from m3.cluster import kmeans
from m3.extension._kernel.weighting import leading_axes, project
from m3.graph import Neighbors, build_index

#: Up to here, one factorisation of all the rows is cheap.
SINGLE_PATCH_ROWS = 3000
# Patches of this size cost about as much a row as that factorisation.
_PATCH_ROWS = 1400
# A patch has this many times the rows of a mean cell.
_OVERLAP = 4
# A row can join the patches of this many nearest cells.
_REACHED_CELLS = 12
# Cells are drawn on this many principal axes of the features.
_ROUTING_AXES = 32
_ROWS_A_CENTER, _LLOYD_STEPS = 40, 5
_BLOCK_ROWS = 4096


@dataclass
class Patches:
    """Patch i is ``members[starts[i]:starts[i + 1]]``; the last ``n_own[i]`` of them lie in its cell."""

    projection: Array | None
    centers: Array
    starts: Array
    members: Array
    n_own: Array

    def __len__(self) -> int:
        return len(self.n_own)

    def span(self, patch: int) -> slice:
        return slice(self.starts[patch], self.starts[patch + 1])

    def rows(self, patch: int) -> Array:
        return self.members[self.span(patch)]

    def own_rows(self, patch: int) -> Array:
        return self.members[self.starts[patch + 1] - self.n_own[patch] : self.starts[patch + 1]]

    def route(self, features: Rows) -> Array:
        """The cell of each row."""
        if len(self) == 1:
            return np.zeros(features.shape[0], np.int32)
        return nearest_center(_routing_points(features, self.projection), self.centers)[0]

    def neighbors(self, features: Rows, count: int) -> Neighbors | None:
        """Each row's near rows around its cell, by the routing axes; None if a patch falls short."""
        n_rows = features.shape[0]
        if self.n_own.sum() < n_rows or np.diff(self.starts).min() <= count:
            return None
        found = Neighbors(np.empty((n_rows, count), np.int32), np.empty((n_rows, count)))

        points = _routing_points(features, self.projection)

        def search(patch: int) -> None:
            own = self.own_rows(patch)
            if len(own):
                rows = self.rows(patch)[-(2 * len(own) + count) :]
                near = build_index(points[rows], count, algorithm="exact").query(points[own], count + 1)
                found.indices[own], found.distances[own] = rows[near.indices[:, 1:]], near.distances[:, 1:]

        run_each(search, range(len(self)))
        return found


def single_patch(n_rows: int) -> Patches:
    return Patches(None, np.empty((1, 0)), np.array([0, n_rows]), np.arange(n_rows), np.array([n_rows]))


def cover(features: Rows, rng: np.random.Generator) -> Patches:
    """Patches for many rows. A crowd of rows that no cell can split is left partly outside its patch."""
    n_rows = features.shape[0]
    is_narrow = features.shape[1] <= _ROUTING_AXES and not sp.issparse(features)
    projection = None if is_narrow else leading_axes(features, _ROUTING_AXES)
    points = _routing_points(features, projection)
    centers = _cell_centers(points, -(-_OVERLAP * n_rows // _PATCH_ROWS), rng)
    members, n_own = _gather(points, centers)
    starts = np.cumsum([0, *map(len, members)])
    return Patches(projection, centers, starts, np.concatenate(members), n_own)


def _routing_points(features: Rows, projection: Array | None) -> Array:
    if projection is None:
        return features
    return np.vstack(
        run_blocks(lambda a, b: project(features[a:b], projection), features.shape[0], _BLOCK_ROWS)
    )


def _cell_centers(points: Array, count: int, rng: np.random.Generator) -> Array:
    """A few k-means steps from random rows, which fall where rows are many: the cells come out even."""
    sample = np.unique(
        points[rng.choice(len(points), min(len(points), _ROWS_A_CENTER * count), replace=False)], axis=0
    )
    start = sample[rng.choice(len(sample), min(count, len(sample)), replace=False)]
    found = kmeans(
        sample, len(start), init=start, n_init=1, algorithm="lloyd", max_iter=_LLOYD_STEPS, random_state=rng
    )
    # A centre that an outlier has drawn away would have a patch of next to nothing.
    sizes = np.bincount(found.labels, minlength=len(start))
    return np.ascontiguousarray(found.centers[sizes >= sizes.mean() / 8], np.float32)


def _gather(points: Array, centers: Array) -> tuple[list[Array], Array]:
    """For each cell, its own rows and those that miss it most narrowly, farthest first."""
    reached = min(_REACHED_CELLS, len(centers))
    cells, distances = build_index(centers, reached, algorithm="exact").query(points, reached)
    margins = np.square(distances, dtype=np.float32)
    margins -= margins[:, :1].copy()
    margins[:, 0] = -1
    starts = np.arange(0, cells.size + 1, reached)
    by_cell = sp.csr_array(
        (margins.ravel(), cells.ravel(), starts), shape=(len(points), len(centers))
    ).tocsc()

    def choose_rows(cell: int) -> tuple[Array, int]:
        span = slice(*by_cell.indptr[cell : cell + 2])
        margin = by_cell.data[span]
        n_own = min(int(np.count_nonzero(margin < 0)), SINGLE_PATCH_ROWS)
        kept = np.argsort(margin)[: np.clip(n_own + _PATCH_ROWS // 2, _PATCH_ROWS, SINGLE_PATCH_ROWS)]
        return by_cell.indices[span][kept[::-1]].astype(np.int32), n_own

    members, n_own = zip(*run_each(choose_rows, range(len(centers))), strict=True)
    return list(members), np.array(n_own)
