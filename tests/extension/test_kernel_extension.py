import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist, pdist
from scipy.stats import rankdata

from m3.extension import nystrom_weights
from m3.extension._kernel.fit import KernelFit
from m3.extension._kernel.gaps import gaps, upper_similarities
from m3.extension._kernel.patches import cover
from m3.extension._kernel.recipes import Choices
from m3.extension._kernel.ridge import ridge_factor, solve_ridge
from m3.extension._kernel.scaling import SCALINGS
from m3.extension._kernel.tuning import Study
from m3.extension._kernel.weighting import WEIGHTINGS
from m3.extension._task import Task, class_sample

METRICS = {"rbf": "sqeuclidean", "exponential": "euclidean", "laplacian": "cityblock"}


def task_of(y, weights=None):
    memberships = np.eye(y.max() + 1)[y]
    weights = np.ones(len(y)) if weights is None else weights
    return Task(memberships, memberships.mean(axis=0), weights, weights)


@pytest.mark.parametrize("form", [np.array, sp.csr_array])
def test_nystrom_weights_sum_to_one_however_faint(form):
    weights = nystrom_weights(form([[1e-320, 3e-320], [0, 0], [2, 2]]))
    assert_allclose(sp.csr_array(weights).toarray(), [[0.25, 0.75], [0, 0], [0.5, 0.5]])


@pytest.mark.parametrize("kernel", METRICS)
def test_kernels_match_scipy(kernel):
    X = np.random.default_rng(0).normal(size=(150, 5)).astype(np.float32)
    expected = cdist(X, X, METRICS[kernel])
    assert_allclose(gaps(X[:7], X, kernel), expected[:7], rtol=1e-5)
    assert_allclose(np.triu(upper_similarities(X, kernel, 4)), np.triu(np.exp(-expected / 4)), atol=1e-6)
    if kernel != "laplacian":
        rows = sp.csr_array(X, dtype=float)
        assert_allclose(gaps(rows[:7], rows, kernel), expected[:7], atol=1e-5)


def test_left_out_solutions_equal_refits():
    rng = np.random.default_rng(0)
    X, targets, weights = rng.normal(size=(100, 3)), rng.normal(size=(100, 2)), rng.uniform(0.5, 2, 100)
    K = np.exp(-cdist(X, X))
    found = solve_ridge(ridge_factor(lambda: K.astype(np.float32), 0.1, weights), targets, 70)
    system = K + np.diag(0.1 / weights)
    assert_allclose(found.coefficients, np.linalg.solve(system, targets), atol=1e-4)
    for row in range(30, 100):
        rest = np.arange(100) != row
        refit = K[row, rest] @ np.linalg.solve(system[rest][:, rest], targets[rest])
        assert_allclose(found.left_out[row - 30], refit, atol=1e-4)


def test_a_ridge_too_small_for_float32_is_raised():
    x = np.linspace(0, 1, 400, dtype=np.float32)[:, None]
    factor = ridge_factor(lambda: upper_similarities(x, "rbf", 10), 1e-12, np.ones(400))
    assert_allclose(solve_ridge(factor, x - 0.5, 400).left_out, x - 0.5, atol=0.05)


def test_scalings_match_their_definitions():
    X = np.random.default_rng(0).exponential(size=(500, 3)) * [1, 1e-9, 1e200]
    unit = X / X.max(axis=0)
    assert_allclose(SCALINGS["standard"](X).apply(X), (unit - unit.mean(axis=0)) / unit.std(axis=0))
    assert_allclose(SCALINGS["rank"](unit).apply(unit), rankdata(unit, axis=0) / 250 - 1, atol=0.03)
    assert_allclose(SCALINGS["rank"](X).apply(X), SCALINGS["rank"](unit).apply(unit), atol=1e-9)
    assert_allclose(SCALINGS["range"](X).apply(X), (unit - unit.mean(axis=0)) / np.ptp(unit, axis=0))
    shifted = unit - unit.min(axis=0)
    assert_allclose(SCALINGS["root"](unit).apply(unit), np.sqrt(shifted / shifted.max()))


