"""Labels for unlabelled examples, spread over the graph."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import LinearOperator, cg

from m3._core.checks import Array
from m3._core.progress import stage
from m3.extension import nystrom_weights
from m3.extension._kernel.fit import KernelFit
from m3.graph import block_product
from m3.supervised._examples import Examples
from m3.supervised._map import Graph, MapOptions, example_graph

# At each edge a label's influence decays by this, times the share of labelled nodes, times the square of the
# labels in a class. Very few labels must reach across a cluster; more do better if each rules its own part.
_DECAY, _FASTEST_DECAY = 0.015, 0.2
_LEAST_DEGREE = 1e-3
_TOLERANCE, _MOST_STEPS = 1e-4, 3000
# Borders are then straightened: so many times, the classes diffuse for so many steps and are made hard again.
_ROUNDS, _DIFFUSION_STEPS = 3, 10
_FOLDS = 5
# Hiding one of very few labels hurts the graph most, so it is granted a standard error and this many rows.
_LUCKY_ROWS = 2


class Completion(NamedTuple):
    """Examples that all have a class, and the graph if one was built for that.

    If labels were spread, `held_out` is the class that each labelled example got with its own label hidden
    (else −1), and `trust` how far such guesses beat chance, from 0 to 1.
    """

    examples: Examples
    graph: Graph | None
    held_out: Array
    trust: float

    @classmethod
    def unspread(cls, examples: Examples) -> "Completion":
        return cls(examples, None, np.full(len(examples.weights), -1), 1.0)


def complete(examples: Examples, options: MapOptions, rng: np.random.Generator) -> Completion:
    """Give unlabelled examples a class from the graph, unless the labelled ones do better alone."""
    known = examples.labeled
    if not examples.weights[~known].any():
        return Completion.unspread(examples)
    graph = example_graph(examples, options, rng, sharpen=True)
    with stage("spreading labels"):
        folds = examples.folds(_FOLDS, rng)
        classes, held_out = spread(graph.weights, examples.tallies), np.full(len(known), -1)
        for fold in np.unique(folds[known]):
            hidden = known & (folds == fold)
            without_fold = spread(graph.weights, examples.tallies * ~hidden[:, None])
            held_out[hidden] = np.maximum(without_fold[hidden], 0)
    is_right = held_out[known] == examples.tallies[known].argmax(axis=1)
    if options.uses_kernel and _kernel_wins(examples.only(known), is_right, options, rng):
        return Completion.unspread(examples.only(known))
    tallies, guessed = examples.tallies.copy(), ~known & (classes >= 0)
    tallies[guessed, classes[guessed]] = examples.weights[guessed]
    trust = _trust(is_right[~examples.alone[known]], tallies)
    completed, reached = replace(examples, tallies=tallies), known | guessed
    if reached.all() or options.affinity == "precomputed":
        return Completion(completed, graph, held_out, trust)
    return Completion(completed.only(reached), None, held_out[reached], trust)


def spread(graph: sp.csr_array, tallies: Array) -> Array:
    """A class for each node, or −1 where no label reaches."""
    known, n_classes = tallies.sum(axis=1) > 0, tallies.shape[1]
    if not known.any():
        return np.full(len(known), -1)
    decay = min(_DECAY * known.mean() * (known.sum() / n_classes) ** 2, _FASTEST_DECAY)
    scores = _poisson_scores(graph, tallies, decay)
    steps, given = nystrom_weights(graph).astype(np.float32), nystrom_weights(tallies[known])
    scores[known] = given
    for _ in range(_ROUNDS):
        is_reached = scores.any(axis=1, keepdims=True)
        scores = np.eye(n_classes, dtype=np.float32)[scores.argmax(axis=1)] * is_reached
        for _ in range(_DIFFUSION_STEPS):
            scores = block_product(steps, scores)
            scores[known] = given
    return np.where(scores.any(axis=1), scores.argmax(axis=1), -1)


def _poisson_scores(graph: sp.csr_array, tallies: Array, decay: float) -> Array:
    """Solve ``(L + decay·D) u = labels − their mean`` by conjugate gradients."""
    degrees = graph.sum(axis=1)
    diagonal = (1 + decay) * np.maximum(degrees, _LEAST_DEGREE * (degrees.mean() or 1))[:, None]
    sources = tallies - np.outer(tallies.sum(axis=1), tallies.sum(axis=0) / tallies.sum())

    def operator(of_block: Callable[[Array], Array]) -> LinearOperator:
        """All the classes make one system, so that they share each pass over the graph."""
        shape = sources.size, sources.size
        return LinearOperator(shape, lambda flat: of_block(flat.reshape(sources.shape)).ravel(), dtype=float)

    system = operator(lambda block: diagonal * block - block_product(graph, block))
    preconditioner = operator(lambda block: block / diagonal)
    scores, _ = cg(system, sources.ravel(), rtol=_TOLERANCE, maxiter=_MOST_STEPS, M=preconditioner)
    return scores.reshape(sources.shape)


def _kernel_wins(
    labeled: Examples, graph_is_right: Array, options: MapOptions, rng: np.random.Generator
) -> bool:
    """Whether the kernels, on the labelled examples alone, are ahead by more than luck explains."""
    task = labeled.task()
    guesses = KernelFit(labeled.rows, task, options.choices, rng).solve(task.memberships - task.mean)[1]
    is_right = (guesses + task.mean).argmax(axis=1) == task.memberships.argmax(axis=1)
    return bool(
        is_right.sum() - graph_is_right.sum() > np.sqrt(np.sum(is_right != graph_is_right)) + _LUCKY_ROWS
    )


def _trust(is_right: Array, tallies: Array) -> float:
    accuracy = (is_right.sum() + 1) / (len(is_right) + 1.5)
    chance = np.square(tallies.sum(axis=0) / tallies.sum()).sum()
    return float(np.clip((accuracy - chance) / (1 - chance), 0.5, 1))
