"""Topic models: each document is a mixture of topics, and each topic a distribution over terms."""

import warnings
from collections.abc import Iterable
from itertools import pairwise
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from m3._core.checks import Array, check_count, check_number
from m3._core.progress import progress, report_share, stage
from m3._core.seeds import Seed, as_generator
from m3._core.threads import threads
from m3.text._em import fit_topics, fold_in, refine_topics
from m3.text._extras import require
from m3.text._latent import axes_for, project, quick_kmeans, sample_rows, semantic_axes
from m3.text._terms import as_counts, read_documents

# tomotopy numbers topics with 16 bits, and holds every occurrence of a word in memory.
_MOST_TOPICS = 32_767
_MOST_TOKENS = 10**9
# Tuned on fewer documents, the prior tends to give one topic everything.
_DOCUMENTS_TO_TUNE = 100
# Sweeps of the sampler between two looks at Ctrl-C and the progress bar.
_SWEEPS_AT_ONCE = 10


class _TopicModel(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """What PLSA and LDA share: everything but the fitting of the topics."""

    n_components: int
    max_iter: int
    random_state: Seed
    n_jobs: int | None
    verbose: bool
    components_: Array
    doc_topic_prior_: Array
    terms_: list[str]

    def _fit_topics(self, counts: sp.csr_array, n_topics: int, max_iter: int) -> None:
        raise NotImplementedError

    def fit(self, X: Any, y: None = None) -> Self:
        """Learn the topics of `X`: strings, lists of tokens, or counts with a row a document."""
        self._fit(X)
        return self

    def fit_transform(self, X: Any, y: None = None) -> Array:
        """Learn the topics of `X`, and return each document's mixture."""
        return self._fold_in(self._fit(X))[0]

    def _fit(self, X: Any) -> sp.csr_array:
        sizes = check_count("n_components", self.n_components), check_count("max_iter", self.max_iter)
        with threads(self.n_jobs), progress(self.verbose):
            counts = self._counts(X, reset=True)
            if counts.nnz == 0:
                raise ValueError("The vocabulary is empty: every count is zero.")
            with stage("Fitting topics"):
                self._fit_topics(counts, *sizes)
        return counts

    def _counts(self, X: Any, reset: bool = False) -> sp.csr_array:
        if not reset:
            check_is_fitted(self)
        return as_counts(read_documents(self, X, reset=reset), type(self).__name__)

    def _fold_in(self, counts: sp.csr_array) -> tuple[Array, float]:
        with threads(self.n_jobs):
            return fold_in(counts, self.components_, self.doc_topic_prior_)

    def transform(self, X: Any) -> Array:
        """Each document's mixture of topics. One with no known term gets the prior's, or an even one."""
        return self._fold_in(self._counts(X))[0]

    def predict(self, X: Any) -> Array:
        """Each document's main topic; -1 if it has no known term."""
        counts = self._counts(X)
        return np.where(np.diff(counts.indptr), self._fold_in(counts)[0].argmax(axis=1), -1)

    def score(self, X: Any, y: None = None) -> float:
        """The log-likelihood ``Σ count · log P(term | document)``, with each mixture fitted to `X`."""
        return self._fold_in(self._counts(X))[1]

    def top_terms(self, n_terms: int = 10) -> list[list[str]]:
        """Each topic's most probable terms."""
        check_is_fitted(self)
        best = np.argsort(-self.components_, axis=1, kind="stable")[:, : check_count("n_terms", n_terms)]
        return [[self.terms_[column] for column in row] for row in best]

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.positive_only = True
        return tags


class PLSA(_TopicModel):
    """Probabilistic latent semantic analysis, by EM over the non-zero counts.

    EM starts from a quick clustering of the documents. New documents are folded in: their mixtures
    are fitted while the topics stay fixed.

    Parameters
    ----------
    n_components : int, default=10
        The number of topics.
    max_iter : int, default=500
        The most iterations of EM.
    tol : float, default=1e-5
        Stop when an iteration adds less than this to the log-likelihood per counted word.
    stop_words : "auto", list of str or None, default="auto"
        As in `TermCounter`. Unused for a matrix.
    random_state : int, RandomState or None, default=None
    n_jobs : int or None, default=None
        The number of threads; None uses every core. The result does not depend on it.
    verbose : bool, default=False

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_terms)
        ``P(term | topic)``; each row sums to 1.
    terms_ : list of str
        The names of its columns.
    log_likelihoods_ : ndarray
        The log-likelihood at each iteration. It never falls by more than rounding.
    n_iter_ : int

    Examples
    --------
    >>> from m3.text import PLSA
    >>> texts = ["goal match goal", "match goal", "bank loan bank", "loan bank"]
    >>> model = PLSA(2, random_state=0).fit(texts)
    >>> sorted(model.top_terms(2))
    [['bank', 'loan'], ['goal', 'match']]
    >>> model.transform(["a loan for the match"]).round(2).tolist()
    [[0.5, 0.5]]
    """

    def __init__(
        self,
        n_components: int = 10,
        *,
        max_iter: int = 500,
        tol: float = 1e-5,
        stop_words: str | Iterable[str] | None = "auto",
        random_state: Seed = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.max_iter = max_iter
        self.tol = tol
        self.stop_words = stop_words
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _fit_topics(self, counts: sp.csr_array, n_topics: int, max_iter: int) -> None:
        tol, rng = check_number("tol", self.tol), as_generator(self.random_state)
        axes = semantic_axes(sample_rows(counts, n_topics, rng), axes_for(n_topics), rng)
        # The likelihood weighs documents by their length, so the start does too.
        groups = quick_kmeans(project(counts, axes), n_topics, rng, n_init=3, weights=counts.sum(axis=1))
        # As much noise as signal, so that documents can still change topic.
        mixtures = rng.random((len(groups), n_topics), dtype=np.float32) * (2 / n_topics)
        mixtures[np.arange(len(groups)), groups] += 1
        self.components_, self.log_likelihoods_, self.n_iter_ = fit_topics(counts, mixtures, max_iter, tol)
        self.doc_topic_prior_ = np.zeros(n_topics)


class LDA(_TopicModel):
    """Latent Dirichlet allocation, by tomotopy's Gibbs sampler. It needs the ``text`` extra.

    The sampler's last draw is refined by EM, which takes out its noise. `transform` folds documents in
    as `PLSA` does, with the prior added, so it is deterministic. Counts that are not whole are rounded
    up for the sampler.

    Parameters
    ----------
    n_components : int, default=10
        The number of topics.
    doc_topic_prior : float, default=0.1
        Where α, the Dirichlet prior on mixtures, starts. With 100 documents or more, it is then tuned.
    topic_word_prior : float, default=0.01
        η, the Dirichlet prior on topics.
    max_iter : int, default=250
        Sweeps of the sampler.
    stop_words : "auto", list of str or None, default="auto"
        As in `TermCounter`. Unused for a matrix.
    random_state : int, RandomState or None, default=None
    n_jobs : int or None, default=None
        The number of threads. With None the sampler uses one: on more, a seed does not fix its result.
    verbose : bool, default=False

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_terms)
        ``P(term | topic)``; each row sums to 1.
    terms_ : list of str
        The names of its columns.
    doc_topic_prior_ : ndarray of shape (n_components,)
        The tuned α.
    n_iter_ : int

    Examples
    --------
    >>> from m3.text import LDA
    >>> texts = ["goal match goal", "bank loan bank"] * 10
    >>> sorted(LDA(2, random_state=0).fit(texts).top_terms(2))
    [['bank', 'loan'], ['goal', 'match']]
    """

    def __init__(
        self,
        n_components: int = 10,
        *,
        doc_topic_prior: float = 0.1,
        topic_word_prior: float = 0.01,
        max_iter: int = 250,
        stop_words: str | Iterable[str] | None = "auto",
        random_state: Seed = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.doc_topic_prior = doc_topic_prior
        self.topic_word_prior = topic_word_prior
        self.max_iter = max_iter
        self.stop_words = stop_words
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _fit_topics(self, counts: sp.csr_array, n_topics: int, max_iter: int) -> None:
        if n_topics > _MOST_TOPICS or counts.sum(dtype=np.float64) > _MOST_TOKENS:
            raise ValueError(
                f"LDA takes at most {_MOST_TOPICS:,} topics and {_MOST_TOKENS:,} words. Use PLSA."
            )
        eta = check_number("topic_word_prior", self.topic_word_prior, above=True)
        sampler = require("tomotopy", "LDA").LDAModel(
            k=n_topics,
            alpha=check_number("doc_topic_prior", self.doc_topic_prior, above=True),
            eta=eta,
            seed=int(as_generator(self.random_state).integers(2**31)),
        )
        if counts.shape[0] < _DOCUMENTS_TO_TUNE:
            sampler.optim_interval = 0
        _add_documents(sampler, counts)
        with threads(self.n_jobs or 1) as workers, warnings.catch_warnings():
            if self.random_state is None:  # tomotopy warns that threads defeat a seed, though nobody gave one
                warnings.filterwarnings("ignore", "The training result may differ")
            for done in range(0, max_iter, _SWEEPS_AT_ONCE):
                sampler.train(min(_SWEEPS_AT_ONCE, max_iter - done), workers=workers)
                report_share(done / max_iter)
        topics = np.full((n_topics, counts.shape[1]), eta)
        topics[:, [int(name) for name in sampler.used_vocabs]] = [
            sampler.get_topic_word_dist(topic, normalize=False) for topic in range(n_topics)
        ]
        topics /= topics.sum(axis=1, keepdims=True)
        self.doc_topic_prior_, self.n_iter_ = np.array(sampler.alpha, np.float64), max_iter
        self.components_ = refine_topics(counts, topics, self.doc_topic_prior_, eta)


def _add_documents(sampler: Any, counts: sp.csr_array) -> None:
    """tomotopy takes strings, so each term goes by its column's number."""
    names = np.arange(counts.shape[1]).astype(str).astype(object)
    repeats = np.ceil(counts.data).astype(np.intp)
    for start, stop in pairwise(counts.indptr):
        if stop > start:
            sampler.add_doc(np.repeat(names[counts.indices[start:stop]], repeats[start:stop]).tolist())
