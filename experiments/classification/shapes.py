"""Generated problems that no straight line separates. Each takes a row count and a seed."""

import numpy as np
from sklearn.datasets import make_circles, make_moons, make_swiss_roll

from experiments.classification.protocol import Split
from m3.datasets import make_bo

TRAINING_ROWS, TEST_ROWS = 500, 2000


def spirals(n_rows, seed):
    rng = np.random.default_rng(seed)
    y, radii = rng.integers(3, size=n_rows), np.sqrt(rng.uniform(0.01, 1, n_rows))
    angles = 2 * np.pi * (1.5 * radii + y / 3)
    arms = radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    return arms + rng.normal(0, 0.03, (n_rows, 2)), y


def checkerboard(n_rows, seed):
    X = np.random.default_rng(seed).uniform(0, 4, (n_rows, 2))
    return X, X.astype(int).sum(axis=1) % 2


def swiss_roll(n_rows, seed):
    """Four bands along the roll."""
    X, position = make_swiss_roll(n_rows, noise=0.8, random_state=seed)
    return X, np.searchsorted(np.quantile(position, [0.25, 0.5, 0.75]), position)


def banana(n_rows, seed):
    X, y, *_ = make_bo(0.16, group_size=n_rows // 2, random_state=seed)
    order = np.random.default_rng(seed).permutation(len(y))
    return X[order], y[order]


SHAPES = {
    "moons": lambda n_rows, seed: make_moons(n_rows, noise=0.2, random_state=seed),
    "rings": lambda n_rows, seed: make_circles(n_rows, noise=0.12, factor=0.5, random_state=seed),
    "spirals": spirals,
    "checkerboard": checkerboard,
    "Swiss roll": swiss_roll,
    "banana": banana,
}


def shape_split(name, seed=0, wrong_share=0.0):
    """Training rows, of which `wrong_share` have another class's label, and clean test rows."""
    X, y = SHAPES[name](TRAINING_ROWS + TEST_ROWS, seed)
    rng, n_classes = np.random.default_rng([seed, 1]), y.max() + 1
    shifts = rng.integers(1, n_classes, TRAINING_ROWS) * (
        rng.permutation(TRAINING_ROWS) < wrong_share * TRAINING_ROWS
    )
    return Split(
        X[:TRAINING_ROWS], X[TRAINING_ROWS:], (y[:TRAINING_ROWS] + shifts) % n_classes, y[TRAINING_ROWS:]
    )
