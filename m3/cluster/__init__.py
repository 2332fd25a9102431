"""k-means and its family, and the libraries' methods in the same form."""

from m3.cluster._bisecting import BisectingKMeans
from m3.cluster._canopy import Canopy
from m3.cluster._fuzzy import FuzzyCMeans
from m3.cluster._kmeans import KMeansResult, kmeans
from m3.cluster._kmeans_estimator import KMeans
from m3.cluster._library.agglomerative import Agglomerative
from m3.cluster._library.dbscan import DBSCAN
from m3.cluster._library.mixture import Mixture
from m3.cluster._profiles import Profile, Trait, cluster_profiles
from m3.cluster._restarts import RestartReport, restart_report
from m3.cluster._trees import cut_tree

__all__ = [
    "DBSCAN",
    "Agglomerative",
    "BisectingKMeans",
    "Canopy",
    "FuzzyCMeans",
    "KMeans",
    "KMeansResult",
    "Mixture",
    "Profile",
    "RestartReport",
    "Trait",
    "cluster_profiles",
    "cut_tree",
    "kmeans",
    "restart_report",
]
