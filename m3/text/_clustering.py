"""Named groups from a pile of documents."""

import warnings
from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils.validation import check_is_fitted

from m3._core.checks import Array, Rows, check_count, choose
from m3._core.progress import progress, stage
from m3._core.seeds import Seed, as_generator
from m3._core.threads import threads
from m3.cluster import cut_tree
from m3.graph._distinct import distinct_rows
from m3.text._describe import best_terms, cluster_members, score_terms, typicality
from m3.text._grouping import ALIASES, METHODS, fit_grouping, is_term_matrix
from m3.text._latent import tf_idf
from m3.text._terms import as_counts, read_documents


class TextClustering(ClusterMixin, BaseEstimator):
    """Group documents by topic, and name each group by its telling terms.

    Clusters are numbered from the largest. A document with no known term gets the label -1.

    Parameters
    ----------
    n_clusters : int or "auto", default="auto"
        "auto" chooses from 2 to 30. Topics nest, so take that as a first look.
    method : str, default="auto"
        "auto" is "bottleneck" for text or counts, and "kmeans" for embeddings. The others are "plsa",
        "lda", and every method of `m3.methods.METHODS`, which then runs on latent vectors.
        "agglomerative" stands for "ward", and "divisive" for "bisecting".
    stop_words : "auto", list of str or None, default="auto"
        As in `TermCounter`. Unused for a matrix.
    random_state : int, RandomState or None, default=None
    n_jobs : int or None, default=None
        The number of threads; None uses every core. The sampler of "lda" always uses one.
    verbose : bool, default=False

    Attributes
    ----------
    labels_ : ndarray of shape (n_documents,)
    n_clusters_ : int
    method_ : str
        The method that ran.
    memberships_ : ndarray of shape (n_documents, n_clusters_) or None
        Rows that sum to 1, from "bottleneck", "plsa", "lda", "em", "fuzzy" and "spectral".
    linkage_ : ndarray or None
        A tree method's tree, in SciPy's form. Its leaves are the documents that have a term, or for
        "bisecting" the clusters. See `cut`.
    terms_ : list of str
    term_scores_ : csr_array of shape (n_clusters_, n_terms) or None
        How telling each term is; None for embeddings.
    typicality_ : ndarray of shape (n_documents,)
        The cosine between each document and its cluster's mean.

    Examples
    --------
    >>> from m3.text import TextClustering
    >>> texts = ["Rain and wind", "Wind, rain, snow", "Rain again", "", "A late goal", "Goal wins the cup"]
    >>> model = TextClustering(2, random_state=0).fit(texts)
    >>> model.labels_.tolist()
    [0, 0, 0, -1, 1, 1]
    >>> model.top_terms(1)
    [['rain'], ['goal']]
    >>> model.predict(["Who has the cup?"]).tolist()
    [1]
    """

    def __init__(
        self,
        n_clusters: int | str = "auto",
        *,
        method: str = "auto",
        stop_words: str | Iterable[str] | None = "auto",
        random_state: Seed = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.method = method
        self.stop_words = stop_words
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: None = None) -> Self:
        """Cluster `X`: strings, lists of tokens, or a matrix with a row a document.

        A matrix holds terms if it has no negative value, and is sparse, mostly zeros or whole numbers.
        Any other holds embeddings, which are compared by their cosine.
        """
        method = choose("method", self.method, {name: name for name in ("auto", *METHODS)} | ALIASES)
        wanted = None if self.n_clusters in ("auto", None) else check_count("n_clusters", self.n_clusters)
        with threads(self.n_jobs), progress(self.verbose):
            with stage("Counting terms"):
                rows = read_documents(self, X, reset=True)
            self.has_terms_ = is_term_matrix(rows, method)
            self.method_ = method if method != "auto" else "bottleneck" if self.has_terms_ else "kmeans"
            rows, filled = self._filled_rows(rows)
            _check_enough(filled, wanted)
            self.grouping_, labels, memberships = fit_grouping(
                rows, self.has_terms_, self.method_, wanted, as_generator(self.random_state)
            )
            self._number_by_size(labels, memberships, wanted)
            self.labels_ = self._spread_labels(labels, filled)
            self.memberships_ = None if memberships is None else self._spread_memberships(memberships, filled)
            with stage("Describing the clusters"):
                self._describe(rows, filled)
        return self

    def _filled_rows(self, rows: Rows) -> tuple[Rows, Array]:
        """The rows that are not all zero, and which those are."""
        rows = as_counts(rows, f"the method {self.method_!r}") if self.has_terms_ else rows
        filled = (rows != 0).sum(axis=1) > 0
        return (rows if filled.all() else rows[filled]), filled

    def _number_by_size(self, labels: Array, memberships: Array | None, wanted: int | None) -> None:
        sizes = np.bincount(labels[labels >= 0], minlength=0 if memberships is None else memberships.shape[1])
        self.order_, self.n_clusters_ = np.argsort(-sizes, kind="stable"), len(sizes)
        if wanted and np.count_nonzero(sizes) < wanted:
            warnings.warn(
                f"The method {self.method_!r} found only {np.count_nonzero(sizes)} of {wanted} clusters: "
                "it cannot tell more kinds of document apart. Ask for fewer.",
                stacklevel=3,
            )

    def _spread_labels(self, labels: Array, filled: Array) -> Array:
        spread = np.full(len(filled), -1, np.int32)
        spread[filled] = np.append(np.argsort(self.order_), -1)[labels]
        return spread

    def _spread_memberships(self, memberships: Array, filled: Array) -> Array:
        spread = np.full((len(filled), self.n_clusters_), 1 / self.n_clusters_)
        spread[filled] = memberships[:, self.order_]
        return spread

    def _describe(self, rows: Rows, filled: Array) -> None:
        labels = self.labels_[filled]
        self.term_scores_ = score_terms(rows, labels, self.n_clusters_) if self.has_terms_ else None
        self.typicality_ = np.zeros(len(filled))
        vectors = tf_idf(rows)[0] if self.has_terms_ else rows
        self.typicality_[filled] = typicality(vectors, labels, self.n_clusters_)
        firsts = np.unique(distinct_rows(rows).places, return_index=True)[1]
        self._originals = np.flatnonzero(filled)[np.sort(firsts)]
        self.linkage_ = getattr(self.grouping_.model, "linkage_", None)

    def predict(self, X: Any) -> Array:
        """The cluster of each new document; -1 if it has no known term."""
        check_is_fitted(self)
        with threads(self.n_jobs):
            rows, filled = self._filled_rows(read_documents(self, X, reset=False))
            labels = self.grouping_.predict(rows) if filled.any() else np.empty(0, np.intp)
        return self._spread_labels(labels, filled)

    def predict_memberships(self, X: Any) -> Array:
        """Each new document's share in each cluster; even shares if it has no known term."""
        check_is_fitted(self)
        if self.memberships_ is None:
            raise ValueError(
                f"The method {self.method_!r} has no soft memberships. "
                "Use 'bottleneck', 'plsa', 'lda', 'em', 'fuzzy' or 'spectral'."
            )
        with threads(self.n_jobs):
            rows, filled = self._filled_rows(read_documents(self, X, reset=False))
            shares = self.grouping_.memberships(rows) if filled.any() else self.memberships_[:0]
        return self._spread_memberships(shares, filled)

    def cut(self, n_clusters: int) -> Array:
        """The fitted documents' labels when the tree is cut into `n_clusters`."""
        check_is_fitted(self)
        if self.linkage_ is None:
            raise ValueError(
                f"The method {self.method_!r} builds no tree. Use 'agglomerative' or 'divisive'."
            )
        leaves, placed = cut_tree(self.linkage_, n_clusters), self.labels_ >= 0
        labels = self.labels_.copy()
        labels[placed] = leaves[self.order_[labels[placed]]] if self.method_ == "bisecting" else leaves
        return labels

    def top_terms(self, n_terms: int = 10) -> list[list[str]]:
        """Each cluster's most telling terms: common in it, and rare elsewhere."""
        check_is_fitted(self)
        if self.term_scores_ is None:
            raise ValueError("Embeddings have no terms. See typical_documents() instead.")
        return best_terms(self.term_scores_, self.terms_, check_count("n_terms", n_terms))

    def typical_documents(self, n_documents: int = 3) -> list[list[int]]:
        """The positions of each cluster's most typical documents, best first, without their copies."""
        check_is_fitted(self)
        n_documents = check_count("n_documents", n_documents)
        ranked = self._originals[np.argsort(-self.typicality_[self._originals], kind="stable")]
        clusters = cluster_members(self.labels_[ranked], self.n_clusters_)
        return [ranked[members[:n_documents]].tolist() for members in clusters]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _check_enough(filled: Array, wanted: int | None) -> None:
    if not filled.any():
        raise ValueError("The vocabulary is empty: every value in the matrix is zero.")
    if wanted and wanted > filled.sum():
        raise ValueError(
            f"Cannot make {wanted} clusters from n_samples={filled.sum()} documents that have a usable word. "
            "Ask for fewer clusters."
        )
