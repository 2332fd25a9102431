"""How a set is split, and how a classifier is scored on a split."""

import resource
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import NamedTuple

import numpy as np
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split

from experiments.data import STANDARD_TRAIN, load_table

FEWEST_IN_CLASS = 10
MOST_TRAINING_ROWS = 5_000
#: One split of a smaller table is too noisy, so it gets five.
SINGLE_SPLIT_ROWS = 2_000


class Split(NamedTuple):
    X_train: np.ndarray
    X_test: np.ndarray
    y_train: np.ndarray
    y_test: np.ndarray


def without_rare_classes(X, y):
    _, codes, counts = np.unique(y, return_inverse=True, return_counts=True)
    common = counts[codes] >= FEWEST_IN_CLASS
    return X[common], codes[common]


def random_splits(X, y):
    """Stratified 70/30 splits."""
    X, y = without_rare_classes(X, y)
    sizes = {"train_size": min(int(0.7 * len(y)), MOST_TRAINING_ROWS), "test_size": int(0.3 * len(y))}
    seeds = range(5 if len(y) < SINGLE_SPLIT_ROWS else 1)
    return [Split(*train_test_split(X, y, stratify=y, random_state=seed, **sizes)) for seed in seeds]


def standard_split(name, data):
    """The split that the literature uses for this set."""
    X, y = load_table(name, data)
    end = STANDARD_TRAIN[name]
    return Split(X[:end], X[end:], y[:end], y[end:])


def evaluate(model, split):
    """Fit the model; its accuracy in percent, its times, and what else it can tell."""
    started = time.perf_counter()
    model.fit(split.X_train, split.y_train)
    fitted = time.perf_counter()
    predicted = model.predict(split.X_test)
    scores = {
        "accuracy": 100 * np.mean(predicted == split.y_test),
        "fit_seconds": fitted - started,
        "predict_seconds": time.perf_counter() - fitted,
    }
    if hasattr(model, "predict_proba"):
        scores["log_loss"] = log_loss(split.y_test, model.predict_proba(split.X_test), labels=model.classes_)
    if hasattr(model, "loo_score_"):
        scores["loo_accuracy"] = 100 * model.loo_score_
    if hasattr(model, "steps"):
        scores |= getattr(model[-1], "best_params_", {})
    return scores


def in_new_process(measure, *arguments):
    """``measure(*arguments)``, with the peak memory of a process that did nothing else (on Linux)."""
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
        return pool.submit(_with_peak_memory, measure, *arguments).result()


def _with_peak_memory(measure, *arguments):
    return measure(*arguments) | {"peak_gb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9}
