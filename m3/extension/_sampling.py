"""Samples that keep the rare classes."""

import numpy as np

from m3._core.checks import Array


def places_in_class(classes: Array, rng: np.random.Generator) -> Array:
    """Each row's place, from 0, in a random order of its class."""
    shuffled = rng.permutation(len(classes))
    order = shuffled[np.argsort(classes[shuffled], kind="stable")]
    sizes = np.bincount(classes)
    places = np.empty(len(classes), np.intp)
    places[order] = np.arange(len(classes)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return places


def class_sample(classes: Array, size: int, rng: np.random.Generator) -> Array:
    """Up to `size` row numbers, shuffled. A class's part grows as the root of its size."""
    if len(classes) <= size:
        return rng.permutation(len(classes))
    turns = places_in_class(classes, rng) / np.sqrt(np.bincount(classes))[classes]
    return rng.permutation(np.sort(np.argpartition(turns, size)[:size]))
