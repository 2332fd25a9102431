"""Cells over the bulk of the rows, with rings around each: a histogram in which small, far groups show.

Outward from a cell's centre, each ring of an ordinary tail holds fewer rows than the last. Where the count
rises again there is a group that stands apart. Favouring every far row instead would fill the gaps between
clusters with their tails.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from m3._core.checks import Array, Rows
from m3.cluster import kmeans
from m3.cluster._problem import against_centers, nearest_centers
from m3.graph._distinct import distinct_rows
from m3.graph._preparation import Preparation, fit_preparation

#: So many landmarks make a cluster of their own in a graph of 15 neighbours.
GROUP_ROWS = 32
# Fewer rows than this are outliers, as for `SpectralClustering`.
_LEAST_GROUP = 5
# Every row is compared with every cell, and a cell needs some pilot rows to tell its width.
_MOST_CELLS, _PILOT_ROWS_A_CELL = 96, 16
# Ring r holds the costs from √2ʳ times the cell's median cost. Ring 0 takes all below, the last all above.
_RINGS, _FIRST_OUTER_RING = 64, 2


@dataclass
class Rings:
    """The cells' `centers` and `median_costs`, among rows that have had their `preparation`."""

    preparation: Preparation
    metric: str
    centers: Array
    median_costs: Array

    @classmethod
    def over(cls, pilot: Rows, n_landmarks: int, metric: str, rng: np.random.Generator) -> Self:
        """Lay cells over distinct `pilot` rows, leaving out those that would get too few landmarks."""
        n_rows = pilot.shape[0]
        rescale = "auto" if metric != "cosine" and n_rows > 1 else False
        preparation = fit_preparation(pilot, distinct_rows(pilot), rescale, None, rng)
        n_cells = max(1, min(_MOST_CELLS, n_landmarks // (4 * GROUP_ROWS), n_rows // _PILOT_ROWS_A_CELL))
        labels, centers, *_ = kmeans(
            preparation.apply(pilot), n_cells, metric=metric, algorithm="lloyd", max_iter=5, random_state=rng
        )
        shares = np.bincount(labels, minlength=n_cells) / n_rows
        centers = centers[shares >= min(GROUP_ROWS / n_landmarks, shares.max())]
        rings = cls(preparation, metric, centers, np.ones(len(centers)))
        cells, costs = rings._nearest(pilot)
        medians = pd.Series(costs).groupby(cells).median().reindex(range(len(centers))).to_numpy()
        rings.median_costs = np.where(medians > 0, medians, costs.mean() or 1)
        return rings

    def __len__(self) -> int:
        return len(self.centers) * _RINGS

    def locate(self, rows: Rows) -> Array:
        """The number of each row's ring, counted through all the cells."""
        cells, costs = self._nearest(rows)
        steps = 2 * np.log2(np.maximum(costs / self.median_costs[cells], 1))
        return (cells * _RINGS + np.minimum(steps, _RINGS - 1).astype(np.int32)).astype(np.int16)

    def is_outer(self, rings: Array) -> Array:
        """Whether rings are far enough out to hold a small cluster."""
        return rings % _RINGS >= _FIRST_OUTER_RING

    def small_clusters(self, sizes: Array, rate: float, most_rows: int) -> Array:
        """Which rings, given their `sizes`, stand apart and would get too few landmarks at this `rate`.

        The farthest come first, until `GROUP_ROWS` from each would exceed `most_rows`.
        """
        numbers, by_cell = np.arange(len(self)), sizes.reshape(-1, _RINGS)
        rises = (
            (np.diff(by_cell, prepend=0) > 0) & (by_cell >= _LEAST_GROUP) & self.is_outer(np.arange(_RINGS))
        )
        beyond = np.logical_or.accumulate(rises, axis=1).ravel()
        wanting = numbers[beyond & (sizes > 0) & (rate * sizes < GROUP_ROWS)]
        costs = self.median_costs[wanting // _RINGS] * np.sqrt(2) ** (wanting % _RINGS)
        wanting = wanting[np.argsort(-costs, kind="stable")]
        return np.isin(numbers, wanting[np.cumsum(np.minimum(sizes[wanting], GROUP_ROWS)) <= most_rows])

    def _nearest(self, rows: Rows) -> tuple[Array, Array]:
        _, points, centers = against_centers(self.preparation.apply(rows), self.centers, self.metric)
        return nearest_centers(points, centers)[:2]
