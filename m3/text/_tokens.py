"""From raw strings to words. Chinese, which is written without spaces, is segmented by rjieba."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from functools import cache
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from m3.text._extras import require

_HAN = "\u3400-\u4dbf\u4e00-\u9fff\U00020000-\U0003134f"
_HAN_RUN = re.compile(f"([{_HAN}]+)")
_ASCII_WORD = re.compile(r"\b[a-z]\w+", re.ASCII)  # `_content_word` for ASCII, at twice the speed


@cache
def _letter() -> str:
    """``\\w`` and the combining marks, without which Hindi or Tamil words would fall apart."""
    marks = (chr(code) for code in range(0x300, 0x2000) if unicodedata.category(chr(code))[0] == "M")
    return rf"[\w{''.join(marks)}]"


@cache
def _content_word() -> re.Pattern[str]:
    return re.compile(rf"\b[^\W\d_]{_letter()}+")


@cache
def _word_or_sign() -> re.Pattern[str]:
    return re.compile(rf"{_letter()}+(?:['’.-]{_letter()}+)*|(\S)\1*")


def is_text(X: Any) -> bool:
    """Whether `X` holds strings, or lists of them, rather than numbers."""
    if isinstance(X, str | bytes):
        return True
    if isinstance(X, pd.DataFrame):
        return any(is_text(column) for _, column in X.select_dtypes(exclude="number").items())
    if not isinstance(X, Iterable) or getattr(getattr(X, "dtype", None), "kind", "O") not in "OUST":
        return False
    for item in X:
        first = next(iter(item), None) if isinstance(item, list | tuple | np.ndarray) else item
        if isinstance(first, str | bytes):
            return True
        if first is not None and first is not item:
            return False
    return not any(isinstance(item, Real) and not pd.isna(item) for item in X)


def as_documents(documents: Iterable[Any]) -> list[Any]:
    """A list of strings, or of lists of tokens. A missing value becomes an empty document."""
    if isinstance(documents, str | bytes | Mapping) or not isinstance(documents, Iterable):
        raise ValueError(f"Expected a list of documents, not one {type(documents).__name__}.")
    if getattr(documents, "ndim", 1) == 2:
        table = pd.DataFrame(documents)
        if table.shape[1] != 1:
            raise ValueError(f"The table has {table.shape[1]} columns. Pass the one that holds the text.")
        documents = table.iloc[:, 0]
    return [_as_document(document, position) for position, document in enumerate(documents)]


def _as_document(document: Any, position: int) -> str | list[str]:
    if isinstance(document, str):
        return document
    if isinstance(document, Iterable) and not isinstance(document, bytes | Mapping):
        tokens = list(document)
        if all(isinstance(token, str) for token in tokens):
            return tokens
    elif pd.isna(document):
        return ""
    raise ValueError(
        f"Document {position} (counting from 0) is {document!r:.40}. "
        "Each document must be a string, or a list of strings if it is already split into words."
    )


def _segment(run: str) -> list[str]:
    return require("rjieba", "Splitting Chinese text into words").cut(run)


def split_sentence(text: str) -> list[str]:
    """Every word and punctuation sign, in order and as written."""
    tokens = []
    for position, piece in enumerate(_HAN_RUN.split(unicodedata.normalize("NFC", text))):
        tokens += _segment(piece) if position % 2 else [m[0] for m in _word_or_sign().finditer(piece)]
    return tokens


def content_words(text: str) -> list[str]:
    """The lower-case words of two letters or more, and each Chinese character as well.

    A character carries meaning of its own, and recurs where a short text's words do not.
    """
    text = unicodedata.normalize("NFKC", text).lower()
    if text.isascii():
        return _ASCII_WORD.findall(text)
    words = _content_word().findall(_HAN_RUN.sub(" ", text))
    for run in _HAN_RUN.findall(text):
        words += [word for word in _segment(run) if len(word) > 1]
        words += run
    return words
