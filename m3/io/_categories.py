"""Words that name a category or a class, whichever way they were typed."""

import re
from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np
import pandas as pd

from m3._core.checks import Array
from m3.io._numbers import NO_VALUE, as_strings
from m3.io.table import folded, tidy

_WHOLE_WITH_POINT = re.compile(r"^(-?\d+)[.,]0{1,2}$|^(-?\d+)\.0+$")


class Words(NamedTuple):
    """Distinct words, and each cell's position among them: -1 for an empty cell."""

    words: list[str]
    codes: Array

    def counts(self) -> Array:
        return np.bincount(self.codes + 1, minlength=len(self.words) + 1)[1:]

    def renamed(self, names: list[str | None]) -> "Words":
        """With each word replaced by its entry in `names`, which may repeat or be None for no value."""
        codes, words = pd.factorize(np.array(names, dtype=object), sort=True)
        return Words(words.tolist(), np.append(codes, -1)[self.codes])


def read_words(cells: pd.Series) -> Words:
    """The cells without stray spaces, and with 2.0 as 2."""
    coded = as_strings(cells).combine_chunks().dictionary_encode()
    raw = Words(coded.dictionary.to_pylist(), coded.indices.to_numpy())
    words = [_WHOLE_WITH_POINT.sub(r"\1\2", tidy(word)) for word in raw.words]
    # R writes NA for no value, but among EU and AF it is a place.
    n_codes = sum(len(word) == 2 and word.isupper() and word.isalpha() for word in words)
    empty = NO_VALUE if n_codes > 1 and 2 * n_codes >= len(words) else NO_VALUE | {"na"}
    return raw.renamed([None if word.lower() in empty else word for word in words])


def merge_spellings(found: Words, column: str, notes: list[str]) -> Words:
    """Read cat, Cat and CAT. as the commonest of them. Case that may matter (a, A; hid, hId) stays."""
    groups: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for word, count in zip(found.words, found.counts(), strict=True):
        groups[folded(word)][word] = count
    usual: dict[str, str] = {}
    apart: list[list[str]] = []
    for key, spellings in groups.items():
        ranked = sorted(
            spellings, key=lambda word: (-spellings[word], not word.isascii(), len(word), word.swapcase())
        )
        if all(map(_is_plain_case, ranked)) and (len(key) > 2 or key in ("no", "ok")):
            usual |= dict.fromkeys(ranked[1:], ranked[0])
        elif len(ranked) > 1:
            apart.append(ranked)
    if usual:
        pairs = ", ".join(f"{word!r} as {common!r}" for word, common in list(usual.items())[:3])
        notes.append(f"Column {column!r}: read {pairs}{', and the like' * (len(usual) > 3)}.")
    if apart:
        notes.append(f"Column {column!r}: kept {apart[0][0]!r} and {apart[0][1]!r} apart, alike as they are.")
    return found.renamed([usual.get(word, word) for word in found.words])


def _is_plain_case(word: str) -> bool:
    return word in (word.lower(), word.upper(), word.title(), word.capitalize()) or " " in word


def match_words(words: list[str], known: list[str]) -> Array:
    """Each word's position in `known`, by its spelling or else by the only one like it; -1 for none."""
    exact = {word: position for position, word in enumerate(known)}
    alike: dict[str, int] = {}
    for word, position in exact.items():
        alike[folded(word)] = -1 if folded(word) in alike else position
    return np.array([exact.get(word, alike.get(folded(word), -1)) for word in words], np.intp)
