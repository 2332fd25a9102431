"""Self-tuning: try a few recipes on a sample of the rows, and keep those that blend best."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from m3._core.checks import Array, Rows, check_number, choose
from m3._core.threads import run_each
from m3.extension._kernels import KERNELS, gaps, typical_gap
from m3.extension._scaling import SCALINGS, Scaling
from m3.extension._search import Smoothing, Task, Trial, search_smoothing
from m3.extension._view import MOST_FEATURES, View
from m3.extension._weighting import WEIGHTINGS, project

#: Recipes are compared on at most this many rows.
SAMPLE_ROWS = 800
# A weighting that has seen a row's label flatters that row, so it is learnt in folds.
_FOLDS = 3
_STARTS = {"rbf": Smoothing(1, 0.1), "exponential": Smoothing(2, 0.1), "laplacian": Smoothing(1, 0.1)}
# Fine structure is invisible to a wide kernel, so the search may also start at the gap to this neighbour.
_NEAR_RANK = 8


class Recipe(NamedTuple):
    scaling: str
    weighting: str
    kernel: str


_TABLE_RECIPES = [
    Recipe("standard", "directions", "rbf"),
    Recipe("standard", "whitened", "exponential"),
    Recipe("standard", "columns", "exponential"),
    Recipe("rank", "columns", "laplacian"),
    Recipe("standard", "none", "rbf"),
    Recipe("rank", "none", "laplacian"),
    Recipe("none", "none", "rbf"),
]
# For many rows of many columns, such as images. The features will be rotated, which rules out Manhattan gaps.
_WIDE_RECIPES = [
    Recipe("standard", "columns", "exponential"),
    Recipe("none", "principal", "rbf"),
    Recipe("root", "principal", "rbf"),
    Recipe("root", "none", "rbf"),
    Recipe("none", "none", "rbf"),
    Recipe("standard", "none", "rbf"),
]
_SPARSE_RECIPES = [
    Recipe("none", "none", "rbf"),
    Recipe("root", "none", "rbf"),
    Recipe("none", "none", "exponential"),
]
_SPARSE_OPTIONS = {
    "scaling": ["none", "standard", "root"],
    "weighting": ["none", "principal"],
    "kernel": ["rbf", "exponential"],
}


@dataclass
class Choices:
    """What the user has fixed. The rest is "auto" or None, and gets tuned."""

    scaling: str = "auto"
    weighting: str = "auto"
    kernel: str = "auto"
    width: float | None = None
    ridge: float | None = None

    def __post_init__(self) -> None:
        for name, table in zip(Recipe._fields, (SCALINGS, WEIGHTINGS, KERNELS), strict=True):
            choose(name, getattr(self, name), dict.fromkeys(["auto", *table]))
        for name in Smoothing._fields:
            if getattr(self, name) is not None:
                check_number(name, getattr(self, name), 1e-12, 1e12)

    def recipes(self, rows: Rows) -> list[Recipe]:
        fixed = {name: getattr(self, name) for name in Recipe._fields if getattr(self, name) != "auto"}
        if sp.issparse(rows):
            _refuse_dense_options(fixed)
            usual = _SPARSE_RECIPES
        elif rows.shape[1] <= MOST_FEATURES:
            usual = _TABLE_RECIPES
        else:
            usual = _WIDE_RECIPES if rows.shape[0] > SAMPLE_ROWS else _TABLE_RECIPES + _WIDE_RECIPES
        return list(dict.fromkeys(recipe._replace(**fixed) for recipe in usual))


def _refuse_dense_options(fixed: dict[str, str]) -> None:
    for name, value in fixed.items():
        if value not in _SPARSE_OPTIONS[name]:
            raise ValueError(
                f"{name}={value!r} needs dense rows, and this sparse input is too large to make dense. "
                f"Choose one of: {', '.join(map(repr, _SPARSE_OPTIONS[name]))}."
            )


@dataclass
class Candidate:
    """A recipe after its trials. `guesses` are the sample's left-out class indicators, centred."""

    recipe: Recipe
    scaling: Scaling
    trials: list[Trial]
    smoothing: Smoothing
    guesses: Array

    def view(self, sample_rows: Rows, targets: Array) -> View:
        """The recipe's view, learnt from the whole sample."""
        learn = WEIGHTINGS[self.recipe.weighting].learn
        return View(self.scaling, learn(self.scaling.apply(sample_rows), targets))


def scored_order(n_rows: int) -> list[Array]:
    """The folds of a shuffled sample, as consecutive positions."""
    return np.array_split(np.arange(n_rows), min(_FOLDS, n_rows))


def make_trial(rows: Array, features: Rows, kernel: str, n_scored: int) -> Trial:
    table = gaps(features, features, kernel)
    table /= typical_gap(table)
    return Trial(rows, table, n_scored)


def narrow_start(trial: Trial, kernel: str) -> list[Smoothing]:
    """A start at the scale of near neighbours, if that is far below the usual start."""
    some = trial.gaps[-32:]
    rank = min(_NEAR_RANK, some.shape[1] - 1)
    width = 2 * float(np.median(np.partition(some, rank)[:, rank]))
    return [Smoothing(width, _STARTS[kernel].ridge)] if 0 < width < _STARTS[kernel].width / 4 else []


def _trials(recipe: Recipe, scaled: Rows, sample: Array, targets: Array) -> list[Trial]:
    """Trials that between them score the sample's rows once each, in order."""
    learn, reads_labels = WEIGHTINGS[recipe.weighting]
    if not reads_labels:
        return [make_trial(sample, project(scaled, learn(scaled, targets)), recipe.kernel, len(sample))]
    trials = []
    for fold in scored_order(len(sample)):
        rest = np.delete(np.arange(len(sample)), fold)
        order = np.concatenate([rest, fold])
        features = project(scaled[order], learn(scaled[rest], targets[rest]))
        trials.append(make_trial(sample[order], features, recipe.kernel, len(fold)))
    return trials


def try_recipes(
    rows: Rows, scaling_rows: Rows, sample: Array, task: Task, choices: Choices
) -> list[Candidate]:
    """Each recipe with its best smoothing on the sample."""
    recipes = choices.recipes(rows)
    names = sorted({recipe.scaling for recipe in recipes})
    scalings = dict(zip(names, run_each(lambda name: SCALINGS[name](scaling_rows), names), strict=True))
    scaled = {name: scaling.apply(rows[sample]) for name, scaling in scalings.items()}
    targets = task.memberships[sample] - task.mean

    def attempt(recipe: Recipe) -> Candidate:
        trials = _trials(recipe, scaled[recipe.scaling], sample, targets)
        starts = [_STARTS[recipe.kernel], *narrow_start(trials[0], recipe.kernel)]
        found = search_smoothing(trials, task, starts, choices.width, choices.ridge)
        return Candidate(recipe, scalings[recipe.scaling], trials, *found)

    return run_each(attempt, recipes)


def blend_shares(guesses: list[Array], rows: Array, task: Task, n_picks: int) -> Array:
    """Shares of 1, from `n_picks` times adding the guesses that lower the loss of the mean most."""
    counts, total = np.zeros(len(guesses)), np.zeros_like(guesses[0])
    for size in range(1, n_picks + 1):
        best = int(np.argmin([task.loss(rows, (total + more) / size) for more in guesses]))
        counts[best] += 1
        total = total + guesses[best]
    return counts / n_picks
