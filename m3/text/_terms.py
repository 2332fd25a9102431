"""Documents as rows of term counts, whether they arrive as text or as a matrix."""

import itertools
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.base import BaseEstimator
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS
from sklearn.utils.validation import check_is_fitted

from m3._core.checks import Array, Rows, canonical_csr, check_index_range, validate_rows
from m3.text._tokens import as_documents, content_words, is_text

# Particles and pronouns. They fall mostly evenly over topics, but would clutter the lists of terms.
_CHINESE_STOP_WORDS = frozenset("的了是在和与及或也都就而被把之其这那我你他她它们吗呢吧啊")
# Tried in turn: an English ending, what takes its place in the base form, and the shortest base.
# Shorter ones are too often other words, as "r" is for "ring" and "see" for "seed".
_ENDINGS = [
    *[("ies", "y", 3), ("s", "", 3), ("es", "", 3)],
    *[("ied", "y", 4), ("ed", "e", 4), ("ed", "", 4), ("ing", "e", 4), ("ing", "", 4)],
]
_ANY_ENDING = tuple(ending for ending, _, _ in _ENDINGS)
_NOT_INFLECTED = {"news"}
# A term found in one document links it to no other. It is kept only where there is little else.
_FEW_DOCUMENTS = 50


class TermCounter(BaseEstimator):
    """Count the terms of raw documents, as every model in `m3.text` does.

    Words are put in lower case, and numbers and single letters are dropped. Chinese gives its words
    and its characters. A word ending in -s, -ed or -ing counts as its base, if the collection has that
    too. With 50 documents or more, terms found in only one are dropped.

    Parameters
    ----------
    stop_words : "auto", list of str or None, default="auto"
        Words to ignore. "auto" is scikit-learn's English list, and a few Chinese particles.

    Attributes
    ----------
    terms_ : list of str
        The name of each column: the commonest form of its term.
    vocabulary_ : dict
        The column of each known word.

    Examples
    --------
    >>> from m3.text import TermCounter
    >>> counter = TermCounter()
    >>> counter.fit_transform(["The banks lend.", "A bank lending to banks"]).toarray().tolist()
    [[1.0, 1.0], [2.0, 1.0]]
    >>> counter.terms_
    ['banks', 'lend']
    """

    def __init__(self, stop_words: str | Iterable[str] | None = "auto") -> None:
        self.stop_words = stop_words

    def fit(self, X: Iterable[Any], y: None = None) -> "TermCounter":
        """Learn the terms of `X`, whose items are strings, or lists of tokens to take as they are."""
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Iterable[Any], y: None = None) -> sp.csr_array:
        """Learn the terms of `X`, and return its counts, a row a document."""
        ignored = _stop_words(self.stop_words)
        counts, words = _count_words(as_documents(X), sort=True)
        bases = _base_forms(words, ignored)
        pooled = counts @ _pooling(bases, len(words))
        least = 1 if counts.shape[0] < _FEW_DOCUMENTS else 2
        kept = np.flatnonzero(np.bincount(pooled.indices, minlength=len(words)) >= least)
        if len(kept) == 0:
            raise ValueError(_why_empty(counts.shape[0], len(words), bool((bases >= 0).any())))
        column_of_base = np.full(len(words) + 1, -1)
        column_of_base[kept] = np.arange(len(kept))
        columns = column_of_base[bases]
        commonest_first = np.argsort(-np.bincount(counts.indices, minlength=len(words)), kind="stable")
        known = commonest_first[columns[commonest_first] >= 0]
        self.vocabulary_ = {words[at]: int(columns[at]) for at in known}
        self.terms_ = [words[at] for at in known[np.unique(columns[known], return_index=True)[1]]]
        return canonical_csr(pooled[:, kept])

    def transform(self, X: Iterable[Any]) -> sp.csr_array:
        """The counts of the known terms in each document."""
        check_is_fitted(self)
        counts, words = _count_words(as_documents(X), sort=False)
        columns = np.array([self.vocabulary_.get(word, -1) for word in words], np.intp)
        return canonical_csr(counts @ _pooling(columns, len(self.terms_)))

    def get_feature_names_out(self, input_features: None = None) -> Array:
        """`terms_`, as an array."""
        check_is_fitted(self)
        return np.array(self.terms_, dtype=object)


