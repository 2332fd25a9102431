"""What many runs of plain k-means agree on."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from m3._core.checks import Array, check_count, check_rows
from m3._core.seeds import Seed, as_generator
from m3._core.threads import threads
from m3.cluster._kmeans import repeat, solve
from m3.cluster._problem import Problem
from m3.cluster._trees import number_by_first_row
from m3.metrics import best_matching

# Every run's labels are kept, at four bytes each.
_MAX_LABELS = 10**9


class RestartReport(NamedTuple):
    """The distinct solutions of many runs, cheapest first.

    Attributes
    ----------
    labels : ndarray of shape (n_solutions, n_rows)
        Clusters are numbered in the order of their first rows.
    counts, costs : ndarray of shape (n_solutions,)
        How many runs ended in each solution, and its cost.
    agreement : ndarray of shape (n_solutions,)
        The share of the rows that each places as the cheapest does, under the best matching of clusters.
    votes : ndarray of shape (n_rows, n_clusters)
        The share of the runs that put a row in each of the cheapest solution's clusters, so matched.
    """

    labels: Array
    counts: Array
    costs: Array
    agreement: Array
    votes: Array

    @property
    def firmness(self) -> Array:
        """For each row, the share of the runs that place it as the cheapest solution does."""
        return self.votes[np.arange(len(self.votes)), self.labels[0]]

    def __str__(self) -> str:
        shown = sorted({*range(min(5, len(self.counts))), int(self.counts.argmax())})
        return "\n".join(
            [
                f"{self.counts.sum()} runs gave {len(self.counts)} distinct solution(s).",
                f"{'rank':>6}{'cost':>14}{'runs':>7}{'agreement':>11}",
                *(
                    f"{s + 1:6}{self.costs[s]:14.6g}{self.counts[s]:7}{self.agreement[s]:11.0%}"
                    for s in shown
                ),
            ]
        )


def _compare_with_first(labels: Array, counts: Array) -> tuple[Array, Array]:
    """Each solution's agreement with the first, and the rows' votes."""
    rows = np.arange(labels.shape[1])
    agreement, votes = np.empty(len(labels)), np.zeros((len(rows), labels[0].max() + 1))
    for at, solution in enumerate(labels):
        matching = best_matching(labels[0], solution)
        renamed = np.array([matching.get(cluster, -1) for cluster in range(solution.max() + 1)])[solution]
        agreement[at] = np.mean(renamed == labels[0])
        votes[rows[renamed >= 0], renamed[renamed >= 0]] += counts[at]
    return agreement, votes / counts.sum()


def restart_report(
    X: Any,
    n_clusters: int,
    n_runs: int = 100,
    *,
    sample_weight: ArrayLike | None = None,
    metric: str = "euclidean",
    random_state: Seed = None,
    n_jobs: int | None = None,
    **options: Any,
) -> RestartReport:
    """Run k-means from many starts, and report which solutions recur and how firmly each row belongs.

    Parameters
    ----------
    X, n_clusters, sample_weight, metric, random_state, n_jobs
        As in `KMeans`.
    n_runs : int, default=100
    **options
        Those of `kmeans`. The defaults here are ``init="random", algorithm="lloyd", tol=0``.

    Examples
    --------
    >>> report = restart_report([[0, 0], [0, 2], [3, 0], [3, 2]], 2, random_state=0)
    >>> report.labels.tolist(), report.costs.tolist()
    ([[0, 0, 1, 1], [0, 1, 0, 1]], [4.0, 9.0])
    """
    options = {"init": "random", "algorithm": "lloyd", "tol": 0, **options}
    with threads(n_jobs):
        problem = Problem(check_rows(X), sample_weight, metric)
        if check_count("n_runs", n_runs) * len(problem.every) > _MAX_LABELS:
            raise ValueError(f"The report would hold over {_MAX_LABELS:,} labels. Use fewer runs or rows.")
        n_feasible = problem.feasible_clusters(n_clusters)

        def run(rng: np.random.Generator) -> tuple[float, bytes]:
            result = solve(problem, n_feasible, 1, rng, **options)
            return result.cost, number_by_first_row(result.labels).tobytes()

        runs = repeat(run, n_runs, problem.points, as_generator(random_state))
    costs_of: dict[bytes, list[float]] = {}
    for cost, partition in sorted(runs):
        costs_of.setdefault(partition, []).append(cost)
    labels = np.array([np.frombuffer(partition, np.int32) for partition in costs_of])
    counts = np.array([len(costs) for costs in costs_of.values()])
    lowest = np.array([costs[0] for costs in costs_of.values()])
    return RestartReport(labels, counts, lowest, *_compare_with_first(labels, counts))
