"""The commands on a CSV file, beside a script that reads it with pandas and calls the estimator.

Each side is a fresh process, so both pay for their imports. Run ``python -m experiments.command``.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from experiments.data import argument_parser

N_COLUMNS, N_CLASSES = 10, 5
READ = "import m3, pandas as pd; frame = pd.read_csv('table.csv'); X = frame.drop(columns='class'); "
KMEANS = f"cluster table.csv -k {N_CLASSES} --method kmeans --ignore class"
#: For each job, the command's arguments and the script that does the same.
JOBS = {
    "classify": (
        "classify table.csv --save command.m3",
        "m3.save(m3.M3Classifier(random_state=0).fit(X, frame['class']), 'script.m3')",
    ),
    "predict": ("predict command.m3 table.csv -o out.csv", "m3.load('script.m3').predict(X)"),
    "kmeans": (
        KMEANS,
        f"m3.KMeans({N_CLASSES}, random_state=0).fit(X)",
    ),
    "scikit-learn": (
        KMEANS,
        f"import sklearn.cluster; sklearn.cluster.KMeans({N_CLASSES}, random_state=0).fit(X)",
    ),
}


def write_table(path, n_rows):
    """Classes of four blobs each, near a 3-D subspace. Fitting those is quick, so overheads show."""
    rng = np.random.default_rng(0)
    blobs = rng.integers(4 * N_CLASSES, size=n_rows)
    hidden = 4 * rng.normal(size=(4 * N_CLASSES, 3))[blobs] + rng.normal(size=(n_rows, 3))
    rows = hidden @ rng.normal(size=(3, N_COLUMNS)) + 0.01 * rng.normal(size=(n_rows, N_COLUMNS))
    frame = pd.DataFrame(rows.round(4)).add_prefix("x")
    frame["class"] = np.array(list("abcde"))[blobs % N_CLASSES]
    frame.to_csv(path, index=False)


def measure(arguments, folder, repeats):
    """The seconds and the peak megabytes of the quickest of some runs."""
    return min(run_once(arguments, folder) for _ in range(repeats))


def run_once(arguments, folder):
    started = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, *arguments], cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"python {' '.join(arguments)} failed")
    return time.perf_counter() - started, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=1)
    parser.add_argument(
        "--jobs", nargs="+", choices=JOBS, default=list(JOBS), help="predict needs classify first"
    )
    options = parser.parse_args()
    results = {}
    with tempfile.TemporaryDirectory() as folder:
        write_table(Path(folder, "table.csv"), options.rows)
        print("| job | command, s | script, s | ratio | command, MB | script, MB |\n" + "|---" * 6 + "|")
        for job in options.jobs:
            line, script = JOBS[job]
            ours, our_peak = measure(["-m", "m3", *line.split()], folder, options.repeats)
            theirs, their_peak = measure(["-c", READ + script], folder, options.repeats)
            results[job] = {"command": [ours, our_peak], "script": [theirs, their_peak]}
            print(
                f"| {job} | {ours:.2f} | {theirs:.2f} | {ours / theirs:.2f} | "
                f"{our_peak:.0f} | {their_peak:.0f} |",
                flush=True,
            )
    options.out.mkdir(parents=True, exist_ok=True)
    (options.out / f"command-{options.rows}.json").write_text(json.dumps(results, indent=1))


if __name__ == "__main__":
    main()
