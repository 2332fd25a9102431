"""Brown clustering: a binary tree of words, from the company they keep."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any, Self, TextIO

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.base import BaseEstimator
from sklearn.metrics import mutual_info_score
from sklearn.utils.validation import check_is_fitted

from m3._core.checks import Array, check_count
from m3._core.progress import progress, stage
from m3.text._brown_merge import exchange_words, merge_all, merge_in_window, pool_bigrams
from m3.text._tokens import as_documents, split_sentence

# The tables take 40 bytes a pair of classes: 4 GB here. A few thousand classes is the most in use.
MAX_CLASSES = 10_000


class BrownClustering(BaseEstimator):
    """Word classes that keep the most mutual information between adjacent words' classes.

    Words enter a window of `n_clusters` classes by falling frequency, and after each the cheapest
    merge is made. Then single words move to better classes, and the classes are merged into a tree.
    There is no randomness.

    Parameters
    ----------
    n_clusters : int, default=100
        The number of classes, at most 10,000. With fewer words, each word is a class.
    min_count : int, default=1
        Rarer words get no class; together they still serve as context.
    lowercase : bool, default=True
        Whether to lower the case of strings. Lists of tokens are always taken as they are.
    max_iter : int, default=3
        The most sweeps of single-word moves. 0 gives the plain windowed algorithm.
    verbose : bool, default=False
        Whether to show progress.

    Attributes
    ----------
    words_ : list of str
        The words, the most frequent first.
    counts_, labels_ : ndarray of shape (n_words,)
        Each word's count and class. Classes are numbered in the order of their paths.
    paths_ : dict
        Each word's path from the root of the tree to its class, such as ``"0110"``.
    n_clusters_ : int
        The number of classes.
    merges_ : ndarray of shape (n_clusters_ - 1, 2)
        The tree, bottom up. The second class of a row joins the first, which keeps its number.
    mutual_information_ : float
        Between the classes of adjacent tokens, in bits. A sentence's edge counts as a class.

    Examples
    --------
    >>> from m3.text import BrownClustering
    >>> model = BrownClustering(3).fit(["the cat ran", "a dog ran", "the dog sat", "a cat sat"])
    >>> sorted(model.classes())
    [['a', 'the'], ['cat', 'dog'], ['ran', 'sat']]
    >>> model.paths_["cat"] == model.paths_["dog"]
    True
    """

    def __init__(
        self,
        n_clusters: int = 100,
        *,
        min_count: int = 1,
        lowercase: bool = True,
        max_iter: int = 3,
        verbose: bool = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.min_count = min_count
        self.lowercase = lowercase
        self.max_iter = max_iter
        self.verbose = verbose

    def fit(self, X: Iterable[Any], y: None = None) -> Self:
        """Cluster the words of `X`, whose items are sentences or documents: strings, or lists of tokens."""
        n_classes = check_count("n_clusters", self.n_clusters)
        max_sweeps = check_count("max_iter", self.max_iter, lowest=0)
        if n_classes > MAX_CLASSES:
            raise ValueError(f"n_clusters can be at most {MAX_CLASSES:,}, not {n_classes:,}.")
        with progress(self.verbose):
            with stage("Counting word pairs"):
                sentences = map(self._split, as_documents(X))
                words, bigrams = _count_bigrams(sentences, check_count("min_count", self.min_count))
            n_classes = min(n_classes, len(words))
            with stage("Merging words"):
                classes = merge_in_window(bigrams, n_classes)
            with stage("Moving words"):
                classes = exchange_words(bigrams, classes, max_sweeps)
            with stage("Building the tree"):
                pairs = pool_bigrams(bigrams, np.append(classes, [n_classes, n_classes + 1]), n_classes + 2)
                merges = merge_all(pairs)
        paths = _class_paths(merges)
        numbers = np.argsort(np.argsort(paths))
        self.words_, self.counts_ = words, bigrams.sum(axis=1)[: len(words)]
        self.labels_, self.merges_, self.n_clusters_ = numbers[classes], numbers[merges], n_classes
        self.paths_ = {word: paths[c] for word, c in zip(words, classes, strict=True)}
        self.mutual_information_ = float(mutual_info_score(None, None, contingency=pairs) / np.log(2))
        return self

    def _split(self, sentence: str | list[str]) -> list[str]:
        if not isinstance(sentence, str):
            return sentence
        return split_sentence(sentence.lower() if self.lowercase else sentence)

    def predict(self, X: Iterable[str]) -> Array:
        """The class of each word in `X`; -1 for a word that has none."""
        check_is_fitted(self)
        known = dict(zip(self.words_, self.labels_.tolist(), strict=True))
        spelled = str.lower if self.lowercase else str
        return np.array([known.get(w, known.get(spelled(w), -1)) for w in as_documents(X)], np.intp)

    def cut(self, n_clusters: int) -> Array:
        """The class of each of `words_` when the tree is cut into `n_clusters` classes."""
        check_is_fitted(self)
        if check_count("n_clusters", n_clusters) > self.n_clusters_:
            raise ValueError(
                f"The tree has {self.n_clusters_} leaves, so it cannot be cut into {n_clusters} classes. "
                "Fit it with a larger n_clusters."
            )
        owners = np.arange(self.n_clusters_)
        for kept, emptied in self.merges_[: self.n_clusters_ - n_clusters][::-1]:
            owners[emptied] = owners[kept]
        return np.unique(owners, return_inverse=True)[1][self.labels_]

    def classes(self, n_clusters: int | None = None) -> list[list[str]]:
        """The words of each class, the most frequent first; after a cut, if `n_clusters` is given."""
        check_is_fitted(self)
        labels = self.labels_ if n_clusters is None else self.cut(n_clusters)
        members: list[list[str]] = [[] for _ in range(labels.max() + 1)]
        for word, label in zip(self.words_, labels, strict=True):
            members[label].append(word)
        return members

    def path_rows(self) -> list[tuple[str, str, int]]:
        """Each word's path, spelling and count: class by class, the most frequent first."""
        check_is_fitted(self)
        order = np.argsort(self.labels_, kind="stable")
        return [(self.paths_[self.words_[at]], self.words_[at], int(self.counts_[at])) for at in order]

    def write_paths(self, file: str | PathLike[str] | TextIO) -> None:
        """Write the usual ``paths`` file, to a path or an open file: `path_rows`, separated by tabs."""
        text = "".join(
            f"{path}\t{' '.join(word.split())}\t{count}\n" for path, word, count in self.path_rows()
        )
        if isinstance(file, str | PathLike):
            Path(file).write_text(text, encoding="utf-8", newline="\n")
        else:
            file.write(text)


