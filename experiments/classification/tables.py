"""Untuned M3 against tuned peers on the real tables."""

import pandas as pd
from scipy.stats import wilcoxon

from experiments.classification.peers import PEERS, platt_svc
from experiments.classification.protocol import evaluate, random_splits
from experiments.data import TABLES, load_table
from m3 import M3Classifier


def run(ledger, data):
    for name in TABLES:
        for number, split in enumerate(random_splits(*load_table(name, data))):
            key, rows = {"table": name, "split": number}, {}
            ledger.record(key | {"method": "M3"}, evaluate, M3Classifier(), split)
            for method, make in PEERS.items():
                rows[method] = ledger.record(
                    key | {"method": method}, evaluate, make(split.X_train.shape[1]), split
                )
            ledger.record(key | {"method": "Platt SVC"}, evaluate, platt_svc(rows["grid SVC"]), split)
    return summarise(ledger.table())


def summarise(results):
    accuracy, loss, loo = (
        results.pivot_table(index="table", columns="method", values=field)
        for field in ("accuracy", "log_loss", "loo_accuracy")
    )
    seconds = results.pivot_table(index="table", columns="method", values="fit_seconds", aggfunc="sum")
    overall = pd.DataFrame(
        {"accuracy": accuracy.mean(), "log loss": loss.mean(), "fit seconds": seconds.sum()}
    )
    by_table = accuracy[["M3", *PEERS]].assign(
        loo_score=loo["M3"], times_faster=seconds["grid SVC"] / seconds["M3"]
    )
    misses = (loo["M3"] - accuracy["M3"]).agg(
        {"bias of loo_score_": "mean", "its mean error": lambda d: d.abs().mean()}
    )
    return by_table, overall.join(signed_ranks(accuracy, "M3")), misses


def signed_ranks(accuracy, reference):
    """For each other column: on how many sets `reference` is ahead and behind, and Wilcoxon's p."""
    leads = accuracy.drop(columns=reference).rsub(accuracy[reference], axis=0).round(9)
    p = leads.apply(lambda lead: wilcoxon(lead).pvalue if lead.any() else 1.0)
    return pd.DataFrame(
        {f"{reference} ahead": (leads > 0).sum(), "behind": (leads < 0).sum(), "p": p.map("{:.2g}".format)}
    )
