"""Every method of grouping documents, behind one interface."""

from contextlib import nullcontext
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from m3 import methods
from m3._core.checks import Array, Rows
from m3._core.progress import stage
from m3.text._bottleneck import fit_bottleneck
from m3.text._cluster_count import choose_n_clusters
from m3.text._latent import project, sample_rows, spectral_axes
from m3.text._topics import LDA, PLSA

_TOPIC_MODELS = {"plsa": PLSA, "lda": LDA}
_ON_COUNTS = "bottleneck", *_TOPIC_MODELS
METHODS = (*_ON_COUNTS, *methods.METHODS)
ALIASES = {"agglomerative": "ward", "divisive": "bisecting"}
# These take their number of clusters from a radius, unless it is given.
_BY_RADIUS = "dbscan", "canopy"
# The fewest and most neighbours for "spectral". Few would link only the reports of one story, not a topic.
_NEIGHBORS = 3, 100


class Grouping(NamedTuple):
    """A fitted model, and the axes of the latent vectors that it takes, if any."""

    model: Any
    axes: Array | None = None

    def features(self, rows: Rows) -> Rows:
        return rows if self.axes is None else project(rows, self.axes)

    def predict(self, rows: Rows) -> Array:
        return self.model.predict(self.features(rows))

    def memberships(self, rows: Rows) -> Array:
        if isinstance(self.model, PLSA | LDA):
            return self.model.transform(rows)
        return self.model.predict_memberships(self.features(rows))


def is_term_matrix(rows: Rows, method: str) -> bool:
    """Whether `rows` count or weigh terms, or else are embeddings."""
    if method in _ON_COUNTS:
        return True
    if rows.min() < 0:
        return False
    return sp.issparse(rows) or bool(2 * np.count_nonzero(rows) <= rows.size or (rows % 1 == 0).all())


def fit_grouping(
    rows: Rows, has_terms: bool, method: str, n_clusters: int | None, rng: np.random.Generator
) -> tuple[Grouping, Array, Array | None]:
    """The fitted grouping of rows that are not all zero, their labels, and any soft memberships."""
    with stage("Choosing the number of clusters") if n_clusters is None else nullcontext():
        count = n_clusters or choose_n_clusters(rows, has_terms, rng)
    if method in _ON_COUNTS:
        topics = _TOPIC_MODELS.get(method)
        model = (
            topics(count, random_state=_seed(rng)).fit(rows) if topics else fit_bottleneck(rows, count, rng)
        )
        memberships = Grouping(model).memberships(rows)
        return Grouping(model), memberships.argmax(axis=1), memberships
    with stage("Finding latent vectors"):
        axes = spectral_axes(sample_rows(rows, count, rng), count, rng) if has_terms else None
    asked = n_clusters if method in _BY_RADIUS else count
    grouping = Grouping(methods.make_clusterer(method, asked, metric="cosine", random_state=_seed(rng)), axes)
    if method == "spectral":
        grouping.model.set_params(n_neighbors=int(np.clip(rows.shape[0] // count // 4, *_NEIGHBORS)))
    model = grouping.model.fit(grouping.features(rows))
    return grouping, model.labels_, model.memberships_ if hasattr(model, "predict_memberships") else None


def _seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**31))
