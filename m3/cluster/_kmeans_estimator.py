"""k-means as an estimator."""

from typing import Any, Self

from numpy.typing import ArrayLike

from m3._core.checks import validate_rows
from m3._core.progress import progress, stage
from m3._core.seeds import Seed
from m3._core.threads import threads
from m3.cluster._base import CenterClusterer
from m3.cluster._kmeans import solve
from m3.cluster._problem import Problem


class KMeans(CenterClusterer):
    """k-means that escapes local minima, for three metrics and dense or sparse rows.

    A tie goes to the lowest-numbered centre. An emptied cluster takes the row that lies farthest
    from its centre. With fewer distinct rows than clusters it warns, and the spare centres get no rows.

    Parameters
    ----------
    n_clusters : int, default=8
    metric : {"euclidean", "manhattan", "cosine"}, default="euclidean"
        A row's cost is its squared distance, its Manhattan distance or 1 − cos.
    center : {"auto", "mean", "median"}, default="auto"
        "auto" is the one that minimises the cost: the median for Manhattan, else the mean. With the
        other the labels can cycle; the run then ends on the cycle's cheapest step.
    init : {"k-means++", "random", "first", "ward", "canopy"} or array, default="k-means++"
        Rows far apart, random rows, the first rows, the means of Ward's clusters or of the largest
        canopies, or given centres of shape (n_clusters, n_columns).
    n_init : int or "auto", default="auto"
        Runs to take the best of. "auto" is one, since swaps do more than restarts.
    algorithm : {"auto", "swap", "lloyd"}, default="auto"
        "lloyd" is the plain iteration (scikit-learn's "elkan" means the same). "swap" first moves centres
        from where they are least useful to where the cost is high. "auto" swaps unless centres are given.
    max_iter : int, default=300
        The most steps of the final iteration.
    tol : float or "auto", default="auto"
        Stop when the centres' squared movements sum to at most this share of the mean column variance,
        as in scikit-learn. "auto" is 1e-4 for plain Lloyd from given centres; otherwise it stops when a
        step gains under 1e-7 of the cost.
    changed_share : float, default=0.0
        Stop when at most this share of the rows changed label.
    random_state : int, RandomState, Generator or None, default=None
    n_jobs : int or None, default=None
        Threads; None takes all that are allowed. The result does not depend on it.
    verbose : bool, default=False

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_columns)
    labels_ : ndarray of shape (n_rows,)
    inertia_ : float
        The weighted sum of the rows' costs.
    n_iter_ : int
        Steps of the final iteration.

    Examples
    --------
    >>> KMeans(1, metric="manhattan").fit([[0], [1], [2], [100]]).cluster_centers_
    array([[1.5]])
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        metric: str = "euclidean",
        center: str = "auto",
        init: Any = "k-means++",
        n_init: int | str = "auto",
        algorithm: str = "auto",
        max_iter: int = 300,
        tol: float | str = "auto",
        changed_share: float = 0.0,
        random_state: Seed = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.metric = metric
        self.center = center
        self.init = init
        self.n_init = n_init
        self.algorithm = algorithm
        self.max_iter = max_iter
        self.tol = tol
        self.changed_share = changed_share
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: None = None, sample_weight: ArrayLike | None = None) -> Self:
        """Find the centres. Rows of weight zero get a label but move no centre."""
        with threads(self.n_jobs), progress(self.verbose), stage("k-means"):
            self.labels_, self.cluster_centers_, self.inertia_, self.n_iter_ = solve(
                Problem(validate_rows(self, X, reset=True), sample_weight, self.metric),
                self.n_clusters,
                self.n_init,
                self.random_state,
                center=self.center,
                init=self.init,
                algorithm=self.algorithm,
                max_iter=self.max_iter,
                tol=self.tol,
                changed_share=self.changed_share,
            )
        return self
