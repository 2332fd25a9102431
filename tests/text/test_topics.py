import numpy as np
import pytest
import scipy.sparse as sp
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from sklearn.utils.estimator_checks import parametrize_with_checks

import m3
from m3.text import LDA, PLSA
from m3.text._em import fit_topics, refine_topics


def draw(n_topics, n_documents=400, n_terms=120, length=150):
    rng = np.random.default_rng(0)
    topics = rng.dirichlet(np.full(n_terms, 0.05), n_topics)
    mixtures = rng.dirichlet(np.full(n_topics, 0.2), n_documents)
    return rng.multinomial(length, mixtures @ topics), mixtures, topics


def log_likelihood(counts, mixtures, topics):
    return (counts * np.log(np.where(counts > 0, mixtures @ topics, 1))).sum()


@parametrize_with_checks([PLSA(3, max_iter=10), LDA(3, max_iter=5)])
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("model", [PLSA, LDA])
def test_planted_topics_are_recovered_and_new_documents_folded_in(model, tmp_path):
    counts, mixtures, topics = draw(5)
    m3.save(model(5, random_state=0).fit(counts[:300]), tmp_path / "model")
    fitted = m3.load(tmp_path / "model")
    distances = cdist(topics, fitted.components_, "cityblock") / 2
    _, order = linear_sum_assignment(distances)
    assert distances[range(5), order].max() < 0.06
    assert np.abs(fitted.transform(counts[300:])[:, order] - mixtures[300:]).mean() < 0.025


@pytest.mark.parametrize("n_topics", [3, 20])
def test_em_steps_equal_the_dense_formulas(n_topics):
    counts = draw(4, 40, 30)[0]
    mixtures = np.random.default_rng(1).dirichlet(np.ones(n_topics), len(counts))
    found = fit_topics(sp.csr_array(counts, dtype=np.float32), mixtures, max_iter=4, tol=0)
    topics = mixtures.T @ counts / (mixtures.T @ counts).sum(axis=1, keepdims=True)
    for _ in range(4):
        mixtures = mixtures * (counts / (mixtures @ topics + 1e-30) @ topics.T)
        mixtures /= mixtures.sum(axis=1, keepdims=True)
        topics = topics * (mixtures.T @ (counts / (mixtures @ topics + 1e-30)))
        topics /= topics.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(found.topics, topics, rtol=1e-4, atol=1e-9)


def test_refined_topics_equal_the_dense_formulas_with_priors():
    counts, mixtures, start = draw(3, 40, 30)
    alpha, eta, topics = np.array([0.1, 0.5, 1]), 0.5, start + 1e-9
    found = refine_topics(sp.csr_array(counts, dtype=np.float32), start, alpha, eta)
    for _ in range(500):
        mixtures = mixtures * (counts / (mixtures @ topics) @ topics.T) + alpha
        mixtures /= mixtures.sum(axis=1, keepdims=True)
        topics = topics * (mixtures.T @ (counts / (mixtures @ topics))) + eta
        topics /= topics.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(found, topics, atol=1e-3)


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_lda_on_two_threads_does_not_warn_of_a_seed_that_nobody_gave():
    assert LDA(3, max_iter=10, n_jobs=2).fit(draw(3)[0]).components_.shape == (3, 120)


def test_the_likelihood_never_falls():
    counts = draw(6)[0]
    model = PLSA(4, max_iter=200, tol=0, random_state=0).fit(counts)
    history = model.log_likelihoods_
    assert len(history) == 200
    assert np.diff(history).min() >= 1e-7 * history[0]  # float32 rounding
    assert history[-1] > history[0] + 1000
    expected = log_likelihood(counts, model.transform(counts), model.components_)
    assert history[-1] == pytest.approx(expected, rel=1e-4)
    assert model.score(counts) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("model", [PLSA(2), LDA(2, max_iter=50)])
def test_text_in_and_empty_documents_in_place(model, plant):
    texts = ["", *plant([30, 30]).texts]
    mixtures = model.set_params(random_state=0).fit_transform(texts)
    np.testing.assert_allclose(mixtures.sum(axis=1), 1)
    assert {frozenset(term[:2] for term in terms) for terms in model.top_terms(5)} == {
        frozenset(["t0"]),
        frozenset(["t1"]),
    }
    assert model.predict(["unheard", texts[1], ""]).tolist() == [-1, mixtures[1].argmax(), -1]
    assert np.array_equal(model.transform(texts[5:6]), mixtures[5:6])


def test_threads_do_not_change_plsa():
    counts = draw(5, 3000, 600, 400)[0]
    one, two = (PLSA(5, max_iter=5, random_state=0, n_jobs=n).fit(counts).components_ for n in (1, 2))
    assert np.array_equal(one, two)


def test_absurd_counts_are_refused_before_the_sampler_gets_them():
    with pytest.raises(ValueError, match="LDA takes at most"):
        LDA(2).fit([[1e12, 1], [1, 2]])
