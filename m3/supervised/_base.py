"""What `ManifoldMapping` and `M3Classifier` share: the map itself."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from m3._core.checks import Array, check_count, check_number, choose, validate_rows
from m3._core.progress import progress, stage
from m3._core.seeds import Seed
from m3._core.threads import threads
from m3.extension import NystromExtension
from m3.extension._kernel_fit import KernelFit
from m3.extension._tuning import Choices
from m3.graph import as_graph, build_graph, neighbor_graph
from m3.graph._convert import is_networkx, without_loops
from m3.graph._linkers import DEFAULT_NEIGHBORS, LINKERS
from m3.spectral._cuts import CUTS
from m3.supervised._embedding import SupervisedGraph
from m3.supervised._examples import Examples
from m3.supervised._labels import read_labels
from m3.supervised._spreading import spread

_EMBEDDING_FOLDS = 5


class Explanation(NamedTuple):
    """For each new row, the numbers of the training `rows` that count most, and their `weights` in γ."""

    rows: Array
    weights: Array


class Mapping(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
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

    def _fit_map(
        self, X: Any, y: Any, sample_weight: ArrayLike | None, rng: np.random.Generator
    ) -> tuple[Examples, Array]:
        choices = Choices(self.scaling, self.weighting, self.kernel, self.width, self.ridge)
        choose("cut", self.cut, CUTS)
        choose("affinity", self.affinity, dict.fromkeys([*LINKERS, "precomputed"]))
        choose("extension", self.extension, dict.fromkeys(["kernel", "nystrom"]))
        check_number("supervision", self.supervision, 0, 1)
        is_graph = self.affinity == "precomputed" or is_networkx(X)
        rows = validate_rows(self, as_graph(X) if is_networkx(X) else X, reset=True, min_rows=2)
        labels = read_labels(y, rows.shape[0], sample_weight, self.class_weight, self.unlabeled)
        self.classes_ = labels.classes
        count = (
            len(labels.classes)
            if self.n_components is None
            else check_count("n_components", self.n_components)
        )
        graph = linker = None
        if is_graph:
            graph = without_loops(as_graph(rows))
            examples = Examples.of_nodes(graph, labels)
        else:
            examples = Examples.gather(rows, labels, rng)
        options = dict(n_neighbors=self.n_neighbors, random_state=rng)
        if not examples.labeled.all():
            if graph is None:
                graph, linker = build_graph(examples.rows, self.affinity, **options)
            todo = np.flatnonzero(~examples.labeled)
            examples.tallies[todo, spread(graph, examples.tallies)[todo].argmax(axis=1)] = examples.weights[
                todo
            ]
        task = examples.task()
        fit = (
            KernelFit(examples.rows, task, choices, rng)
            if self.extension == "kernel" and not is_graph
            else None
        )
        with stage("Building the graph"):
            if graph is None and fit and (near := fit.neighbors(DEFAULT_NEIGHBORS)):
                graph = neighbor_graph(near)
            if graph is None:
                graph, linker = build_graph(examples.rows, self.affinity, **options)
        with stage("Embedding"):
            self.eigenvalues_, Z = SupervisedGraph(graph, self.supervision, self.cut).embed(
                task.memberships, count, rng
            )
        self.center_ = np.average(Z, axis=0, weights=task.weights)
        with stage("Leaving rows out"):
            if fit:
                self.extension_, images = fit.solve(Z - self.center_)
                self.settings_, self.column_weights_ = fit.settings, fit.column_weights()
            else:
                self.extension_ = NystromExtension(linker, task.weights, Z - self.center_)
                images = self.extension_.left_out(graph)
        images += self.center_
        images[examples.alone] = Z[examples.alone]
        self.embedding_, self.loo_embedding_ = Z[examples.of_row], images[examples.of_row]
        self._n_features_out = count
        return examples, images

    def transform(self, X: Any) -> Array:
        check_is_fitted(self)
        with threads(self.n_jobs), progress(self.verbose):
            return self.center_ + self.extension_.images(validate_rows(self, X, reset=False))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.target_tags.required = True
        tags.input_tags.pairwise = self.affinity == "precomputed"
        return tags
