"""Brown's greedy merging, and the exchange of words between classes, on a table of bigram counts.

With ``h(x) = x log x``, the mutual information between adjacent classes is, up to constants,
``Σ h(pair count) − 2 Σ h(class size)``. A term with a zero count vanishes, so changing one count
updates the gain of every possible merge in one pass over the classes.

Words are numbered by falling frequency. The table's last two rows and columns are contexts that
are never merged: the words that have no class (yet), and the edge of a sentence.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.special import xlogy

from m3._core.checks import Array
from m3._core.compile import inlined, kernel
from m3._core.progress import report_share

_N_FIXED = 2
# Nearly all counts are below this, and a table of their x log x stays in the processor's cache.
_TABLE_SIZE = 2**15
# Words handled between two looks at Ctrl-C and the progress bar.
_BLOCK_WORDS = 512
# A move must beat rounding error, or a word could swing between two equally good classes.
_LEAST_GAIN = 1e-6


class _Classes(NamedTuple):
    """Words in classes. Side 0 looks at what follows a word or class, side 1 at what precedes it."""

    starts: Array  # (2, words + 1): where each word's bigrams begin in the next two arrays
    others: Array
    bigrams: Array
    class_of: Array
    pairs: Array  # (2, classes, classes): the bigram counts between classes, and their transpose
    sizes: Array
    contexts: Array  # (2, classes): scratch, one word's bigrams by class
    table: Array


class _Gains(NamedTuple):
    """What each merge would add to the objective."""

    halves: Array  # merging a and b gains halves[a, b] + halves[b, a], so updates run along rows
    bounds: Array  # no merge gains more than the larger of its two classes' bounds


@inlined
def _h(table: Array, count: int) -> float:
    return table[np.uintp(count)] if count < _TABLE_SIZE else count * np.log(count)


@inlined
def _pooled(table: Array, first: int, second: int) -> float:
    return _h(table, first + second) - _h(table, first) - _h(table, second)


@inlined
def _gather_contexts(state: _Classes, word: int) -> int:
    """Fill `contexts` with the word's bigrams with other words; return those with itself."""
    repeats = 0
    for side in range(2):
        for c in range(len(state.sizes)):
            state.contexts[side, c] = 0
        for at in range(state.starts[side, word], state.starts[side, word + 1]):
            if state.others[side, at] == word:
                repeats = state.bigrams[side, at]
            else:
                state.contexts[side, state.class_of[state.others[side, at]]] += state.bigrams[side, at]
    return repeats


@inlined
def _add_pairs(state: _Classes, gains: _Gains, side: int, a: int, b: int, count: int) -> None:
    """Add to one count, and update the merges that pool it with another."""
    pairs, table, n_slots = state.pairs, state.table, len(gains.bounds)
    old = pairs[side, a, b]
    new = old + count
    own_change = _h(table, new) - _h(table, old)
    for _ in range(2):
        if a < n_slots and state.sizes[a]:
            gains.bounds[a] = np.inf
            for c in range(n_slots):
                other = pairs[1 - side, b, c]
                if other:
                    gains.halves[a, c] += _h(table, new + other) - _h(table, old + other) - own_change
        side, a, b = 1 - side, b, a
    pairs[side, a, b] = pairs[1 - side, b, a] = new


@kernel
def _move_pairs(state: _Classes, gains: _Gains, source: int, target: int, repeats: int) -> None:
    """Move the bigrams in `contexts`, and `repeats` inner ones, from one class to another."""
    for side in range(2):
        for c in range(len(state.sizes) + 1):
            inner = c == len(state.sizes)
            count = repeats * side if inner else state.contexts[side, c]
            if count:
                for a, change in ((source, -count), (target, count)):
                    _add_pairs(state, gains, side, a, a if inner else c, change)


