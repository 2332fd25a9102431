import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.svm import SVC

from m3 import M3Classifier

CENTERS, y = np.array([[0, 0], [10, 0], [0, 10]]), np.repeat([0, 1, 2], 100)
B, NEW = np.random.default_rng(0).normal(size=(2, 300, 2)) + CENTERS[y]
BITS, FLIPS = (
    np.random.default_rng(1).integers(2, size=(400, 50)),
    np.random.default_rng(2).integers(2, size=400),
)


@pytest.mark.parametrize(
    "change",
    [
        lambda rows: rows * 1e5,
        lambda rows: rows * 1e-9,
        lambda rows: np.pad(rows, [(0, 0), (0, 18)]) + 1e9,
        lambda rows: np.column_stack([rows, np.full(300, 1.7e12)]),
    ],
    ids=["large", "small", "offset", "constant column"],
)
def test_units_and_offsets_do_not_matter(change):
    assert_array_equal(M3Classifier().fit(change(B), y).predict(change(NEW)), y)


@pytest.mark.parametrize("outlier", [25, 1e4, 1e12])
def test_a_far_training_row_does_no_harm(outlier):
    assert_array_equal(M3Classifier().fit(np.vstack([B, [outlier, outlier]]), [*y, 0]).predict(NEW), y)


@pytest.mark.parametrize("extension", ["kernel", "nystrom"])
def test_far_rows_get_the_class_shares(extension):
    model = M3Classifier(extension=extension).fit(B[:220], y[:220])
    probabilities = model.predict_proba([[100, 0], [1000, 0], [1000, 1000], [-1e60, 1e60]])
    misses = np.abs(probabilities - np.bincount(y[:220]) / 220).max(axis=1)
    assert_allclose(probabilities.sum(axis=1), 1)
    assert misses[0] < 0.02
    assert misses[1:].max() < 1e-4


def test_rows_together_and_singly():
    model = M3Classifier().fit(B, y)
    for method in (model.transform, model.predict_proba):
        assert_allclose(np.vstack([method(NEW[[row]]) for row in range(5)]), method(NEW[:5]), atol=1e-10)


def test_threads_and_the_order_of_rows_change_nothing():
    order = np.random.default_rng(0).permutation(400)
    expected = M3Classifier(n_jobs=1).fit(BITS, FLIPS).predict_proba(1 - BITS)
    assert_array_equal(
        M3Classifier(n_jobs=2).fit(BITS[order], FLIPS[order]).predict_proba(1 - BITS), expected
    )


@pytest.mark.parametrize(
    "options",
    [
        {"extension": "nystrom"},
        {"estimator": LinearDiscriminantAnalysis()},
        {"estimator": LinearDiscriminantAnalysis(), "supervision": 0.5},
        {"estimator": LinearDiscriminantAnalysis(), "n_components": 30},
    ],
    ids=str,
)
def test_coin_flips_score_near_chance(options):
    # One draw's score has a standard deviation of 0.04, which would hide a leak or fake one.
    draws = np.random.default_rng(3).integers(2, size=(8, 400))
    assert 0.45 < np.mean([M3Classifier(**options).fit(BITS, flips).loo_score_ for flips in draws]) < 0.55


def test_coin_flips_look_like_chance_even_if_every_row_is_doubled():
    once, twice = (M3Classifier().fit(np.tile(BITS, (n, 1)), np.tile(FLIPS, n)) for n in (1, 2))
    assert twice.loo_score_ == once.loo_score_ < 0.58
    assert_allclose(twice.loo_embedding_[:400], once.loo_embedding_)
    between = once.embedding_[FLIPS == 1].mean(axis=0) - once.embedding_[FLIPS == 0].mean(axis=0)
    assert roc_auc_score(FLIPS, once.embedding_ @ between) == 1
    assert roc_auc_score(FLIPS, once.loo_embedding_ @ between) < 0.6


def test_repeated_rows_still_teach_their_blobs():
    assert M3Classifier().fit(np.repeat(B[::10], 30, axis=0), np.repeat(y[::10], 30)).score(NEW, y) == 1


