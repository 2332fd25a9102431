"""What estimators that end in a set of centres do with new rows."""

from typing import Any

from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from m3._core.checks import Array, check_weights, validate_rows
from m3._core.threads import threads
from m3.cluster._points import Points, Units
from m3.cluster._problem import against_centers, all_costs, nearest_centers


class CenterClusterer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator):
    """A clusterer with `cluster_centers_`, a `metric` and `n_jobs`."""

    cluster_centers_: Array
    metric: str
    n_jobs: int | None

    def _against_centers(self, X: Any) -> tuple[Units, Points, Array]:
        check_is_fitted(self)
        return against_centers(validate_rows(self, X, reset=False), self.cluster_centers_, self.metric)

    def _assign(self, points: Points, centers: Array, units: Units) -> tuple[Array, Array]:
        """Each row's cluster, and its cost there."""
        return nearest_centers(points, centers)[:2]

    def predict(self, X: Any) -> Array:
        """Each row's cluster; the lowest-numbered, in a tie."""
        with threads(self.n_jobs):
            units, points, centers = self._against_centers(X)
            return self._assign(points, centers, units)[0]

    def transform(self, X: Any) -> Array:
        """The distance from each row to each centre: Euclidean, Manhattan or 1 − cos."""
        with threads(self.n_jobs):
            units, points, centers = self._against_centers(X)
            return units.distance(all_costs(points, centers))

    def score(self, X: Any, y: None = None, sample_weight: ArrayLike | None = None) -> float:
        """Minus the summed cost from each row to its cluster's centre, so that higher is better."""
        with threads(self.n_jobs):
            units, points, centers = self._against_centers(X)
            weights = check_weights(sample_weight, len(points))
            return -units.cost(float(weights @ self._assign(points, centers, units)[1]))

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
