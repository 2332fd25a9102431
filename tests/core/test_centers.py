import numpy as np
import pytest
from scipy.spatial.distance import cdist

from m3._core.centers import center_costs, nearest_center, two_nearest


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("manhattan", [False, True])
@pytest.mark.parametrize(
    ("n_rows", "n_centers", "n_columns"), [(1, 2, 1), (7, 16, 3), (200, 17, 5), (61, 50, 33)]
)
def test_costs_and_winners_equal_brute_force(n_rows, n_centers, n_columns, manhattan, dtype):
    rng = np.random.default_rng(0)  # small whole numbers: exact costs, and many ties
    rows, centers = (rng.integers(4, size=(n, n_columns)).astype(dtype) for n in (n_rows, n_centers))
    expected = cdist(rows, centers, "cityblock" if manhattan else "sqeuclidean")
    found = two_nearest(rows, centers, manhattan)
    assert np.array_equal(center_costs(rows, centers, manhattan), expected)
    assert np.array_equal(found.labels, expected.argmin(axis=1))
    assert np.array_equal(np.c_[found.costs, found.runner_up], np.sort(expected, axis=1)[:, :2])


def test_picked_rows_come_back_in_the_order_asked():
    found = two_nearest(np.arange(5.0)[:, None], np.array([[0.0], [4.0]]), picks=np.array([4, 1], np.int32))
    assert (found.labels.tolist(), found.costs.tolist()) == ([1, 0], [0, 1])


def test_a_lone_centre_has_no_runner_up():
    rows = np.array([[1.0], [3.0]])
    assert np.isinf(two_nearest(rows, rows[:1]).runner_up).all()
    assert nearest_center(rows, rows[:1])[1].tolist() == [0, 4]
