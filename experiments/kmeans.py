"""Speed and quality of the k-means family beside scikit-learn, scikit-learn-intelex and scikit-fuzzy."""

import time
import timeit
import tracemalloc
from functools import partial
from importlib.util import find_spec

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from sklearn import cluster
from sklearn.datasets import make_blobs
from sklearn.feature_extraction.text import TfidfVectorizer

from experiments.data import argument_parser, load_corpus, load_shape, load_table
from m3.cluster import BisectingKMeans, FuzzyCMeans, KMeans
from m3.metrics import sum_of_squared_distances

FUZZY_STEPS, FUZZY_RUNS = 50, 5
FUZZY_EXPONENTS = {"iris": 2, "sipu_s1": 2, "sipu_d31": 2, "satimage": 1.7, "pendigits": 1.5, "letter": 1.25}


def load(name, data):
    """The rows of a set, and its number of classes."""
    if name == "bbc":
        texts, y = load_corpus(name, data)
        return TfidfVectorizer(min_df=2, stop_words="english").fit_transform(texts), len(set(y))
    X, y = (load_shape if name.startswith("sipu") else load_table)(name, data)
    return X, len(set(y))


def timed(work, *arguments, **options):
    time.sleep(0.1)  # lets the previous contender's threads stop spinning
    started = time.perf_counter()
    result = work(*arguments, **options)
    return result, time.perf_counter() - started


def missed_clusters(X, y, centers):
    """How many true clusters' means are no centre's nearest (the centroid index)."""
    means = np.array([X[y == group].mean(axis=0) for group in np.unique(y)])
    return len(means) - len(set(cdist(centers, means).argmin(axis=1)))


def race(contenders, name, options):
    """Median seconds and mean SSE over the seeds. The SSE is recomputed from the labels, alike for all."""
    X, k = load(name, options.data)
    for contender, make in contenders.items():
        make(k, random_state=0).fit(X[:3000])  # compiles, and loads libraries
        seeds = range(options.seeds if contender.startswith("m3") else options.peer_seeds)
        models, seconds = zip(*(timed(make(k, random_state=seed).fit, X) for seed in seeds), strict=True)
        errors = [sum_of_squared_distances(X, model.labels_) for model in models]
        yield {
            "set": name,
            "k": k,
            "by": contender,
            "seconds": np.median(seconds),
            "SSE": f"{np.mean(errors):.7g}",
            "worst SSE": f"{max(errors):.7g}",
        }


def speed(options):
    contenders = {"m3": KMeans, "m3, ten plain runs": partial(KMeans, algorithm="lloyd", n_init=10)}
    contenders["scikit-learn"] = partial(cluster.KMeans, n_init=10)
    if find_spec("sklearnex"):
        from sklearnex.cluster import KMeans as IntelKMeans

        contenders["intelex"] = partial(IntelKMeans, n_init=10)
    for name in options.sets:
        yield from race(contenders, name, options)


def bisecting(options):
    contenders = {"m3": BisectingKMeans, "scikit-learn": partial(cluster.BisectingKMeans, n_init=3)}
    for name in "sipu_birch1", "letter":
        yield from race(contenders, name, options)


def recovery(options):
    """Of 100 seeds, in how many every true cluster gets a centre."""
    contenders = {"m3": KMeans, "scikit-learn, ten runs": partial(cluster.KMeans, n_init=10)}
    for name in "a1", "a2", "s1", "s2", "s4", "d31":
        X, y = load_shape(f"sipu_{name}", options.data)
        row = {"set": name}
        for contender, make in contenders.items():
            fits = (make(len(set(y)), random_state=seed).fit(X) for seed in range(100))
            row[contender] = sum(missed_clusters(X, y, fit.cluster_centers_) == 0 for fit in fits)
        yield row


def fuzzy(options):
    """The same number of steps from the same start. scikit-fuzzy starts from memberships."""
    from skfuzzy import cmeans

    for name, m in FUZZY_EXPONENTS.items():
        X, k = load(name, options.data)
        shares = cdist(X[:: len(X) // k][:k] + 0.01, X) ** (-2 / (m - 1))
        shares /= shares.sum(axis=0)
        start = shares**m @ X / (shares**m).sum(axis=1, keepdims=True)
        ours = partial(FuzzyCMeans(k, m=m, init=start, max_iter=FUZZY_STEPS - 1, tol=0).fit, X)
        theirs = partial(cmeans, X.T, k, m, error=0, maxiter=FUZZY_STEPS, init=shares)
        gap = abs(theirs()[1].T - ours().memberships_).max()
        seconds = [min(timed(work)[1] for _ in range(FUZZY_RUNS)) for work in (ours, theirs)]
        # After a pause the caches are cold, which matters where a fit takes a millisecond.
        warm = [min(timeit.repeat(work, number=1, repeat=FUZZY_RUNS)) for work in (ours, theirs)]
        yield {
            "set": name,
            "m": m,
            "m3": seconds[0],
            "scikit-fuzzy": seconds[1],
            "ratio": seconds[1] / seconds[0],
            "ratio, without pauses": warm[1] / warm[0],
            "largest gap": gap,
        }


def growth(options):
    """Time and extra memory on overlapping float32 blobs, as the rows grow tenfold."""
    for n_rows, n_columns, k in (
        (100_000, 10, 10),
        (1_000_000, 10, 10),
        (10_000, 100, 100),
        (100_000, 100, 100),
    ):
        X = make_blobs(n_rows, n_columns, centers=2 * k, cluster_std=8, random_state=0)[0].astype(np.float32)
        model = KMeans(k, random_state=0)
        tracemalloc.start()
        model.fit(X)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        yield {
            "rows": n_rows,
            "columns": n_columns,
            "k": k,
            "seconds": timed(model.fit, X)[1],
            "MB": peak / 1e6,
        }


PARTS = {part.__name__: part for part in (speed, recovery, bisecting, fuzzy, growth)}


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--sets", nargs="+", default=["sipu_birch1", "letter", "mnist"], help="for speed")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--peer-seeds", type=int, default=3)
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    for name in options.parts:
        table = pd.DataFrame(PARTS[name](options))
        table.to_csv(options.out / f"kmeans_{name}.csv", index=False)
        print(f"\n{name}\n{table.to_string(index=False, float_format='{:.3g}'.format)}", flush=True)


if __name__ == "__main__":
    main()
