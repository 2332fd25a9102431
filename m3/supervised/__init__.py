"""The supervised spectral embedding, and the classifier built on it.

A fit (`_base`) reads the `_labels`, merges copies of a row into `_examples`, gives unlabelled ones a class
(`_spreading`), and makes the `_map`: the supervised `_embedding` and its extension to new rows. That is all
for `_mapping`. `_classifier` adds a linear `_head`, by default `_logistic`.
"""

from m3.supervised._base import Explanation
from m3.supervised._classifier import M3Classifier
from m3.supervised._mapping import ManifoldMapping

__all__ = ["Explanation", "M3Classifier", "ManifoldMapping"]
