"""From the records of the races to the table of ratios."""

import numpy as np
import pandas as pd


def _best_peer(records, stage):
    """The fastest run that counts; failing that, the time limit, which makes any ratio a lower bound."""
    runs = records[(records.stage == stage) & ~records.contender.str.startswith("m3")]
    runs = runs[runs.counts] if runs.counts.any() else runs[runs.error == "stopped"]
    return runs.loc[runs.seconds.idxmin()] if len(runs) else pd.Series({"seconds": np.nan})


def _of(records, stage, contender):
    runs = records[(records.stage == stage) & (records.contender == contender)]
    return runs.iloc[0] if len(runs) else pd.Series({"seconds": np.nan})


def _case_row(records):
    ours, textbook = _of(records, "whole", "m3"), _of(records, "whole", "m3 textbook")
    theirs, search = _best_peer(records, "scikit-learn"), _best_peer(records, "neighbours")
    solver, kmeans = _best_peer(records, "eigenvectors"), _best_peer(records, "k-means")
    sklearn = np.nansum([_of(records, "neighbours", "scikit-learn neighbours").seconds, theirs.seconds])
    assembly = np.nansum([search.seconds, kmeans.seconds]) + solver.seconds
    return pd.Series(
        {
            "m3 s": ours.seconds,
            "m3 ARI": ours.get("ari"),
            "m3 MB": ours.extra_mb,
            "scikit-learn s": sklearn,
            "scikit-learn ARI": theirs.get("ari"),
            "x scikit-learn": sklearn / ours.seconds,
            "textbook s": textbook.seconds,
            "textbook ARI": textbook.get("ari"),
            "assembly s": assembly,
            "assembly ARI": kmeans.get("ari"),
            "x assembly": assembly / textbook.seconds,
            "x neighbours": search.seconds / _of(records, "neighbours", "m3 neighbours").seconds,
            "x evoc": _of(records, "whole", "evoc").seconds / ours.seconds,
        },
        dtype=float,
    )


def summarize(records):
    table = pd.DataFrame({case: _case_row(rows) for case, rows in records.groupby("case", sort=False)}).T
    ratios = [column for column in table if column.startswith("x ")]
    table.loc["geometric mean", ratios] = np.exp(np.log(table[ratios]).mean())
    return table
