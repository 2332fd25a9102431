"""The three simulated structures of the starting-conditions study.

R. Podgornik, M. Zafred and A. Pajtler, *A Study of k-means Method where Starting Conditions are
Changed*, Metodološki zvezki 1(1), 2004. Each generator takes the `variance` of every column (the
study uses 0.04, 0.10, 0.16 and 0.25), the rows in a group, and a seed. Rows come in group order,
and each group is shifted so that its sample mean is exactly its centroid.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq

from m3._core.checks import Array, check_count, check_number
from m3._core.seeds import Seed, as_generator

__all__ = ["Simulation", "make_bo", "make_ccc", "make_ooo"]

_CENTROIDS = np.array([[3, 2.5, 3], [2, 2, 2.5], [2.5, 3, 3.5]])
_CORRELATION = 0.8
_CORRELATION_SIGNS = (1, 1, 1), (-1, 1, -1), (1, -1, -1)  # of xy, xz and yz, for each ellipsoid
_BANANA_RADIUS, _BANANA_SPHERES = 1.4, 9


class Simulation(NamedTuple):
    """Rows, their true groups, and the groups' centroids."""

    X: Array
    y: Array
    centroids: Array


def _noise(n_groups: int, variance: float, group_size: int, random_state: Seed) -> Array:
    shape = n_groups, check_count("group_size", group_size), 3
    return as_generator(random_state).normal(size=shape) * np.sqrt(check_number("variance", variance))


def _place(groups: Array) -> Simulation:
    centroids = _CENTROIDS[: len(groups)].copy()
    placed = groups - groups.mean(axis=1, keepdims=True) + centroids[:, None]
    return Simulation(placed.reshape(-1, 3), np.repeat(np.arange(len(groups)), groups.shape[1]), centroids)


def _banana_spine() -> Array:
    """Evenly spaced points on an arc round the first centroid, whose mean is the second.

    The paper gives neither the arc's plane nor its length. The mean fixes the length, and with
    spherical noise every plane through both centroids gives the same distances.
    """
    axis = _CENTROIDS[1] - _CENTROIDS[0]
    gap = np.linalg.norm(axis)
    sideways = np.cross(axis, [0, 0, 1])
    steps = np.linspace(-1, 1, _BANANA_SPHERES)
    angles = steps * brentq(lambda half: _BANANA_RADIUS * np.cos(steps * half).mean() - gap, 0, np.pi / 2)
    arc = np.outer(np.cos(angles), axis / gap) + np.outer(np.sin(angles), sideways / np.linalg.norm(sideways))
    return _CENTROIDS[0] + _BANANA_RADIUS * arc


def make_ooo(variance: float = 0.04, *, group_size: int = 500, random_state: Seed = None) -> Simulation:
    """OOO: three spheres.

    Examples
    --------
    >>> X, y, centroids = make_ooo(0.1, random_state=0)
    >>> X.shape, X[y == 0].mean(axis=0).round(9).tolist()
    ((1500, 3), [3.0, 2.5, 3.0])
    """
    return _place(_noise(3, variance, group_size, random_state))


def make_ccc(variance: float = 0.04, *, group_size: int = 500, random_state: Seed = None) -> Simulation:
    """CCC: three ellipsoids that point different ways, with correlations of ±0.8.

    Examples
    --------
    >>> make_ccc(0.16, group_size=10).X.shape
    (30, 3)
    """
    groups = _noise(3, variance, group_size, random_state)
    for group, signs in zip(groups, _CORRELATION_SIGNS, strict=True):
        xy, xz, yz = _CORRELATION * np.array(signs)
        group[:] = group @ np.linalg.cholesky([[1, xy, xz], [xy, 1, yz], [xz, yz, 1]]).T
    return _place(groups)


def make_bo(variance: float = 0.04, *, group_size: int = 500, random_state: Seed = None) -> Simulation:
    """BO: a sphere (group 0), and a banana of nine spheres that curves round it (group 1).

    Examples
    --------
    >>> make_bo().centroids.tolist()
    [[3.0, 2.5, 3.0], [2.0, 2.0, 2.5]]
    """
    groups = _noise(2, variance, group_size, random_state)
    groups[1] += _banana_spine()[np.arange(group_size) * _BANANA_SPHERES // group_size]
    return _place(groups)
