"""Starting centres. Every start takes ``(points, n_clusters, rng)``."""

from collections.abc import Callable

import numpy as np

from m3._core.checks import Array
from m3.cluster._cover import largest_canopies
from m3.cluster._points import Points
from m3.cluster._seeding import add_centers, plus_plus, uniform_sample
from m3.cluster._trees import build_tree, cut_tree

# Ward's method is quadratic; on this many rows it takes a fraction of a second.
_WARD_ROWS = 4000


def random_rows(points: Points, n_clusters: int, rng: np.random.Generator) -> Array:
    """Rows drawn by weight, without replacement."""
    return points.dense(rng.choice(len(points), n_clusters, False, points.weights / points.weights.sum()))


def first_rows(points: Points, n_clusters: int, rng: np.random.Generator) -> Array:
    """The first rows, in order."""
    return points.dense(np.arange(n_clusters))


def ward_centers(points: Points, n_clusters: int, rng: np.random.Generator) -> Array:
    """The means of Ward's clusters, of a sample if the rows are many."""
    sample = uniform_sample(points, max(_WARD_ROWS, n_clusters), rng)
    euclidean = Points(sample.rows, sample.weights, sample.metric._replace(manhattan=False))
    return sample.means(cut_tree(build_tree(euclidean, "ward"), n_clusters), n_clusters)


def canopy_centers(points: Points, n_clusters: int, rng: np.random.Generator) -> Array:
    """The centres of the largest canopies; k-means++ supplies any that are lacking."""
    centers = largest_canopies(points, n_clusters)
    lacking = add_centers(points, points.nearest(centers).costs, n_clusters - len(centers), rng)
    return np.vstack([centers, lacking])


Start = Callable[[Points, int, np.random.Generator], Array]

STARTS: dict[str, Start] = {
    "k-means++": plus_plus,
    "random": random_rows,
    "first": first_rows,
    "ward": ward_centers,
    "canopy": canopy_centers,
}
