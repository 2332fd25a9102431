"""The *examples* that a fit works on: copies of a row become one example, so they are left out together."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import scipy.sparse as sp

from m3._core.checks import Array, Rows
from m3._core.copying import evenly_spaced, take_rows
from m3.extension._task import Task, places_in_class
from m3.graph._convert import holds_distances, without_loops
from m3.graph._distinct import distinct_rows
from m3.supervised._labels import UNLABELED, Labels

# Where rows repeat by chance, as in a table of a few categories, new rows will repeat them too. Their
# copies are then real evidence, and are dealt into this many examples, which vouch for each other.
_CHANCE_GROUPS = 8
# Rows may repeat by chance if they have this many copies on average.
_CHANCE_COPIES = 3
_TWIN_PROBES = 32


@dataclass
class Examples:
    """`of_row` is each training row's example, or −1 if it takes no part. `tallies` (examples × classes)
    and `weights` add up the rows' weights; an unlabelled example has no tallies.
    """

    rows: Rows
    of_row: Array
    tallies: Array
    weights: Array

    @classmethod
    def gather(cls, rows: Rows, labels: Labels, rng: np.random.Generator) -> Self:
        """The examples of feature rows, in an order that does not depend on the rows' own."""
        used = np.flatnonzero(labels.weights > 0)
        groups, n_observations = _copy_groups(rows if len(used) == rows.shape[0] else rows[used], rng)
        firsts = used[np.unique(groups, return_index=True)[1]]
        of_row = np.full(rows.shape[0], -1)
        of_row[used] = groups
        return cls._tallied(take_rows(rows, firsts), of_row, labels, n_observations)

    @classmethod
    def of_nodes(cls, graph: sp.csr_array, labels: Labels) -> Self:
        """The examples of a graph's nodes, whose rows are the graph's."""
        if holds_distances(graph):
            raise ValueError(
                "The precomputed matrix holds distances. Pass the rows themselves, or similarities."
            )
        return cls._tallied(
            without_loops(graph), np.arange(graph.shape[0]), labels, int(np.count_nonzero(labels.weights))
        )

    @classmethod
    def _tallied(cls, rows: Rows, of_row: Array, labels: Labels, n_observations: int) -> Self:
        used = of_row >= 0
        weights = labels.weights * (n_observations / labels.weights.sum())
        known = used & (labels.codes != UNLABELED)
        shape = rows.shape[0], len(labels.classes)
        tallies = sp.coo_array((weights[known], (of_row[known], labels.codes[known])), shape=shape).toarray()
        return cls(rows, of_row, tallies, np.bincount(of_row[used], weights[used]))

    @property
    def labeled(self) -> Array:
        return self.tallies.sum(axis=1) > 0

    @property
    def alone(self) -> Array:
        """Whether an example is the only one of its class, so that nothing can stand in for it."""
        sizes = np.count_nonzero(self.tallies, axis=0)
        return self.labeled & ~self.tallies[:, sizes > 1].any(axis=1)

    def task(self) -> Task:
        """The classes to be learnt. An example with no tallies has no weight in them."""
        totals = self.tallies.sum(axis=1, keepdims=True)
        mean = self.tallies.sum(axis=0) / totals.sum()
        memberships = np.where(totals > 0, self.tallies / np.where(totals > 0, totals, 1), mean)
        weights = totals.ravel() / totals[totals > 0].mean()
        return Task(memberships, mean, weights, weights * ~self.alone)

    def only(self, kept: Array) -> "Examples":
        """The examples that a mask keeps."""
        places = np.append(np.where(kept, np.cumsum(kept) - 1, -1), -1)
        return Examples(self.rows[kept], places[self.of_row], self.tallies[kept], self.weights[kept])

    def folds(self, count: int, rng: np.random.Generator) -> Array:
        """A fold for each example, dealt evenly within each class."""
        classes = self.tallies.argmax(axis=1)
        return (places_in_class(classes, rng) + classes) % count


def _copy_groups(rows: Rows, rng: np.random.Generator) -> tuple[Array, int]:
    """Each row's example, and how many independent observations the rows amount to."""
    firsts, groups = distinct_rows(rows)
    counts = np.bincount(groups)
    if len(counts) > 1 and (counts.max() == 1 or not _repeat_by_chance(rows[firsts], counts)):
        return groups, len(counts)
    dealt = groups * _CHANCE_GROUPS + places_in_class(groups, rng) % _CHANCE_GROUPS
    return np.unique(dealt, return_inverse=True)[1], len(groups)


def _repeat_by_chance(distinct: Rows, counts: Array) -> bool:
    """Whether the columns take so few values that independent rows would coincide."""
    if sp.issparse(distinct):
        stored = distinct.tocoo()
        pairs = pd.DataFrame({"column": stored.col, "value": stored.data}).drop_duplicates()
        n_values = np.bincount(pairs["column"], minlength=distinct.shape[1])
        n_values += np.bincount(stored.col, minlength=distinct.shape[1]) < len(counts)
    else:
        some = np.sort(distinct[:: 1 + len(distinct) // 4096], axis=0)
        n_values = 1 + np.count_nonzero(np.diff(some, axis=0), axis=0)
    are_many = counts.mean() >= _CHANCE_COPIES
    fill_the_grid = np.log(n_values).sum() <= np.log(counts.sum()) and (are_many or np.ptp(counts) > 0)
    # One-hot columns cannot fill their grid. Copies made on purpose tend to come in equal numbers.
    may_be_coded = are_many and np.ptp(counts) > 0 and n_values.max() <= len(counts) / 2
    return bool(fill_the_grid or (may_be_coded and _have_near_twins(distinct, n_values <= 2)))


def _have_near_twins(distinct: Rows, is_flag: Array) -> bool:
    """Whether most rows differ from another in just one column, or in two flags, as one category does.

    Chance makes such near misses more often than it makes copies. Resampling makes none.
    """
    table, costs = sp.csc_array(distinct), np.where(is_flag, 1, 2)
    totals, found = (table != 0) @ costs, []
    for probe in evenly_spaced(np.arange(table.shape[0]), _TWIN_PROBES):
        columns = sp.csr_array(distinct[[probe]]).indices
        shared = table[:, columns].toarray()
        changes = totals + ((shared != shared[probe]).astype(int) - (shared != 0)) @ costs[columns]
        found.append(np.count_nonzero(changes <= 2) > 1)
    return bool(np.mean(found) > 0.5)
