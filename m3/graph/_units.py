"""Whether a table's columns are in different units, and what to divide them by if so."""

import numpy as np
import scipy.sparse as sp

from m3._core.checks import Array, Rows
from m3.graph._neighbors import nearest_neighbors

# Units plainly differ when the widest column spans this many times the middle one, or the square of
# this times the one a quarter of the way up.
_UNIT_RATIO = 10
# A normal column's standard deviation, in lowest deciles of the steps between its values.
_SPREAD_PER_STEP = 5.6
# This many uncorrelated columns in falling order of variance are principal components, which share a unit.
_SORTED_COLUMNS = 8
# Noise shows no correlation, skew or flatness of this many standard errors; fewer rows cannot tell.
_NOISE_ERRORS, _TESTABLE_ROWS = 4.2, 150
# A column is split if two groups explain this much of its variance; a uniform one has 0.75.
_SPLIT_VARIANCE, _SIDE_SHARE, _LEAST_SIDE = 0.9, 0.1, 10
# More columns than this, most of them equally wide, are the pixels or readings of one instrument.
_TABLE_COLUMNS = 50
# A flag that is set, or unset, in under this share of the rows tells little.
_RARE_FLAG = 0.02
# Correlations are sought among at most this many columns.
_TESTED_COLUMNS = 200
# A column of at most so many values can slice the rows. Muted, its steps are this many times shorter
# than the mean distance to so many near rows.
_FEW_LEVELS, _MUTING, _NEAR_ROWS = 20, 10, 15


def units_differ(sample: Array) -> bool:
    """Whether wide columns would drown narrow ones that may hold clusters."""
    ranges = np.ptp(sample, axis=0)
    if np.count_nonzero(ranges) < 2 or ranges.max() <= _UNIT_RATIO * ranges[ranges > 0].min():
        return False
    measured = ~_two_valued(sample)
    columns = sample[:, measured].astype(np.float64) - sample[0, measured]
    if _drown_flags(columns, sample[:, ~measured]):
        return True
    if measured.sum() < 2:
        return False
    most_are_narrow = _dwarfs(ranges[measured])
    if not most_are_narrow and measured.sum() > _TABLE_COLUMNS:
        return False
    spreads = column_spreads(columns)
    is_sorted = len(spreads) >= _SORTED_COLUMNS and (np.diff(spreads[:_SORTED_COLUMNS]) < 0).all()
    if is_sorted and _are_unrelated(columns[:, :_SORTED_COLUMNS]):
        return False
    narrow, is_split = _UNIT_RATIO * spreads <= spreads.max(), _split_in_two(columns)
    narrow_split, wide_split = is_split[narrow].any(), is_split[~narrow].any()
    if narrow_split and not wide_split and _are_unrelated(columns[:, ~narrow]):
        return True
    if not (most_are_narrow and _dwarfs(np.minimum(_spreads_by_steps(columns), spreads))):
        return False
    # Few rows let real columns pass for noise, so then the wide ones must show clusters of their own.
    can_tell = len(sample) >= _TESTABLE_ROWS or (wide_split and not narrow_split)
    if not (can_tell and _look_normal(columns[:, narrow])):
        return True
    tested = np.argsort(narrow, kind="stable")[:_TESTED_COLUMNS]
    errors = _correlation_errors(columns[:, tested])[:, narrow[tested]]
    return bool(np.abs(errors).max(initial=0) >= _NOISE_ERRORS)


def _drown_flags(measured: Array, two_valued: Array) -> bool:
    """Whether a few wide columns with no groups of their own hide more flags, which go together."""
    is_high = two_valued > two_valued.min(axis=0)
    is_common = np.abs(is_high.mean(axis=0) - 0.5) < 0.5 - _RARE_FLAG
    if not 0 < measured.shape[1] < is_common.sum() or _split_in_two(measured).any():
        return False
    if measured.std(axis=0).max() <= _UNIT_RATIO * np.ptp(two_valued[:, is_common], axis=0).max():
        return False
    # The flags of one category exclude one another, so only positive correlations count.
    return bool(_correlation_errors(is_high[:, is_common][:, :_TESTED_COLUMNS]).max() > _NOISE_ERRORS)


def _spreads_by_steps(columns: Array) -> Array:
    """Spreads judged by the small steps between values, which well-separated clusters do not widen."""
    steps = np.abs(np.concatenate([columns - np.roll(columns, shift, axis=0) for shift in (1, 2, 3)]))
    return _SPREAD_PER_STEP * np.array([np.quantile(column[column > 0], 0.1) for column in steps.T])


