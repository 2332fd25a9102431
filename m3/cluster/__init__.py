"""k-means and its family."""

from m3.cluster._kmeans import KMeansResult, kmeans
from m3.cluster._kmeans_estimator import KMeans
from m3.cluster._trees import cut_tree

__all__ = ["KMeans", "KMeansResult", "cut_tree", "kmeans"]
