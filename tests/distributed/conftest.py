import pytest

from m3.distributed import connect


@pytest.fixture(scope="session")
def cluster():
    with connect(n_workers=2, set_as_default=False) as client:
        yield client


@pytest.fixture
def client(cluster):
    """The one cluster, as Dask's default only while a test that asks for it runs."""
    import dask

    with dask.config.set(scheduler=cluster), cluster.as_current():
        yield cluster