def _split_in_two(columns: Array) -> Array:
    """Which columns fall into a low and a high group, neither of them tiny, with a wide gap between."""
    ordered, n_rows = np.sort(columns - columns.mean(axis=0), axis=0), len(columns)
    n_low = np.arange(1, n_rows)[:, None]
    between = np.cumsum(ordered, axis=0)[:-1] ** 2 * n_rows / (n_low * (n_rows - n_low))
    is_fair = np.minimum(n_low, n_rows - n_low) >= max(_LEAST_SIDE, _SIDE_SHARE * n_rows)
    return (between * is_fair).max(axis=0) > _SPLIT_VARIANCE * (ordered**2).sum(axis=0)


def _two_valued(sample: Array) -> Array:
    """Which columns are constant or flags, and so have no unit."""
    return ((sample == sample.min(axis=0)) | (sample == sample.max(axis=0))).all(axis=0)


def _dwarfs(sizes: Array) -> bool:
    quarter, middle = np.quantile(sizes, [0.25, 0.5], method="lower")
    return bool(sizes.max() > _UNIT_RATIO * min(middle, _UNIT_RATIO * quarter))


def _correlation_errors(columns: Array) -> Array:
    """The correlation of each pair of columns, in standard errors."""
    with np.errstate(invalid="ignore"):
        return np.sqrt(len(columns)) * np.triu(np.atleast_2d(np.corrcoef(columns.T)), 1)


def _are_unrelated(columns: Array) -> bool:
    return bool(np.abs(_correlation_errors(columns)).max() < _NOISE_ERRORS)


def _look_normal(columns: Array) -> bool:
    """Whether the columns pass for normal ones, which hold no clusters to bring out."""
    if not columns.shape[1]:
        return False
    scores = (columns - columns.mean(axis=0)) / columns.std(axis=0)
    skews, kurtoses = (scores**3).mean(axis=0), (scores**4).mean(axis=0) - 3
    # Chance makes long tails far more often than short ones, and clusters make short ones.
    departures = np.concatenate([skews / 6**0.5, np.minimum(kurtoses, 0) / 24**0.5])
    return bool(np.sqrt(len(columns)) * np.abs(departures).max() < _NOISE_ERRORS)


def column_spreads(sample: Rows) -> Array:
    """Each column's standard deviation, with a dense column's outermost 1% pulled in; 1 if it is constant."""
    if sp.issparse(sample):
        spreads = np.sqrt(np.maximum(sample.power(2).mean(axis=0) - sample.mean(axis=0) ** 2, 0))
    else:
        centered = sample.astype(np.float64) - sample[0]
        low, high = np.quantile(centered, [0.01, 0.99], axis=0)
        spreads = np.where(high > low, np.clip(centered, low, high).std(axis=0), centered.std(axis=0))
        # By its standard deviation, a flag's gap would outweigh every measured column.
        spreads = np.where(_two_valued(sample), np.ptp(centered, axis=0), spreads)
    return np.where(spreads > 0, spreads, 1)


def muting_divisors(sample: Array, n_rows: int) -> Array:
    """For scaled columns: large divisors for those of a few levels that are related to no other, else 1.

    Such a column, like a year or a region, would slice every cluster into one for each of its levels.
    """
    scaled, divisors = sample.astype(np.float64) - sample[0], np.ones(sample.shape[1])
    steps = np.diff(np.sort(scaled, axis=0), axis=0)
    n_levels = 1 + np.count_nonzero(steps, axis=0)
    is_fine = n_levels > _FEW_LEVELS
    coarse = np.flatnonzero(~is_fine & (n_levels > 1))
    if not (is_fine.any() and 0 < len(coarse) <= _TESTED_COLUMNS):
        return divisors
    indices, distances = nearest_neighbors(scaled[:, is_fine], _NEAR_ROWS)
    levels = scaled[:, coarse]
    spacing = np.median(distances.mean(axis=1)) * (len(sample) / n_rows) ** (1 / is_fine.sum())
    errors = _correlation_errors(np.hstack([levels, levels[indices].mean(axis=1)]))
    # Neighbours are mutual, so each pair counts twice.
    with_fine, pairs = errors.diagonal(len(coarse)) / np.sqrt(2), errors[: len(coarse), : len(coarse)]
    is_flag = n_levels[coarse] == 2
    # The flags of one category exclude one another, which relates them to nothing else.
    with_coarse = np.where(is_flag[:, None] & is_flag, pairs + pairs.T, np.abs(pairs + pairs.T)).max(axis=0)
    widest_steps = steps[:, coarse].max(axis=0)
    slices = (np.fmax(with_fine, with_coarse) < _NOISE_ERRORS) & (widest_steps > spacing) & (spacing > 0)
    slices &= is_flag | ~_split_in_two(levels)
    divisors[coarse[slices]] = _MUTING * widest_steps[slices] / spacing
    return divisors
