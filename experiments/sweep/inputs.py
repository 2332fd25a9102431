"""Generated inputs of each awkward kind, for any number of rows."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from sklearn.preprocessing import normalize


class Input(NamedTuple):
    X: Any
    y: np.ndarray
    k: int


def _groups(n_rows, n_columns, k):
    """Groups that are 6-dimensional clouds, turned into the columns, with a little noise."""
    rng = np.random.default_rng(4242)
    centers, turn = rng.normal(scale=3.5, size=(k, 6)), rng.normal(size=(6, n_columns))
    y = rng.integers(k, size=n_rows)
    X = (centers[y] + rng.normal(size=(n_rows, 6))) @ turn
    return Input(X + rng.normal(scale=0.2, size=X.shape), y, k)


def _full(n_rows, n_columns=50, k=6):
    """Groups that really fill all their dimensions, so that no index can skip much of them."""
    rng = np.random.default_rng(4242)
    centers, y = rng.normal(size=(k, n_columns)), rng.integers(k, size=n_rows)
    return Input(centers[y] + rng.normal(size=(n_rows, n_columns)), y, k)


def _repeats(n_rows):
    X, y, k = _groups(max(100, n_rows // 50), 12, 6)
    picks = np.random.default_rng(4242).integers(len(X), size=n_rows)
    return Input(X[picks], y[picks], k)


def _word_numbers(n_rows, k=6, length=40, n_words=20_000):
    rng = np.random.default_rng(4242)
    y = rng.integers(k, size=n_rows)
    ranks = (n_words ** rng.random((n_rows, length))).astype(int)
    return (ranks + (rng.random(ranks.shape) < 0.5) * (y[:, None] + 1) * 997) % n_words, y, k


def _sparse(n_rows):
    words, y, k = _word_numbers(n_rows)
    rows = np.repeat(np.arange(n_rows, dtype=np.int32), words.shape[1])
    counts = sp.csr_array(
        (np.ones(words.size), (rows, words.ravel().astype(np.int32))), shape=(n_rows, 20_000)
    )
    return Input(normalize(counts.sqrt()), y, k)


def _texts(n_rows):
    words, y, k = _word_numbers(n_rows)
    names = np.array(
        ["w" + "".join("bcdfghjklm"[int(digit)] for digit in str(number)) for number in range(20_000)]
    )
    return Input([" ".join(row) for row in names[words]], y, k)


KINDS = {
    "plain": lambda n_rows: _groups(n_rows, 12, 6),
    "wide": lambda n_rows: _groups(n_rows, 500, 6),
    "full": _full,
    "many groups": lambda n_rows: _groups(n_rows, 12, 60),
    "repeats": _repeats,
    "sparse": _sparse,
    "texts": _texts,
}


@cache
def make(kind, n_rows):
    return KINDS[kind](n_rows)
