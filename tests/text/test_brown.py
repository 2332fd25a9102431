import pickle
from collections import Counter
from itertools import combinations, pairwise
from math import log2

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from m3.text import BrownClustering


def markov_corpus(seed, n_words=18, n_sentences=300):
    rng = np.random.default_rng(seed)
    follows = rng.dirichlet(np.full(n_words, 0.4), n_words)
    sentences = []
    for _ in range(n_sentences):
        chain = [rng.integers(n_words)]
        for _ in range(rng.integers(12)):
            chain.append(rng.choice(n_words, p=follows[chain[-1]]))
        sentences.append([f"w{word}" for word in chain])
    return sentences


def information(bigrams, classes):
    """From the definition. Words outside `classes` form one more class, and so do the edges."""
    class_of = {word: c for c, members in enumerate(classes) for word in members} | {None: "edge"}
    pairs, sizes = Counter(), Counter()
    for (first, second), count in bigrams.items():
        pairs[class_of.get(first), class_of.get(second)] += count
        sizes[class_of.get(first)] += count
    total = sizes.total()
    return sum(n / total * log2(n * total / sizes[a] / sizes[b]) for (a, b), n in pairs.items())


def count_bigrams(sentences):
    return Counter(pair for sentence in sentences for pair in pairwise([None, *sentence, None]))


def merge_by_trying_all(bigrams, classes):
    options = [classes - {a, b} | {a | b} for a, b in combinations(classes, 2)]
    return max(options, key=lambda option: information(bigrams, option))


def as_sets(classes):
    return {frozenset(members) for members in classes}


@pytest.mark.parametrize(("seed", "window", "min_count"), [(0, 18, 1), (1, 5, 1), (2, 2, 1), (3, 6, 90)])
def test_every_merge_is_the_one_that_brute_force_finds(seed, window, min_count):
    sentences = markov_corpus(seed)
    model = BrownClustering(window, max_iter=0, min_count=min_count).fit(sentences)
    bigrams, classes = count_bigrams(sentences), set()
    counts = Counter(word for sentence in sentences for word in sentence)
    for word in sorted((w for w in counts if counts[w] >= min_count), key=lambda w: (-counts[w], w)):
        classes.add(frozenset([word]))
        if len(classes) > window:
            classes = merge_by_trying_all(bigrams, classes)
    assert as_sets(model.classes()) == classes
    assert model.mutual_information_ == pytest.approx(information(bigrams, classes))
    while len(classes) > 1:
        classes = merge_by_trying_all(bigrams, classes)
        assert as_sets(model.classes(len(classes))) == classes


def test_after_the_sweeps_no_single_move_helps():
    sentences = markov_corpus(4, n_words=40)
    model = BrownClustering(4, max_iter=100).fit(sentences)
    assert model.mutual_information_ > BrownClustering(4, max_iter=0).fit(sentences).mutual_information_
    bigrams, classes = count_bigrams(sentences), as_sets(model.classes())
    for word in model.words_:
        for target in classes:
            moved = [members | {word} if members == target else members - {word} for members in classes]
            assert information(bigrams, moved) <= model.mutual_information_ + 1e-9


def test_planted_classes_are_found_when_counts_are_large():
    rng = np.random.default_rng(0)
    sentence = [f"{at % 3}-{word}" for at, word in enumerate(rng.integers(5, size=150_000))]
    model = BrownClustering(3).fit([sentence])
    assert adjusted_rand_score([word[0] for word in model.words_], model.labels_) == 1


def test_paths_are_a_prefix_code_in_the_order_of_the_classes(tmp_path):
    sentences = markov_corpus(0)
    model = pickle.loads(pickle.dumps(BrownClustering(7).fit(sentences)))
    paths = [model.paths_[members[0]] for members in model.classes()]
    assert paths == sorted(paths)
    assert not any(later.startswith(earlier) for earlier, later in pairwise(paths))
    assert sum(2.0 ** -len(path) for path in paths) == 1
    assert adjusted_rand_score(model.cut(2), [model.paths_[word][0] for word in model.words_]) == 1

    model.write_paths(tmp_path / "paths")
    lines = [line.split("\t") for line in (tmp_path / "paths").read_text().splitlines()]
    assert {word: path for path, word, _ in lines} == model.paths_
    assert {word: int(count) for _, word, count in lines} == Counter(w for s in sentences for w in s)


def test_strings_are_split_and_unknown_words_get_no_class():
    model = BrownClustering(50).fit(["The cat's here, isn't it?", "", None, "我们喜欢北京。"])
    assert set(model.words_) == {
        "the",
        "cat's",
        "here",
        ",",
        "isn't",
        "it",
        "?",
        "我们",
        "喜欢",
        "北京",
        "。",
    }
    assert model.n_clusters_ == 11
    assert model.predict(["The", "dog"]).tolist() == [model.labels_[model.words_.index("the")], -1]


def test_one_word():
    assert BrownClustering().fit(["ha ha"]).paths_ == {"ha": "0"}


@pytest.mark.parametrize(
    ("options", "text", "message"),
    [
        ({}, [], "no words"),
        ({}, ["", " "], "no words"),
        ({}, "one string", "list of documents"),
        ({"min_count": 5}, ["a b"], "Lower min_count"),
        ({"n_clusters": 10**6}, ["a b"], "at most 10,000"),
    ],
)
def test_bad_input_is_named(options, text, message):
    with pytest.raises(ValueError, match=message):
        BrownClustering(**options).fit(text)


def test_a_cut_cannot_be_finer_than_the_tree():
    with pytest.raises(ValueError, match="larger n_clusters"):
        BrownClustering(2).fit(["a b c"]).cut(3)
