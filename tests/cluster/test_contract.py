"""What every clusterer promises to scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from m3.cluster import DBSCAN, Agglomerative, BisectingKMeans, Canopy, FuzzyCMeans, KMeans, Mixture

RANDOMISED = "a randomised fit need not equal one on repeated rows"


def allowed_failures(estimator):
    return {f"check_sample_weight_equivalence_on_{kind}_data": RANDOMISED for kind in ("dense", "sparse")}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@parametrize_with_checks(
    [KMeans(), BisectingKMeans(), FuzzyCMeans(), Canopy(), Agglomerative(), DBSCAN(), Mixture()],
    expected_failed_checks=allowed_failures,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_grid_search_over_a_pipeline_on_a_data_frame():
    X, y = make_blobs(150, centers=[[0, 0], [10, 0], [0, 10]], random_state=0)
    frame = pd.DataFrame(X, columns=["a", "b"])
    pipeline = make_pipeline(StandardScaler(), KMeans(random_state=0)).set_output(transform="pandas")
    grid = {"kmeans__n_clusters": [2, 3, 5]}
    search = GridSearchCV(pipeline, grid, scoring="adjusted_rand_score", cv=KFold(2), n_jobs=2).fit(frame, y)
    assert adjusted_rand_score(y, search.predict(frame)) == 1
    assert list(search.transform(frame).columns) == ["kmeans0", "kmeans1", "kmeans2"]
    assert np.array_equal(search.transform(frame).to_numpy().argmin(axis=1), search.predict(frame))
