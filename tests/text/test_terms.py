import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer

from m3.text import LDA, TermCounter
from m3.text._latent import semantic_axes, tf_idf


def counted(text, **options):
    counter = TermCounter(**options)
    return dict(zip(counter.fit([text]).terms_, counter.transform([text]).toarray()[0], strict=True))


def test_counts_and_weights_match_scikit_learn(plant):
    texts = plant([30, 30]).texts
    counts = TermCounter().fit_transform(texts)
    assert np.array_equal(counts.toarray(), CountVectorizer(min_df=2).fit_transform(texts).toarray())
    expected = TfidfTransformer(sublinear_tf=True).fit_transform(counts).toarray()
    np.testing.assert_allclose(tf_idf(counts)[0].toarray(), expected, atol=1e-6)


def test_semantic_axes_span_the_leading_singular_vectors(plant):
    counts = TermCounter().fit_transform(plant([60, 50, 40]).texts)
    weighted, rarity = tf_idf(counts)
    axes = semantic_axes(counts, 3, np.random.default_rng(0)) / rarity[:, None]
    exact = np.linalg.svd(weighted.toarray())[2][:3]
    np.testing.assert_allclose(np.linalg.svd(exact @ axes)[1], 1, atol=1e-3)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The Vote, 2 votes, x, voted: votes 1999", {"votes": 4}),
        ("new news cat cat cats", {"new": 1, "news": 1, "cat": 3}),
        ("caf\u00e9 cafe\u0301 ＣＡＦÉ", {"café": 3}),
        ("किताब किताब Москва", {"किताब": 2, "москва": 1}),
        ("北京的NBA比赛", {"北京": 1, "北": 1, "京": 1, "nba": 1, "比赛": 1, "比": 1, "赛": 1}),
        (["New York", "x", "the"], {"New York": 1, "x": 1}),
    ],
)
def test_terms(text, expected):
    assert counted(text) == expected


def test_own_stop_words_replace_the_built_in_ones():
    assert counted("the rain Regen", stop_words=["Regen"]) == {"the": 1, "rain": 1}
    assert counted("the", stop_words=None) == {"the": 1}


@pytest.mark.parametrize("wrap", [tuple, iter, pd.Series, pd.DataFrame, lambda x: np.array(x, dtype=object)])
def test_any_container_with_missing_values(wrap):
    counts = TermCounter().fit_transform(wrap([None, "rain", np.nan, "rain rain"]))
    assert counts.toarray().ravel().tolist() == [0, 1, 0, 2]


@pytest.mark.parametrize(
    ("documents", "message"),
    [
        ([], "no documents"),
        (["", "1 2 !"], "vocabulary is empty: no document has a word"),
        (["the of", "and"], "only stop words"),
        ([f"word{i}" for i in range(60)], "no word occurs in two documents"),
        (["rain", 3], "Document 1"),
        ([b"rain"], "must be a string"),
        (pd.DataFrame({"a": ["rain"], "b": ["snow"]}), "2 columns"),
    ],
)
def test_bad_input_is_named(documents, message):
    with pytest.raises(ValueError, match=message):
        TermCounter().fit(documents)


def test_a_missing_extra_is_named_and_english_needs_none(monkeypatch):
    monkeypatch.setitem(sys.modules, "rjieba", None)
    monkeypatch.setitem(sys.modules, "tomotopy", None)
    assert counted("naïve") == {"naïve": 1}
    with pytest.raises(ImportError, match="pip install rjieba"):
        counted("北京")
    with pytest.raises(ImportError, match="pip install tomotopy"):
        LDA().fit(["rain"])
