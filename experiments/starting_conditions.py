"""Repeat the study of how k-means depends on its start, over many draws, beside its published table.

R. Podgornik, M. Zafred, A. Pajtler, "A Study of k-means Method where Starting Conditions are Changed",
Metodološki zvezki 1(1), 2004, 75-97. Its first two starts are SPSS's default, on rows in group order
and on shuffled rows; here the first rows and random rows stand in for them.
"""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from experiments.data import argument_parser
from m3 import metrics
from m3.cluster import kmeans
from m3.datasets import make_bo, make_ccc, make_ooo
from m3.methods import make_clusterer

STRUCTURES = {"OOO": make_ooo, "CCC": make_ccc, "BO": make_bo}
INDICATORS = "percent correct", "Σd", "Σd²", "largest centroid displacement"
STARTS = "1 first", "2 random", "3 Ward's", "4 true", "5 midway"
ALONE = {"Ward": "ward", "m3 default": "kmeans", "spectral": "spectral", "EM": "em"}

# Percent correct, Σd and Σd² of the paper's one draw. For OOO at 0.04 its figure prints 99.8, but its
# text counts 18 wrong of 1,500. For BO at 0.25 it gives 88.0 to 88.8.
PUBLISHED = {
    ("OOO", 0.04): (98.8, 477.3, 177.0),
    ("OOO", 0.10): (91.5, 733.8, 415.6),
    ("OOO", 0.16): (86.1, 898.0, 613.8),
    ("OOO", 0.25): (78.7, 1058.4, 913.9),
    ("CCC", 0.04): (99.2, 445.1, 176.7),
    ("CCC", 0.10): (86.4, 690.8, 404.6),
    ("CCC", 0.16): (79.5, 825.9, 579.8),
    ("CCC", 0.25): (72.3, 982.0, 820.1),
    ("BO", 0.04): (98.8, 490.8, 335.0),
    ("BO", 0.10): (96.0, 500.5, 415.6),
    ("BO", 0.16): (93.5, 737.1, 662.3),
    ("BO", 0.25): (88.4, 860.7, 888.7),
}
MISPRINTED = "BO", 0.10  # its two sums break their columns' trends
# A start has failed when its Σd² is this many times the lowest that any start reached on that draw.
FAILED = 1.01


def midway(centroids):
    """Points midway between the centroids; for two, distinct points that are equally far from both."""
    if len(centroids) > 2:
        return (centroids + np.roll(centroids, 1, axis=0)) / 2
    sideways = np.cross(centroids[1] - centroids[0], [1, 0, 0])
    return centroids.mean(axis=0) + np.outer([0.25, -0.25], sideways)


def cluster_every_way(X, centroids, seed):
    k = len(centroids)
    starts = zip(STARTS, ["first", "random", "ward", centroids, midway(centroids)], strict=True)
    found = {
        name: kmeans(X, k, init=init, algorithm="lloyd", tol=0, random_state=seed).labels
        for name, init in starts
    }
    return found | {
        name: make_clusterer(method, k, random_state=seed).fit(X).labels_ for name, method in ALONE.items()
    }


def score(X, y, labels):
    """The INDICATORS of one clustering."""
    return (
        metrics.percent_correct(y, labels),
        metrics.sum_of_distances(X, labels),
        metrics.sum_of_squared_distances(X, labels),
        np.nanmax(metrics.centroid_displacement(X, y, labels)),
    )


def draw_figure(X, y, clusterings, path):
    """One 3-D panel for each clustering, with the rows that it got wrong as black crosses."""
    figure = Figure(figsize=(9, 9), layout="constrained")
    for panel, (name, labels) in enumerate(clusterings.items(), 1):
        matching = metrics.best_matching(y, labels)
        wrong = np.array([matching.get(label) for label in labels]) != y
        axes = figure.add_subplot(3, 3, panel, projection="3d", computed_zorder=False)
        for group in np.unique(y):
            axes.scatter(*X[(y == group) & ~wrong].T, s=4, linewidths=0, depthshade=False)
        axes.scatter(*X[wrong].T, s=9, c="black", marker="x", linewidths=0.5, depthshade=False)
        axes.set_title(f"{name}: {1 - wrong.mean():.1%}")
        axes.locator_params(nbins=3)
    figure.savefig(path, dpi=80)


