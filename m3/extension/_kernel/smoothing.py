"""The search for a kernel's width and ridge, by the loss of left-out class indicators."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from m3._core.checks import Array
from m3.extension._kernel.gaps import similarities
from m3.extension._kernel.ridge import ridge_factor, solve_ridge
from m3.extension._task import Task

# One step doubles the width, or multiplies the ridge by this. Finer steps only fit noise.
_RIDGE_STEP = 10.0
# A wider kernel is flatter, and needs a smaller ridge to fit as closely: hence the diagonal move.
_MOVES = [(0, -1), (0, 1), (1, -1), (-1, 0), (1, 0)]
# Float32 resolves no smaller ridge.
_LEAST_RIDGE = 0.99e-4
_WIDEST, _NARROWEST = 16.0, 1e-7
# Past this product of width and ridge, γ is so flat that a row's image, the mean of all the
# others, would give away its own class.
_FLATTEST = 4.0
_NEAR_ROWS, _NARROW_RIDGE = 9, 0.1
# A step has to cut the loss by this share.
_LEAST_GAIN = 0.01


class Smoothing(NamedTuple):
    """A kernel's width, in typical gaps, and its ridge."""

    width: float
    ridge: float


class Trial(NamedTuple):
    """Some `rows`, the `gaps` between them in typical gaps, and how many at the end are scored."""

    rows: Array
    gaps: Array
    n_scored: int


def left_out(trials: list[Trial], smoothing: Smoothing, targets: Array, mean: Array, weights: Array) -> Array:
    """The centred leave-one-out images of the trials' scored rows, in the trials' order."""
    images = []
    for rows, table, n_scored in trials:
        factor = ridge_factor(partial(similarities, table, smoothing.width), smoothing.ridge, weights[rows])
        images.append(solve_ridge(factor, targets[rows] - mean, n_scored).left_out)
    return np.vstack(images)


def search_smoothing(
    trials: list[Trial], task: Task, usual: Smoothing, width: float | None, ridge: float | None
) -> tuple[Smoothing, Array]:
    """The best smoothing downhill from the `usual` one, and its `left_out` class indicators.

    A `width` or `ridge` that is given stays as it is.
    """
    scored = np.concatenate([rows[-n_scored:] for rows, _, n_scored in trials])
    tried: dict[tuple[int, ...], tuple[float, Array]] = {}

    def attempt(smoothing: Smoothing) -> tuple[float, Array]:
        key = tuple(round(100 * np.log(value)) for value in smoothing)
        if key not in tried:
            guesses = left_out(trials, smoothing, task.memberships, task.mean, task.weights)
            tried[key] = task.loss(scored, guesses), guesses
        return tried[key]

    starts = [usual, *_narrow_start(trials[-1], usual)]
    start = min((Smoothing(width or s.width, ridge or s.ridge) for s in starts), key=lambda s: attempt(s)[0])
    moves = [move for move in _MOVES if not (width and move[0]) and not (ridge and move[1])]
    best = _descend(lambda smoothing: attempt(smoothing)[0], start, moves)
    return best, attempt(best)[1]


def _narrow_start(trial: Trial, usual: Smoothing) -> list[Smoothing]:
    """Fine structure is invisible to a wide kernel, so the search may start at the scale of near rows."""
    some = np.sort(trial.gaps[-32:])
    width = 2 * float(np.median(some[:, :_NEAR_ROWS][:, -1]))
    return [Smoothing(width, _NARROW_RIDGE)] if _NARROWEST < width < usual.width / 4 else []


def _descend(loss: Callable[[Smoothing], float], at: Smoothing, moves: list[tuple[int, int]]) -> Smoothing:
    while True:
        for wider, stiffer in moves:
            step = Smoothing(at.width * 2.0**wider, at.ridge * _RIDGE_STEP**stiffer)
            if _is_allowed(step, wider, stiffer) and loss(step) < (1 - _LEAST_GAIN) * loss(at):
                at = step
                moves.sort(key=lambda move: move != (wider, stiffer))  # what worked is tried first
                break
        else:
            return at


def _is_allowed(step: Smoothing, wider: int, stiffer: int) -> bool:
    """A value fixed by the user may lie out of bounds, so only what moved is checked."""
    width_fits = not wider or _NARROWEST <= step.width <= _WIDEST
    ridge_fits = not stiffer or _LEAST_RIDGE <= step.ridge <= _FLATTEST
    return width_fits and ridge_fits and (wider + stiffer < 0 or step.width * step.ridge <= _FLATTEST)
