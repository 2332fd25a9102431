"""Weighted rows under a metric. The algorithms see only this, so none asks whether rows are sparse."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from m3._core.centers import Nearest, center_costs, read_only, two_nearest
from m3._core.checks import Array, Rows, choose
from m3._core.compile import kernel
from m3._core.copying import evenly_spaced
from m3._core.lengths import SAFE_SIZES, row_lengths, unit_rows
from m3.cluster._medians import SortedColumns
from m3.cluster._sparse import SparseCosts, add_sparse_rows


class Metric(NamedTuple):
    """How rows are compared. Cosine is the Euclidean cost between unit rows, which is 2(1 − cos)."""

    manhattan: bool
    unit_rows: bool
    best_center: str


METRICS = {
    "euclidean": Metric(manhattan=False, unit_rows=False, best_center="mean"),
    "manhattan": Metric(manhattan=True, unit_rows=False, best_center="median"),
    "cosine": Metric(manhattan=False, unit_rows=True, best_center="mean"),
}

# Rows whose median serves as the origin: enough that a few outliers cannot drag it away.
_ORIGIN_ROWS = 15


@kernel
def add_dense_rows(
    rows: Array, origin: Array, picks: Array, labels: Array, weights: Array, sign: float, sums: Array
) -> None:
    """`Points.add_rows` for dense rows."""
    for at in range(len(picks)):
        row, label = np.uintp(picks[at]), np.uintp(labels[at])
        weight = sign * weights[row]
        for j in range(rows.shape[1]):
            sums[label, j] += weight * (rows[row, j] - origin[j])


class Points:
    """Rows with positive weights, already in the units that the kernels work in (see `Units`)."""

    def __init__(self, rows: Rows, weights: Array, metric: Metric) -> None:
        self.rows, self.weights, self.metric = rows, weights, metric
        self.everyone = np.arange(rows.shape[0], dtype=np.int32)
        self._sparse = SparseCosts(rows, metric.manhattan) if sp.issparse(rows) else None

    def __len__(self) -> int:
        return len(self.everyone)

    def subset(self, picks: Any, weights: Array | None = None) -> "Points":
        """Some of the rows, with their own weights or new ones."""
        return Points(self.rows[picks], self.weights[picks] if weights is None else weights, self.metric)

    def dense(self, picks: Any) -> Array:
        """A dense copy of the rows numbered in `picks`."""
        return self.rows[picks].toarray() if self._sparse else self.rows[picks]

    def costs(self, centers: Array) -> Array:
        """The cost from every row to every centre."""
        if self._sparse:
            return self._sparse.costs(centers, self.everyone)
        return center_costs(self.rows, centers, self.metric.manhattan)

    def nearest(self, centers: Array, picks: Array | None = None) -> Nearest:
        """The two nearest centres of every row, or of those numbered in `picks` (int32)."""
        picks = self.everyone if picks is None else picks
        if self._sparse:
            return self._sparse.two_nearest(centers, picks)
        return two_nearest(self.rows, centers, self.metric.manhattan, picks)

    def directionless(self) -> Array:
        """Under cosine, which rows are all zero."""
        return row_lengths(self.rows) == 0 if self.metric.unit_rows else np.zeros(len(self), bool)

    @cached_property
    def origin(self) -> Array:
        """A point amid the rows. Sums are taken from it, so that an offset costs them no digits."""
        some = np.sort(self.dense(evenly_spaced(self.everyone, _ORIGIN_ROWS)), axis=0)
        middle = some[len(some) // 2].astype(np.float64)
        return middle * self._sparse.full if self._sparse else middle

    def centered(self, origin: Array | None = None) -> Rows:
        """A copy of the rows, measured from their `origin`, or from that of points that they are among."""
        origin = self.origin if origin is None else origin
        if not self._sparse:
            return self.rows - origin.astype(self.rows.dtype)
        values = self.rows.data - origin[self.rows.indices]
        return sp.csr_array((values, self.rows.indices, self.rows.indptr), shape=self.rows.shape)

    @cached_property
    def _sparse_from_origin(self) -> tuple[Array, Array, Array]:
        return read_only(self.centered().data), read_only(self.rows.indices), read_only(self.rows.indptr)

    def add_rows(self, sums: Array, picks: Array, labels: Array, sign: float = 1.0) -> None:
        """Add the picked rows, weighted and measured from `origin`, to the sums that `labels` names."""
        if self._sparse:
            add_sparse_rows(self._sparse_from_origin, picks, labels, self.weights, sign, sums)
        else:
            add_dense_rows(read_only(self.rows), self.origin, picks, labels, self.weights, sign, sums)

    def means(self, labels: Array, n_clusters: int) -> Array:
        """The weighted mean of each cluster (`origin` for an empty one)."""
        sums = np.zeros((n_clusters, self.rows.shape[1]))
        self.add_rows(sums, self.everyone, labels.astype(np.int32))
        totals = np.bincount(labels, self.weights, n_clusters)
        return self.as_centers(self.origin + sums / np.where(totals > 0, totals, 1)[:, None])

    @cached_property
    def _sorted_columns(self) -> SortedColumns:
        return SortedColumns(self.rows)

    def medians(self, labels: Array, n_clusters: int) -> Array:
        """The weighted column medians of each cluster, from int32 labels."""
        return self.as_centers(self._sorted_columns.medians(labels, self.weights, n_clusters))

    def as_centers(self, positions: Array) -> Array:
        """Positions in the rows' precision, and of unit length if the rows are."""
        return (unit_rows(positions) if self.metric.unit_rows else positions).astype(self.rows.dtype)

    def distinct(self, enough: int) -> list[int]:
        """The first row of each distinct value, stopping once there are `enough`."""
        firsts: dict[bytes, int] = {}
        for row in range(len(self)):
            firsts.setdefault(self._fingerprint(row), row)
            if len(firsts) == enough:
                break
        return list(firsts.values())

    def _fingerprint(self, row: int) -> bytes:
        entries = slice(*self.rows.indptr[row : row + 2]) if self._sparse else row
        values = (self.rows.data if self._sparse else self.rows)[entries]
        if self.metric.unit_rows:  # multiples of one row differ in the last digits of their unit rows
            values = values.round(np.finfo(values.dtype).precision - 2)
        if self._sparse:
            return self.rows.indices[entries][values != 0].tobytes() + values[values != 0].tobytes()
        return (values + 0).tobytes()  # adding zero turns -0.0 into 0.0


