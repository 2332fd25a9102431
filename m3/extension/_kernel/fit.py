"""Fitting a `KernelExtension`: tune it on class indicators, then solve it for any targets."""

from collections import Counter

import numpy as np
import scipy.sparse as sp

from m3._core.checks import Array, Rows
from m3._core.progress import stage
from m3._core.threads import run_each
from m3.extension._kernel.model import KernelExtension, Part, Setting
from m3.extension._kernel.patches import SINGLE_PATCH_ROWS, cover, single_patch
from m3.extension._kernel.recipes import Choices
from m3.extension._kernel.ridge import solve_ridge
from m3.extension._kernel.tuning import Candidate, Study, tune
from m3.extension._reach import Reach
from m3.extension._task import Task
from m3.graph import Neighbors

# Sparse rows are made dense, which allows every recipe, up to this many columns and values.
_DENSE_COLUMNS, _DENSE_VALUES = 1024, 2**27
# The size of the blend, up to so many rows. Each part costs a factorisation of all its patches.
_PICKS = {1000: 6, 25_000: 3, 250_000: 2, np.inf: 1}
# A patch's border costs a small class much of its few rows, so with many classes one patch is kept longer.
_SINGLE_PATCH_ROWS_OF_MANY_CLASSES = 8000


class KernelFit:
    """Tuned parts, with what it takes to leave rows out of them honestly."""

    def __init__(self, rows: Rows, task: Task, choices: Choices, rng: np.random.Generator) -> None:
        n_rows, n_columns = rows.shape
        if sp.issparse(rows):
            is_small = n_columns <= _DENSE_COLUMNS and n_rows * n_columns <= _DENSE_VALUES
            rows = rows.toarray() if is_small else rows.astype(np.float64)
        n_picks = next(count for most_rows, count in _PICKS.items() if n_rows <= most_rows)
        with stage("tuning"):
            self.study = Study.draw(rows, task, choices, rng)
            self.picks = Counter(tune(self.study, n_picks, rng))
        with stage("patches"):
            self.parts = [part for one, _ in self.picks.most_common() for part in self._parts(one, rng)]

    def settings(self) -> list[Setting]:
        return [self._setting(one) for one, _ in self.picks.most_common()]

    def column_weights(self) -> Array:
        rows = self.study.rows[self.study.sample]
        return np.sum([self._share(one) * one.view.column_shares(rows) for one in self.picks], axis=0)

    def neighbors(self, count: int) -> Neighbors | None:
        """Near rows from the patches, if there are several: far cheaper than a search of all rows."""
        leader = self.parts[0]
        return leader.patches.neighbors(leader.features, count) if len(leader.patches) > 1 else None

    def solve(self, targets: Array) -> tuple[KernelExtension, Array]:
        """The extension of centred `targets`, and each row's leave-one-out image."""
        rows, weights = self.study.rows, self.study.task.weights
        coefficients = [
            np.empty((len(part.patches.members), targets.shape[1]), np.float32) for part in self.parts
        ]
        images = np.full((len(self.parts), *targets.shape), np.nan, np.float32)

        def solve_patch(job: tuple[int, int]) -> None:
            at, patch = job
            patches = self.parts[at].patches
            own = patches.own_rows(patch)
            found = solve_ridge(self.parts[at].factor(patch, weights), targets[patches.rows(patch)], len(own))
            coefficients[at][patches.span(patch)], images[at, own] = found

        run_each(
            solve_patch,
            [(at, patch) for at, part in enumerate(self.parts) for patch in range(len(part.patches))],
        )
        blend = np.zeros(targets.shape)
        for part, solved, left_out in zip(self.parts, coefficients, images, strict=True):
            outside = np.flatnonzero(np.isnan(left_out[:, 0]))
            if len(outside):  # rows that their own patch had no room for are as good as new
                left_out[outside] = part.images(rows[outside], solved)
            blend += part.setting.share * left_out
        blend[self.study.sample] -= sum(
            run_each(lambda one: self._share(one) * one.flattery(targets), self.picks)
        )
        return KernelExtension(self.parts, coefficients, weights, Reach.of(rows), sp.issparse(rows)), blend

    def _parts(self, candidate: Candidate, rng: np.random.Generator) -> list[Part]:
        view, features = candidate.view, candidate.features
        most_rows = _SINGLE_PATCH_ROWS_OF_MANY_CLASSES if self.study.has_many_classes else SINGLE_PATCH_ROWS
        if features.shape[0] <= most_rows:
            return [Part.of(self._setting(candidate), view, features, single_patch(features.shape[0]))]
        # A repeated pick gets patches of its own, whose borders fall elsewhere.
        copies = self.picks[candidate]
        setting = self._setting(candidate, copies)
        return [Part.of(setting, view, features, cover(features, rng)) for _ in range(copies)]

    def _share(self, candidate: Candidate) -> float:
        return self.picks[candidate] / self.picks.total()

    def _setting(self, candidate: Candidate, copies: int = 1) -> Setting:
        smoothing = candidate.probed_smoothing or candidate.sample_smoothing
        return Setting(*candidate.recipe, *smoothing, self._share(candidate) / copies)