def test_ranks_are_interpolated_between_tied_values_and_held_outside_them():
    column = np.repeat([0.0, 1, 3], [50, 30, 20])
    new = np.linspace(-1, 4, 21)
    expected = np.interp(new, [0, 1, 3], [-0.5, 0.3, 0.8])
    assert_allclose(SCALINGS["rank"](column[:, None]).apply(new[:, None]).ravel(), expected, atol=1e-12)


@pytest.mark.parametrize("name", ["directions", "whitened"])
def test_weighting_finds_the_direction_in_which_the_class_changes(name):
    X = np.random.default_rng(0).normal(size=(400, 6))
    normal = np.array([1, -1, 1, 0, 0, 0]) / np.sqrt(3)
    task = task_of((np.abs(X @ normal) > 0.7).astype(int))
    projection = WEIGHTINGS[name].learn(X, task.memberships - task.mean)
    assert abs(np.linalg.svd(projection)[0][:, 0] @ normal) > 0.97


def test_a_sample_keeps_rare_classes():
    classes = np.repeat([0, 1, 2], [10_000, 100, 1])
    sample = class_sample(classes, 500, np.random.default_rng(0))
    assert len(set(sample)) == 500
    assert_allclose(np.bincount(classes[sample]), [454, 45, 1], atol=1)


def test_tuning_sees_several_rows_of_each_class_however_many_there_are():
    classes = np.arange(2000) % 400
    study = Study.draw(np.zeros((2000, 1)), task_of(classes), Choices(), np.random.default_rng(0))
    assert len(study.sample) == 800
    assert set(np.bincount(classes[study.sample])) == {0, 5}


def test_patches_hold_every_row_once_with_its_neighbours():
    X = np.random.default_rng(0).normal(size=(5000, 4)).astype(np.float32)
    patches = cover(X, np.random.default_rng(0))
    owners = np.repeat(np.arange(len(patches)), patches.n_own)
    own = np.concatenate([patches.own_rows(patch) for patch in range(len(patches))])
    assert len(patches) > 5
    assert_array_equal(np.sort(own), np.arange(5000))
    assert np.mean(patches.route(X)[own] == owners) > 0.999
    nearest = np.argsort(cdist(X[:300], X))[:, 1:6]
    assert np.mean(patches.neighbors(X, 5).indices[:300] == nearest) > 0.95


@pytest.mark.parametrize("n_rows", [200, 3200], ids=["one patch", "many patches"])
def test_images_are_gamma_times_the_targets(n_rows):
    rng = np.random.default_rng(0)
    X, new = rng.normal(size=(n_rows, 3)), rng.normal(size=(4, 3))
    targets, weights = np.sin(X[:, :2]), rng.uniform(0.5, 2, n_rows)
    choices = Choices("standard", "none", "laplacian", width=2, ridge=0.3)
    extension, _ = KernelFit(X, task_of((X[:, 0] > 0) * 1, weights), choices, rng).solve(targets)

    expected = np.zeros((4, n_rows))
    for part in extension.parts:
        points = part.view.features(new)
        for row, patch in enumerate(part.patches.route(points)):
            members = part.patches.rows(patch)
            near = part.features[members]
            K = np.exp(-cdist(np.vstack([points[row], near]), near, "cityblock") / part.widths[patch])
            assert part.widths[patch] == pytest.approx(2 * np.median(pdist(near[::4], "cityblock")), rel=0.15)
            gamma = np.linalg.solve(K[1:] + np.diag(0.3 / weights[members]), K[0])
            expected[row, members] += part.setting.share * gamma
    assert_allclose(extension.coordinates(new).toarray(), expected, atol=1e-4)
    assert_allclose(extension.images(new), expected @ targets, atol=1e-4)


def test_a_crowd_that_no_cell_can_split_is_still_left_out():
    rng = np.random.default_rng(0)
    X = np.vstack([1 + 1e-13 * rng.normal(size=(3100, 2)), rng.normal(size=(100, 2))])
    y = rng.integers(2, size=len(X))
    task = task_of(y)
    _, images = KernelFit(X, task, Choices("none", "none", "rbf", 1, 1), rng).solve(
        task.memberships - task.mean
    )
    assert np.isfinite(images).all()
    assert np.mean((images + task.mean).argmax(axis=1) == y) < 0.55
