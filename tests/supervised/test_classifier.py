import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.datasets import load_breast_cancer, load_iris, make_circles, make_moons
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LinearRegression, LogisticRegression, Perceptron, RidgeClassifier
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, cross_val_score, train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, LinearSVC
from sklearn.utils.estimator_checks import parametrize_with_checks

import m3
from experiments.data import load_table
from m3 import M3Classifier, ManifoldMapping

X, y = make_moons(200, noise=0.3, random_state=0)
NEW, NEW_Y = make_moons(2000, noise=0.3, random_state=1)


def expected_failures(estimator):
    if isinstance(estimator, M3Classifier):
        return {}
    checks = "check_transformer_general", "check_transformer_data_not_an_array"
    return dict.fromkeys(checks, "fit_transform gives leave-one-out images")


@parametrize_with_checks([M3Classifier(), ManifoldMapping()], expected_failed_checks=expected_failures)
def test_scikit_learn_contract(estimator, check):
    check(estimator)


def test_pipelines_searches_and_data_frames():
    frame, labels = load_iris(return_X_y=True, as_frame=True)
    mapped = ManifoldMapping().set_output(transform="pandas").fit_transform(frame, labels)
    assert list(mapped.columns) == ["manifoldmapping0", "manifoldmapping1", "manifoldmapping2"]
    assert cross_val_score(make_pipeline(ManifoldMapping(), LinearSVC()), frame, labels, cv=3).mean() > 0.93
    search = GridSearchCV(M3Classifier(LinearSVC()), {"estimator__C": [1, 10]}, cv=2, n_jobs=2).fit(
        frame, labels
    )
    assert search.best_score_ > 0.93


@pytest.mark.parametrize(
    "linear",
    [
        None,
        LogisticRegression(),
        LinearSVC(),
        RidgeClassifier(),
        Perceptron(),
        LinearDiscriminantAnalysis(),
        GaussianNB(),
    ],
    ids=repr,
)
def test_any_linear_classifier_learns_rings_with_calibrated_probabilities(linear):
    radii = np.array([0.4, 1.0, 1.6])
    rng = np.random.default_rng(0)
    labels, angles = rng.integers(3, size=2300), rng.uniform(0, 2 * np.pi, 2300)
    rows = rng.normal(radii[labels], 0.15)[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    model = M3Classifier(linear).fit(rows[:300], labels[:300])
    probabilities, predicted = model.predict_proba(rows[300:]), model.predict(rows[300:])
    assert np.mean(predicted == labels[300:]) > 0.94
    assert probabilities.max(axis=1).mean() == pytest.approx(np.mean(predicted == labels[300:]), abs=0.03)
    assert log_loss(labels[300:], probabilities) < 0.16
    assert_array_equal(predicted, model.estimator_.predict(model.transform(rows[300:])))


def test_an_svc_that_scores_pairs_of_classes():
    rows, labels = load_iris(return_X_y=True)
    model = M3Classifier(SVC(kernel="linear", decision_function_shape="ovo")).fit(rows, labels)
    assert model.score(rows, labels) > 0.95


def test_the_seed_reaches_into_a_wrapped_pipeline():
    first, second = (M3Classifier(make_pipeline(Perceptron(random_state=None))).fit(X, y) for _ in range(2))
    assert_array_equal(first.predict_proba(NEW), second.predict_proba(NEW))


def test_loo_score_foretells_held_out_accuracy():
    rows, new, labels, new_labels = train_test_split(*load_breast_cancer(return_X_y=True), random_state=0)
    model = M3Classifier().fit(rows, labels)
    assert model.loo_score_ == np.mean(model.loo_predictions_ == labels)
    assert model.loo_score_ == pytest.approx(model.score(new, new_labels), abs=0.02)
    assert model.loo_score_ > 0.96


def test_many_rows_resolve_a_board_that_a_sample_cannot():
    rows = np.random.default_rng(0).uniform(0, 20, size=(11_000, 2))
    labels = rows.astype(int).sum(axis=1) % 2
    model = M3Classifier().fit(rows[:10_000], labels[:10_000])
    nearest = KNeighborsClassifier(1).fit(rows[:10_000], labels[:10_000])
    assert model.score(rows[10_000:], labels[10_000:]) > nearest.score(rows[10_000:], labels[10_000:]) - 0.01
    assert model.loo_score_ == pytest.approx(model.score(rows[10_000:], labels[10_000:]), abs=0.03)
    assert_allclose(model.transform(rows[-1:]), model.transform(rows[-200:])[-1:], atol=1e-9)


def test_sparse_and_float32_input_give_the_same_model():
    rows = X.astype(np.float32)
    expected = M3Classifier().fit(rows.astype(np.float64), y).predict_proba(NEW)
    assert_allclose(M3Classifier().fit(rows, y).predict_proba(NEW), expected, atol=0.01)
    assert_allclose(
        M3Classifier().fit(sp.csr_array(rows), y).predict_proba(sp.csc_matrix(NEW)), expected, atol=0.01
    )


def test_wide_sparse_rows_stay_sparse():
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=400)
    words = np.hstack(
        [rng.integers(50_000, size=(400, 20)), 30 * labels[:, None] + rng.integers(30, size=(400, 6))]
    )
    rows = sp.csr_array((np.ones(words.size), (np.repeat(np.arange(400), 26), words.ravel())), (400, 50_000))
    model = M3Classifier().fit(rows[:300], labels[:300])
    assert sp.issparse(model.extension_.parts[0].features)
    assert model.score(rows[300:], labels[300:]) > 0.97
    assert_allclose(model.transform(rows[:3].toarray()), model.transform(rows[:3]))
    with pytest.raises(ValueError, match="kernel='laplacian' needs dense rows"):
        M3Classifier(kernel="laplacian").fit(rows, labels)


