"""Self-tuning: try a few recipes on a sample of the rows, and pick those that blend best."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from m3._core.checks import Array, Rows
from m3._core.threads import run_each
from m3.extension._kernel.gaps import KERNELS, gaps, relative_gaps
from m3.extension._kernel.patches import SINGLE_PATCH_ROWS
from m3.extension._kernel.recipes import Choices, Recipe
from m3.extension._kernel.scaling import SCALINGS, Scaling
from m3.extension._kernel.smoothing import Smoothing, Trial, left_out, search_smoothing
from m3.extension._kernel.view import View
from m3.extension._kernel.weighting import WEIGHTINGS, project
from m3.extension._task import Task, class_sample

# Recipes are compared on at most this many rows.
_SAMPLE_ROWS = 800
# A sample spread over more classes has too few rows of each to show what they have in common.
_SAMPLE_CLASSES = 64
# Scalings and principal axes are read off this many.
_SCALING_ROWS = 4096
# A weighting that has seen a row's label flatters that row, so it is tried in folds.
_FOLDS = 3
_STARTS = {"rbf": Smoothing(1, 0.1), "exponential": Smoothing(2, 0.1), "laplacian": Smoothing(1, 0.1)}
# All the rows lie closer together than a sample's, so the best recipes are tried again on *probes*:
# balls of near rows, whose innermost rows are scored.
_PROBE_ROWS, _SCORED_PROBE_ROWS = 1200, 450
_ROWS_A_PROBE, _PROBE_RANGE = 12_000, (2, 5)
# With fewer rows, probes changed nothing, unless the sample had left classes out.
_LEAST_PROBED_ROWS, _LEAST_PROBED_ROWS_OF_MANY_CLASSES = 8 * _SAMPLE_ROWS, 2 * _SAMPLE_ROWS
# The best recipe of each weighting is probed if its loss is within this factor of the lowest.
_CONTENDING = 1.2


@dataclass
class Study:
    """The rows and their task, the user's choices, and the samples that tuning looks at."""

    rows: Rows
    task: Task
    choices: Choices
    sample: Array
    scaling_rows: Rows

    @classmethod
    def draw(cls, rows: Rows, task: Task, choices: Choices, rng: np.random.Generator) -> "Study":
        sample = _tuning_sample(task.memberships.argmax(axis=1), rng)
        if rows.shape[0] <= _SCALING_ROWS or sp.issparse(rows):
            return cls(rows, task, choices, sample, rows)
        others = rng.choice(len(rows), _SCALING_ROWS, replace=False)
        return cls(rows, task, choices, sample, rows[np.union1d(sample, others)])

    @property
    def has_many_classes(self) -> bool:
        return len(self.task.mean) > _SAMPLE_CLASSES

    @property
    def targets(self) -> Array:
        return self.task.memberships[self.sample] - self.task.mean

    def search(self, trials: list[Trial], usual: Smoothing) -> tuple[Smoothing, Array]:
        return search_smoothing(trials, self.task, usual, self.choices.width, self.choices.ridge)


@dataclass(eq=False)
class Candidate:
    """A recipe, its `trials` on the sample, the best smoothing there, and the left-out `guesses`."""

    study: Study
    recipe: Recipe
    scaling: Scaling
    trials: list[Trial]
    sample_smoothing: Smoothing
    guesses: Array
    probed_smoothing: Smoothing | None = None

    @cached_property
    def view(self) -> View:
        """The recipe's view, learnt from the whole sample."""
        study = self.study
        scaled = self.scaling.apply(study.rows[study.sample])
        view = View(self.scaling, WEIGHTINGS[self.recipe.weighting].learn(scaled, study.targets))
        is_costly = study.rows.shape[0] > SINGLE_PATCH_ROWS and not KERNELS[self.recipe.kernel].manhattan
        return view.compressed(study.scaling_rows) if is_costly else view

    @cached_property
    def features(self) -> Rows:
        return self.view.features(self.study.rows)

    def probe(self, probes: list[Array]) -> None:
        """Tune again, on the sample and the probes together: a few balls alone can mislead."""
        trials = [Trial(rows, self._gaps(rows), _SCORED_PROBE_ROWS) for rows in probes]
        self.probed_smoothing, self.guesses = self.study.search(self.trials + trials, self.sample_smoothing)

    def flattery(self, targets: Array) -> Array | float:
        """What the sample's left-out images gain from a weighting that has seen their labels."""
        if not WEIGHTINGS[self.recipe.weighting].reads_labels:
            return 0.0
        seen = Trial(self.study.sample, self._gaps(self.study.sample), len(self.study.sample))
        flattered, honest = (
            left_out(trials, self.sample_smoothing, targets, np.zeros(1), self.study.task.weights)
            for trials in ([seen], self.trials)
        )
        return flattered - honest

    def _gaps(self, numbers: Array) -> Array:
        return relative_gaps(self.view.features(self.study.rows[numbers]), self.recipe.kernel)


