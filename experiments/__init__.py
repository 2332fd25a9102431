"""Benchmarks and studies. Run each as ``python -m experiments.NAME``."""
