"""Local coordinates that rebuild a row from its patch in kernel space: ``γ = (K + λ/w)⁻¹ k(x)``."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np
import scipy.sparse as sp

from m3._core.checks import Array, Rows, canonical_csr
from m3._core.threads import run_each
from m3.extension._kernel.gaps import gaps, similarities, typical_gap, upper_similarities
from m3.extension._kernel.patches import Patches
from m3.extension._kernel.ridge import ridge_factor, solve
from m3.extension._kernel.view import View
from m3.extension._reach import Reach
from m3.graph._convert import entries_where

Result = TypeVar("Result")

# New rows are mapped this many at a time, which bounds the memory.
_BATCH_ROWS = 2**16
# Their kernel values are computed for this many at a time, which stay in the cache.
_BLOCK_ROWS = 192


class Setting(NamedTuple):
    """One kernel of the blend. `width` is in median gaps between the rows of a patch; the shares sum to 1."""

    scaling: str
    weighting: str
    kernel: str
    width: float
    ridge: float
    share: float


@dataclass
class Part:
    """A setting, the training rows' `features` in its view, their patches, and the kernel's width in each."""

    setting: Setting
    view: View
    features: Rows
    patches: Patches
    widths: Array

    @classmethod
    def of(cls, setting: Setting, view: View, features: Rows, patches: Patches) -> "Part":
        """Each patch measures the width in its own typical gap, so kernels narrow where rows are dense."""
        units = run_each(
            lambda at: typical_gap(features[patches.rows(at)], setting.kernel), range(len(patches))
        )
        return cls(setting, view, features, patches, setting.width * np.array(units))

    def factor(self, patch: int, weights: Array) -> Array:
        """The Cholesky factor of a patch's ``K + λ/w``."""
        members, setting = self.patches.rows(patch), self.setting
        matrix = partial(upper_similarities, self.features[members], setting.kernel, self.widths[patch])
        return ridge_factor(matrix, setting.ridge, weights[members])

    def images(self, rows: Rows, coefficients: Array) -> Array:
        """``k(x) @ α``, where `coefficients` holds the α of one patch after another."""

        def in_patch(patch: int, kernel_values: Array) -> Array:
            # The terms nearly cancel, so in float32 their sum would depend on the size of the batch.
            return np.matmul(kernel_values, coefficients[self.patches.span(patch)], dtype=np.float64)

        order, blocks = self._by_patch(rows, in_patch, _BLOCK_ROWS)
        return np.vstack(blocks)[order]

    def coordinates(self, rows: Rows, weights: Array) -> sp.csr_array:
        """γ itself. Each patch that is met is factorised anew."""

        def in_patch(patch: int, kernel_values: Array) -> sp.csr_array:
            table = np.ascontiguousarray(solve(self.factor(patch, weights), kernel_values.T).T, np.float64)
            local = entries_where(table != 0, table)
            columns = self.patches.rows(patch)[local.indices]
            return sp.csr_array((local.data, columns, local.indptr), (local.shape[0], len(weights)))

        order, blocks = self._by_patch(rows, in_patch, rows.shape[0])
        return sp.vstack(blocks, format="csr")[order]

    def _by_patch(
        self, rows: Rows, work: Callable[[int, Array], Result], block_rows: int
    ) -> tuple[Array, list[Result]]:
        """The order that sorts the results back, and `work` on blocks of rows that share a patch."""
        features = self.view.features(rows)
        cells = self.patches.route(features)

        def run(block: Array) -> Result:
            patch = cells[block[0]]
            table = gaps(features[block], self.features[self.patches.rows(patch)], self.setting.kernel)
            return work(patch, similarities(table, self.widths[patch]))

        order = np.argsort(cells, kind="stable")
        groups = np.split(order, np.flatnonzero(np.diff(cells[order])) + 1)
        blocks = [group[at : at + block_rows] for group in groups for at in range(0, len(group), block_rows)]
        return np.argsort(order), run_each(run, blocks)


@dataclass
class KernelExtension:
    """A blend of parts, with each one's solution α for the centred targets."""

    parts: list[Part]
    coefficients: list[Array]
    weights: Array
    reach: Reach
    is_sparse: bool

    def images(self, rows: Rows) -> Array:
        """``γ @ targets`` for each row."""
        images = np.zeros((rows.shape[0], self.coefficients[0].shape[1]))
        for start in range(0, len(images), _BATCH_ROWS):
            batch = self._stored_alike(rows[start : start + _BATCH_ROWS])
            for part, coefficients in zip(self.parts, self.coefficients, strict=True):
                images[start : start + _BATCH_ROWS] += part.setting.share * part.images(batch, coefficients)
        return images * self.familiarity(rows)[:, None]

    def coordinates(self, rows: Rows) -> sp.csr_array:
        """γ itself: new rows × training rows."""
        alike = self._stored_alike(rows)
        blend = sum(part.setting.share * part.coordinates(alike, self.weights) for part in self.parts)
        return sp.diags_array(self.familiarity(rows)) @ blend

    def familiarity(self, rows: Rows) -> Array:
        """1 for rows among the training rows, falling to 0 far from them."""
        return self.reach.familiarity(rows)

    def _stored_alike(self, rows: Rows) -> Rows:
        if sp.issparse(rows) == self.is_sparse:
            return rows
        return canonical_csr(rows) if self.is_sparse else rows.toarray()