def tune(study: Study, n_picks: int, rng: np.random.Generator) -> list[Candidate]:
    """The candidates whose plain mean is the blend; one may be picked several times."""
    candidates, scored = _try_recipes(study), study.sample
    least_rows = _LEAST_PROBED_ROWS_OF_MANY_CLASSES if study.has_many_classes else _LEAST_PROBED_ROWS
    if study.rows.shape[0] >= least_rows:
        candidates = _shortlist(candidates, study, n_picks)
        probes = _probes(candidates[0], rng)
        run_each(lambda candidate: candidate.probe(probes), candidates)
        scored = np.concatenate([scored, *(rows[-_SCORED_PROBE_ROWS:] for rows in probes)])
    return _blend(candidates, scored, study.task, n_picks)


def _tuning_sample(classes: Array, rng: np.random.Generator) -> Array:
    """Row numbers. Of very many classes only the largest take part, but enough to fill the sample."""
    sizes, rows = np.bincount(classes), np.arange(len(classes))
    if len(sizes) > _SAMPLE_CLASSES:
        largest = np.lexsort([rng.random(len(sizes)), -sizes])
        count = max(_SAMPLE_CLASSES, np.cumsum(sizes[largest]).searchsorted(_SAMPLE_ROWS) + 1)
        rows = rows[np.isin(classes, largest[:count])]
    return rows[class_sample(classes[rows], _SAMPLE_ROWS, rng)]


def _try_recipes(study: Study) -> list[Candidate]:
    recipes = study.choices.recipes(study.rows)
    if not study.task.stakes.any():  # with one row a class nothing can be scored, so the plainest is safest
        recipes = [min(recipes, key=lambda recipe: WEIGHTINGS[recipe.weighting].reads_labels)]
    names = sorted({recipe.scaling for recipe in recipes})
    scalings = dict(zip(names, run_each(lambda name: SCALINGS[name](study.scaling_rows), names), strict=True))

    def attempt(recipe: Recipe) -> Candidate:
        scaling = scalings[recipe.scaling]
        trials = _trials(recipe, scaling.apply(study.rows[study.sample]), study)
        return Candidate(study, recipe, scaling, trials, *study.search(trials, _STARTS[recipe.kernel]))

    return run_each(attempt, recipes)


def _trials(recipe: Recipe, scaled: Rows, study: Study) -> list[Trial]:
    """Trials that between them score each row of the sample once, in order."""
    learn, reads_labels = WEIGHTINGS[recipe.weighting]
    places, targets, trials = np.arange(len(study.sample)), study.targets, []
    for fold in np.array_split(places, min(_FOLDS, len(places)) if reads_labels else 1):
        rest = np.delete(places, fold)
        order, seen = np.concatenate([rest, fold]), rest if reads_labels else places
        features = project(scaled[order], learn(scaled[seen], targets[seen]))
        trials.append(Trial(study.sample[order], relative_gaps(features, recipe.kernel), len(fold)))
    return trials


def _blend(candidates: list[Candidate], scored: Array, task: Task, n_picks: int) -> list[Candidate]:
    """Add, `n_picks` times, the candidate that most lowers the loss of the mean guess."""
    picks, total = [], np.zeros_like(candidates[0].guesses)
    for size in range(1, n_picks + 1):
        losses = [task.loss(scored, (total + one.guesses) / size) for one in candidates]
        picks.append(candidates[np.argmin(losses)])
        total += picks[-1].guesses
    return picks


def _shortlist(candidates: list[Candidate], study: Study, n_picks: int) -> list[Candidate]:
    """The sample's blend, best first, and close rivals that weigh the columns in another way."""
    losses = np.array([study.task.loss(study.sample, one.guesses) for one in candidates])
    kept = list(dict.fromkeys(_blend(candidates, study.sample, study.task, n_picks)))
    for at in np.argsort(losses):
        is_new = all(one.recipe.weighting != candidates[at].recipe.weighting for one in kept)
        if is_new and losses[at] <= _CONTENDING * losses.min():
            kept.append(candidates[at])
    return kept


def _probes(leader: Candidate, rng: np.random.Generator) -> list[Array]:
    """Balls around hard rows of the sample, farthest first. The sample's own rows are kept from scoring."""
    study, n_rows = leader.study, leader.study.rows.shape[0]
    hardness = np.square(leader.guesses - study.targets).sum(axis=1) + 1e-9
    count = np.clip(n_rows // _ROWS_A_PROBE, *_PROBE_RANGE)
    middles = rng.choice(study.sample, count, replace=False, p=hardness / hardness.sum())
    probes = []
    for distances in gaps(leader.features, leader.features[middles], leader.recipe.kernel).T:
        ball = np.argpartition(distances, _PROBE_ROWS)[:_PROBE_ROWS]
        probes.append(ball[np.lexsort([-distances[ball], ~np.isin(ball, study.sample)])])
    return probes
