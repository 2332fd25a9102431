"""One HTML page that holds all it needs: text, tables, figures and a map to zoom and hover over."""

import base64
import html
import io
import warnings
from collections.abc import Callable, Iterable, Sequence
from importlib.resources import files
from typing import Any

import jinja2
import matplotlib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from m3 import __version__
from m3._core.checks import Array
from m3.plot._style import MARKERS, NO_GROUP, color, marker, name_places, point_area
from m3.plot.spaces import Picture

_MAP_POINTS = 10_000  # a browser without WebGL still moves this many smoothly
HOVER_COLUMNS, _HOVER_CHARACTERS = 14, 80
_SYMBOLS = dict(
    zip(
        [*MARKERS, "."],
        ["circle", "square", "triangle-up", "diamond", "triangle-down", "cross", "circle"],
        strict=True,
    )
)


class Report:
    """A page, built from the top down. All text is escaped.

    Examples
    --------
    >>> page = Report("Fruit")
    >>> page.add_text("<b> stays text")
    >>> "&lt;b&gt; stays text" in page.html()
    True
    """

    def __init__(self, title: str) -> None:
        self.title = title
        self.parts: list[dict[str, Any]] = []

    def add_heading(self, text: str) -> None:
        self.parts.append({"kind": "heading", "text": text})

    def add_text(self, *paragraphs: str) -> None:
        self.parts += [{"kind": "text", "text": text} for text in paragraphs]

    def add_table(self, header: Sequence[Any], rows: Iterable[Sequence[Any]]) -> None:
        self.parts.append({"kind": "table", "header": header, "rows": list(rows)})

    def add_figure(
        self, draw: Callable[..., Any], caption: str, size: tuple[float, float] = (8, 5.5)
    ) -> None:
        """Add what ``draw(ax=ax)`` draws, `size` inches wide and high."""
        figure, svg = Figure(size, layout="constrained"), io.BytesIO()
        # The browser sets the text, so scripts that matplotlib's font lacks still show.
        with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "m3"}), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
            draw(ax=figure.add_subplot())
            figure.savefig(svg, format="svg", dpi=130, metadata={"Date": None})
        self.parts.append(
            {"kind": "figure", "text": caption, "svg": base64.b64encode(svg.getvalue()).decode()}
        )

    def add_map(self, picture: Picture, cells: pd.DataFrame, caption: str) -> None:
        """Add a 2-D picture that can be zoomed. Hovering over a point shows its first `cells`."""
        codes = picture.groups.codes
        shown = _fair_sample(codes)
        hovers = np.array(_hover_texts(cells.iloc[shown, :HOVER_COLUMNS]), dtype=object)
        size = max(4, 1.5 * point_area(len(shown)) ** 0.5)
        traces: list[dict[str, Any]] = []
        for code in np.unique(codes):
            members = codes[shown] == code
            x, y = (_rounded(axis) for axis in picture.points[shown[members]].T)
            name = _escaped([*picture.groups.names, NO_GROUP][code])
            style = {"color": color(code), "symbol": _SYMBOLS[marker(code)], "size": size, "opacity": 0.8}
            traces.append(
                {"x": x, "y": y, "name": name, "hovertext": hovers[members].tolist(), "marker": style}
            )
        names = [
            {"x": float(x), "y": float(y), "text": _escaped(picture.groups.names[code])}
            for code, (x, y) in name_places(picture.points, picture.groups).items()
        ]
        if len(shown) < len(codes):
            caption += f" It shows a sample of {len(shown):,} of the {len(codes):,} rows."
        self.parts.append({"kind": "map", "text": caption, "traces": traces, "names": names})

    def html(self) -> str:
        """The page."""
        from plotly.offline import get_plotlyjs

        template = jinja2.Template(
            files("m3.plot").joinpath("report.html").read_text("utf-8"), autoescape=True
        )
        script = get_plotlyjs() if any(part["kind"] == "map" for part in self.parts) else ""
        return template.render(title=self.title, parts=self.parts, plotly=script, version=__version__)


def _fair_sample(codes: Array) -> Array:
    """At most `_MAP_POINTS` rows, taken from the groups in turn, so that small groups stay whole."""
    shuffled = np.random.default_rng(0).permutation(len(codes))
    turns = pd.Series(codes[shuffled]).groupby(codes[shuffled]).cumcount().to_numpy()
    return np.sort(shuffled[np.argsort(turns, kind="stable")[:_MAP_POINTS]])


def _rounded(values: Array) -> list[float]:
    digits = 5 - int(np.floor(np.log10(np.ptp(values) or 1)))
    return np.round(values.astype(np.float64), digits).tolist()


def _escaped(value: Any) -> str:
    """Plotly reads some HTML in its labels, links included."""
    return html.escape(str(value)[:_HOVER_CHARACTERS], quote=False)


def _hover_texts(cells: pd.DataFrame) -> list[str]:
    names = list(map(_escaped, cells.columns))
    return [
        "<br>".join(
            [
                f"<b>row {_escaped(row)}</b>",
                *(f"{n}: {_escaped(v)}" for n, v in zip(names, values, strict=True)),
            ]
        )
        for row, values in zip(cells.index, cells.to_numpy(object), strict=True)
    ]
