"""Growing tables: time and memory up to a million rows, and the step from one patch to many."""

import numpy as np
from sklearn.datasets import make_classification

from experiments.classification.protocol import Split, evaluate, in_new_process
from experiments.data import TABLES, load_table
from m3 import M3Classifier
from m3.extension._kernel.patches import SINGLE_PATCH_ROWS

_TEST_ROWS, _FEWEST_TEST_ROWS = 20_000, 1000


def run(ledger, data):
    for n_rows in (100_000, 1_000_000):
        ledger.record({"rows": n_rows}, in_new_process, _measure, n_rows)
    return [ledger.table().set_index("rows")]


def _measure(n_rows):
    X, y = make_classification(
        1_000_000 + _TEST_ROWS, 20, n_informative=12, n_classes=4, n_clusters_per_class=4, random_state=0
    )
    M3Classifier().fit(X[:4000], y[:4000])  # loads the code
    return evaluate(M3Classifier(), Split(X[:n_rows], X[-_TEST_ROWS:], y[:n_rows], y[-_TEST_ROWS:]))


def cross_the_switch(ledger, data):
    """Accuracy with the most rows that make one patch, and with one row more."""
    for name in TABLES:
        X, y = load_table(name, data)
        order = np.random.default_rng(0).permutation(np.unique(X, axis=0, return_index=True)[1])
        test = order[SINGLE_PATCH_ROWS + 1 :][:_TEST_ROWS]
        if len(test) < _FEWEST_TEST_ROWS:
            continue
        for train in (order[:SINGLE_PATCH_ROWS], order[: SINGLE_PATCH_ROWS + 1]):
            split = Split(X[train], X[test], y[train], y[test])
            ledger.record({"table": name, "rows": len(train)}, _accuracy, split)
    return [ledger.table().pivot_table("accuracy", "table", "rows", margins=True)]


def _accuracy(split):
    return {
        "accuracy": 100 * M3Classifier().fit(split.X_train, split.y_train).score(split.X_test, split.y_test)
    }
