import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import m3
from experiments.data import load_corpus
from m3.text import METHODS, TermCounter, TextClustering, _latent
from m3.text._bottleneck import Collection

SOFT = {"bottleneck", "plsa", "lda", "em", "fuzzy", "spectral"}


@parametrize_with_checks([TextClustering(2)])
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_finds_names_and_extends_planted_topics(method, plant, tmp_path):
    texts, truth = plant([60, 50, 40], length=50)
    m3.save(TextClustering(3, method=method, random_state=0).fit(["", *texts, "the"]), tmp_path / "model")
    model = m3.load(tmp_path / "model")
    assert model.labels_[0] == model.labels_[-1] == -1
    assert np.mean(model.labels_[1:-1] == truth) >= (0.9 if method == "dbscan" else 1)  # largest first
    assert [{term[:2] for term in terms} for terms in model.top_terms()] == [{"t0"}, {"t1"}, {"t2"}]
    assert model.labels_[model.typical_documents(2)].tolist() == [[0, 0], [1, 1], [2, 2]]

    new = plant([10, 10, 10], length=50, seed=1)
    assert np.mean(model.predict(new.texts) == new.labels) >= 0.9
    assert model.predict(["unheard of", ""]).tolist() == [-1, -1]
    assert (model.memberships_ is not None) == (method in SOFT)
    if method in SOFT:
        np.testing.assert_allclose(model.memberships_.sum(axis=1), 1, rtol=1e-5)
        assert np.array_equal(model.memberships_[1:-1].argmax(axis=1), truth)
        np.testing.assert_allclose(
            model.predict_memberships(["", texts[0]]), model.memberships_[:2], atol=1e-3
        )


