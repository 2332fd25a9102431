"""How many communities a given graph has.

Each community puts an eigenvalue outside the bulk that a random graph has too. Modularity alone would
go on to reward the cuts that chance offers.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from m3._core.checks import Array
from m3.spectral._merging import Clusters, cut_into_pieces
from m3.spectral._moves import Nodes

_BULK_MARGIN = 1.03
# A gap in the spectrum is sharp if it is wider than this many of the next ones together.
_NEXT_GAPS = 5
# Communities keep this share of the inner weight that the eigenvalues allow; cuts of one cloud do not.
_TIGHTNESS = 0.82
# Among hubs, a gap counts if its cut has this share of the best modularity.
_FAIR_MODULARITY = 0.8


def modularity(clusters: Clusters) -> float:
    shares = clusters.volumes / clusters.volumes.sum()
    return shares @ (1 - clusters.leakages - shares)


@dataclass
class Communities:
    """`heights` are the largest eigenvalues of the normalised weights: one minus the Laplacian's."""

    nodes: Nodes
    heights: Array
    regularization: float

    @cached_property
    def edge(self) -> float:
        """How far the heights would reach in a random graph of these degrees."""
        nodes, volumes = self.nodes, self.nodes.volumes
        inverse = 1 / np.maximum(volumes + self.regularization * volumes.mean(), np.finfo(float).tiny)
        squares = sp.csr_array((nodes.values**2, nodes.columns, nodes.starts), shape=nodes.weights.shape)
        # The mean weight makes the first eigenvector, not the bulk.
        mean_part = np.mean(volumes * inverse) ** 2 / len(inverse)
        return _BULK_MARGIN * 2 * np.sqrt(max(np.mean(inverse * (squares @ inverse)) - mean_part, 0))

    @property
    def n_outside(self) -> int:
        return 1 + int(np.sum(self.heights[1:] > self.edge))

    @property
    def bulk_is_in_sight(self) -> bool:
        return self.n_outside + _NEXT_GAPS < len(self.heights)

    def count_at_gap(self, vectors: Array, best_modularity: float, rng: np.random.Generator) -> int | None:
        """The count at the widest sharp gap, if communities are what made it."""
        heights, gaps = self.heights, -np.diff(self.heights, prepend=np.nan)
        counts = range(2, min(self.n_outside + 1, len(heights) - _NEXT_GAPS))
        sharp = [k for k in counts if gaps[k] > heights[k] - heights[k + _NEXT_GAPS]]
        count = max(sharp, key=gaps.__getitem__, default=None)
        if count is None or count == self.n_outside:
            return count
        # Hubs and small blocks carry the bulk a little past its edge. One cloud has gaps far outside it.
        clusters = cut_into_pieces(self.nodes, vectors[:, :count], count, "auto", rng).describe()
        if self.regularization:
            return count if modularity(clusters) > _FAIR_MODULARITY * best_modularity else None
        return count if gaps[count] > heights[count] - self.edge and self._are_tight(clusters) else None

    def are_real(self, clusters: Clusters) -> bool:
        """Whether clusters that end at no sharp gap are communities all the same."""
        count = len(clusters.sizes)
        # A geometric graph's eigenvalues leave the bulk only gradually.
        ends_soon = self.heights[min(2 * count, len(self.heights) - 1)] < self.edge
        return count <= self.n_outside and (
            self.regularization > 0 or (ends_soon and self._are_tight(clusters))
        )

    def _are_tight(self, clusters: Clusters) -> bool:
        return np.sum(1 - clusters.leakages) - 1 > _TIGHTNESS * self.heights[1 : len(clusters.sizes)].sum()
