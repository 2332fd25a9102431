"""m3 by itself: growth with the rows, threads, start-up, the other operations, and the kernels' rates."""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial

import numpy as np

from experiments.speed.arena import Arena
from experiments.speed.cases import blobs, curved
from experiments.speed.contenders import Task
from m3 import SpectralClustering, SpectralEmbedding
from m3.graph import block_product, build_index, epsilon_graph, gaussian_graph, knn_graph
from m3.spectral import minimize_cut

SCRIPT = """
from sklearn.datasets import make_blobs
from {home} import SpectralClustering
X, _ = make_blobs(1000, 10, centers=5, cluster_std=3, random_state=0)
SpectralClustering(5, affinity="nearest_neighbors").fit(X)
"""


def seconds(work, repeats=3):
    """The median time, after a run that warms up."""
    work()
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return float(np.median(times))


def growth():
    for name, make in {"3 columns": blobs, "50 columns": curved}.items():
        for n_rows in (100_000, 1_000_000):
            X = make(n_rows).X
            run = Arena().race([], Task(X, 10), None, rivals=["m3"])["m3"]
            yield (
                f"{name}, {n_rows:,} rows",
                run["seconds"],
                f"{run['extra_mb']:.0f} MB beside {X.nbytes / 2**20:.0f} of rows",
            )


def threading():
    for name, X in {"300,000 × 3": blobs(300_000).X, "200,000 × 50": curved(200_000).X}.items():
        fits = [partial(SpectralClustering(10, n_jobs=n_jobs, random_state=0).fit, X) for n_jobs in (1, 2)]
        one, two = np.median([[seconds(fit, 1) for fit in fits] for _ in range(3)], axis=0)
        yield f"{name}, two threads", two, f"{one / two:.2f}x one thread"


def start_up():
    def run(home, **variables):
        subprocess.run(
            [sys.executable, "-c", SCRIPT.format(home=home)],
            check=True,
            env=os.environ | variables,
            capture_output=True,
        )

    theirs, ours = seconds(partial(run, "sklearn.cluster")), seconds(partial(run, "m3"))
    yield "a whole process on 1,000 rows", ours, f"{ours / theirs:.2f}x scikit-learn's {theirs:.2f} s"
    with tempfile.TemporaryDirectory() as empty_cache:
        started = time.perf_counter()
        run("m3", NUMBA_CACHE_DIR=empty_cache)
        yield "the first run ever", time.perf_counter() - started, ""


def operations():
    from sklearn.metrics.pairwise import rbf_kernel
    from sklearn.neighbors import radius_neighbors_graph

    X = blobs(110_000).X
    X, new = X[:100_000], X[100_000:]
    pairs = {
        "ε-ball graph, 100,000 × 3": (
            partial(epsilon_graph, X, 0.3),
            partial(radius_neighbors_graph, X, 0.3, n_jobs=-1),
        ),
        "Gaussian graph, 5,000 × 3": (
            partial(gaussian_graph, X[:5000], 1),
            partial(rbf_kernel, X[:5000], gamma=1),
        ),
    }
    for name, works in pairs.items():
        ours, theirs = map(seconds, works)
        yield name, ours, f"{theirs / ours:.1f}x scikit-learn's speed"
    for affinity, n_rows in (("epsilon", 100_000), ("rbf", 5000)):
        yield (
            f"fit, {affinity}, {n_rows:,} rows",
            seconds(partial(SpectralClustering(10, affinity=affinity).fit, X[:n_rows]), 1),
            "",
        )
    graph = knn_graph(curved(20_000).X)
    for cut in ("min", "ratio", "normalized", "minmax"):
        yield f"fit, {cut}, 100,000 rows", seconds(partial(SpectralClustering(10, cut=cut).fit, X), 1), ""
        yield (
            f"minimize_cut, {cut}, 20,000 nodes, k=10",
            seconds(partial(minimize_cut, graph, 10, cut), 1),
            "",
        )
    for name, method in {
        "predict": SpectralClustering(10).fit(X).predict,
        "transform": SpectralEmbedding(12).fit(X).transform,
    }.items():
        yield f"{name}, 10,000 rows", seconds(partial(method, new)), ""
        yield f"{name}, one row", seconds(partial(method, new[:1]), 21), ""


def kernels():
    rng = np.random.default_rng(0)
    square, rows = rng.random((3000, 3000), np.float32), rng.random((30_000, 64), np.float32)
    gemm = 3000**3 / seconds(lambda: square @ square)
    scan = seconds(partial(build_index(rows, algorithm="exact").query_own, 10))
    yield (
        "exhaustive search, 30,000 × 64",
        scan,
        f"{rows.size * len(rows) / scan / gemm:.0%} of GEMM's {2 * gemm / 1e9:.0f} GFLOP/s",
    )
    source, copy = np.ones(2**25), np.ones(2**25)
    bandwidth = 2 * source.nbytes / seconds(partial(np.copyto, copy, source))
    X = blobs(500_000).X
    graph = knn_graph(X[build_index(X).structure.own_order()]).astype(np.float32)
    block = rng.random((len(X), 32), np.float32)
    product = seconds(partial(block_product, graph, block))
    moved = 8 * graph.nnz + 2 * block.nbytes
    yield (
        "graph × 32 columns, 500,000 nodes",
        product,
        f"{moved / product / bandwidth:.0%} of memcpy's {bandwidth / 1e9:.0f} GB/s",
    )


PARTS = {part.__name__: part for part in (growth, threading, start_up, operations, kernels)}
