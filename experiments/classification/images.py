"""MNIST and Fashion-MNIST: accuracy, time, memory, and the time to classify one row."""

import time

import numpy as np

from experiments.classification.peers import intel_svc
from experiments.classification.protocol import evaluate, in_new_process, standard_split
from m3 import M3Classifier

METHODS = {"M3": M3Classifier, "intelex SVC": lambda: intel_svc(C=10)}
_SINGLE_ROWS = 100


def run(ledger, data):
    for name in ("mnist", "fashion_mnist"):
        for method in METHODS:
            ledger.record({"set": name, "method": method}, in_new_process, _measure, name, method, data)
    fields = ["accuracy", "fit_seconds", "predict_seconds", "one_row_ms", "peak_gb"]
    return [ledger.table().set_index(["set", "method"])[fields]]


def _measure(name, method, data):
    split = standard_split(name, data)
    # The first fit loads the code.
    METHODS[method]().fit(split.X_train[:4000], split.y_train[:4000]).predict(split.X_test[:2])
    model = METHODS[method]()
    scores, times = evaluate(model, split), []
    for row in split.X_test[:_SINGLE_ROWS]:
        started = time.perf_counter()
        model.predict(row[None])
        times.append(time.perf_counter() - started)
    return scores | {"one_row_ms": 1000 * np.median(times)}
