"""``m3 cluster``."""

from pathlib import Path
from typing import Any

import click

from m3.cli import _frame as cli
from m3.cli._source import (
    CUTS,
    Source,
    apply_settings,
    graph_option,
    scheduler_option,
    settings_option,
    source_options,
)

#: The keys of `m3.methods.METHODS`, which takes too long to import for ``--help``.
METHOD_NAMES = [
    *("spectral", "kmeans", "bisecting", "fuzzy", "canopy", "dbscan", "em"),
    *("ward", "average", "complete", "single", "weighted", "centroid", "median"),
]


@click.command(
    epilog="\b\nExamples:\n  m3 cluster --dataset digits -k 10\n"
    "  m3 cluster zoo.csv -k 7 --method kmeans --metric manhattan --ignore class\n"
    "  m3 cluster friends.graphml -o groups.csv"
)
@click.option(
    "-k", "n_clusters", type=click.IntRange(1), metavar="K", help="The number of clusters.  [default: found]"
)
@click.option(
    "--method",
    type=click.Choice(METHOD_NAMES, case_sensitive=False),
    default="spectral",
    metavar="M",
    help=f"One of {', '.join(METHOD_NAMES)}.  [default: spectral]",
)
@cli.metric_option
@click.option("--cut", type=CUTS, help="The spectral method's criterion.")
@click.option(
    "--compare", metavar="COLUMN", help="Known classes: no feature, but compared with the clusters."
)
@graph_option
@cli.output_option("the rows with a column `cluster`")
@cli.save_option
@cli.report_option
@cli.json_option
@cli.seed_option
@settings_option
@scheduler_option
@source_options()
def cluster(
    source: Source,
    n_clusters: int | None,
    method: str,
    metric: str | None,
    cut: str | None,
    compare: str | None,
    as_graph: bool,
    output: Path | None,
    save: Path | None,
    report: Path | None,
    as_json: bool,
    seed: int,
    settings: tuple[str, ...],
    scheduler: str | None,
) -> None:
    """Group a table's rows or a graph's nodes, and say what marks each group.

    TABLE is a CSV, TSV, xlsx, Parquet, npy or npz file, a folder of Parquet files, or - for standard input;
    or a graph in a .edges, .graphml or .mtx file.
    """
    source.check(output, as_json, writes=[save, report])
    estimator = _make_clusterer(method, n_clusters, metric, cut, seed)
    apply_settings(estimator, settings)
    if source.is_for_dask(scheduler):
        from m3.cli._folder_commands import FolderRun

        FolderRun(source, scheduler, output, as_json, save, report).cluster(estimator, method, compare)
        return
    from m3.cli._clustering import cluster_graph, cluster_table
    from m3.cli._results import model_writer, report_writer, table_writer

    graph = source.read_graph(as_graph)
    if graph is None:
        found = cluster_table(source, source.read(output), estimator, compare)
    elif method != "spectral" or metric or compare or save:
        raise ValueError(
            "A graph is clustered by the spectral method, without --metric, --compare or --save."
        )
    else:
        found = cluster_graph(graph, estimator)

    cli.write_outputs(
        [
            report_writer(report, "clustering_report", found, method),
            model_writer(save, found.preparation, estimator),
            table_writer(output, found.table, {"cluster": estimator.labels_}),
        ]
    )
    if as_json:
        cli.print_json({"method": method, **found.as_dict()})
    elif output != cli.STANDARD_STREAM:
        found.print(method)


def _make_clusterer(
    method: str, n_clusters: int | None, metric: str | None, cut: str | None, seed: int
) -> Any:
    from m3.methods import METHODS, make_clusterer

    if n_clusters is None and METHODS[method].needs_n_clusters:
        raise click.UsageError(f"--method {method} needs the number of clusters. Give it with -k.")
    if cut and method != "spectral":
        raise click.UsageError(f"--cut belongs to the spectral method, not to {method}.")
    more: dict[str, Any] = {"cut": cut} if cut else {}
    return make_clusterer(method, n_clusters, metric=metric or "euclidean", random_state=seed, **more)
