import json
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

from m3.cli import run


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Runs a command line in a temporary folder."""
    monkeypatch.chdir(tmp_path)

    def call(line, *more):
        return Outcome(run([*line.split(), *map(str, more)]), *capsys.readouterr())

    return call


@pytest.fixture
def fruit(tmp_path):
    """Three plain kinds of fruit, also saved as fruit.csv."""
    rng = np.random.default_rng(0)
    kind = np.repeat([0, 1, 2], 20)
    frame = pd.DataFrame(
        {
            "name": [f"fruit {i}" for i in range(60)],
            "grams": (np.array([150, 120, 5])[kind] + rng.normal(size=60)).round(1),
            "length": (np.array([8, 20, 2])[kind] + rng.normal(size=60) / 4).round(2),
            "colour": np.array(["green", "yellow", "red"])[kind],
            "kind": np.array(["apple", "banana", "cherry"])[kind],
        }
    )
    frame.to_csv(tmp_path / "fruit.csv", index=False)
    return frame
