from typing import NamedTuple

import numpy as np
import pytest


class Planted(NamedTuple):
    texts: list
    labels: np.ndarray


@pytest.fixture(scope="session")
def plant():
    """Make documents in which half the words, such as ``t2w7``, belong to the document's topic."""

    def make(sizes, length=30, seed=0):
        rng = np.random.default_rng(seed)
        labels = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
        texts = [
            " ".join(
                f"t{label}w{rng.integers(25)}" if rng.random() < 0.5 else f"any{rng.integers(100)}"
                for _ in range(length)
            )
            for label in labels
        ]
        return Planted(texts, labels)

    return make
