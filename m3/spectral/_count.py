"""How many clusters a graph has."""

from typing import NamedTuple


class Candidate(NamedTuple):
    n_clusters: int
    score: float


def rank_counts(nodes, spectrum, least_size, rng):
    import numpy as np

    v = spectrum.values
    ks = range(2, len(v))
    return sorted(
        [Candidate(1, 0.0)] + [Candidate(k, float((v[k] - v[k - 1]) / (v[k] + 0.01))) for k in ks],
        key=lambda c: -c.score,
    )
