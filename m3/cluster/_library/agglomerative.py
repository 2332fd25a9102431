"""SciPy's agglomerative trees as an estimator."""

from typing import Any, Self

from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils.validation import check_is_fitted

from m3._core.checks import Array, choose, validate_rows
from m3._core.progress import progress, stage
from m3._core.threads import threads
from m3.cluster._problem import Problem
from m3.cluster._trees import EUCLIDEAN_LINKAGES, build_tree, cut_tree
from m3.graph import build_index

LINKAGES = "average", "complete", "single", "weighted", *EUCLIDEAN_LINKAGES


class Agglomerative(ClusterMixin, BaseEstimator):
    """Merge the two closest clusters until one is left, by `scipy.cluster.hierarchy.linkage`.

    It takes at most 30,000 rows. A new row gets the label of its nearest training row.

    Parameters
    ----------
    n_clusters : int, default=2
    linkage : {"ward", "average", "complete", "single", "weighted", "centroid", "median"}, default="ward"
    metric : {"euclidean", "manhattan", "cosine"}, default="euclidean"
        Ward's, centroid and median linkage refuse Manhattan, and take cosine to mean rows of unit length.
    n_jobs : int or None, default=None
    verbose : bool, default=False

    Attributes
    ----------
    labels_ : ndarray of shape (n_rows,)
    linkage_ : ndarray of shape (n_rows − 1, 4)
        The tree in SciPy's form, with the rows as leaves; `cut_tree` cuts it at any level.

    Examples
    --------
    >>> Agglomerative(2).fit([[0], [1], [9]]).predict([[7]]).tolist()
    [1]
    """

    def __init__(
        self,
        n_clusters: int = 2,
        *,
        linkage: str = "ward",
        metric: str = "euclidean",
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.linkage = linkage
        self.metric = metric
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: None = None) -> Self:
        """Build the tree, and cut it."""
        choose("linkage", self.linkage, dict.fromkeys(LINKAGES))
        if self.linkage in EUCLIDEAN_LINKAGES and self.metric == "manhattan":
            raise ValueError(f"Linkage {self.linkage!r} has no Manhattan form. Use 'average' or 'complete'.")
        with threads(self.n_jobs), progress(self.verbose), stage(f"{self.linkage} linkage"):
            rows = validate_rows(self, X, reset=True)
            problem = Problem(rows, None, self.metric)
            n_clusters = problem.feasible_clusters(self.n_clusters)
            self.linkage_ = build_tree(problem.every, self.linkage)
            self.linkage_[:, 2] *= problem.units.scale
            self.labels_ = cut_tree(self.linkage_, n_clusters)
            self.index_ = build_index(rows.copy(), 1, metric=self.metric, algorithm="exact")
        return self

    def predict(self, X: Any) -> Array:
        """The label of each row's nearest training row."""
        check_is_fitted(self)
        with threads(self.n_jobs):
            return self.labels_[self.index_.query(validate_rows(self, X, reset=False), 1).indices[:, 0]]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