def _stop_words(choice: str | Iterable[str] | None) -> frozenset[str]:
    if not isinstance(choice, str):
        return frozenset(() if choice is None else (form for word in choice for form in (word, word.lower())))
    if choice not in ("auto", "english"):
        raise ValueError(f"stop_words must be 'auto', a list of words or None, not {choice!r}.")
    return ENGLISH_STOP_WORDS | _CHINESE_STOP_WORDS


def _words_of(document: str | list[str]) -> list[str]:
    return content_words(document) if isinstance(document, str) else document


def _count_words(documents: list[Any], sort: bool) -> tuple[sp.csr_array, list[str]]:
    """A stored 1 for each word of each document, and the columns' words."""
    numbers: dict[str, int] = defaultdict(itertools.count().__next__)
    found, starts = array("i"), [0]
    for document in documents:
        found.extend(map(numbers.__getitem__, _words_of(document)))
        starts.append(len(found))
    check_index_range(len(found))
    words, columns = list(numbers), np.asarray(found, np.int32)
    if sort:
        words.sort()
        columns = np.argsort([numbers[word] for word in words]).astype(np.int32)[columns]
    stored = np.ones(len(columns), np.float32), columns, np.array(starts, np.int32)
    return sp.csr_array(stored, shape=(len(documents), len(words))), words


def _base_forms(words: list[str], ignored: frozenset[str]) -> Array:
    """For each word, the position of its base form (often its own); -1 if it is ignored."""
    positions = {word: at for at, word in enumerate(words) if word not in ignored}

    def base_of(word: str) -> int:
        if not word.endswith(_ANY_ENDING) or word in _NOT_INFLECTED:
            return positions[word]
        for ending, replacement, shortest in _ENDINGS:
            if word.endswith(ending):
                base = word.removesuffix(ending) + replacement
                if len(base) >= shortest and base in positions:
                    return base_of(base)
        return positions[word]

    return np.array([base_of(word) if word in positions else -1 for word in words], np.intp)


def _pooling(columns: Array, n_columns: int) -> sp.csr_array:
    """The matrix that adds each word's counts to its column, and drops the words marked -1."""
    known = np.flatnonzero(columns >= 0)
    cells = known.astype(np.int32), columns[known].astype(np.int32)
    return sp.csr_array((np.ones(len(known), np.float32), cells), (len(columns), n_columns))


def _why_empty(n_documents: int, n_words: int, any_content: bool) -> str:
    if n_documents == 0:
        return "There are no documents."
    if n_words == 0:
        return "The vocabulary is empty: no document has a word of two letters or more."
    if not any_content:
        return (
            "The vocabulary is empty: the documents hold only stop words. Pass stop_words=None to use them."
        )
    return "The vocabulary is empty: no word occurs in two documents, so nothing can group them."


def read_documents(model: Any, X: Any, *, reset: bool) -> Rows:
    """Text as term counts, or a matrix as checked rows. With `reset`, set `counter_` and `terms_`."""
    X = list(X) if isinstance(X, Iterator | pd.Series) else X  # a column may hold a vector in each cell
    text = is_text(X)
    if not reset:
        if text and model.counter_ is None:
            raise ValueError("This model was fitted on a matrix, so it cannot read text. Pass a matrix.")
        return model.counter_.transform(X) if text else validate_rows(model, X, reset=False)
    if text:
        model.counter_ = TermCounter(model.stop_words)
        counts = model.counter_.fit_transform(X)
        model.terms_ = model.counter_.terms_
        return validate_rows(model, counts, reset=True)
    rows = validate_rows(model, X, reset=True)
    model.counter_ = None
    model.terms_ = list(getattr(model, "feature_names_in_", (f"x{j}" for j in range(rows.shape[1]))))
    return rows


def as_counts(rows: Rows, purpose: str) -> sp.csr_array:
    """Checked rows as a float32 matrix that stores positive counts only."""
    counts = canonical_csr(sp.csr_array(rows).astype(np.float32))
    if counts.nnz and counts.data.min() < 0:
        raise ValueError(
            f"Negative values in data passed to {purpose}, which needs term counts. "
            "To group embeddings, use TextClustering with its default method."
        )
    counts.eliminate_zeros()
    return counts
