"""The inputs on which spectral clustering is timed."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from sklearn.datasets import make_blobs
from sklearn.feature_extraction.text import TfidfVectorizer

from experiments.data import load_corpus, load_graph, load_shape, load_table


class Case(NamedTuple):
    """Rows or a graph, the true labels if any, and the number of clusters."""

    X: Any
    y: Any
    n_clusters: int
    is_graph: bool = False


def _labelled(X: Any, y: Any, is_graph: bool = False) -> Case:
    return Case(X, y, len(np.unique(y)), is_graph)


def blobs(n_rows: int) -> Case:
    return _labelled(*make_blobs(n_rows, 3, centers=10, random_state=0))


def curved(n_rows: int, n_columns: int = 50) -> Case:
    """Ten five-dimensional clusters, bent through many columns."""
    rng = np.random.default_rng(0)
    centers, bend = rng.normal(scale=3, size=(10, 5)), rng.normal(scale=0.15, size=(5, n_columns))
    y = rng.integers(10, size=n_rows)
    X = (centers[y] + rng.normal(size=(n_rows, 5))).astype(np.float32) @ bend.astype(np.float32)
    return _labelled(np.sin(X, out=X), y)


def planted(n_nodes: int) -> Case:
    """Ten equal groups; a node has about 16 edges, a fifth of them to anywhere."""
    rng = np.random.default_rng(0)
    starts = rng.integers(n_nodes, size=8 * n_nodes, dtype=np.int32)
    ends = rng.integers(n_nodes, size=len(starts), dtype=np.int32)
    ends = np.where(rng.random(len(starts)) < 0.8, ends - ends % 10 + starts % 10, ends)
    kept = starts != ends
    edges = sp.csr_array((np.ones(kept.sum()), (starts[kept], ends[kept])), shape=(n_nodes, n_nodes))
    return _labelled(edges + edges.T, np.arange(n_nodes) % 10, is_graph=True)


def _tfidf(data: Path | None) -> Case:
    texts, labels = load_corpus("reuters_r8", data)
    return _labelled(TfidfVectorizer(sublinear_tf=True, min_df=2).fit_transform(texts), labels)


CASES: dict[str, Callable[[Path | None], Case]] = {
    "1,000 rows": lambda _: _labelled(*make_blobs(1000, 10, centers=5, cluster_std=3, random_state=0)),
    "pendigits": lambda data: _labelled(*load_table("pendigits", data)),
    "letter": lambda data: _labelled(*load_table("letter", data)),
    "tf-idf": _tfidf,
    "mesh": lambda data: Case(load_graph("4elt", data)[0], None, 8, is_graph=True),
    "MNIST": lambda data: _labelled(*load_table("mnist", data)),
    "Fashion-MNIST": lambda data: _labelled(*load_table("fashion_mnist", data)),
    "birch1": lambda data: _labelled(*load_shape("sipu_birch1", data)),
    "500,000 blobs": lambda _: blobs(500_000),
    "planted graph": lambda _: planted(1_000_000),
}
