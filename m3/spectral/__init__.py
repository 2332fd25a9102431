"""Eigensolvers, the four cuts, and the spectral estimators."""

from m3.spectral._clustering import SpectralClustering
from m3.spectral._cuts import cut_value
from m3.spectral._eigenpairs import Spectrum, eigenpairs, operator_eigenpairs
from m3.spectral._embedding import SpectralEmbedding
from m3.spectral._minimize import MinimizedCut, minimize_cut

__all__ = [
    "MinimizedCut",
    "SpectralClustering",
    "SpectralEmbedding",
    "Spectrum",
    "cut_value",
    "eigenpairs",
    "minimize_cut",
    "operator_eigenpairs",
]
