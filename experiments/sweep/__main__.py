"""Time everything public at a small, a usual and a tenfold size, beside its nearest peer."""

import compileall
import tempfile
import time
import tracemalloc
import warnings
from pathlib import Path

import numpy as np

import m3
from experiments.data import argument_parser
from experiments.sweep.inputs import make
from experiments.sweep.jobs import COMMANDS, JOBS

SMALL_ROWS = 400
# Calls take turns, and each one's best time is kept, until they have had this many seconds or turns.
ENOUGH_SECONDS, ENOUGH_TURNS = 1.0, 9
# A command's time is mostly start-up, which varies more.
COMMAND_SECONDS = 10.0
COLUMNS = "Job", "Input", "Peer", "Small: speed-up", "Rows", "ms", "Speed-up", "10× rows: time", "memory"


def best_times(works, seconds):
    """The best time of each; NaN for None."""
    best, started = [np.inf if work else np.nan for work in works], time.perf_counter()
    for _ in range(ENOUGH_TURNS):
        for at, work in enumerate(works):
            if work:
                before = time.perf_counter()
                work()
                best[at] = min(best[at], time.perf_counter() - before)
        if time.perf_counter() - started > seconds:
            break
    return best


def peak_memory(work):
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def measure(name, kind, folder):
    job, is_command = JOBS[name], name in COMMANDS
    times, peaks = [], []
    for n_rows in (SMALL_ROWS, job.usual_rows, 10 * job.usual_rows):
        ours, theirs = job.calls(make(kind, n_rows), folder)
        if n_rows == SMALL_ROWS:
            best_times((ours, theirs), 0)  # loads kernels, and starts pools of workers
        else:
            ours()
        works = ours, (theirs if n_rows <= job.usual_rows else None)
        times.append(best_times(works, COMMAND_SECONDS if is_command and works[1] else ENOUGH_SECONDS))
        peaks.append(np.nan if is_command or n_rows == SMALL_ROWS else peak_memory(ours))
    (small, small_peer), (usual, usual_peer), (large, _) = times
    figures = small_peer / small, job.usual_rows, 1000 * usual, usual_peer / usual, large / usual
    return name, kind, job.peer, *map(rounded, (*figures, peaks[2] / peaks[1]))


def rounded(figure):
    return "" if np.isnan(figure) else f"{figure:,.0f}" if figure >= 10 else f"{figure:.2g}"


def main():
    parser = argument_parser(__doc__)
    parser.add_argument(
        "--only", nargs="+", default=[""], help="the jobs whose names start with any of these"
    )
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore")
    compileall.compile_dir(Path(m3.__file__).parent, quiet=1)  # as installing does, for the peers too
    with (
        tempfile.TemporaryDirectory() as folder,
        (options.out / "sweep.md").open("w", encoding="utf-8") as page,
    ):

        def write(cells):
            for stream in (None, page):
                print("|", " | ".join(cells), "|", file=stream, flush=True)

        write(COLUMNS)
        write(["---"] * len(COLUMNS))
        for name, job in JOBS.items():
            for kind in job.kinds if name.startswith(tuple(options.only)) else ():
                write(measure(name, kind, Path(folder)))


if __name__ == "__main__":
    main()
