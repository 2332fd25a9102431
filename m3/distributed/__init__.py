"""The estimators for Dask arrays and data frames. Rows stay on the workers, and results are lazy."""

try:
    import dask.dataframe  # noqa: F401
    import distributed  # noqa: F401
except ImportError as error:
    raise ImportError(
        "Data on a cluster, or in a Parquet folder, needs Dask. Install m3 with its extra `dask`, "
        "or run: pip install 'dask[array,dataframe,distributed]'"
    ) from error

from m3.distributed._cluster import connect
from m3.distributed._estimators import M3Classifier, SpectralClustering, SpectralEmbedding
from m3.distributed._kmeans import KMeans

__all__ = ["KMeans", "M3Classifier", "SpectralClustering", "SpectralEmbedding", "connect"]
