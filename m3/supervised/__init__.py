"""The supervised spectral embedding, and the classifier built on it."""

from m3.supervised._base import Explanation
from m3.supervised._classifier import M3Classifier
from m3.supervised._mapping import ManifoldMapping

__all__ = ["Explanation", "M3Classifier", "ManifoldMapping"]