@inlined
def _add_own_terms(state: _Classes, gains: _Gains, a: int, sign: float) -> None:
    """The rest of a merge's gain: the sizes pool, and the four counts within the pair become one."""
    pairs, table = state.pairs, state.table
    gains.bounds[a] = np.inf
    for b in range(len(gains.bounds)):
        aa, ab, ba, bb = pairs[0, a, a], pairs[0, a, b], pairs[1, a, b], pairs[0, b, b]
        within = _pooled(table, aa + ab, ba + bb) - _pooled(table, aa, ba) - _pooled(table, ab, bb)
        gains.halves[a, b] += sign * (within - 2 * _pooled(table, state.sizes[a], state.sizes[b]))


@inlined
def _best_merge(gains: _Gains, sizes: Array) -> tuple[int, int]:
    """Tighten the highest bound until it is met."""
    n_slots = len(gains.bounds)
    best, best_pair = -np.inf, (0, 0)
    while True:
        a = 0
        for c in range(n_slots):
            if gains.bounds[c] > gains.bounds[a]:
                a = c
        if gains.bounds[a] <= best:
            return best_pair
        bound = -np.inf
        for b in range(n_slots):
            if b != a and sizes[a] and sizes[b]:
                gain = gains.halves[a, b] + gains.halves[b, a]
                bound = max(bound, gain)
                if gain > best:
                    best, best_pair = gain, (a, b)
        gains.bounds[a] = bound


@kernel
def _admit(state: _Classes, gains: _Gains, word: int, size: int, slot: int) -> None:
    """Give a word without a class the empty class `slot`."""
    for c in range(len(gains.bounds)):
        gains.halves[slot, c] = gains.halves[c, slot] = 0
    state.sizes[slot] = size
    _move_pairs(state, gains, state.class_of[word], slot, _gather_contexts(state, word))
    state.class_of[word] = slot
    _add_own_terms(state, gains, slot, 1.0)


@kernel
def _merge_best(state: _Classes, gains: _Gains) -> tuple[int, int]:
    """Make the best merge; return the class that remains (the larger) and the one emptied."""
    kept, emptied = _best_merge(gains, state.sizes)
    if (state.sizes[kept], emptied) < (state.sizes[emptied], kept):
        kept, emptied = emptied, kept
    _add_own_terms(state, gains, kept, -1.0)
    state.sizes[kept] += state.sizes[emptied]
    state.sizes[emptied] = 0
    for side in range(2):
        for c in range(len(state.sizes)):
            state.contexts[side, c] = 0 if c == emptied else state.pairs[side, emptied, c]
    _move_pairs(state, gains, emptied, kept, state.pairs[0, emptied, emptied])
    _add_own_terms(state, gains, kept, 1.0)
    return kept, emptied


@kernel
def _exchange(state: _Classes, no_gains: _Gains, word_sizes: Array, start: int, stop: int) -> int:
    """Move each of these words to the class where it adds most; return how many moved."""
    pairs, table, sizes = state.pairs, state.table, state.sizes
    n_classes = len(sizes) - _N_FIXED - 1
    aside = n_classes  # an empty class, where a word waits
    scores = np.empty(n_classes)
    n_moved = 0
    for word in range(start, stop):
        home, size = state.class_of[word], word_sizes[word]
        if sizes[home] == size:
            continue
        repeats = _gather_contexts(state, word)
        _move_pairs(state, no_gains, home, aside, repeats)
        sizes[home] -= size
        for c in range(n_classes):
            inner, after, before = pairs[0, c, c], state.contexts[0, c], state.contexts[1, c]
            scores[c] = _h(table, inner + after + before + repeats) + _h(table, inner)
            scores[c] -= _h(table, inner + after) + _h(table, inner + before)
            scores[c] -= 2 * _pooled(table, sizes[c], size)
        for side in range(2):
            for context in range(len(sizes)):
                count = state.contexts[side, context]
                if count:
                    for c in range(n_classes):
                        old = pairs[1 - side, context, c]
                        scores[c] += _h(table, old + count) - _h(table, old)
        best = home
        for c in range(n_classes):
            if scores[c] > scores[best] + _LEAST_GAIN:
                best = c
        _move_pairs(state, no_gains, aside, best, repeats)
        sizes[best] += size
        state.class_of[word] = best
        n_moved += best != home
    return n_moved


