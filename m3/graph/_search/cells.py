"""Approximate search among many columns: sketch the rows, group them in cells, visit the nearest cells.

How wide the sketch is, how many cells a query visits and how many candidates it keeps are all
measured on a sample, so data with little structure gets more search, not worse neighbours.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.sparse as sp

from m3._core.centers import nearest_center
from m3._core.checks import Array
from m3._core.copying import take_rows
from m3._core.distances import as_tiles
from m3._core.lanes import LANES
from m3._core.threads import run_blocks
from m3.graph._axes import Axes, principal_axes
from m3.graph._search.recall import TARGET_RECALL, sample_rows
from m3.graph._search.scan import scan_all, scan_cells, slot_mask
from m3.graph._search.shortlist import VACANT, new_shortlists, rank_dense

# Tried in turn; a sketch is only worth making when it at least halves the columns.
_SKETCH_WIDTHS = (64, 192)
# A sketch is cut short, down to the least width, once it holds this share of the variance.
_ENOUGH_VARIANCE, _LEAST_WIDTH = 0.99, 16
# The share of true neighbours that the candidates must hold; the cells may lose the rest.
_SKETCH_RECALL = 0.985
# The sample's neighbours are sought in a list this many times longer than any list in use.
_AUDIT_FACTOR = 4
_CELLS_PER_ROOT = 1.5
_TRAINING_ROWS_PER_CELL = 24
_LLOYD_STEPS = 4
# Keeps the float32 costs of absurdly far rows finite.
_SKETCH_LIMIT = 1e15


@dataclass
class Sketch:
    """Rows as centred float32 points of about unit spread, along `axes` if there are any."""

    axes: Axes | None
    center: Array
    scale: float

    def apply(self, rows: Array) -> Array:
        points = self.axes.project(rows) if self.axes else rows - self.center
        points *= self.scale
        return np.clip(points, -_SKETCH_LIMIT, _SKETCH_LIMIT, out=points).astype(np.float32, copy=False)


def _sketches(rows: Array, sample: Array, rng: np.random.Generator) -> Iterator[Sketch]:
    """Ever more faithful sketches, the last of them with all the columns."""
    center, n_columns = rows[sample].mean(axis=0), rows.shape[1]
    scale = 1 / (float(np.abs(rows[sample] - center).mean()) or 1)
    for width in _SKETCH_WIDTHS:
        if n_columns < 2 * _LEAST_WIDTH or (width > _SKETCH_WIDTHS[0] and n_columns < 2 * width):
            break
        axes = principal_axes(rows, width, rng)
        total = axes.variances.sum() if width >= n_columns else rows[sample].var(axis=0, dtype=float).sum()
        kept = np.cumsum(axes.variances) < _ENOUGH_VARIANCE * total
        width = min(len(kept), max(_LEAST_WIDTH, int(kept.sum()) + 1))
        if 2 * width <= n_columns:
            yield Sketch(axes._replace(directions=axes.directions[:, :width].copy()), center, scale)
    yield Sketch(None, center, scale)


def _cell_centers(points: Array, rng: np.random.Generator) -> Array:
    n_cells = max(1, int(_CELLS_PER_ROOT * np.sqrt(len(points))))
    training = points[
        rng.choice(len(points), min(len(points), n_cells * _TRAINING_ROWS_PER_CELL), replace=False)
    ]
    centers = training[:n_cells]
    for _ in range(_LLOYD_STEPS):
        labels = nearest_center(training, centers)[0]
        members = sp.csc_array((np.ones(len(labels), np.float32), labels, np.arange(len(labels) + 1)))
        sizes = np.bincount(labels).astype(np.float32)
        centers = (members @ training)[sizes > 0] / sizes[sizes > 0, None]
    return centers


@dataclass
class Cells:
    sketch: Sketch
    center_tiles: Array
    tiles: Array
    cell_tiles: Array  # where each cell's tiles start
    slot_rows: Array  # the row at each position of the tiles, or -1
    row_slots: Array
    manhattan: bool
    n_visits: int = 1
    surplus: float = 1.0  # candidates kept for each neighbour wanted

    @classmethod
    def build(cls, rows: Array, count: int, manhattan: bool, rng: np.random.Generator) -> Self | None:
        """None if no sketch, not even plain float32, tells near rows from far ones."""
        sample = sample_rows(len(rows), rng)
        for sketch in _sketches(rows, sample, rng):
            cells = cls._arrange(sketch, sketch.apply(rows), manhattan and sketch.axes is None, rng)
            if cells._calibrate(rows, sample, count, manhattan):
                return cells
        return None

    @classmethod
    def _arrange(cls, sketch: Sketch, points: Array, manhattan: bool, rng: np.random.Generator) -> Self:
        centers = _cell_centers(points, rng)
        homes = nearest_center(points, centers)[0]
        sizes = np.bincount(homes, minlength=len(centers))
        cell_tiles = np.concatenate([[0], np.cumsum(-(-sizes // LANES))])
        order = np.argsort(homes.astype(np.min_scalar_type(len(centers))), kind="stable")
        slots = np.arange(len(order)) + np.repeat(cell_tiles[:-1] * LANES - (np.cumsum(sizes) - sizes), sizes)
        slot_rows = np.full(cell_tiles[-1] * LANES, -1, np.int32)
        row_slots = np.empty(len(order), np.int32)
        slot_rows[slots], row_slots[order] = order, slots
        padded = take_rows(points, slot_rows)
        padded[slot_rows < 0] = np.inf
        return cls(sketch, as_tiles(centers), as_tiles(padded), cell_tiles, slot_rows, row_slots, manhattan)

    def _calibrate(self, rows: Array, sample: Array, count: int, manhattan: bool) -> bool:
        """Set the least effort that reaches the target recall on the sample; False if none does."""
        longest = 4 * count + LANES if self.sketch.axes else count + LANES
        audited = min(len(rows), _AUDIT_FACTOR * longest)
        truth, costs = np.empty((len(rows), count), np.int32), np.empty((len(rows), count))

        def audit(start: int, stop: int) -> tuple[Array, Array]:
            numbers = sample[start:stop]
            points = self._own_points(numbers)
            listed = self._rows_of(scan_all(self.tiles, points, self.manhattan, audited))
            rank_dense(rows, numbers, rows, listed, manhattan, truth, costs)
            wanted = truth[numbers, min(1, count - 1) :]  # finding a row itself earns no credit
            homes = np.searchsorted(self.cell_tiles, self.row_slots[wanted] // LANES, side="right") - 1
            return _positions(wanted, listed), _positions(homes, self._nearest_cells(points, self._n_cells))

        list_ranks, cell_ranks = map(np.concatenate, zip(*run_blocks(audit, len(sample), 48), strict=True))
        kept = max(count, int(np.quantile(list_ranks, _SKETCH_RECALL)) + 1)
        cell_ranks[list_ranks >= kept] = self._n_cells - 1
        self.n_visits = int(np.quantile(cell_ranks, TARGET_RECALL, method="higher")) + 1
        self.surplus = kept / count
        return kept <= longest

    @property
    def _n_cells(self) -> int:
        return len(self.cell_tiles) - 1

    def _own_points(self, numbers: Array) -> Array:
        tile, lane = np.divmod(self.row_slots[numbers], LANES)
        return np.ascontiguousarray(self.tiles[tile, :, lane])

    def _nearest_cells(self, points: Array, count: int) -> Array:
        return scan_all(self.center_tiles, points, False, count) & slot_mask(self.center_tiles)

    def _rows_of(self, lists: Array) -> Array:
        return self.slot_rows[lists & slot_mask(self.tiles)]

    def own_order(self) -> Array:
        return self.slot_rows[self.slot_rows >= 0]

    def adopt_own_order(self) -> None:
        self.row_slots = np.flatnonzero(self.slot_rows >= 0).astype(np.int32)
        self.slot_rows[self.row_slots] = np.arange(len(self.row_slots))

    def block_rows(self) -> int:
        return 2048

    def candidates(self, queries: Array, numbers: Array, count: int, own: bool) -> Array:
        points = self._own_points(numbers) if own else self.sketch.apply(queries[numbers])
        length = min(len(self.row_slots), int(np.ceil(count * self.surplus)))
        visits = self._nearest_cells(points, self.n_visits)
        lists = new_shortlists(len(points), length)
        # The home cell goes first: its tight bound spares most insertions in the others.
        for part in (visits[:, :1], visits[:, 1:]):
            scan_cells(self.tiles, self.cell_tiles, points, part, self.manhattan, lists, length)
        short = lists[:, length - 1] == VACANT
        if short.any():
            lists[short, :length] = scan_all(self.tiles, points[short], self.manhattan, length)
        return self._rows_of(lists[:, :length])


def _positions(wanted: Array, listed: Array) -> Array:
    """Where each entry of a row of `wanted` stands in the same row of `listed`."""
    return (wanted[:, :, None] == listed[:, None, :]).argmax(axis=2).ravel()
