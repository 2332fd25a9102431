"""Clustering of documents and words, and topic models."""

from m3.text._brown import BrownClustering
from m3.text._clustering import TextClustering
from m3.text._grouping import METHODS
from m3.text._terms import TermCounter
from m3.text._topics import LDA, PLSA

__all__ = ["LDA", "METHODS", "PLSA", "BrownClustering", "TermCounter", "TextClustering"]