@pytest.mark.parametrize("one_hot", [False, True])
def test_rows_that_repeat_by_chance_vouch_for_each_other(one_hot):
    rng = np.random.default_rng(0)
    levels, rule = rng.integers(7, size=(600, 2)), rng.integers(2, size=(7, 7))
    rows = np.eye(7)[levels].reshape(600, -1) if one_hot else levels
    labels = rule[*levels.T]
    model = M3Classifier().fit(rows, labels)
    assert model.score(rows, labels) == 1
    assert model.loo_score_ > 0.98


@pytest.mark.parametrize("store", [np.asarray, sp.csr_array])
def test_resampled_whole_numbers_do_not_vouch_for_each_other(store):
    rng = np.random.default_rng(0)
    rows, picks = rng.integers(5, size=(400, 12)), rng.integers(400, size=2000)
    assert M3Classifier().fit(store(rows[picks]), FLIPS[picks]).loo_score_ < 0.6


def test_equal_rows_give_the_class_shares():
    model = M3Classifier().fit(np.ones((400, 3)), np.arange(400) < 100)
    assert_allclose(model.predict_proba(np.ones((1, 3))), [[0.75, 0.25]], atol=0.03)


def test_two_rows():
    model = M3Classifier().fit([[0], [1]], ["low", "high"])
    assert_array_equal(model.predict([[0.1], [0.9]]), ["low", "high"])
    assert model.loo_score_ == 0


@pytest.mark.parametrize("linear", [None, LinearDiscriminantAnalysis()], ids=repr)
@pytest.mark.parametrize("lone", [[10, 10], [5, 5], [3.5, 0]], ids=str)
def test_a_class_of_one_row(lone, linear):
    rows, labels = np.vstack([B, lone]), [*y, 3]
    assert M3Classifier(linear).fit(rows, labels).score(NEW, y) > 0.99
    model = M3Classifier(linear, class_weight="balanced").fit(rows, labels)
    assert model.predict([lone]) == [3]
    assert model.score(NEW, y) > 0.97
    assert model.loo_predictions_[-1] != 3


def test_one_row_in_every_class():
    rng = np.random.default_rng(0)
    rows, labels = rng.normal(size=(20, 10)), np.arange(1000) % 20
    new = rows[labels] + 0.5 * rng.normal(size=(1000, 10))
    ours, svc = (model.fit(rows, np.arange(20)).score(new, labels) for model in (M3Classifier(), SVC()))
    assert ours > svc - 0.03


def test_a_hundred_small_classes():
    rng = np.random.default_rng(0)
    labels = np.arange(2400) % 100
    rows = rng.normal(size=(100, 20))[labels] + rng.normal(size=(2400, 20))
    ours, linear = (model.fit(rows[:400], labels[:400]) for model in (M3Classifier(), LogisticRegression()))
    assert ours.score(rows[400:], labels[400:]) > linear.score(rows[400:], labels[400:])


def test_sparse_flags_beside_a_column_of_large_numbers():
    rng = np.random.default_rng(0)
    levels = rng.integers(10, size=600)
    flags = sp.csr_array((np.ones(600), (np.arange(600), levels)), shape=(600, 2000))
    rows = sp.hstack([flags, rng.uniform(0, 1e9, (600, 1))], format="csr")
    assert M3Classifier().fit(rows[:300], levels[:300] % 2).score(rows[300:], levels[300:] % 2) == 1


@pytest.mark.parametrize("names", [["a", "b"], [-1, 1], [False, True]], ids=str)
def test_any_labels(names):
    labels = np.array(names)[y % 2]
    assert_array_equal(M3Classifier().fit(B, labels).predict(NEW), labels)


def test_rare_positives_are_ranked_as_well_as_by_an_svc():
    labels = np.arange(2000) < 20
    rows, new = np.random.default_rng(0).normal(size=(2, 2000, 5)) + labels[:, None]
    ours, svc = (
        roc_auc_score(labels, m.fit(rows, labels).decision_function(new)) for m in (M3Classifier(), SVC())
    )
    assert ours >= svc


def test_a_missing_value_is_located():
    rows = B.copy()
    rows[14, 1] = np.nan
    with pytest.raises(ValueError, match="NaN in row 14, column 1"):
        M3Classifier().fit(rows, y)
