"""``m3 embed``."""

from pathlib import Path

import click

import m3
from m3.cli import _frame as cli
from m3.cli._source import CUTS, Source, apply_settings, graph_option, settings_option, source_options


@click.command(epilog="\b\nExample:\n  m3 embed --dataset wine -n 3 -o wine.csv --report wine.html")
@click.option(
    "-n",
    "n_components",
    type=click.IntRange(1),
    default=2,
    metavar="N",
    help="Coordinates a row.  [default: 2]",
)
@cli.metric_option
@click.option("--cut", type=CUTS, default="normalized", help="The criterion whose eigenvectors are taken.")
@click.option("--color", metavar="COLUMN", help="Known classes: no feature, but they colour the report.")
@graph_option
@cli.output_option("the rows with columns z1, z2, ... (printed by default)")
@cli.save_option
@cli.report_option
@cli.json_option
@cli.seed_option
@settings_option
@source_options()
def embed(
    source: Source,
    n_components: int,
    metric: str | None,
    cut: str,
    color: str | None,
    as_graph: bool,
    output: Path | None,
    save: Path | None,
    report: Path | None,
    as_json: bool,
    seed: int,
    settings: tuple[str, ...],
) -> None:
    """Give a table's rows or a graph's nodes a few coordinates that keep neighbours together.

    TABLE is a CSV, TSV, xlsx, Parquet, npy or npz file, or - for standard input; or a graph in a .edges,
    .graphml or .mtx file.
    """
    output = output or (None if as_json or save or report else cli.STANDARD_STREAM)
    source.check(output, as_json, writes=[save, report])
    from m3.cli._results import coordinates, model_writer, node_table, report_writer, table_writer
    from m3.io import read_labels

    estimator = m3.SpectralEmbedding(n_components, cut=cut, metric=metric or "euclidean", random_state=seed)
    apply_settings(estimator, settings)
    graph = source.read_graph(as_graph)
    if graph is None:
        table = source.read(output)
        color = color or source.known_classes(table)
        preparation, rows = source.prepare(table, color)
    elif metric or color or save:
        raise ValueError("A graph is embedded without --metric, --color or --save.")
    else:
        table, preparation, rows = node_table(graph), None, graph.weights
        estimator.set_params(affinity="precomputed")
    labels = None if color is None else read_labels(table, color)
    with cli.progress_bars():
        estimator.fit(rows)

    cli.write_outputs(
        [
            report_writer(report, "embedding_report", table, preparation, estimator, labels),
            model_writer(save, preparation, estimator),
            table_writer(output, table, coordinates(estimator.embedding_)),
        ]
    )
    if as_json:
        cli.print_json(
            {
                "embedding": estimator.embedding_,
                "eigenvalues": estimator.eigenvalues_,
                "nodes": graph and graph.nodes,
                "columns": preparation and preparation.roles(),
                "notes": table.notes,
            }
        )
