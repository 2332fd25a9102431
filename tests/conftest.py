import os
from pathlib import Path

import pytest

# Resolved at once, since some tests change the working folder.
DATA = Path(os.environ.get("M3_DATA", Path(__file__).parents[2] / "shared" / "data")).resolve()


@pytest.fixture(scope="session")
def benchmark_data():
    """The folder of public benchmark sets, which are not ours to ship."""
    if not DATA.is_dir():
        pytest.skip("the benchmark data is absent; set M3_DATA to its folder")
    return DATA
