"""Landmarks and Dask: ``python -m experiments.scaling [--parts quality parquet kmeans spectral]``."""

import contextlib
import io
import json
import logging
import os
import shutil
import tempfile
import time
import warnings
from pathlib import Path

import dask
import dask.array as da
import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

import m3
from experiments.data import argument_parser, load_table
from m3 import distributed
from m3.cli import run
from m3.cli._folder import STREAMING
from m3.distributed._estimators import DEFAULT_LANDMARKS

N_SHAPES, N_COLUMNS, FILE_ROWS = 7, 32, 100_000
COMMANDS = {"cluster": f"cluster -k {N_SHAPES} --compare shape", "classify": "classify --target shape"}


def shapes(n_rows, seed=0):
    """Two rings, two moons, two spirals, and a small far blob that holds one row in 10,000."""
    rng = np.random.default_rng(seed)
    y = rng.choice(N_SHAPES, n_rows, p=np.array([1000, 2000, 1500, 1500, 2000, 1999, 1]) / 10_000)
    along = rng.random(n_rows)
    arm = (0.5 + 2.5 * np.sqrt(along)) * np.exp(3j * np.pi * np.sqrt(along)) + 7.5
    curves = [
        np.exp(2j * np.pi * along),
        2.5 * np.exp(2j * np.pi * along),
        2 * np.exp(1j * np.pi * along) + 6j,
        2 - 2 * np.exp(1j * np.pi * along) + 7j,
        arm,
        15 - arm,
        np.full(n_rows, 9 + 8j),
    ]
    points = np.choose(y, curves)
    return (np.c_[points.real, points.imag] + rng.normal(0, 0.08, (n_rows, 2))).astype(np.float32), y


def wide_shapes(n_rows, seed=0):
    """The shapes in a tilted plane among 32 columns, with noise in every direction."""
    X, y = shapes(n_rows, seed)
    plane = np.linalg.qr(np.random.default_rng(0).normal(size=(N_COLUMNS, 2)))[0].T.astype(np.float32)
    noise = np.random.default_rng([1, seed]).standard_normal((n_rows, N_COLUMNS), np.float32)
    return X @ plane + 0.03 * noise, y


def blobs(n_rows, n_clusters):
    rng = np.random.default_rng(0)
    y, centers = rng.integers(n_clusters, size=n_rows), rng.normal(0, 1.2, (n_clusters, N_COLUMNS))
    return centers.astype(np.float32)[y] + rng.standard_normal((n_rows, N_COLUMNS), np.float32), y


def timed(work, clock=time.perf_counter):
    started = clock()
    return work(), clock() - started


def quality(options):
    """Landmarks against the full methods, on one machine."""
    mnist = load_table("mnist", options.data)
    for name, (X, y), counts in [
        ("mnist", mnist, [None, 50_000, 20_000, 5000]),
        ("shapes", shapes(1_000_000), [None, 50_000, 5000]),
    ]:
        for count in counts:
            models = [
                m3.SpectralClustering(y.max() + 1, n_landmarks=count, random_state=s)
                for s in range(options.seeds)
            ]
            runs = [
                timed(lambda model=model, X=X: model.fit(X).labels_, time.process_time) for model in models
            ]
            scores = [adjusted_rand_score(y, labels) for labels, _ in runs]
            seconds = np.median([seconds for _, seconds in runs])
            yield {
                "set": name,
                "landmarks": count or "all",
                "ARI": np.mean(scores),
                "lowest ARI": min(scores),
                "CPU seconds": seconds,
            }
    X, y = mnist
    for count in (None, 20_000):
        model = m3.M3Classifier(n_landmarks=count).fit(X[:60_000], y[:60_000])
        yield {
            "set": "mnist, classified",
            "landmarks": count or "all",
            "accuracy": model.score(X[60_000:], y[60_000:]),
        }


class StageClock(logging.Handler):
    """The seconds of the stages that pass over the rows."""

    PASSES = ("sampling the files", "surveying the rows", "choosing landmarks", "mapping every row")

    def __init__(self):
        super().__init__()
        self.seconds = {}

    def emit(self, record):
        if record.args[0] in self.PASSES:
            self.seconds[record.args[0]] = record.args[1]


def cpu_seconds(client):
    """Of this process, which holds the scheduler, and of the workers."""
    return time.process_time() + sum(client.run(time.process_time).values())


def peak_megabytes():
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000