def _start(bigrams: sp.csr_array, class_of: Array, n_slots: int) -> _Classes:
    n_all = n_slots + _N_FIXED
    sides = bigrams, bigrams.T.tocsr()
    pairs = pool_bigrams(bigrams, class_of, n_all).toarray()
    return _Classes(
        starts=np.array([side.indptr for side in sides], np.int64),
        others=np.array([side.indices for side in sides], np.int64),
        bigrams=np.array([side.data for side in sides], np.int64),
        class_of=class_of,
        pairs=np.array([pairs, pairs.T], np.int64),
        sizes=pairs.sum(axis=1).astype(np.int64),
        contexts=np.zeros((2, n_all), np.int64),
        table=xlogy(np.arange(_TABLE_SIZE), np.arange(_TABLE_SIZE)),
    )


def _no_gains(n_slots: int) -> _Gains:
    return _Gains(np.zeros((n_slots, n_slots)), np.zeros(n_slots))


def _open_window(bigrams: sp.csr_array, n_slots: int) -> tuple[_Classes, _Gains]:
    """Empty classes, and every word still waiting for one."""
    class_of = np.full(bigrams.shape[0], n_slots, np.int64)
    class_of[-1] = n_slots + 1
    return _start(bigrams, class_of, n_slots), _no_gains(n_slots)


def pool_bigrams(bigrams: sp.csr_array, class_of: Array, n_classes: int) -> sp.csr_array:
    """The bigram counts between classes."""
    cells = bigrams.tocoo()
    return sp.csr_array((cells.data, (class_of[cells.row], class_of[cells.col])), (n_classes, n_classes))


def merge_in_window(bigrams: sp.csr_array, n_classes: int) -> Array:
    """Each word's class: every word in turn joins the window as a class, and the best pair merges."""
    state, gains = _open_window(bigrams, n_classes + 1)
    word_sizes = bigrams.sum(axis=1)[:-_N_FIXED].tolist()
    free = 0
    for word, size in enumerate(word_sizes):
        _admit(state, gains, word, size, free)
        if word < n_classes:
            free += 1
            continue
        slot, (kept, free) = free, _merge_best(state, gains)
        placed = state.class_of[word if free == slot else 0 : word + 1]
        placed[placed == free] = kept
        if word % _BLOCK_WORDS == 0:
            report_share(word / len(word_sizes))
    return np.unique(state.class_of[:-_N_FIXED], return_inverse=True)[1]


def exchange_words(bigrams: sp.csr_array, classes: Array, max_sweeps: int) -> Array:
    """Better classes, from sweeps in which each word moves to the class that suits it best."""
    n_words, n_slots = len(classes), classes.max() + 2
    state = _start(bigrams, np.append(classes, [n_slots, n_slots + 1]).astype(np.int64), n_slots)
    word_sizes = bigrams.sum(axis=1).astype(np.int64)
    for sweep in range(max_sweeps):
        n_moved = sum(
            _exchange(state, _no_gains(0), word_sizes, start, min(start + _BLOCK_WORDS, n_words))
            for start in range(0, n_words, _BLOCK_WORDS)
        )
        report_share((sweep + 1) / max_sweeps)
        if n_moved == 0:
            break
    return state.class_of[:n_words]


def merge_all(pairs: sp.csr_array) -> Array:
    """The (kept, emptied) classes of each greedy merge, until one class remains."""
    n_classes = pairs.shape[0] - _N_FIXED
    state, gains = _open_window(pairs, n_classes + 1)
    for c, size in enumerate(pairs.sum(axis=1)[:n_classes].tolist()):
        _admit(state, gains, c, size, c)
    return np.array([_merge_best(state, gains) for _ in range(n_classes - 1)], np.intp).reshape(-1, 2)
