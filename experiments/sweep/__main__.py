"""Time everything public at a small, a usual and a tenfold size, beside its nearest peer."""

import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from experiments.data import argument_parser
from experiments.sweep.inputs import make
from experiments.sweep.jobs import JOBS

SMALL_ROWS = 400
# A call is repeated, and its best time kept, until it has had this many seconds or runs.
ENOUGH_SECONDS, ENOUGH_RUNS = 0.5, 7


def best_time(work):
    times = []
    while work and sum(times) < ENOUGH_SECONDS and len(times) < ENOUGH_RUNS:
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times, default=np.nan)


def measure(job, kind, folder):
    row = {"rows": job.usual_rows}
    for size, n_rows in (("small", SMALL_ROWS), ("usual", job.usual_rows)):
        ours, theirs = job.calls(make(kind, n_rows), folder)
        ours()  # loads or compiles the kernels
        row[f"{size} s"] = best_time(ours)
        row[f"{size} x peer"] = best_time(theirs) / row[f"{size} s"]
    row["growth at 10x"] = best_time(job.calls(make(kind, 10 * job.usual_rows), folder)[0]) / row["usual s"]
    return row


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("--only", nargs="+", help="the jobs whose names start with any of these")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore")
    rows = {}
    with tempfile.TemporaryDirectory() as folder:
        for name, job in JOBS.items():
            for kind in job.kinds if name.startswith(tuple(options.only or [""])) else ():
                row = rows[name, kind] = measure(job, kind, Path(folder))
                print(
                    f"{name:28}{kind:12}",
                    "  ".join(f"{key} {value:.3g}" for key, value in row.items()),
                    flush=True,
                )
    pd.DataFrame(rows).T.to_csv(options.out / "sweep.csv")


if __name__ == "__main__":
    main()