def _count_bigrams(sentences: Iterable[list[str]], min_count: int) -> tuple[list[str], sp.csr_array]:
    """Words by falling count, then alphabetically; and their bigrams, rare words and edges coming last."""
    stream: list[str | None] = [None]
    for sentence in filter(None, sentences):
        stream += sentence
        stream.append(None)
    codes, words = pd.factorize(np.array(stream, dtype=object), sort=True)  # an edge gets -1
    counts = np.bincount(codes[codes >= 0], minlength=len(words))
    order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts >= min_count)]
    if len(order) == 0:
        raise ValueError(
            f"No word occurs {min_count} times or more. Lower min_count."
            if len(words)
            else "The text has no words: every sentence is empty."
        )
    ranks = np.append(np.full(len(words), len(order)), len(order) + 1)
    ranks[order] = np.arange(len(order))
    tokens = ranks[codes]
    shape = (len(order) + 2, len(order) + 2)
    bigrams = sp.csr_array((np.ones(len(tokens) - 1, np.int64), (tokens[:-1], tokens[1:])), shape)
    return words[order].tolist(), bigrams


def _class_paths(merges: Array) -> list[str]:
    paths = ["" if len(merges) else "0"] * (len(merges) + 1)
    for kept, emptied in merges[::-1]:
        paths[kept], paths[emptied] = paths[kept] + "0", paths[kept] + "1"
    return paths
