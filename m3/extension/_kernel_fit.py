"""Fitting a `KernelExtension`: tune it on class indicators, then solve it for any targets."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from m3._core.checks import Array, Rows
from m3._core.progress import stage
from m3._core.threads import run_each
from m3.extension._kernel_extension import KernelExtension, Part, Setting
from m3.extension._kernels import KERNELS, gaps, typical_gap
from m3.extension._patches import SINGLE_PATCH_ROWS, cover
from m3.extension._reach import Reach
from m3.extension._ridge import solve_ridge
from m3.extension._sampling import class_sample
from m3.extension._search import Smoothing, Task, Trial, left_out, search_smoothing
from m3.extension._tuning import (
    SAMPLE_ROWS,
    Candidate,
    Choices,
    blend_shares,
    make_trial,
    narrow_start,
    try_recipes,
)
from m3.extension._weighting import WEIGHTINGS
from m3.graph import Neighbors

# Scalings and principal axes are read off this many rows.
_SCALING_ROWS = 4096
# Sparse rows are made dense, which allows every recipe, up to this many columns and values.
_DENSE_COLUMNS, _DENSE_VALUES = 1024, 2**27
# Rows lie closer than in a sample, so the smoothing is tuned again on a few balls of near rows.
_PROBES, _PROBE_ROWS = 3, 600


def _n_picks(n_rows: int) -> int:
    """The size of the blend. Each new part costs a factorisation of every patch."""
    return 6 if n_rows <= SAMPLE_ROWS else 3 if n_rows <= 4 * SINGLE_PATCH_ROWS else 1


class KernelFit:
    """Tuned parts and their patches, with what is needed to leave rows out honestly."""

    def __init__(self, rows: Rows, task: Task, choices: Choices, rng: np.random.Generator) -> None:
        n_rows, n_columns = rows.shape
        if sp.issparse(rows):
            is_small = n_columns <= _DENSE_COLUMNS and n_rows * n_columns <= _DENSE_VALUES
            rows = rows.toarray() if is_small else rows.astype(np.float64)
        self.rows, self.task, self.choices = rows, task, choices
        self.sample = class_sample(task.memberships.argmax(axis=1), SAMPLE_ROWS, rng)
        is_few = n_rows <= _SCALING_ROWS or sp.issparse(rows)
        others = None if is_few else rng.choice(n_rows, _SCALING_ROWS, replace=False)
        self.scaling_rows = rows if others is None else rows[np.union1d(self.sample, others)]
        with stage("Trying kernels"):
            tried = try_recipes(rows, self.scaling_rows, self.sample, task, choices)
            shares = blend_shares([one.guesses for one in tried], self.sample, task, _n_picks(n_rows))
        kept = np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)]
        self.candidates = [tried[at] for at in kept]
        with stage("Finding neighbourhoods"):
            self.parts = [self._part(tried[at], float(shares[at])) for at in kept]
            self.patches = cover(self.parts[0].features, rng)
            if n_rows > SAMPLE_ROWS:
                probes = self._probes(rng)
                self.parts = run_each(lambda part: self._refined(part, probes), self.parts)

    @property
    def settings(self) -> list[Setting]:
        return [part.setting for part in self.parts]

    def column_weights(self) -> Array:
        rows = self.rows[self.sample]
        return np.sum([part.setting.share * part.view.column_shares(rows) for part in self.parts], axis=0)

    def neighbors(self, count: int) -> Neighbors | None:
        """Near rows from the patches, if there are several: far cheaper than a search of all rows."""
        return self.patches.neighbors(self.parts[0].features, count) if len(self.patches) > 1 else None

    def solve(self, targets: Array) -> tuple[KernelExtension, Array]:
        """The extension of centred `targets`, and each row's leave-one-out image."""
        patches, weights = self.patches, self.task.weights
        coefficients = np.empty((len(self.parts), len(patches.members), targets.shape[1]), np.float32)

        def solve_patch(job: tuple[int, int]) -> Array:
            part, rows = self.parts[job[0]], patches.rows(job[1])
            found = solve_ridge(part.factor(rows, weights), targets[rows], int(patches.n_own[job[1]]))
            coefficients[job[0], patches.span(job[1])] = part.setting.share * found.coefficients
            return part.setting.share * found.left_out

        jobs = list(np.ndindex(len(self.parts), len(patches)))
        images, outside = np.zeros(targets.shape), np.ones(len(targets), bool)
        for (_, patch), found in zip(jobs, run_each(solve_patch, jobs), strict=True):
            images[patches.own_rows(patch)] += found
            outside[patches.own_rows(patch)] = False
        reach = Reach.of(self.rows)
        extension = KernelExtension(self.parts, patches, weights, reach, sp.issparse(self.rows), coefficients)
        if outside.any():
            images[outside] = extension.images(self.rows[outside])
        for flattery in run_each(lambda at: self._flattery(at, targets), range(len(self.parts))):
            images[self.sample] -= flattery
        return extension, images

    def _part(self, candidate: Candidate, share: float) -> Part:
        recipe = candidate.recipe
        view = candidate.view(self.rows[self.sample], self.task.memberships[self.sample] - self.task.mean)
        if self.rows.shape[0] > SINGLE_PATCH_ROWS and not KERNELS[recipe.kernel].manhattan:
            view = view.compressed(self.scaling_rows)
        features = view.features(self.rows)
        some = features[self.sample]
        unit = typical_gap(gaps(some, some, recipe.kernel))
        return Part(Setting(*recipe, *candidate.smoothing, share), view, features, unit)

    def _probes(self, rng: np.random.Generator) -> list[Array]:
        """Balls of rows, farthest first, around rows of the sample that are hard to classify."""
        leader, task = self.parts[0], self.task
        misses = self.candidates[0].guesses + task.mean - task.memberships[self.sample]
        hardness = np.square(misses).sum(axis=1) + 1e-9
        probes = []
        for row in rng.choice(self.sample, _PROBES, replace=False, p=hardness / hardness.sum()):
            middle = leader.features[[row]]
            rows = self.patches.rows(self.patches.route(middle)[0])
            distances = gaps(middle, leader.features[rows], leader.setting.kernel)[0]
            probes.append(rows[np.argsort(distances)[:_PROBE_ROWS][::-1]])
        return probes

    def _refined(self, part: Part, probes: list[Array]) -> Part:
        setting, trials = part.setting, []
        for rows in probes:
            features = part.features[rows]
            trials.append(
                Trial(rows, gaps(features, features, setting.kernel) / part.unit, (len(rows) + 1) // 2)
            )
        starts = [Smoothing(setting.width, setting.ridge), *narrow_start(trials[0], setting.kernel)]
        found, _ = search_smoothing(trials, self.task, starts, self.choices.width, self.choices.ridge)
        return replace(part, setting=setting._replace(**found._asdict()))

    def _flattery(self, at: int, targets: Array) -> Array | float:
        """What the sample's images gain, in one part, from a weighting that has seen their labels."""
        part, candidate = self.parts[at], self.candidates[at]
        if not WEIGHTINGS[part.setting.weighting].reads_labels:
            return 0.0
        seen = make_trial(self.sample, part.features[self.sample], part.setting.kernel, len(self.sample))
        flattered, honest = (
            left_out(trials, candidate.smoothing, targets, np.zeros(1), self.task.weights)
            for trials in ([seen], candidate.trials)
        )
        return part.setting.share * (flattered - honest)
