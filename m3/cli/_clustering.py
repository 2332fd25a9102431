"""What ``m3 cluster`` found, and how it is told."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from m3._core.checks import Array
from m3.cli._frame import progress_bars, say
from m3.cli._results import node_table
from m3.cli._source import Source
from m3.cluster import Profile, Trait, cluster_profiles
from m3.io import NamedGraph, Preparation, Table, read_labels
from m3.io.dates import as_date
from m3.io.table import counted

_LISTED_ROWS = 300  # in a larger table, a cluster shows only its first few members
_EXAMPLES = 8
_PRINTED_CLUSTERS = 100


@dataclass
class Clustering:
    """A fitted `estimator` with its input. A graph has no `rows`, `preparation` or `profiles`."""

    table: Table
    estimator: Any
    names: pd.Series | None
    rows: Array | None = None
    preparation: Preparation | None = None
    profiles: dict[int, Profile] = field(default_factory=dict)
    agreement: float | None = None

    @property
    def labels(self) -> Array:
        return np.asarray(self.estimator.labels_)

    @cached_property
    def sizes(self) -> dict[int, int]:
        """By cluster, with noise (-1) last."""
        clusters, sizes = np.unique(self.labels, return_counts=True)
        return dict(sorted(zip(clusters.tolist(), sizes.tolist(), strict=True), key=lambda pair: pair[0] < 0))

    @property
    def n_clusters(self) -> int:
        return sum(cluster >= 0 for cluster in self.sizes)

    def members(self, cluster: int) -> str:
        """All their names in a small table, or else the first few."""
        positions = np.flatnonzero(self.labels == cluster)
        small = len(self.labels) <= _LISTED_ROWS
        if self.names is None:
            return "rows " + _as_ranges(self.table.frame.index[positions].to_numpy()) if small else ""
        shown = positions if small else positions[:_EXAMPLES]
        more = f" and {len(positions) - len(shown):,} more" if len(shown) < len(positions) else ""
        return ", ".join(self.names.iloc[shown]) + more

    def traits(self, traits: list[Trait]) -> str:
        """With dates as dates, which the rows hold as days."""
        assert self.preparation is not None
        dates = {name for name, role in self.preparation.roles().items() if role.startswith("dates")}
        return ", ".join(
            f"{t.name} {as_date(t.mean)} vs {as_date(t.other_mean)}" if t.name in dates else str(t)
            for t in traits
        )

    def headlines(self, method: str) -> list[str]:
        what = counted(sum(self.sizes.values()), "node" if self.rows is None else "row")
        lines = [f"{counted(self.n_clusters, 'cluster')} of {what}, by {method}."]
        others = [
            str(count)
            for count, _ in getattr(self.estimator, "candidates_", None) or []
            if count != self.n_clusters
        ]
        if others:
            lines.append(
                f"The number of clusters was found from the data; next best: {', '.join(others[:3])}."
            )
        if self.rows is None:
            lines.append(f"{self.estimator.cut.capitalize()} cut: {self.estimator.objective_:.4g}.")
        if self.agreement is not None:
            lines.append(f"Agreement with the known classes: {self.agreement:.3f} (adjusted Rand index).")
        return lines

    def print(self, method: str) -> None:
        for line in self.headlines(method):
            say(line)
        sizes = self.sizes
        for cluster, size in list(sizes.items())[:_PRINTED_CLUSTERS]:
            say()
            say(f"{'In no cluster' if cluster < 0 else f'Cluster {cluster}'} ({counted(size, 'member')})")
            if members := self.members(cluster):
                say(members, 2)
            profile = self.profiles.get(cluster)
            if profile and profile.against_rest:
                say(f"against the rest: {self.traits(profile.against_rest)}", 2)
            if profile and profile.against_nearest and len(sizes) > 2:
                say(f"against cluster {profile.nearest}: {self.traits(profile.against_nearest)}", 2)
        if len(sizes) > _PRINTED_CLUSTERS:
            say()
            say(f"{len(sizes) - _PRINTED_CLUSTERS:,} more are left out here; --json and -o give them all.")

    def as_dict(self) -> dict[str, Any]:
        clusters = [
            {"cluster": cluster, "size": size, **self._profile_dict(cluster)}
            for cluster, size in self.sizes.items()
        ]
        return {
            "n_clusters": self.n_clusters,
            "clusters": clusters,
            "labels": self.labels,
            "names": None if self.names is None else self.names.tolist(),
            "candidates": getattr(self.estimator, "candidates_", None),
            "cut_value": getattr(self.estimator, "objective_", None)
            if hasattr(self.estimator, "cut")
            else None,
            "adjusted_rand_index": self.agreement,
            "columns": self.preparation and self.preparation.roles(),
            "notes": self.table.notes,
        }

    def _profile_dict(self, cluster: int) -> dict[str, Any]:
        if (profile := self.profiles.get(cluster)) is None:
            return {}
        return {
            "nearest": profile.nearest,
            "against_rest": [trait._asdict() for trait in profile.against_rest],
            "against_nearest": [trait._asdict() for trait in profile.against_nearest],
        }


def _as_ranges(numbers: Array) -> str:
    runs = np.split(numbers, np.flatnonzero(np.diff(numbers) != 1) + 1)
    return ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


def cluster_table(source: Source, table: Table, estimator: Any, compare: str | None) -> Clustering:
    compare = compare or source.known_classes(table)
    truth = None if compare is None else read_labels(table, compare).codes
    preparation, rows = source.prepare(table, compare, to_cluster=True)
    with progress_bars():
        labels = estimator.fit(rows).labels_
    profiles = cluster_profiles(preparation.unscaled(rows), labels, preparation.feature_names)
    found = Clustering(
        table, estimator, preparation.row_names(table), rows, preparation, {p.cluster: p for p in profiles}
    )
    if truth is not None:
        from sklearn.metrics import adjusted_rand_score

        found.agreement = adjusted_rand_score(truth[truth >= 0], labels[truth >= 0])
    return found


def cluster_graph(graph: NamedGraph, estimator: Any) -> Clustering:
    with progress_bars():
        estimator.set_params(affinity="precomputed").fit(graph.weights)
    return Clustering(node_table(graph), estimator, pd.Series(graph.nodes).astype(str))
