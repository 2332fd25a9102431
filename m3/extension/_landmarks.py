"""Landmarks: a sample of the rows that keeps their density, and also their rare classes and small clusters.

Two passes choose them. The first counts rows and classes, and draws a pilot sample that `Rings` is laid
over. The second gives each row a random *ticket* and keeps the lowest tickets of each class and each outer
ring. A ticket depends only on the seed and the row's number, so the cuts between blocks have no effect.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp

from m3._core.checks import Array, Rows, check_count
from m3._core.progress import stage
from m3.extension._blocks import Block, Blocks
from m3.extension._landmark_rings import GROUP_ROWS, Rings
from m3.extension._task import places_in_group
from m3.graph._distinct import row_hashes

_PILOT_ROWS = 8192
# Rare classes together get up to this share of the landmarks, and small clusters up to that.
_CLASS_SHARE, _CLUSTER_SHARE = 0.25, 0.1


class Landmarks(NamedTuple):
    """The chosen rows in their order, with their `numbers` among all `n_rows`, and their labels.

    Each stands for `multiples` rows. `weights` are the user's own, or ones.
    """

    numbers: Array
    rows: Rows
    y: Array
    weights: Array
    multiples: Array
    n_rows: int

    def named(self, columns: Any) -> Any:
        """The rows, as a data frame if there are names for the columns."""
        return self.rows if columns is None else pd.DataFrame(self.rows, columns=columns, copy=False)

    def weights_by_class(self, unlabeled: Any) -> Array:
        """`weights`, scaled so that the classes weigh against each other as they do among all the rows."""
        codes, classes = pd.factorize(self.y, use_na_sentinel=False)
        factors = np.bincount(codes, self.multiples) / np.bincount(codes)
        markers = [] if unlabeled is None else [unlabeled, str(unlabeled)]
        is_class = ~(pd.isna(classes) | pd.Index(classes).isin(markers))
        return self.weights * np.where(is_class, factors / factors[is_class].max(initial=1), 1)[codes]


def _tickets(values: Array, seed: int) -> Array:
    """Numbers in [0, 1) that look random, each a function of one integer (the SplitMix64 mixer)."""
    bits = values.astype(np.int64, copy=False).view(np.uint64) * 0x9E3779B97F4A7C15 + np.uint64(seed)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits ^= bits >> shift
        bits *= factor
    return (bits >> 11) * 2.0**-53


def _ranks(groups: Array, tickets: Array) -> Array:
    """Each row's place, from 0, among the tickets of its group."""
    return places_in_group(groups, np.argsort(tickets))


def _stacked(parts: Any) -> Any:
    return sp.vstack(parts, format="csr") if sp.issparse(parts[0]) else np.concatenate(parts)


def _labels(block: Block) -> Array:
    """Rows without labels are all one class."""
    return np.zeros(block.rows.shape[0], np.int8) if block.y is None else block.y


class _Survey(NamedTuple):
    """The rows of each block and each class, and the distinct rows with the lowest tickets."""

    sizes: dict[int, int]
    classes: pd.Series
    tickets: Array
    pilot: Rows

    @classmethod
    def of(cls, block: Block, seed: int) -> "_Survey":
        # No row knows its number yet, so these tickets come from its values.
        tickets = _tickets(row_hashes(block.rows), seed)
        classes = pd.Series(_labels(block)).value_counts(dropna=False, sort=False)
        return cls({block.number: len(tickets)}, classes, tickets, block.rows).thinned()

    @classmethod
    def merge(cls, parts: list["_Survey"]) -> "_Survey":
        sizes, classes, tickets, pilots = zip(*parts, strict=True)
        return cls(
            {number: size for some in sizes for number, size in some.items()},
            pd.concat(classes).groupby(level=0, dropna=False, sort=False).sum(),
            _stacked(tickets),
            _stacked(pilots),
        ).thinned()

    def thinned(self) -> "_Survey":
        ordered = np.sort(self.tickets)
        low = np.flatnonzero(self.tickets <= ordered[np.diff(ordered, prepend=-1) > 0][:_PILOT_ROWS][-1])
        tickets, firsts = np.unique(self.tickets[low], return_index=True)
        return self._replace(tickets=tickets, pilot=self.pilot[low[firsts]])


