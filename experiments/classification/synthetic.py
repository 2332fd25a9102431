"""The generated problems: against the peers, under label noise, and with each linear classifier."""

from itertools import product

from matplotlib.figure import Figure
from PIL import Image
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression, Perceptron, RidgeClassifier
from sklearn.svm import LinearSVC

from experiments.classification.peers import PEERS, standardised
from experiments.classification.protocol import evaluate
from experiments.classification.shapes import SHAPES, shape_split
from m3 import M3Classifier, plot

METHODS = {"M3": lambda _: M3Classifier()} | {
    name: PEERS[name] for name in ("grid SVC", "random forest", "tuned kNN")
}
LINEAR = [LogisticRegression, LinearSVC, RidgeClassifier, Perceptron, LinearDiscriminantAnalysis]


def _score(method, name, seed, wrong_share=0.0):
    split = shape_split(name, seed, wrong_share)
    return evaluate(METHODS[method](split.X_train.shape[1]), split)


def compare(ledger, data):
    for name, seed, method in product(SHAPES, range(2), METHODS):
        ledger.record({"set": name, "seed": seed, "method": method}, _score, method, name, seed)
    draw(ledger.path.with_suffix(".png"))
    return [ledger.table().pivot_table("accuracy", "set", "method", margins=True, sort=False)]


def sweep_noise(ledger, data):
    for percent, name, method in product((0, 10, 20, 30), SHAPES, METHODS):
        ledger.record(
            {"wrong": percent, "set": name, "method": method}, _score, method, name, 0, percent / 100
        )
    return [ledger.table().pivot_table("accuracy", "wrong", "method", sort=False)]


def wrap_linear(ledger, data):
    for name, linear in product(SHAPES, LINEAR):
        for use, model in {"alone": standardised(linear()), "in M3": M3Classifier(linear())}.items():
            ledger.record(
                {"set": name, "linear": linear.__name__, "use": use}, evaluate, model, shape_split(name)
            )
    return [ledger.table().pivot_table(["accuracy", "log_loss"], "linear", "use", sort=False)]


def draw(path):
    """Each problem's rows, its mapped space and its decision regions."""
    figure = Figure(figsize=(2.6 * len(SHAPES), 7.8), layout="constrained")
    for name, (top, middle, bottom) in zip(SHAPES, figure.subplots(3, len(SHAPES)).T, strict=True):
        X, _, y, _ = shape_split(name)
        model = M3Classifier().fit(X, y)
        plot.scatter(X, y, ax=top)
        plot.mapped_space(model, y, ax=middle)
        plot.decision_regions(model, X, y, ax=bottom)
        for ax, title in {top: name, middle: "mapped space", bottom: "decision regions"}.items():
            ax.set(xticks=[], yticks=[], xlabel="", ylabel="", title=title)
            ax.legend([], [], frameon=False)
    figure.savefig(path, dpi=70)
    Image.open(path).convert("RGB").quantize(64).save(path)  # a third of the size
