"""What `ManifoldMapping` and `M3Classifier` share: the parameters of the map, its fit, and its use."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from m3._core.checks import Array, Rows, canonical_csr, check_count, validate_rows
from m3._core.progress import progress, stage
from m3._core.seeds import Seed
from m3._core.threads import threads
from m3.extension._blocks import in_blocks
from m3.extension._kernel.recipes import Choices
from m3.graph._convert import as_graph, is_networkx
from m3.supervised._examples import Examples
from m3.supervised._labels import Labels, read_labels
from m3.supervised._map import Map, MapOptions, fit_map
from m3.supervised._spreading import Completion, complete

# γ of this many rows is held at a time.
_EXPLAINED_ROWS = 2048


class Explanation(NamedTuple):
    """For each new row, the numbers of the training `rows` that count most, and their `weights` in γ."""

    rows: Array
    weights: Array


class Fitted(NamedTuple):
    """What a fit of the map saw, and what it found."""

    rows: Rows
    labels: Labels
    completion: Completion
    map: Map


class BaseMapping(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """The parameters and attributes are documented on `ManifoldMapping`."""

    def __init__(
        self,
        n_components: int | None = None,
        *,
        supervision: float = 0.95,
        cut: str = "normalized",
        affinity: str = "nearest_neighbors",
        n_neighbors: int | None = None,
        extension: str = "kernel",
        scaling: str = "auto",
        weighting: str = "auto",
        kernel: str = "auto",
        width: float | None = None,
        ridge: float | None = None,
        class_weight: dict[Any, float] | str | None = None,
        unlabeled: Any = None,
        random_state: Seed = 0,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.supervision = supervision
        self.cut = cut
        self.affinity = affinity
        self.n_neighbors = n_neighbors
        self.extension = extension
        self.scaling = scaling
        self.weighting = weighting
        self.kernel = kernel
        self.width = width
        self.ridge = ridge
        self.class_weight = class_weight
        self.unlabeled = unlabeled
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _fit_map(self, X: Any, y: Any, sample_weight: ArrayLike | None, rng: np.random.Generator) -> Fitted:
        choices = Choices(self.scaling, self.weighting, self.kernel, self.width, self.ridge)
        affinity = "precomputed" if is_networkx(X) else self.affinity
        options = MapOptions(
            self.n_components, self.supervision, self.cut, affinity, self.n_neighbors, self.extension, choices
        )
        rows = validate_rows(self, as_graph(X) if is_networkx(X) else X, reset=True, min_rows=2)
        labels = read_labels(y, rows.shape[0], sample_weight, self.class_weight, self.unlabeled)
        options.check_size(rows.shape[0], len(labels.classes))
        if affinity == "precomputed":
            examples = Examples.of_nodes(as_graph(rows), labels)
        else:
            examples = Examples.gather(rows, labels, rng)
        completion = complete(examples, options, rng)
        found = fit_map(completion.examples, completion.graph, options, rng)

        self.classes_, self.eigenvalues_, self.center_ = labels.classes, found.eigenvalues, found.center
        self.extension_, self.settings_ = found.extension, found.settings
        self.column_weights_ = found.column_weights
        self._n_features_out = len(found.center)
        self._of_row, self._row_weights = completion.examples.of_row, labels.weights.astype(np.float32)
        self.embedding_, self.loo_embedding_ = found.embedding[self._of_row], found.left_out[self._of_row]
        if (absent := self._of_row < 0).any():
            self.embedding_[absent] = self.loo_embedding_[absent] = self._images(rows[absent])
        return Fitted(rows, labels, completion, found)

    @in_blocks
    def transform(self, X: Any) -> Array:
        """The images of new rows: ``center_ + γ @ (embedding_ − center_)``.

        For a precomputed graph, `X` holds the new nodes' weights to the training nodes.
        """
        rows = self._new_rows(X)
        with threads(self.n_jobs), progress(self.verbose), stage("mapping"):
            return self._images(rows)

    def local_coordinates(self, X: Any) -> sp.csr_array:
        """γ: the weight of each training row in the image of each new row. Weights can be negative.

        Returns
        -------
        csr_array of shape (n_rows, n_training_rows)
        """
        rows = self._new_rows(X)
        with threads(self.n_jobs):
            return self._coordinates(rows)

    def explain(self, X: Any, n_rows: int = 5) -> Explanation:
        """The `n_rows` training rows with the largest weights in each new row's γ, largest first.

        Returns
        -------
        Explanation
            `rows` and `weights`, each with a line for each row of `X`. Where fewer training rows have a
            positive weight, the line ends in rows of −1 with weight 0.
        """
        rows = self._new_rows(X)
        shape = rows.shape[0], min(check_count("n_rows", n_rows), len(self._of_row))
        found = Explanation(np.full(shape, -1), np.zeros(shape))
        with threads(self.n_jobs):
            for start in range(0, shape[0], _EXPLAINED_ROWS):
                for at, line in enumerate(self._coordinates(rows[start : start + _EXPLAINED_ROWS]), start):
                    positive = np.flatnonzero(line.data > 0)
                    best = positive[np.argsort(-line.data[positive], kind="stable")[: shape[1]]]
                    found.rows[at, : len(best)] = line.indices[best]
                    found.weights[at, : len(best)] = line.data[best]
        return found

    def _new_rows(self, X: Any) -> Rows:
        check_is_fitted(self)
        if is_networkx(X):
            raise ValueError(
                "New nodes are given as a matrix of their weights to the fitted nodes, not as a graph."
            )
        return validate_rows(self, X, reset=False)

    def _images(self, rows: Rows) -> Array:
        return self.center_ + self.extension_.images(rows)

    def _coordinates(self, rows: Rows) -> sp.csr_array:
        """Copies of a row divide their example's weight in γ among them."""
        of_examples = self.extension_.coordinates(rows)
        used = np.flatnonzero((self._of_row >= 0) & (self._row_weights > 0))
        examples, weights = self._of_row[used], self._row_weights[used].astype(np.float64)
        shares = weights / np.bincount(examples, weights)[examples]
        shape = of_examples.shape[1], len(self._of_row)
        return canonical_csr(of_examples @ sp.csr_array((shares, (examples, used)), shape=shape))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.target_tags.required = True
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.affinity == "precomputed"
        return tags
