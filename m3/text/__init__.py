"""Clustering of documents and words, and topic models."""

from m3.text._brown import BrownClustering

__all__ = ["BrownClustering"]
