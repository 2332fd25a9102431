"""Eigensolvers, the four cuts, and the spectral estimators."""

from m3.spectral._cuts import cut_value
from m3.spectral._eigenpairs import Spectrum, eigenpairs, operator_eigenpairs

__all__ = ["Spectrum", "cut_value", "eigenpairs", "operator_eigenpairs"]
