"""Group the zoo table's animals into seven by k-means, from many random starts, under both distances."""

import textwrap

import numpy as np
import pandas as pd
from sklearn.datasets import fetch_openml

from experiments.data import argument_parser
from m3.cluster import cluster_profiles, kmeans, restart_report
from m3.metrics import percent_correct

N_GROUPS = 7
UNSURE = 0.5  # an animal placed so in fewer runs than this is marked
OPENML_ZOO = 62


def load_zoo(data):
    """The traits by animal name, and the zoologists' classes."""
    if data is not None:
        table = pd.read_csv(data / "zoo.csv", index_col=0)
        return table.drop(columns="class"), table["class"].to_numpy()
    bunch = fetch_openml(data_id=OPENML_ZOO, target_column=None)
    table = bunch.frame.astype(str).replace({"true": "1", "false": "0"})
    table = table.set_index("animal") if "animal" in table else table
    return table.drop(columns="type").astype(int), table["type"].to_numpy()


def print_groups(traits, report):
    names = [
        f"{name}{'?' * int(firm < UNSURE)}" for name, firm in zip(traits.index, report.firmness, strict=True)
    ]
    for profile in cluster_profiles(traits, report.labels[0], n_traits=4):
        members = np.flatnonzero(report.labels[0] == profile.cluster)
        print(f"\n{profile}\n  mean firmness: {report.firmness[members].mean():.0%}")
        print(
            textwrap.fill(
                ", ".join(names[row] for row in members), 100, initial_indent="  ", subsequent_indent="  "
            )
        )


def main(arguments=None):
    parser = argument_parser(__doc__)
    parser.add_argument("--runs", type=int, default=1000, help="random starts for each distance")
    options = parser.parse_args(arguments)
    traits, classes = load_zoo(options.data)
    results = pd.DataFrame({"class": classes}, index=traits.index)
    for metric in "manhattan", "euclidean":
        task = {"metric": metric, "center": "mean", "random_state": 0}
        report = restart_report(traits, N_GROUPS, options.runs, **task)
        print(f"\n=== {metric.capitalize()} distance, mean centres ===\n{report}")
        for title, solution in ("cheapest", 0), ("commonest", report.counts.argmax()):
            share, correct = (
                report.counts[solution] / options.runs,
                percent_correct(classes, report.labels[solution]),
            )
            print(f"The {title} came in {share:.1%} of the runs, and puts {correct:.0f}% in their class.")
        print(f"One default run, with swaps, costs {kmeans(traits, N_GROUPS, **task).cost:.6g}.")
        print(
            f"The cheapest solution follows; ? marks an animal placed so in under {UNSURE:.0%} of the runs."
        )
        print_groups(traits, report)
        results[metric], results[f"{metric}_firmness"] = report.labels[0], report.firmness
    options.out.mkdir(parents=True, exist_ok=True)
    results.to_csv(options.out / "zoo.csv")


if __name__ == "__main__":
    main()
