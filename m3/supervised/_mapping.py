"""The supervised spectral embedding, as a transformer."""

from typing import Any, Self

from numpy.typing import ArrayLike

from m3._core.checks import Array
from m3._core.progress import progress
from m3._core.seeds import as_generator
from m3._core.threads import threads
from m3.supervised._base import BaseMapping


class ManifoldMapping(BaseMapping):
    """A supervised spectral embedding, which maps new rows by the Consistent Mapping Principle.

    The neighbourhood graph is blended with same-class affinity, and the training rows go to its lowest
    eigenvectors, Z. A new row goes to ``center_ + γ @ (Z − center_)``, where γ are its local coordinates
    among the training rows. `fit_transform` returns leave-one-out images, and so differs from
    ``fit(X, y).transform(X)``.

    Parameters
    ----------
    n_components : int, optional
        By default, the number of classes. More show the structure inside classes; fewer lose classes.
    supervision : float, default=0.95
        The share of same-class affinity in the graph. 0 gives the unsupervised embedding.
    cut : {"normalized", "minmax", "ratio", "min"}, default="normalized"
    affinity : {"nearest_neighbors", "epsilon", "rbf", "precomputed"}, default="nearest_neighbors"
        A networkx graph counts as precomputed. Precomputed graphs always use the Nyström extension.
    n_neighbors : int, optional
        Of the graph, as in `SpectralEmbedding`.
    extension : {"kernel", "nystrom"}, default="kernel"
        γ as the weights that best rebuild the row in kernel space, or as normalised affinities. The next
        five parameters belong to the kernel.
    scaling : {"auto", "none", "standard", "range", "rank", "root"}, default="auto"
    weighting : {"auto", "none", "principal", "columns", "selection", "directions", "whitened"}
    kernel : {"auto", "rbf", "exponential", "laplacian"}, default="auto"
        ``exp(−gap / width)`` of the squared Euclidean, the Euclidean or the Manhattan distance.
    width : float, optional
        In median gaps between rows. By default it is tuned.
    ridge : float, optional
        By default it is tuned.
    class_weight : dict or "balanced", optional
        Multiplies `sample_weight`.
    unlabeled : label, optional
        The value in `y` that marks a row as unlabelled; it may be NaN. Such rows join the graph.
    random_state : int, Generator or None, default=0
    n_jobs : int, optional
        Threads; by default, every core allowed. The result does not depend on it.
    verbose : bool, default=False

    Attributes
    ----------
    embedding_ : ndarray of shape (n_rows, n_components)
        Z, with rows on the unit sphere. It separates any labels, even random ones.
    loo_embedding_ : ndarray of shape (n_rows, n_components)
        Where each training row would land if it were new. This is the one to look at.
    center_ : ndarray of shape (n_components,)
        The weighted mean of Z, where far rows land.
    eigenvalues_ : ndarray of shape (n_components,)
    settings_ : list of Setting
        The blended kernels, each with its scaling, weighting, kernel, width, ridge and share; the
        largest share first. Empty with the Nyström extension.
    column_weights_ : ndarray of shape (n_columns,) or None
        Each column's share in the distances that the kernels see. None with the Nyström extension.
    classes_ : ndarray of shape (n_classes,)

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> mapping = ManifoldMapping().fit(X, y)
    >>> mapping.transform(X[:5]).shape
    (5, 3)
    """

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn the map from rows and their labels."""
        with threads(self.n_jobs), progress(self.verbose):
            self._fit_map(X, y, sample_weight, as_generator(self.random_state))
        return self

    def fit_transform(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Array:
        """Fit, and return the leave-one-out images, which a next step can be trained on."""
        return self.fit(X, y, sample_weight).loo_embedding_.copy()