def run_study(n_draws, out):
    records = []
    for structure, variance in PUBLISHED:
        for seed in range(n_draws):
            X, y, centroids = STRUCTURES[structure](variance, random_state=seed)
            clusterings = cluster_every_way(X, centroids, seed)
            records += [
                (structure, variance, seed, way, *score(X, y, labels)) for way, labels in clusterings.items()
            ]
            if seed == 0:
                draw_figure(X, y, clusterings, out / f"{structure}_{variance:.2f}.png")
    return pd.DataFrame(records, columns=["structure", "variance", "draw", "way", *INDICATORS])


def print_table(title, table, digits=1):
    print(f"\n{title}\n{table.to_string(float_format=f'{{:.{digits}f}}'.format)}")


def print_tables(by_draw, published):
    for indicator, scores in by_draw.items():
        means = scores.groupby(level=[0, 1], sort=False).mean()
        if indicator in published:
            means.insert(0, "published", published[indicator])
        print_table(f"Mean {indicator}", means, 1 if indicator in published else 3)
    errors = by_draw["Σd²"][[*STARTS, "m3 default"]]
    failures = errors.gt(FAILED * errors.min(axis=1), axis=0).groupby(level=[0, 1], sort=False).sum()
    print_table(f"Draws whose Σd² ends over {FAILED - 1:.0%} above the best start's", failures)


def print_findings(by_draw, published):
    correct, errors, shifts = (by_draw[INDICATORS[at]] for at in (0, 2, 3))
    means = pd.DataFrame({name: by_draw[name]["4 true"].groupby(level=[0, 1]).mean() for name in published})
    gaps = (means / published - 1).abs().drop(MISPRINTED)[["Σd", "Σd²"]].max(axis=None)
    points = (means - published)["percent correct"].abs().max()
    print(f"\nFrom the true centroids, the means are within {points:.1f} points and {gaps:.1%} of the paper.")

    def verdict(claim, holds):
        print(f"- {claim}: {holds.sum()} of {len(holds)}")

    print("The paper's findings, and the draws in which each holds:")
    by_variance = correct["4 true"].unstack("variance")
    verdict(
        "accuracy falls at every rise in variance", (by_variance.diff(axis=1).iloc[:, 1:] < 0).all(axis=1)
    )
    starts = correct[list(STARTS)]
    cheapest = starts.to_numpy()[np.arange(len(starts)), errors[list(STARTS)].to_numpy().argmin(axis=1)]
    apart = np.ptp(starts.to_numpy(), axis=1) > 2
    near_best = cheapest >= starts.max(axis=1) - 1
    verdict("where starts differ by over 2 points, the lowest Σd² is within 1 of the best", near_best[apart])
    verdict("start 5 merges two groups of OOO at 0.04", correct.xs(("OOO", 0.04))["5 midway"] < 80)
    stretched = starts.xs(("CCC", 0.16))
    lagging = stretched.lt(stretched["4 true"] - 5, axis=0).sum(axis=1)
    verdict("on CCC at 0.16, some start is over 5 points behind start 4", lagging > 0)
    verdict("on CCC at 0.16, all four other starts are", lagging == 4)
    for structure, limit in ("OOO", 0.173), ("BO", 0.12):
        verdict(
            f"no centroid of {structure} at 0.25 moves over {limit}",
            shifts.xs((structure, 0.25))["4 true"] <= limit,
        )
    for cell in PUBLISHED:
        verdict(
            f"Ward beats start 4 on {cell[0]} at {cell[1]:.2f}",
            (correct["Ward"] > correct["4 true"]).xs(cell),
        )


def main(arguments=None):
    parser = argument_parser(__doc__)
    parser.add_argument("--draws", type=int, default=30, help="samples of each structure and variance")
    options = parser.parse_args(arguments)
    out = options.out / "starting_conditions"
    out.mkdir(parents=True, exist_ok=True)
    results = run_study(options.draws, out)
    results.to_csv(out / "scores.csv", index=False)
    wide = results.pivot(index=["structure", "variance", "draw"], columns="way")
    by_draw = {indicator: wide[indicator][[*STARTS, *ALONE]] for indicator in INDICATORS}
    published = pd.DataFrame(PUBLISHED, index=INDICATORS[:3]).T.rename_axis(["structure", "variance"])
    print("Starts 1 and 2 are the first rows and random rows, standing in for SPSS's default start.")
    print("The published sums for BO at 0.10 are misprints.")
    print_tables(by_draw, published)
    print_findings(by_draw, published)
    print(f"\nThe 3-D figures and every score are in {out}.")


if __name__ == "__main__":
    main()
