"""The supervised spectral embedding, as a transformer."""

from typing import Any, Self

from numpy.typing import ArrayLike

from m3._core.checks import Array
from m3._core.progress import progress
from m3._core.seeds import as_generator
from m3._core.threads import threads
from m3.supervised._base import Mapping


class ManifoldMapping(Mapping):
    """Map labelled rows to a space where the classes are linearly separable, and new rows after them."""

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn the map from rows and their labels."""
        with threads(self.n_jobs), progress(self.verbose):
            self._fit_map(X, y, sample_weight, as_generator(self.random_state))
        return self

    def fit_transform(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Array:
        """Fit, and return the leave-one-out images, which a next step can be trained on."""
        return self.fit(X, y, sample_weight).loo_embedding_.copy()
