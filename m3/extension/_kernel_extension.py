"""Local coordinates that rebuild a row from its patch in kernel space: ``γ = (K + λ/w)⁻¹ k(x)``."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np
import scipy.sparse as sp

from m3._core.checks import Array, Rows, canonical_csr
from m3._core.threads import run_each
from m3.extension._cholesky import solve
from m3.extension._kernels import gaps, similarities
from m3.extension._patches import Patches
from m3.extension._reach import Reach
from m3.extension._ridge import ridge_factor
from m3.extension._view import View

Result = TypeVar("Result")

# New rows are mapped this many at a time, which bounds the memory.
_BATCH_ROWS = 2**16
# Their kernel values are computed for this many at a time, which stay in the cache.
_BLOCK_ROWS = 192


class Setting(NamedTuple):
    """One kernel of the blend. `width` is in median gaps between rows; the shares sum to 1."""

    scaling: str
    weighting: str
    kernel: str
    width: float
    ridge: float
    share: float


@dataclass
class Part:
    """A setting, with the training rows' `features` in its view and their median gap, the `unit`."""

    setting: Setting
    view: View
    features: Rows
    unit: float

    def similarities(self, features: Rows, rows: Array) -> Array:
        """The kernel between new features and some training rows."""
        table = gaps(features, self.features[rows], self.setting.kernel)
        return similarities(table, self.setting.width * self.unit, out=table)

    def factor(self, rows: Array, weights: Array) -> Array:
        features = self.features[rows]
        table = gaps(features, features, self.setting.kernel)
        return ridge_factor(table, self.setting.width * self.unit, self.setting.ridge, weights[rows])


@dataclass
class KernelExtension:
    """A blend of kernels over shared patches, which the first part's features route rows to.

    `coefficients` holds, for each part, ``share · (K + λ/w)⁻¹ targets`` of one patch after another.
    """

    parts: list[Part]
    patches: Patches
    weights: Array
    reach: Reach
    is_sparse: bool
    coefficients: Array

    def images(self, rows: Rows) -> Array:
        """``γ @ targets`` for each row."""

        def images_in_patch(patch: int, features: list[Rows]) -> Array:
            members, solved = self.patches.rows(patch), self.coefficients[:, self.patches.span(patch)]
            # The terms nearly cancel, so in float32 their sum would depend on the size of the batch.
            return sum(
                part.similarities(own, members).astype(np.float64) @ coefficients.astype(np.float64)
                for part, own, coefficients in zip(self.parts, features, solved, strict=True)
            )

        images = np.empty((rows.shape[0], self.coefficients.shape[2]))
        for start in range(0, len(images), _BATCH_ROWS):
            batch = rows[start : start + _BATCH_ROWS]
            for numbers, found in self._by_patch(batch, images_in_patch, _BLOCK_ROWS):
                images[start + numbers] = found
        return images * self.familiarity(rows)[:, None]

    def coordinates(self, rows: Rows) -> sp.csr_array:
        """γ itself: new rows × training rows. Each patch that is met is factorised anew."""

        def coordinates_in_patch(patch: int, features: list[Rows]) -> sp.csr_array:
            members = self.patches.rows(patch)
            local = sum(
                part.setting.share
                * solve(part.factor(members, self.weights), part.similarities(own, members).T)
                for part, own in zip(self.parts, features, strict=True)
            )
            found = sp.csr_array(local.T)
            return sp.csr_array(
                (found.data, members[found.indices], found.indptr), (found.shape[0], len(self.weights))
            )

        numbers, blocks = zip(*self._by_patch(rows, coordinates_in_patch, rows.shape[0]), strict=True)
        in_order = sp.vstack(blocks, format="csr")[np.argsort(np.concatenate(numbers))]
        return canonical_csr(sp.diags_array(self.familiarity(rows)) @ in_order)

    def familiarity(self, rows: Rows) -> Array:
        """1 for rows among the training rows, falling to 0 far from them."""
        return self.reach.familiarity(rows)

    def _by_patch(
        self, rows: Rows, work: Callable[[int, list[Rows]], Result], block_rows: int
    ) -> list[tuple[Array, Result]]:
        """Row numbers, and `work` on their patch and features, for blocks of rows that share a patch."""
        if sp.issparse(rows) != self.is_sparse:
            rows = canonical_csr(rows) if self.is_sparse else rows.toarray()
        features = [part.view.features(rows) for part in self.parts]
        cells = self.patches.route(features[0])
        order = np.argsort(cells, kind="stable")
        groups = np.split(order, np.flatnonzero(np.diff(cells[order])) + 1)
        blocks = [group[at : at + block_rows] for group in groups for at in range(0, len(group), block_rows)]
        return run_each(
            lambda block: (block, work(cells[block[0]], [own[block] for own in features])), blocks
        )
