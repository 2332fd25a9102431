import numpy as np
import pytest


@pytest.fixture
def blobs():
    """Three plain blobs of 100 rows, and their labels."""
    y = np.repeat([0, 1, 2], 100)
    return np.random.default_rng(0).normal(size=(300, 2)) + np.array([[0, 0], [10, 0], [0, 10]])[y], y
