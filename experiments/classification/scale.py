"""Time and memory at 100,000 and 1,000,000 rows of 20 columns."""

from sklearn.datasets import make_classification

from experiments.classification.protocol import Split, evaluate, in_new_process
from m3 import M3Classifier

_TEST_ROWS = 20_000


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
