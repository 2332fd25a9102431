import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def benchmark_data():
    """The folder of public benchmark sets, which are not ours to ship."""
    folder = Path(os.environ.get("M3_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the benchmark data is absent; set M3_DATA to its folder")
    return folder
