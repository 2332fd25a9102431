"""One step of Lloyd's iteration on one block of rows, for data that does not fit in memory."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from m3._core.checks import Array, check_rows, check_weights
from m3._core.threads import threads
from m3.cluster._points import Points
from m3.cluster._problem import against_centers, nearest_centers


class BlockSums(NamedTuple):
    """A block's labels; each cluster's weighted sum of rows and its total weight; and the block's cost."""

    labels: Array
    sums: Array
    counts: Array
    cost: float


def block_sums(
    X: Any, centers: ArrayLike, *, sample_weight: ArrayLike | None = None, metric: str = "euclidean"
) -> BlockSums:
    """Give each row of a block to its nearest centre, and add up each cluster's rows in float64.

    Over all blocks, the total of ``sums`` divided by the total of ``counts`` is the next mean centres.
    Under cosine, the rows and the centres are scaled to unit length first.

    Examples
    --------
    >>> step = block_sums([[0], [2], [9]], [[0], [10]])
    >>> step.labels.tolist(), (step.sums / step.counts[:, None]).tolist(), step.cost
    ([0, 0, 1], [[1.0], [9.0]], 5.0)
    """
    with threads():
        rows, given = check_rows(X), check_rows(np.asarray(centers))
        if given.shape[1] != rows.shape[1]:
            raise ValueError(f"The centres have {given.shape[1]} columns, but the rows have {rows.shape[1]}.")
        units, block, _ = against_centers(rows, given, metric)
        points = Points(block.rows, check_weights(sample_weight, len(block)), block.metric)
        labels, costs, _ = nearest_centers(points, units.inward(given))
        counts, sums = np.bincount(labels, points.weights, len(given)), np.zeros(given.shape)
        points.add_rows(sums, points.everyone, labels)
        sums += counts[:, None] * points.origin
        return BlockSums(labels, sums * units.scale, counts, units.cost(float(points.weights @ costs)))
