"""k-means over all the rows of a Dask collection."""

from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted, validate_data

from m3 import cluster
from m3._core.checks import Array, check_count, choose
from m3._core.progress import progress, stage
from m3._core.seeds import as_generator
from m3._core.threads import threads
from m3.cluster._kmeans import make_stop, takes_medians
from m3.cluster._points import METRICS
from m3.cluster._problem import Problem
from m3.distributed._base import Wrapper, trial_row
from m3.distributed._lloyd import Passes
from m3.distributed._partitions import Partitions, as_rows, is_collection
from m3.extension._landmark_fit import adopt
from m3.extension._landmarks import choose_landmarks

# The start is sought among this many landmarks: at least, and a cluster.
_START_ROWS, _START_ROWS_A_CLUSTER = 100_000, 200


class KMeans(Wrapper, cluster.KMeans, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """`m3.KMeans` for a Dask array or data frame, with the same parameters. Centres are means, not medians.

    The start and the swaps are made on weighted landmarks. Then each of Lloyd's steps is a pass over all
    the rows, so from given centres the result is that of `m3.KMeans`, up to rounding.

    Attributes
    ----------
    labels_ : Dask array or series
        The cluster of every row; lazy.
    cluster_centers_, inertia_, n_iter_
        Over all the rows.
    local_ : m3.KMeans
        The fitted model without `labels_`, which needs no Dask, and which `m3.save` takes.

    Examples
    --------
    >>> import dask.array as da
    >>> X = da.from_array(np.array([[0.0], [2.0], [10.0], [12.0]]), chunks=(3, 1))
    >>> sorted(KMeans(2, random_state=0).fit(X).cluster_centers_.ravel().tolist())
    [1.0, 11.0]
    """

    def fit(self, X: Any, y: None = None, sample_weight: Any = None) -> Self:
        """Find the centres. If the rows fit in the workers' memory, `persist` them first."""
        X, local = as_rows(X), cluster.KMeans(**self.get_params(deep=False))
        if takes_medians(self.center, choose("metric", self.metric, METRICS)):
            raise ValueError(
                "Medians do not add up over partitions. Pass center='mean', or fit m3.KMeans on a sample."
            )
        row = validate_data(local, trial_row(X), dtype=[np.float64, np.float32])
        passes = Passes(Partitions.of(X, weights=sample_weight), self.metric)
        is_plain = not isinstance(self.init, str) and self.algorithm in ("auto", "lloyd", "elkan")
        stop = make_stop(is_plain, self.max_iter, self.tol, self.changed_share, partial(passes.spread, row))
        with threads(self.n_jobs), progress(self.verbose):
            start = self._given_start(row) if is_plain else self._search(passes)
            with stage("k-means"):
                local.cluster_centers_, local.inertia_, local.n_iter_ = passes.lloyd(start, stop)
        adopt(self, local)
        self._keep_local(local, X)
        return self

    @property
    def labels_(self) -> Any:  # type: ignore[override]
        """The cluster of every row; lazy."""
        return self._of_fitted_rows("predict")

    def _given_start(self, row: Array) -> Array:
        problem = Problem(row, None, self.metric)  # a row of ones, so the kernels' units are the user's
        return problem.given_centers(self.init, check_count("n_clusters", self.n_clusters))

    def _search(self, passes: Passes) -> Array:
        """The centres of weighted landmarks."""
        n_clusters, rng = check_count("n_clusters", self.n_clusters), as_generator(self.random_state)
        count = max(_START_ROWS, _START_ROWS_A_CLUSTER * n_clusters)
        found = choose_landmarks(passes.blocks, count, rng, self.metric)
        model = cluster.KMeans(**self.get_params(deep=False))
        if isinstance(self.init, str) and self.init == "first" and found.n_rows > count:
            model.set_params(
                init=passes.first_rows(n_clusters), algorithm=self.algorithm.replace("auto", "swap")
            )
        return model.fit(found.rows, sample_weight=found.multiples * found.weights).cluster_centers_

    def predict(self, X: Any) -> Any:
        """Each row's cluster; lazy."""
        return self._lazily("predict", X, "cluster")

    def transform(self, X: Any) -> Any:
        """The distance from each row to each centre; lazy."""
        return self._lazily("transform", X, self.get_feature_names_out())

    def score(self, X: Any, y: None = None, sample_weight: Any = None) -> float:
        """Minus the summed cost from each row to its centre, added up on the workers."""
        check_is_fitted(self)
        if not is_collection(X):
            return self.local_.score(X, y, sample_weight)
        self.local_.predict(trial_row(as_rows(X)))
        passes = Passes(Partitions.of(as_rows(X), weights=sample_weight), self.metric)
        return -passes.step(self.cluster_centers_).cost
