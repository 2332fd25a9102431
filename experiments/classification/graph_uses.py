"""What only the graph can give: the structure inside classes, and the use of unlabelled rows."""

from functools import cache
from itertools import product

import numpy as np
from sklearn.cluster import KMeans
from sklearn.datasets import load_digits
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import train_test_split
from sklearn.semi_supervised import LabelSpreading

from experiments.data import load_table
from m3 import M3Classifier, ManifoldMapping
from m3.graph import nearest_neighbors

_LABELS_A_CLASS, _NEIGHBORS, _DRAWS = 10, 10, 3


def find_structure(ledger, data):
    """Train on odd or even, and look for the ten digits among the mapped held-out rows."""

    def measure(n_components, seed):
        X, X_new, digits, new_digits = train_test_split(
            *load_digits(return_X_y=True), test_size=0.3, random_state=seed
        )
        images = ManifoldMapping(n_components).fit(X, digits % 2).transform(X_new)
        return {
            "ari": adjusted_rand_score(new_digits, KMeans(10, n_init=10, random_state=0).fit_predict(images))
        }

    for n_components, seed in product((2, 10, 20), range(_DRAWS)):
        ledger.record({"n_components": n_components, "seed": seed}, measure, n_components, seed)
    return [ledger.table().groupby("n_components")["ari"].mean()]


def use_unlabeled(ledger, data):
    """Accuracy on the unlabelled rows, from ten labels a class."""
    for name in ("pendigits", "usps", "mnist"):
        X, y = load_table(name, data)
        y = np.unique(y, return_inverse=True)[1]
        methods = _labellers(X)
        for seed, method in product(range(_DRAWS), methods):
            ledger.record({"set": name, "seed": seed, "method": method}, _score, methods[method], y, seed)
    return [ledger.table().pivot_table("accuracy", "method", "set", sort=False)]


def _score(label_all, y, seed):
    rng, given = np.random.default_rng(seed), np.full(len(y), -1)
    for label in np.unique(y):
        given[rng.choice(np.flatnonzero(y == label), _LABELS_A_CLASS, replace=False)] = label
    return {"accuracy": 100 * np.mean((label_all(given) == y)[given < 0])}


def _labellers(X):
    """Functions from partial labels to all labels. The peers share GraphLearning's graph."""

    @cache
    def graph():
        import graphlearning

        indices, distances = nearest_neighbors(X, _NEIGHBORS)
        with_self = np.column_stack([np.arange(len(X)), indices]), np.pad(distances, [(0, 0), (1, 0)])
        return graphlearning.weightmatrix.knn(None, _NEIGHBORS, knn_data=with_self)

    def poisson(given):
        import graphlearning

        known = np.flatnonzero(given >= 0)
        return graphlearning.ssl.poisson(graph()).fit_predict(known, given[known])

    def spreading(given):
        # With its defaults, labels hardly travel.
        model = LabelSpreading(lambda *_: graph().copy(), alpha=0.99, max_iter=500)
        return model.fit(X, given).transduction_

    return {
        "M3": lambda given: M3Classifier(unlabeled=-1).fit(X, given).predict(X),
        "M3, labelled rows alone": lambda given: (
            M3Classifier().fit(X[given >= 0], given[given >= 0]).predict(X)
        ),
        "LabelSpreading": spreading,
        "Poisson learning": poisson,
    }
