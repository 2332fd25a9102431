"""The classes that an extension is tuned on, and samples that keep the rare ones."""

from typing import NamedTuple

import numpy as np

from m3._core.checks import Array

# Among more classes than this, a well-smoothed guess gives even the right one a small share, and the loss
# would favour too little smoothing. So guesses are stretched first, as the linear classifier will do.
_MANY_CLASSES, _MOST_STRETCH = 32, 1000


class Task(NamedTuple):
    """Class `memberships` (rows × classes), their weighted `mean`, and the rows' weights.

    `stakes` are the weights in the loss.
    """

    memberships: Array
    mean: Array
    weights: Array
    stakes: Array

    def loss(self, rows: Array, centered_guesses: Array) -> float:
        """The Brier score of the class shares nearest to the guesses, which forgives an overshoot."""
        if len(self.mean) > _MANY_CLASSES:
            centered_guesses = centered_guesses / max(centered_guesses.max(axis=1).mean(), 1 / _MOST_STRETCH)
        guesses = centered_guesses + self.mean
        running = np.cumsum(np.sort(guesses)[:, ::-1], axis=1)
        excess = ((running - 1) / np.arange(1, guesses.shape[1] + 1)).max(axis=1, keepdims=True)
        misses = np.maximum(guesses - excess, 0) - self.memberships[rows]
        return float(self.stakes[rows] @ np.einsum("ij,ij->i", misses, misses))


def places_in_group(groups: Array, order: Array) -> Array:
    """Each row's place, from 0, among the rows of its group when all are lined up in this `order`."""
    order = order[np.argsort(groups[order], kind="stable")]
    sizes, places = np.bincount(groups), np.empty(len(groups), np.intp)
    places[order] = np.arange(len(groups)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return places


def places_in_class(classes: Array, rng: np.random.Generator) -> Array:
    """Each row's place, from 0, in a random order of its class."""
    return places_in_group(classes, rng.permutation(len(classes)))


def class_sample(classes: Array, size: int, rng: np.random.Generator) -> Array:
    """Up to `size` row numbers, shuffled. A class's part grows as the root of its size."""
    if len(classes) <= size:
        return rng.permutation(len(classes))
    turns = places_in_class(classes, rng) / np.sqrt(np.bincount(classes))[classes]
    return rng.permutation(np.sort(np.argpartition(turns, size)[:size]))
