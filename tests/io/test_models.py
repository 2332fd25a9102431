import json
import pickle
import zipfile

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn import linear_model
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

import m3
from m3.methods import METHODS, make_clusterer

X, y = make_blobs(120, n_features=4, centers=3, cluster_std=2, random_state=0)
NAMES = np.array(["ant", "bee", "cow"], dtype=object)[y]
NEW = X[::3] + 0.3
LINEAR = [
    None,
    linear_model.RidgeClassifier(),
    linear_model.SGDClassifier(),
    LinearSVC(),
    SVC(kernel="linear"),
    LinearDiscriminantAnalysis(),
]
MODELS = [
    *(make_clusterer(name, 3, random_state=0) for name in METHODS),
    *(m3.M3Classifier(linear) for linear in LINEAR),
    m3.Canopy(),
    m3.KMeans(3, metric="manhattan", random_state=np.random.RandomState(0)),
    m3.M3Classifier(extension="nystrom", random_state=np.random.default_rng(0)),
    m3.ManifoldMapping(),
    *(m3.SpectralEmbedding(affinity=affinity) for affinity in ["nearest_neighbors", "epsilon", "rbf"]),
    make_pipeline(StandardScaler(), m3.M3Classifier()),
]


def assert_same_answers(model, loaded, rows):
    methods = [name for name in ["predict", "predict_proba", "transform"] if hasattr(model, name)]
    assert methods and type(loaded) is type(model)
    for name in methods:
        np.testing.assert_array_equal(getattr(loaded, name)(rows), getattr(model, name)(rows), strict=True)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.m3"


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_a_loaded_model_answers_exactly_alike(model, path):
    model = clone(model).fit(X, NAMES)
    m3.save(model, path)
    assert_same_answers(model, m3.load(path), NEW)


@pytest.mark.parametrize("wrap", [sp.csr_array, lambda rows: pd.DataFrame(rows, columns=list("abcd"))])
def test_sparse_rows_and_data_frames(wrap, path):
    model = m3.M3Classifier().fit(wrap(X), y)
    m3.save(model, path)
    assert_same_answers(model, m3.load(path), wrap(NEW))


def test_a_foreign_classifier_is_refused_by_name_and_the_old_file_kept(path):
    path.write_text("old")
    with pytest.raises(ValueError, match=r"DecisionTreeClassifier \(at M3Classifier.estimator\)"):
        m3.save(m3.M3Classifier(DecisionTreeClassifier()), path)
    assert path.read_text() == "old"


def test_no_damage_goes_unnoticed(path):
    model = m3.KMeans(3, random_state=0).fit(X[:9])
    m3.save(model, path)
    whole, n_refused = path.read_bytes(), 0
    flipped = [whole[:at] + bytes([whole[at] ^ 0x11]) + whole[at + 1 :] for at in range(0, len(whole), 3)]
    for damaged in [*flipped, whole[:-30], whole[:100], b""]:
        path.write_bytes(damaged)
        try:
            loaded = m3.load(path)
        except ValueError:
            n_refused += 1
        else:  # a date, say, in the archive's own bookkeeping
            np.testing.assert_equal(vars(loaded), vars(model))
    assert n_refused > 0.75 * len(flipped)


def test_a_parameter_newer_than_the_file_gets_its_default(path):
    model = m3.KMeans(3).fit(X)
    del model.verbose
    m3.save(model, path)
    assert m3.load(path).get_params()["verbose"] is False


def test_a_pickle_is_not_opened(path):
    path.write_bytes(pickle.dumps(m3.KMeans(3)))
    with pytest.raises(ValueError, match="not an m3 model file"):
        m3.load(path)


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ({"format": 2, "m3": "9.0"}, "saved by m3 9.0 in format 2.*Upgrade"),
        *(
            ({"format": 1, "model": {"object": [name, {}]}}, "not among the classes")
            for name in [
                "pathlib.Path",
                "m3.io.Path",
                "m3.io.save",
                "m3.io.Encoder",
                "m3.__main__.main",
                "sklearn.GridSearchCV",
            ]
        ),
    ],
)
def test_newer_formats_and_unknown_classes(path, header, message):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("m3.json", json.dumps(header))
    with pytest.raises(ValueError, match=message):
        m3.load(path)
