"""Spectral clustering against the fastest alternatives: whole fits, single stages, and growth."""
