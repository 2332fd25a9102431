"""Ways to turn an input into m3's call and its nearest peer's. A peer of None means that there is none."""

import subprocess
import sys
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import pandas as pd
from matplotlib.figure import Figure
from sklearn.feature_extraction.text import CountVectorizer

from m3.graph import knn_graph

QUERY_ROWS = 2000


class Job(NamedTuple):
    """`calls(data, folder)` gives the two calls; `peer` names the second."""

    calls: Callable
    peer: str = ""
    kinds: tuple[str, ...] = ("plain",)
    usual_rows: int = 5000


def given(prepare, ours, theirs=None):
    """Two functions of the arguments that `prepare(data, folder)` makes, which is not timed."""

    def calls(data, folder):
        arguments = prepare(data, folder)
        return tuple(work and partial(work, *arguments) for work in (ours, theirs))

    return calls


on_rows = partial(given, lambda data, _: (data.X, data.y))
on_graph = partial(given, lambda data, _: (knn_graph(data.X), data.y))


def fits(ours, theirs=None):
    """From two functions of the number of groups, which make estimators."""
    return lambda data, _: tuple(make and partial(make(data.k).fit, data.X) for make in (ours, theirs))


def fits_on_counts(ours, theirs):
    return lambda data, folder: fits(ours, theirs)(
        data._replace(X=CountVectorizer().fit_transform(data.X)), folder
    )


def predictions(ours, theirs=None, method="predict"):
    def calls(data, _):
        queries = data.X[:QUERY_ROWS] if isinstance(data.X, list) else data.X[:QUERY_ROWS] * 1.01
        return tuple(
            make and partial(getattr(make(data.k).fit(data.X, data.y), method), queries)
            for make in (ours, theirs)
        )

    return calls


def drawn(plot):
    """A plot function that takes `ax`, made to render its figure as well."""

    def draw(*arguments):
        figure = Figure()
        plot(*arguments, ax=figure.subplots())
        figure.draw_without_rendering()

    return draw


def as_file(data, folder):
    if isinstance(data.X, list):
        (folder / "input.txt").write_text("\n".join(data.X))
        return (folder / "input.txt",)
    pd.DataFrame(data.X).add_prefix("x").assign(label=data.y).to_csv(folder / "input.csv", index=False)
    return (folder / "input.csv",)


def command(words, script=None, before=None, script_before=None):
    """A command on the input as a file, beside a script that has the file's contents as `X` and `y`."""

    def calls(data, folder):
        as_file(data, folder)
        reading = (
            "X = open('input.txt').readlines(); "
            if isinstance(data.X, list)
            else "import pandas as pd; X = pd.read_csv('input.csv'); y = X.pop('label'); "
        )

        def run(*arguments):
            subprocess.run([sys.executable, *arguments], cwd=folder, check=True, capture_output=True)

        if before:
            run("-m", "m3", *before.split())
            run("-c", reading + script_before)
        return partial(run, "-m", "m3", *words.split()), script and partial(run, "-c", reading + script)

    return calls
