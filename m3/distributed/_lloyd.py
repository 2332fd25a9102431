"""Lloyd's iteration as passes over blocks, with the rules of the one-machine iteration."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from m3._core.checks import Array
from m3._core.lengths import unit_rows
from m3.cluster._lloyd import Stop
from m3.cluster._points import METRICS, Points, Units
from m3.cluster._problem import against_centers, nearest_centers
from m3.extension._blocks import Block, Blocks


class Step(NamedTuple):
    """By cluster, the weighted `sums` of rows, their `totals` of weight and their `sizes`; and the `cost`.

    `n_changed` rows had another label under the earlier centres, if those were given.
    """

    sums: Array
    totals: Array
    sizes: Array
    cost: float
    n_changed: int


class _Farthest(NamedTuple):
    """The rows that cost most, the costliest first."""

    costs: Array
    labels: Array
    weights: Array
    rows: Array

    def top(self, count: int) -> "_Farthest":
        order = np.argsort(-self.costs, kind="stable")[:count]
        return _Farthest(*(field[order] for field in self))


def _measure(block: Block, centers: Array, metric: str) -> tuple[Units, Points, Array, Array]:
    """The block's weighted rows, and their labels and costs."""
    units, points, scaled = against_centers(block.rows, centers, metric)
    if block.weights is not None:
        points.weights = block.weights.astype(np.float64, copy=False)
    return units, points, *nearest_centers(points, scaled)[:2]


def _pulls(points: Points) -> Array:
    """The weight with which each row pulls on its centre; none if it has no direction."""
    return points.weights * ~points.directionless()


def _step(centers: Array, earlier: Array | None, metric: str, block: Block) -> Step:
    units, points, labels, costs = _measure(block, centers, metric)
    pulls, sums = _pulls(points), np.zeros(centers.shape)
    points.add_rows(sums, points.everyone, labels)
    sums += np.bincount(labels, points.weights, len(centers))[:, None] * points.origin
    before = labels if earlier is None else _measure(block, earlier, metric)[2]
    return Step(
        sums=sums * units.scale,
        totals=np.bincount(labels, pulls, len(centers)),
        sizes=np.bincount(labels[pulls > 0], minlength=len(centers)),
        cost=units.cost(float(points.weights @ costs)),
        n_changed=int((labels != before)[pulls > 0].sum()),
    )


def _farthest(centers: Array, metric: str, block: Block) -> _Farthest:
    units, points, labels, costs = _measure(block, centers, metric)
    pulls = _pulls(points)
    top = _Farthest(np.where(pulls > 0, costs, -1), labels, pulls, points.everyone).top(len(centers))
    return top._replace(rows=points.dense(top.rows) * units.scale)


def _first_rows(count: int, block: Block) -> Array:
    rows = block.rows[:count]
    return rows.toarray() if sp.issparse(rows) else rows.copy()


@dataclass
class Passes:
    """k-means on `blocks`. A step moves the centres to the workers, and a sum a cluster back."""

    blocks: Blocks
    metric: str

    def step(self, centers: Array, earlier: Array | None = None) -> Step:
        """Give every row to its nearest centre."""
        work = partial(_step, centers, earlier, self.metric)
        return self.blocks.fold(work, lambda parts: Step._make(map(sum, zip(*parts, strict=True))))

    def first_rows(self, count: int) -> Array:
        return self.blocks.fold(partial(_first_rows, count), lambda parts: np.concatenate(parts)[:count])

    def spread(self, like: Array) -> float:
        """The mean cost from the mean, a column. `like` is any one row."""
        overall = self.step(self._means(self.step(like), like))
        return overall.cost / overall.totals[0] / like.shape[1]

    def lloyd(self, centers: Array, stop: Stop) -> tuple[Array, float, int]:
        """The last centres, their cost, and the number of steps."""
        now = self.step(centers)
        if not now.sizes.any():
            raise ValueError("No row has both a positive weight and, under cosine, a direction.")
        if now.sizes.sum() < len(centers):
            raise ValueError(
                f"n_clusters={len(centers)} is more than the number of rows. Ask for fewer clusters."
            )
        trail: dict[bytes, tuple[float, Array]] = {}
        for n_iter in range(1, stop.max_iter + 1):
            earlier = centers
            before = now if now.sizes.all() else self._refilled(now, centers)
            centers = self._means(before, earlier)
            now = self.step(centers, earlier if stop.changed_share else None)
            moves = self._costs(centers - earlier)
            is_settled = np.array_equal(now.sums, before.sums) and np.array_equal(now.sizes, before.sizes)
            few_changed = stop.changed_share and now.n_changed <= stop.changed_share * now.sizes.sum()
            has_slowed = moves.sum() <= stop.movement or moves @ before.totals <= stop.gain * now.cost
            if now.sizes.all() and (is_settled or few_changed or has_slowed):
                break
            if (key := now.sums.tobytes()) in trail:  # the labels have come round again
                cycle = [*list(trail.values())[list(trail).index(key) + 1 :], (now.cost, centers)]
                cost, centers = min(cycle, key=lambda pair: pair[0])
                return centers, cost, n_iter
            trail[key] = now.cost, centers
        return centers, now.cost, n_iter

    def _costs(self, gaps: Array) -> Array:
        metric, gaps = METRICS[self.metric], gaps.astype(np.float64)
        return Units(metric, 1.0).cost((abs(gaps) if metric.manhattan else gaps**2).sum(axis=1))

    def _means(self, step: Step, centers: Array) -> Array:
        """A centre stays where it is if it has no rows, or under cosine if their directions cancel."""
        means, stays = step.sums / np.where(step.totals > 0, step.totals, 1)[:, None], step.sizes == 0
        if METRICS[self.metric].unit_rows:
            means, stays = unit_rows(means), stays | ~means.any(axis=1)
        return np.where(stays[:, None], centers, means).astype(centers.dtype)

    def _refilled(self, step: Step, centers: Array) -> Step:
        """Give each empty cluster the row farthest from its centre that its own cluster can spare."""
        far = self.blocks.fold(
            partial(_farthest, centers, self.metric),
            lambda parts: _Farthest(*map(np.concatenate, zip(*parts, strict=True))).top(len(centers)),
        )
        sums, totals, sizes = step.sums.copy(), step.totals.copy(), step.sizes.copy()
        spare = (at for at, label in enumerate(far.labels) if far.costs[at] > 0 and sizes[label] > 1)
        for empty, at in zip(np.flatnonzero(sizes == 0), spare, strict=False):
            for label, sign in ((far.labels[at], -1), (empty, 1)):
                sums[label] += sign * far.weights[at] * far.rows[at]
                totals[label] += sign * far.weights[at]
                sizes[label] += sign
        return step._replace(sums=sums, totals=totals, sizes=sizes)