@pytest.mark.parametrize("method", ["agglomerative", "divisive"])
def test_a_tree_is_cut_between_the_broad_topics(method, plant):
    texts, truth = plant([20, 40, 30, 25])
    texts = [
        f"{text} " + " ".join(f"half{t // 2}w{i}" for i in range(12))
        for text, t in zip(texts, truth, strict=True)
    ]
    model = TextClustering(4, method=method, random_state=0).fit(["", *texts])
    assert model.cut(2)[0] == -1
    assert adjusted_rand_score(model.cut(2)[1:], truth // 2) == 1
    assert adjusted_rand_score(model.cut(4), model.labels_) == 1


def test_left_out_scores_equal_refitting_without_the_document(plant):
    texts, truth = plant([6, 5, 1])
    collection = Collection(TermCounter().fit_transform(texts), 3)
    masses = collection.by_document.toarray().astype(np.float64)
    for document, scores in enumerate(collection.left_out_scores(truth)):
        others = np.arange(12) != document
        pooled = (
            np.array([masses[others & (truth == c)].sum(axis=0) for c in range(3)]) + collection.pseudocounts
        )
        expected = (
            np.log(pooled / pooled.sum(axis=1, keepdims=True)) @ masses[document] / masses[document].sum()
        )
        np.testing.assert_allclose(scores, expected, rtol=1e-5)


@pytest.mark.parametrize("sizes", [[40] * 2, [40] * 5, [25] * 13])
def test_the_number_of_planted_topics_is_found(sizes, plant):
    assert TextClustering(random_state=0).fit(plant(sizes).texts).n_clusters_ == len(sizes)


@pytest.mark.parametrize("sizes", [[300, 30, 10], [3, 3]])
def test_uneven_and_tiny_collections(sizes, plant):
    texts, truth = plant(sizes)
    assert adjusted_rand_score(TextClustering(len(sizes), random_state=0).fit_predict(texts), truth) == 1


def test_copies_share_a_label_and_do_not_take_over(plant):
    texts, truth = plant([30, 30, 30])
    model = TextClustering(3, random_state=0).fit(texts + texts[:1] * 500)
    assert adjusted_rand_score(model.labels_, np.append(truth, [truth[0]] * 500)) == 1
    assert len({(texts + texts[:1] * 500)[at] for at in model.typical_documents()[0]}) == 3


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("method", ["auto", "kmeans", "ward", "spectral", "plsa", "em"])
def test_identical_documents_make_one_cluster(method):
    with pytest.warns(UserWarning, match="only 1 of 2"):
        model = TextClustering(2, method=method, random_state=0).fit(["rain and wind"] * 6)
    assert model.labels_.tolist() == [0] * 6


def test_a_sample_stands_for_a_large_collection(plant, monkeypatch):
    monkeypatch.setattr(_latent, "_SAMPLE_COUNTS", 500)
    monkeypatch.setattr(_latent, "_SAMPLE_PER_CLUSTER", 20)
    texts, truth = plant([150, 100, 80])
    assert np.array_equal(TextClustering(3, random_state=0).fit_predict(texts), truth)


def test_seed_threads_and_predict_agree(plant):
    texts = plant([100] * 6, length=4).texts
    one, two = (TextClustering(4, random_state=1, n_jobs=n).fit(texts) for n in (1, 2))
    assert np.array_equal(one.labels_, two.labels_)
    assert np.array_equal(one.predict(texts), one.labels_)


def test_chinese_is_named_by_words():
    sport = ["教练带领球队赢得比赛", "比赛今晚开始", "球队公布比赛名单", "教练离开球队"]
    money = ["银行的股票大幅上涨", "市场上的股票持续下跌", "银行调整了市场的利率"]
    model = TextClustering(2, random_state=0).fit(sport + money)
    assert model.labels_.tolist() == [0] * 4 + [1] * 3
    assert list(map(set, model.top_terms(3))) == [{"球队", "教练", "比赛"}, {"银行", "股票", "市场"}]


def test_matrices_of_the_users_own(plant):
    texts, truth = plant([50, 40, 30])
    pipeline = make_pipeline(TfidfVectorizer(), TextClustering(3, random_state=0))
    assert np.array_equal(pipeline.fit(texts).predict(texts), truth)
    counter = CountVectorizer()
    frame = pd.DataFrame(counter.fit_transform(texts).toarray(), columns=counter.get_feature_names_out())
    model = TextClustering(3, random_state=0).fit(frame)
    assert model.top_terms(1)[2][0].startswith("t2")
    with pytest.raises(ValueError, match="fitted on a matrix"):
        model.predict(texts)


def test_embeddings_are_compared_by_direction():
    rng = np.random.default_rng(0)
    truth = np.repeat([0, 1, 2], [50, 40, 30])
    vectors = (rng.normal(size=(3, 32))[truth] + 0.3 * rng.normal(size=(120, 32))) * rng.lognormal(
        size=(120, 1)
    )
    model = TextClustering(random_state=0).fit(np.vstack([vectors, np.zeros(32)]))
    assert model.labels_.tolist() == [*truth, -1]
    assert [truth[best[0]] for best in model.typical_documents()] == [0, 1, 2]
    assert np.array_equal(model.predict(pd.Series(list(vectors))), truth)
    with pytest.raises(ValueError, match="no terms"):
        model.top_terms()
    with pytest.raises(ValueError, match="needs term counts"):
        TextClustering(3, method="lda").fit(vectors)


def test_grid_search_on_raw_text(plant):
    search = GridSearchCV(
        TextClustering(random_state=0), {"n_clusters": [2, 3]}, scoring="adjusted_rand_score", cv=2
    )
    assert search.fit(*plant([30, 30, 30])).best_params_ == {"n_clusters": 3}


def test_bad_requests_are_named():
    texts = ["rain wind", "goal cup", ""]
    with pytest.raises(ValueError, match="Ask for fewer"):
        TextClustering(3).fit(texts)
    with pytest.raises(ValueError, match="Unknown method"):
        TextClustering(2, method="lsa").fit(texts)
    model = TextClustering(2, method="kmeans").fit(texts)
    with pytest.raises(ValueError, match="builds no tree"):
        model.cut(1)
    with pytest.raises(ValueError, match="no soft memberships"):
        model.predict_memberships(texts)


def test_bbc_news(benchmark_data):
    texts, truth = load_corpus("bbc", benchmark_data)
    assert normalized_mutual_info_score(truth, TextClustering(5, random_state=0).fit_predict(texts)) > 0.87


def test_equally_typical_documents_are_not_taken_for_copies():
    texts = ["rain wind", "rain snow", "", "goal cup", "goal fans", "goal cup", "rain wind"]
    model = TextClustering(2, random_state=0).fit([*texts, "rain snow", "goal fans"])
    assert sorted(map(sorted, model.typical_documents(3))) == [[0, 1], [3, 4]]