def write_folder(folder, n_rows):
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(n_rows // FILE_ROWS):
        if not (path := folder / f"part-{number}.parquet").exists():
            X, y = wide_shapes(FILE_ROWS, number)
            frame = pd.DataFrame(X).add_prefix("x").assign(shape=y)
            frame.to_parquet(path, index=False, use_dictionary=["shape"])
    return folder


def command(client, line, folder):
    """Run a command that writes every row; its JSON, its seconds, and those of its passes."""
    clock, log, printed = StageClock(), logging.getLogger("m3.stages"), io.StringIO()
    log.setLevel(logging.DEBUG)
    log.addHandler(clock)
    output = folder.with_name(f"output-{os.getpid()}")
    arguments = [*line.split(), str(folder), "-o", str(output), "--json"]
    arguments += ["--scheduler", client.scheduler.address]
    with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(io.StringIO()) as said:
        status, seconds = timed(lambda: run(arguments))
    log.removeHandler(clock)
    if status:
        raise RuntimeError(said.getvalue())
    shutil.rmtree(output)
    return json.loads(printed.getvalue()), seconds, clock.seconds


def parquet(options):
    """The commands, from a Parquet folder to a new one, on workers that cannot hold it."""
    with contextlib.nullcontext(options.keep) if options.keep else tempfile.TemporaryDirectory() as scratch:
        folders = {n_rows: write_folder(Path(scratch, str(n_rows)), n_rows) for n_rows in options.rows}
        warm_up = write_folder(Path(scratch, "warm-up"), 2 * FILE_ROWS)
        for n_workers in options.workers:
            with (
                dask.config.set(STREAMING),
                distributed.connect(n_workers=n_workers, memory_limit=options.memory) as client,
            ):
                workers = client.run(os.getpid)
                for name in options.commands:
                    line = f"{COMMANDS[name]} --set=n_landmarks={options.landmarks}"
                    command(client, line, warm_up)
                    for n_rows, folder in folders.items():
                        used = cpu_seconds(client)
                        found, seconds, passes = command(client, line, folder)
                        yield {
                            "command": name,
                            "rows": n_rows,
                            "workers": n_workers,
                            "seconds": seconds,
                            "CPU seconds": cpu_seconds(client) - used,
                            **passes,
                            "ARI or accuracy": found.get("accuracy") or found["adjusted_rand_index"],
                            "worker peak MB": max(client.run(peak_megabytes).values()),
                            "restarts": len(client.run(os.getpid).items() - workers.items()),
                        }


def _race(sets, make_models):
    """Fit, and label every row, with m3 and dask-ml in turn. The rows are in the workers' memory."""
    # dask-ml 2025.1 loses track of its tasks when a later Dask fuses them.
    with dask.config.set({"optimization.fuse.active": False}), distributed.connect(n_workers=2) as client:
        warm_up = da.from_array(blobs(6000, 3)[0], chunks=(3000, -1))
        for model in (
            distributed.SpectralClustering(3),
            distributed.KMeans(3),
            _peer().KMeans(3, "random", max_iter=1),
        ):
            model.fit(warm_up).labels_.compute()
        for name, (X, y) in sets.items():
            rows = da.from_array(X, chunks=(FILE_ROWS, -1)).persist()
            rows.sum().compute()
            for library, model in zip(["m3", "dask-ml"], make_models(name, int(y.max()) + 1), strict=True):
                used = cpu_seconds(client)
                labels, seconds = timed(lambda model=model, rows=rows: model.fit(rows).labels_.compute())
                times = {"seconds": seconds, "CPU seconds": cpu_seconds(client) - used}
                yield {
                    "set": name,
                    "library": library,
                    **times,
                    "ARI": adjusted_rand_score(y, labels),
                }


def _peer():
    import dask_ml.cluster

    return dask_ml.cluster


def kmeans_race(options):
    def make_models(_, k):
        return distributed.KMeans(k, random_state=0), _peer().KMeans(k, random_state=0)

    return _race({f"{k} blobs": blobs(options.peer_rows, k) for k in (10, 50)}, make_models)


def spectral_race(options):
    gammas = {"10 blobs": 1 / (2 * N_COLUMNS), "shapes": 2}  # dask-ml's default of 1 suits neither

    def make_models(name, k):
        theirs = _peer().SpectralClustering(k, gamma=gammas[name], persist_embedding=True, random_state=0)
        return distributed.SpectralClustering(k, random_state=0), theirs

    return _race({"10 blobs": blobs(options.peer_rows, 10), "shapes": shapes(options.peer_rows)}, make_models)


PARTS = {"quality": quality, "parquet": parquet, "kmeans": kmeans_race, "spectral": spectral_race}


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--rows", nargs="+", type=int, default=[2_500_000, 10_000_000])
    parser.add_argument("--commands", nargs="+", choices=COMMANDS, default=list(COMMANDS))
    parser.add_argument("--workers", nargs="+", type=int, default=[2, 1])
    parser.add_argument("--memory", default="630MB", help="The limit of each worker in the part `parquet`.")
    parser.add_argument("--landmarks", type=int, default=DEFAULT_LANDMARKS, help="In the part `parquet`.")
    parser.add_argument("--keep", type=Path, help="Keep the Parquet folders here, for later runs.")
    parser.add_argument("--peer-rows", type=int, default=200_000)
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    warnings.filterwarnings("ignore", "Sending large graph")  # of the generated rows
    for part in options.parts:
        results = []
        for result in PARTS[part](options):
            print(result, flush=True)
            results.append(result)
        table = pd.DataFrame(results)
        table.to_csv(options.out / f"scaling-{part}.csv", index=False)
        print(table.round(3).to_string(index=False, na_rep=""))


if __name__ == "__main__":
    main()
