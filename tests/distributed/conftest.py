import os
from unittest import mock

import dask
import pytest

from m3.distributed import connect


@pytest.fixture(scope="session")
def cluster():
    with mock.patch.dict(os.environ):  # Dask leaves its workers' variables in the environment
        client = connect(n_workers=2, set_as_default=False)
    with client:
        yield client


@pytest.fixture
def client(cluster):
    """The one cluster, as Dask's default only while a test that asks for it runs."""
    with dask.config.set(scheduler=cluster), cluster.as_current():
        yield cluster
