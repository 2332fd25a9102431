"""The main job on MNIST by default: accuracy, time and memory, beside scikit-learn's clustering."""

import multiprocessing
import resource
import sys
import time
import warnings

from sklearn.metrics import adjusted_rand_score

from experiments.data import STANDARD_TRAIN, argument_parser, load_table


def classify(X, y):
    from m3 import M3Classifier

    n_train = len(X) * STANDARD_TRAIN["mnist"] // 70_000
    return f"accuracy {M3Classifier().fit(X[:n_train], y[:n_train]).score(X[n_train:], y[n_train:]):.4f}"


def cluster(X, y):
    from m3 import SpectralClustering

    return f"ARI {adjusted_rand_score(y, SpectralClustering(10, random_state=0).fit_predict(X)):.3f}"


def cluster_with_scikit_learn(X, y):
    from sklearn.cluster import SpectralClustering

    model = SpectralClustering(
        10, affinity="nearest_neighbors", eigen_solver="amg", n_jobs=-1, random_state=0
    )
    return f"ARI {adjusted_rand_score(y, model.fit_predict(X)):.3f}"


def measure(job, data):
    """The job's score, its seconds after a warm-up on a tenth of the rows, and the process's peak GB."""
    warnings.simplefilter("ignore", UserWarning)
    X, y = load_table("mnist", data)
    job(X[:7000], y[:7000])
    started = time.perf_counter()
    score = job(X, y)
    seconds, peak = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return score, seconds, peak / (1e9 if sys.platform == "darwin" else 1e6)


def main():
    data, times = argument_parser(__doc__).parse_args().data, {}
    for job in (classify, cluster, cluster_with_scikit_learn):
        with multiprocessing.get_context("spawn").Pool(1) as process:
            score, times[job], peak = process.apply(measure, (job, data))
        print(
            f"{job.__name__.replace('_', ' '):28} {score:16} {times[job]:7.2f} s {peak:5.2f} GB", flush=True
        )
    print(f"m3 clusters {times[cluster_with_scikit_learn] / times[cluster]:.0f} times as fast")


if __name__ == "__main__":
    main()