def test_rows_of_no_weight_change_nothing():
    weights = np.repeat([1, 0], len(X))
    model = M3Classifier().fit(np.vstack([X, X + 0.01]), np.concatenate([y, 1 - y]), sample_weight=weights)
    assert_allclose(model.predict_proba(NEW), M3Classifier().fit(X, y).predict_proba(NEW))
    assert_allclose(model.loo_embedding_[len(X) :], model.transform(X + 0.01))


@pytest.mark.parametrize("linear", [None, LinearDiscriminantAnalysis()], ids=repr)
def test_class_weight_moves_the_boundary(linear):
    plain, weighted = (
        M3Classifier(linear, class_weight=w).fit(X, y).predict(NEW) for w in (None, {0: 1, 1: 9})
    )
    assert weighted.mean() > plain.mean() + 0.03


@pytest.mark.parametrize(("marker", "names"), [(-1, [0, 1]), ("?", ["a", "b"]), (np.nan, [0.0, 1.0])])
def test_two_labels_a_class_solve_the_moons(marker, names):
    rows, labels = make_moons(600, noise=0.07, random_state=0)
    truth, given = np.array(names)[labels], np.full(600, marker)
    known = np.concatenate([np.flatnonzero(labels == label)[:2] for label in (0, 1)])
    given[known] = truth[known]
    model = M3Classifier(unlabeled=marker).fit(rows, given)
    new, new_labels = make_moons(300, noise=0.07, random_state=1)
    assert np.mean(model.loo_predictions_ == truth) >= 0.995
    assert model.score(new, np.array(names)[new_labels]) >= 0.99


def test_unlabelled_rows_do_no_harm_where_the_graph_misleads():
    rows = np.random.default_rng(0).normal(size=(600, 30))
    labels = (rows[:, 0] > 0).astype(int)
    model = M3Classifier(unlabeled=-1).fit(rows, np.where(np.arange(600) < 150, labels, -1))
    assert_allclose(
        model.predict_proba(rows), M3Classifier().fit(rows[:150], labels[:150]).predict_proba(rows), atol=0.2
    )
    assert np.mean(model.loo_predictions_ == labels) > 0.93


def test_an_island_with_no_label_takes_no_class_at_random():
    rows, labels = make_circles(300, noise=0.03, factor=0.4, random_state=0)
    island = np.random.default_rng(0).normal([3, 0], 0.03, size=(40, 2))
    given = np.concatenate([labels[:10], np.full(330, -1)])
    model = M3Classifier(unlabeled=-1).fit(np.vstack([rows, island]), given)
    assert_array_equal(model.loo_predictions_, np.concatenate([labels, model.predict(island)]))


@pytest.mark.parametrize("extension", ["kernel", "nystrom"])
def test_a_saved_model_predicts_the_same(extension, tmp_path):
    model = M3Classifier(extension=extension).fit(X, np.array(["no", "yes"])[y])
    m3.save(model, tmp_path / "model.m3")
    assert_array_equal(m3.load(tmp_path / "model.m3").predict_proba(NEW), model.predict_proba(NEW))


@pytest.mark.parametrize(
    ("options", "labels", "message"),
    [
        ({"kernel": "poly"}, y, "Unknown kernel 'poly'"),
        ({"extension": "lle"}, y, "Unknown extension"),
        ({"supervision": 2}, y, "supervision must be"),
        ({"ridge": 0}, y, "ridge must be"),
        ({"n_components": 10**6}, y, "limit for 200 rows is 2,000"),
        ({"n_components": 0}, y, "n_components must be"),
        ({"estimator": LinearRegression()}, y, "must be a scikit-learn classifier"),
        ({"class_weight": {0: -1, 1: 1}}, y, "class_weight must"),
        ({"unlabeled": 0}, 0 * y, "Every row is marked as unlabelled"),
        ({}, 0 * y, "only one class"),
        ({}, y[:-1], "200 rows but y has 199"),
        ({}, pd.Series(["a", None] * 100), "missing in row 1"),
    ],
)
def test_bad_input_is_named(options, labels, message):
    with pytest.raises(ValueError, match=message):
        M3Classifier(**options).fit(X, labels)


def test_distances_are_not_taken_for_similarities():
    with pytest.raises(ValueError, match="holds distances"):
        M3Classifier(affinity="precomputed").fit(cdist(X, X), y)


def test_usps_on_its_standard_split(benchmark_data):
    rows, labels = load_table("usps", benchmark_data)
    assert M3Classifier().fit(rows[:7291], labels[:7291]).score(rows[7291:], labels[7291:]) > 0.95
