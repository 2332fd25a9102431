"""Expectation-maximisation for topic mixtures, over the non-zero counts only.

The model is ``P(term | document) = Σ_topic P(topic | document) P(term | topic)``. Both factors are
held as float32 rows, one a document or a term, padded with zeros to whole vectors.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from m3._core.checks import Array, canonical_csr
from m3._core.compile import kernel
from m3._core.lanes import LANES, aligned_empty, lane_sum, load, multiply_add, splat, store, whole_lanes
from m3._core.threads import run_blocks

# Added to every probability: a zero could never grow again, and subnormal numbers are very slow.
_FLOOR = 1e-15
# Counts times vectors of topics in a block of rows: about a fifth of a millisecond.
_BLOCK_WORK = 2**17
# EM crosses plateaus, so its progress is judged over this many iterations.
_PATIENCE = 10
# Folding in is a convex problem. A fixed number of steps makes a row independent of its batch.
_FOLD_IN_STEPS = 100
# From a sampler's topics, this many iterations take about as long as ten of its sweeps.
_REFINING_STEPS = 100


class TopicFit(NamedTuple):
    """The distributions of terms, a row a topic, and how the fit went."""

    topics: Array
    log_likelihoods: Array
    n_iter: int


@kernel
def _expect(
    starts: Array, columns: Array, counts: Array, own: Array, other: Array, odds: Array, first: int, last: int
) -> None:
    """Replace rows of `own` by their expected counts in each topic; `odds` gets count / probability."""
    width = own.shape[1]
    for row in range(first, last):
        start, stop = np.uintp(starts[row]), np.uintp(starts[row + 1])
        for at in range(start, stop):
            total = load(own, row * width) * load(other, columns[at] * width)
            for panel in range(LANES, width, LANES):
                total = multiply_add(
                    load(own, row * width + panel), load(other, columns[at] * width + panel), total
                )
            odds[at] = counts[at] / lane_sum(total)
        for panel in range(0, width, LANES):
            total = splat(own, 0)
            for at in range(start, stop):
                total = multiply_add(splat(own, odds[at]), load(other, columns[at] * width + panel), total)
            store(own, row * width + panel, total * load(own, row * width + panel))


@kernel
def _rescale(rows: Array, prior: Array, floor: Array, by_row: bool) -> None:
    """Add `prior` to each row, then make the rows, or else the columns, sum to one."""
    width = rows.shape[1]
    sums = np.zeros(width)
    for row in range(len(rows)):
        for topic in range(width):
            rows[row, topic] += prior[topic]
            sums[topic] += rows[row, topic]
    scales = (1 / (sums + _FLOOR)).astype(np.float32)
    for row in range(len(rows)):
        total = np.float32(0)
        for topic in range(width if by_row else 0):
            total += rows[row, topic]
        for panel in range(0, width, LANES):
            scale = splat(rows, 1 / total) if by_row else load(scales, panel)
            at = row * width + panel
            store(rows, at, multiply_add(load(rows, at), scale, load(floor, panel)))


def _padded(values: Array) -> Array:
    rows = aligned_empty((len(values), whole_lanes(values.shape[1])), np.float32)
    rows[:, : values.shape[1]], rows[:, values.shape[1] :] = values, 0
    return rows


class _Factor:
    """One of the two factors, with the counts laid out along its rows."""

    def __init__(self, counts: sp.csr_array, start: Array, prior: Array | float, by_row: bool) -> None:
        self.counts, self.by_row = counts, by_row
        self.rows = _padded(start)
        self.floor, self.prior = _padded(np.full((2, start.shape[1]), _FLOOR))
        self.prior[: start.shape[1]] += prior
        self.odds = np.empty(counts.nnz, np.float32)
        _rescale(self.rows, self.floor, self.floor, by_row)

    def step(self, other: Array) -> None:
        arrays = self.counts.indptr, self.counts.indices, self.counts.data, self.rows, other, self.odds
        n_blocks = 1 + self.counts.nnz * (other.shape[1] // LANES) // _BLOCK_WORK
        run_blocks(lambda a, b: _expect(*arrays, a, b), len(self.rows), -(-len(self.rows) // n_blocks))
        _rescale(self.rows, self.prior, self.floor, self.by_row)

    def shares(self, n_topics: int) -> Array:
        """The factor's distributions in float64: a row a document, or else a row a topic."""
        values = self.rows[:, :n_topics]
        values = (values if self.by_row else values.T).astype(np.float64, order="C")
        return values / values.sum(axis=1, keepdims=True)

    def log_likelihood(self) -> float:
        """As it was before the last step."""
        counts, odds = self.counts.data, self.odds

        def part(start: int, stop: int) -> float:
            return float((counts[start:stop] * np.log(counts[start:stop] / odds[start:stop])).sum())

        return sum(run_blocks(part, len(counts), _BLOCK_WORK))


def fit_topics(counts: sp.csr_array, mixtures: Array, max_iter: int, tol: float) -> TopicFit:
    """Maximise the likelihood from these starting `mixtures`, a row a document.

    Each factor gets an E-step of its own, so an iteration goes about twice as far as a joint one.
    """
    by_term = canonical_csr(counts.T)
    documents = _Factor(counts, mixtures, 0, by_row=True)
    terms = _Factor(by_term, by_term @ mixtures, 0, by_row=False)
    least_gain = tol * _PATIENCE * counts.sum(dtype=np.float64)
    history: list[float] = []
    for iteration in range(max_iter):
        documents.step(terms.rows)
        terms.step(documents.rows)
        history.append(terms.log_likelihood())
        if tol and iteration >= _PATIENCE and history[-1] - history[-1 - _PATIENCE] <= least_gain:
            break
    return TopicFit(terms.shares(mixtures.shape[1]), np.array(history), iteration + 1)


def refine_topics(counts: sp.csr_array, topics: Array, topic_prior: Array, term_prior: float) -> Array:
    """Climb from `topics` to a nearby peak, with the priors' counts added to documents and topics."""
    documents = _Factor(counts, fold_in(counts, topics, topic_prior)[0], topic_prior, by_row=True)
    terms = _Factor(canonical_csr(counts.T), topics.T, term_prior, by_row=False)
    for _ in range(_REFINING_STEPS):
        terms.step(documents.rows)
        documents.step(terms.rows)
    return terms.shares(len(topics))


def fold_in(counts: sp.csr_array, topics: Array, prior: Array | float) -> tuple[Array, float]:
    """Each document's mixture of fixed `topics`, given `prior` counts; and the log-likelihood."""
    documents = _Factor(counts, np.ones((counts.shape[0], len(topics))), prior, by_row=True)
    terms = _padded(topics.T + _FLOOR)
    for _ in range(_FOLD_IN_STEPS):
        documents.step(terms)
    return documents.shares(len(topics)), documents.log_likelihood()
