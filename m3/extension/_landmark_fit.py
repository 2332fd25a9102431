"""`n_landmarks` for any estimator: a twin is fitted on the landmarks, and the estimator takes its state."""

from typing import Any

from m3._core.checks import Array, check_count
from m3._core.progress import progress, stage
from m3._core.seeds import as_generator
from m3._core.threads import threads
from m3.extension._blocks import ArrayBlocks, Blocks
from m3.extension._landmarks import choose_landmarks
from m3.graph._convert import is_networkx


def adopt(estimator: Any, twin: Any) -> None:
    """Give `estimator` what the fit of `twin` has found."""
    vars(estimator).pop("feature_names_in_", None)  # of an earlier fit
    parameters = twin.get_params(deep=False)
    vars(estimator).update({name: value for name, value in vars(twin).items() if name not in parameters})


def fit_twin(estimator: Any, kind: type, blocks: Blocks, count: int, columns: Any) -> Any:
    """A `kind` of estimator with the parameters of `estimator`, fitted on `count` landmarks, and adopted."""
    if estimator.affinity == "precomputed":
        raise ValueError("Landmarks are chosen among rows, not among the nodes of a precomputed graph.")
    twin = kind(**estimator.get_params(deep=False) | {"n_landmarks": None})
    with threads(twin.n_jobs), progress(twin.verbose):
        rng, metric = as_generator(twin.random_state), getattr(twin, "metric", "euclidean")
        found = choose_landmarks(blocks, count, rng, metric)
        lessons = (found.y, found.weights_by_class(twin.unlabeled)) if hasattr(twin, "unlabeled") else ()
        adopt(estimator, twin.fit(found.named(columns), *lessons))
    estimator.landmarks_ = found.numbers
    return twin


def wants_landmarks(estimator: Any, X: Any) -> ArrayBlocks | None:
    """`X` as blocks if it has more rows than the estimator's `n_landmarks`; else None."""
    estimator.landmarks_ = None
    if estimator.n_landmarks is None:
        return None
    if is_networkx(X):
        raise ValueError("Landmarks are chosen among rows, not among the nodes of a graph.")
    blocks = ArrayBlocks.of(X)
    return blocks if len(blocks) > check_count("n_landmarks", estimator.n_landmarks, 2) else None


def fit_and_map(estimator: Any, blocks: ArrayBlocks, method: str) -> Array:
    """Fit an unsupervised estimator on landmarks, and apply its `method` to every row."""
    twin = fit_twin(estimator, type(estimator), blocks, estimator.n_landmarks, blocks.columns)
    with progress(estimator.verbose), stage("mapping every row"):
        return blocks.map(getattr(twin, method))