class Units(NamedTuple):
    """Converts between the user's numbers and the kernels', whose squares must stay within range."""

    metric: Metric
    #: A power of two, so dividing by it is exact. It is 1 for all but extreme data.
    scale: float

    @classmethod
    def of(cls, rows: Rows, metric: str) -> "Units":
        """Units that suit these rows."""
        chosen = choose("metric", metric, METRICS)
        values = rows.data if sp.issparse(rows) else rows.ravel()
        if chosen.unit_rows:
            return cls(chosen, 1.0)
        with np.errstate(over="ignore"):
            length = float(np.sqrt(values @ values))
        if SAFE_SIZES[0] * len(values) ** 0.5 <= length < SAFE_SIZES[1]:
            return cls(chosen, 1.0)
        peak = 2.0 ** (int(np.frexp(np.abs(values).max(initial=0))[1]) - 1)
        # Large values come down no further than they have to, which leaves the most room for small ones.
        return cls(chosen, peak if peak < 1 else max(1.0, peak / SAFE_SIZES[1]))

    def inward(self, rows: Rows) -> Rows:
        """Rows or centres in the kernels' units."""
        rows = rows.astype(np.float64, copy=False) if sp.issparse(rows) else rows
        if self.metric.unit_rows:
            return unit_rows(rows)
        return rows if self.scale == 1 else rows / self.scale

    def points(self, rows: Rows, weights: Array | None = None) -> Points:
        """All the rows, in the kernels' units."""
        return Points(self.inward(rows), np.ones(rows.shape[0]) if weights is None else weights, self.metric)

    def cost(self, costs: Any) -> Any:
        """Kernel costs as the user's: squared Euclidean distance, Manhattan distance or 1 − cos."""
        if self.metric.unit_rows:
            return costs / 2
        return costs * self.scale if self.metric.manhattan else costs * self.scale * self.scale

    def distance(self, costs: Any) -> Any:
        """Kernel costs as the user's distances: Euclidean, Manhattan or 1 − cos."""
        if self.metric.manhattan or self.metric.unit_rows:
            return self.cost(costs)
        return np.sqrt(costs) * self.scale

    def cost_at(self, distance: float) -> float:
        """The kernel cost of one of the user's distances."""
        if self.metric.unit_rows:
            return 2 * distance
        scaled = distance / self.scale
        return scaled if self.metric.manhattan else scaled * scaled
