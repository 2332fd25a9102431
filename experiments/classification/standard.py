"""M3 against the grid-searched SVC on the splits that the literature uses."""

import numpy as np
from sklearn.svm import SVC

from experiments.classification.peers import grid_svc, intel_svc, standardised
from experiments.classification.protocol import MOST_TRAINING_ROWS, evaluate, standard_split
from m3 import M3Classifier

# The two SVCs fit the same model. Intel's is the faster one on wide rows only.
_WIDE_COLUMNS = 100


def run(ledger, data):
    for name in ("satimage", "letter", "shuttle", "usps"):
        split = standard_split(name, data)
        ledger.record({"table": name, "method": "grid SVC"}, _search_and_refit, split)
        ledger.record({"table": name, "method": "M3"}, evaluate, M3Classifier(), split)
    return [ledger.table().pivot_table(index="table", columns="method", values="accuracy")]


def _search_and_refit(split):
    """As on the tables, the search sees at most 5,000 rows. The SVC that it chooses is fitted on all."""
    some = np.random.default_rng(0).permutation(len(split.y_train))[:MOST_TRAINING_ROWS]
    n_columns = split.X_train.shape[1]
    svc = intel_svc if n_columns > _WIDE_COLUMNS else SVC
    search = grid_svc(n_columns, svc).fit(split.X_train[some], split.y_train[some])
    chosen = search[-1].best_params_
    return evaluate(standardised(svc(**chosen)), split) | chosen
