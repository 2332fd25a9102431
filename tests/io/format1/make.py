"""Write the model files of format 1 that every later version has to open, and the answers that they give.

Once format 1 is released, these files stay as they are. A new format gets a folder of its own.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd

import m3
from m3.cli import run

FOLDER = Path(__file__).parent
COMMANDS = {
    "classifier": "classify --target kind",
    "spectral": "cluster -k 3 --ignore kind",
    "embedding": "embed --ignore kind",
    **{
        name: f"cluster -k 3 --ignore kind --method {name}"
        for name in ["kmeans", "bisecting", "fuzzy", "ward", "dbscan", "em"]
    },
}


def made_up_table(n_rows, seed):
    rng = np.random.default_rng(seed)
    kinds = np.arange(n_rows) % 3
    return pd.DataFrame(
        {
            "name": [f"item {i}" for i in range(n_rows)],
            "size": (4.0 * kinds + rng.normal(size=n_rows)).round(2),
            "weight": np.where(
                np.arange(n_rows) == 4, np.nan, (9.0 * (kinds == 1) + rng.normal(size=n_rows)).round(2)
            ),
            "colour": np.array(["red", "green", "blue"])[kinds],
            "made": pd.Timestamp("2020-01-01")
            + pd.to_timedelta(100 * kinds + rng.integers(30, size=n_rows), "D"),
            "kind": np.array(["a", "b", "c"])[kinds],
        }
    )


def main():
    training = FOLDER / "training.csv"
    made_up_table(36, 0).to_csv(training, index=False)
    made_up_table(6, 1).to_csv(FOLDER / "new.csv", index=False)
    new, answers = m3.io.read_table(FOLDER / "new.csv"), {}
    for name, line in COMMANDS.items():
        assert run([*line.split(), str(training), "--save", str(FOLDER / f"{name}.m3")]) == 0
        model = m3.load(FOLDER / f"{name}.m3")
        methods = [
            method for method in ["predict", "predict_proba", "transform"] if hasattr(model.estimator, method)
        ]
        answers[name] = {method: getattr(model, method)(new).tolist() for method in methods}
    training.unlink()
    (FOLDER / "answers.json").write_text(json.dumps(answers) + "\n")


if __name__ == "__main__":
    main()
