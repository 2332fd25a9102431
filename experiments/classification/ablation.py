"""What each part of M3 adds: one change at a time, on the tables that leave many rows for testing."""

import numpy as np
from sklearn.model_selection import train_test_split

from experiments.classification.protocol import Split, evaluate, without_rare_classes
from experiments.classification.tables import signed_ranks
from experiments.data import TABLES, load_table
from m3 import M3Classifier

_TRAINING_ROWS, _TEST_ROWS = 400, (250, 3000)


def variants(n_classes):
    return {
        "default": {},
        "Nyström γ": {"extension": "nystrom"},
        "no weighting": {"weighting": "none"},
        "one RBF kernel": {"weighting": "none", "scaling": "standard", "kernel": "rbf"},
        # With full supervision, Z is exactly a rotation of the class indicators.
        "class indicators as Z": {"supervision": 1},
        "supervision 0.5": {"supervision": 0.5},
        "supervision 0": {"supervision": 0},
        "cut min": {"cut": "min"},
        "cut ratio": {"cut": "ratio"},
        "cut minmax": {"cut": "minmax"},
        "graph epsilon": {"affinity": "epsilon"},
        "graph rbf": {"affinity": "rbf"},
        "2 components": {"n_components": 2},
        "3 components a class": {"n_components": 3 * n_classes},
    }


def run(ledger, data):
    for name in TABLES:
        X, y = without_rare_classes(*load_table(name, data))
        n_test = min(len(y) - _TRAINING_ROWS, _TEST_ROWS[1])
        if n_test < _TEST_ROWS[0]:
            continue
        split = Split(
            *train_test_split(X, y, train_size=_TRAINING_ROWS, test_size=n_test, stratify=y, random_state=0)
        )
        seen = np.isin(split.y_test, split.y_train)  # so small a sample can miss a rare class
        split = split._replace(X_test=split.X_test[seen], y_test=split.y_test[seen])
        for variant, options in variants(len(np.unique(y))).items():
            ledger.record({"table": name, "variant": variant}, evaluate, M3Classifier(**options), split)
    results = ledger.table()
    means = results.groupby("variant", sort=False)[["accuracy", "log_loss", "loo_accuracy"]].mean()
    return [means.join(signed_ranks(results.pivot_table("accuracy", "table", "variant"), "default"))]
