"""Figures, drawn with matplotlib. Each function takes an optional `ax` and returns it."""

from m3.plot.graphs import affinity_matrix, graph, spectrum
from m3.plot.spaces import decision_regions, mapped_space, scatter
from m3.plot.summaries import confusion, dendrogram, profiles, topic_terms

__all__ = [
    "affinity_matrix",
    "confusion",
    "decision_regions",
    "dendrogram",
    "graph",
    "mapped_space",
    "profiles",
    "scatter",
    "spectrum",
    "topic_terms",
]