class _Candidates(NamedTuple):
    """Rows that may become landmarks, in their order."""

    numbers: Array
    tickets: Array
    codes: Array
    rings: Array
    rows: Rows
    y: Array
    weights: Array

    def take(self, picks: Array) -> "_Candidates":
        return _Candidates(*(field[picks] for field in self))


@dataclass
class _Draw:
    """The second pass. Its summaries are candidates, and the number of rows in each ring."""

    seed: int
    first_rows: dict[int, int]
    classes: pd.Index
    #: By class: the landmarks that it is due, and a ticket that so many of its rows are all but sure to beat.
    quotas: Array
    cutoffs: Array
    rings: Rings

    @classmethod
    def plan(cls, survey: _Survey, count: int, rings: Rings, seed: int) -> "_Draw":
        sizes, members = np.array(list(survey.sizes.values())), survey.classes.to_numpy()
        if len(members) > max(1, count // 2) and sizes.sum() > count:
            raise ValueError(
                f"y has {len(members):,} different values, too many classes for {count:,} landmarks. "
                "Raise n_landmarks, or bin the values."
            )
        quotas = count * np.maximum(members / sizes.sum(), _CLASS_SHARE / len(members))
        first_rows = dict(zip(survey.sizes, (np.cumsum(sizes) - sizes).tolist(), strict=True))
        cutoffs = (quotas + 8 * np.sqrt(quotas) + 30) / members
        return cls(seed, first_rows, survey.classes.index, quotas, cutoffs, rings)

    def of(self, block: Block) -> tuple[_Candidates, Array]:
        y, rings = _labels(block), self.rings.locate(block.rows)
        numbers = self.first_rows[block.number] + np.arange(len(y))
        codes = np.zeros(len(y), np.intp) if block.y is None else self._codes(y)
        weights = np.ones(len(y)) if block.weights is None else block.weights
        everyone = _Candidates(numbers, _tickets(numbers, self.seed), codes, rings, block.rows, y, weights)
        return self._thinned(everyone), np.bincount(rings, minlength=len(self.rings))

    def merge(self, parts: list[tuple[_Candidates, Array]]) -> tuple[_Candidates, Array]:
        candidates, ring_sizes = zip(*parts, strict=True)
        joined = _Candidates(*map(_stacked, zip(*candidates, strict=True)))
        return self._thinned(joined), np.sum(ring_sizes, axis=0)

    def _codes(self, y: Array) -> Array:
        return np.where(pd.isna(y), pd.isna(self.classes).argmax(), self.classes.get_indexer(y))

    def _thinned(self, some: _Candidates) -> _Candidates:
        kept, outer = some.tickets < self.cutoffs[some.codes], self.rings.is_outer(some.rings)
        kept[outer] |= _ranks(some.rings[outer], some.tickets[outer]) < GROUP_ROWS
        return some.take(np.flatnonzero(kept))


def choose_landmarks(
    blocks: Blocks, n_landmarks: int, rng: np.random.Generator, metric: str = "euclidean"
) -> Landmarks:
    """`n_landmarks` of the rows, or all of them if they are no more."""
    count, seed = check_count("n_landmarks", n_landmarks, 2), int(rng.integers(2**63))
    with stage("surveying the rows"):
        survey = blocks.fold(partial(_Survey.of, seed=seed), _Survey.merge)
    with stage("choosing landmarks"):
        draw = _Draw.plan(survey, count, Rings.over(survey.pilot, count, metric, rng), seed)
        found, ring_sizes = blocks.fold(draw.of, draw.merge)
    members = survey.classes.to_numpy()
    n_rows = int(members.sum())

    apart = draw.rings.small_clusters(ring_sizes, count / n_rows, int(_CLUSTER_SHARE * count))
    turns = _ranks(found.codes, found.tickets) / draw.quotas[found.codes]
    turns[apart[found.rings] & (_ranks(found.rings, found.tickets) < GROUP_ROWS)] = -1
    chosen = found.take(np.sort(np.argsort(turns, kind="stable")[:count]))

    in_ring = np.bincount(chosen.rings)[chosen.rings]
    multiples = np.where(apart[chosen.rings], ring_sizes[chosen.rings] / in_ring, max(1, n_rows / count))
    multiples *= members[chosen.codes] / np.bincount(chosen.codes, multiples)[chosen.codes]
    return Landmarks(chosen.numbers, chosen.rows, chosen.y, chosen.weights, multiples, n_rows)
