"""Dates and times as days since 1970."""

import re
import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from m3._core.checks import Array
from m3.io._numbers import NO_NUMBER, STRINGS, as_strings

_EPOCH = pd.Timestamp("1970-01-01", tz="UTC")
_DATE_LIKE = re.compile(
    r"\d{1,4}([-/.])\d{1,2}\1\d{2,4}|\d{4}-\d\d$|(?=.*[A-Za-z]{3}).*\b\d{4}\b|\d\d?-[A-Za-z]{3}-\d\d$"
)
_SHORT_YEAR = re.compile(r"\d\d?([-/.])(\d\d?|[A-Za-z]{3})\1\d\d$")
_ZONE = r":\d\d[\d.]* ?[Z+-]"
_SAMPLED = 12
#: Spreadsheets count days from the end of 1899. These are the years 1954 to 2064.
SERIAL_RANGE, SERIAL_OF_EPOCH = (20_000, 60_000), 25_569


class Dates(NamedTuple):
    """A column read as dates: NaN where a cell is empty or `stray`. `day_first` is None if it is moot."""

    days: Array
    stray: Array
    day_first: bool | None = None


def as_date(days: float) -> str:
    """The ISO date of a count of days since 1970."""
    return str(np.datetime64(int(np.floor(days)), "D"))


def read_dates(cells: pd.Series, day_first: bool | None) -> Dates:
    """The cells in the format that fits most of them. `day_first` settles a tie, or else it is an error."""
    if pd.api.types.is_datetime64_any_dtype(cells):
        return Dates(_days(pd.to_datetime(cells, utc=True)), np.zeros(len(cells), bool))
    codes, distinct = pd.Series(as_strings(cells), dtype=STRINGS).str.strip().factorize()
    texts = pd.Series(distinct)
    filled = ~texts.str.lower().isin(NO_NUMBER).to_numpy()
    readings = {layout: _read(texts, layout) for layout in _layouts(texts[filled].head(_SAMPLED).tolist())}
    if not readings:
        return Dates(np.full(len(cells), np.nan), filled[codes])
    counts = {layout: np.isfinite(days).sum() for layout, days in readings.items()}
    best = [layout for layout, count in counts.items() if count == max(counts.values())]
    layout = next((layout for layout in best if _is_day_first(layout) == day_first), best[0])
    for other in best:
        differs = np.abs(readings[other] - readings[layout]) > 0
        if day_first is None and differs.any():
            raise ValueError(
                f"Column {cells.name!r} has {texts[differs].iloc[0]!r}, and no date in it shows whether "
                "the day or the month comes first. Say which with --day-first or --month-first."
            )
    days = readings[layout]
    return Dates(days[codes], (filled & np.isnan(days))[codes], _is_day_first(layout))


def _read(texts: pd.Series, layout: str) -> Array:
    days = np.empty(len(texts))
    # Read together, pandas 2 would give a time with no zone that of the time before it.
    has_zone = texts.str.contains(_ZONE).to_numpy(bool)
    for part in (has_zone, ~has_zone):
        days[part] = _days(pd.to_datetime(texts[part], format=layout, errors="coerce", utc=True))
    return days


def _layouts(texts: list[str]) -> list[str]:
    layouts: list[str | None] = []
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # that the day cannot come first
        for text in filter(_DATE_LIKE.match, texts):
            if re.match(r"\d{4}-", text):
                layouts.append("ISO8601")
            if re.fullmatch(r"[A-Za-z]+ \d{4}", text):
                layouts += ["%b %Y", "%B %Y"]
            short = _SHORT_YEAR.match(text)  # pandas guesses formats with four-digit years only
            written = f"{text[:-2]}20{text[-2:]}" if short else text
            # Nobody puts the month first between dots, or the day between the year and the month.
            orders = [False] if text[:4].isdigit() else [True] if re.match(r"\d+\.", text) else [True, False]
            for order in orders:
                layout = guess_datetime_format(written, dayfirst=order)
                layouts.append(layout.replace("%Y", "%y") if layout and short else layout)
    return [layout for layout in dict.fromkeys(layouts) if layout]


def _is_day_first(layout: str) -> bool | None:
    return {"%d": True, "%m": False}.get(layout[:2]) if "%m" in layout else None


def _days(times: pd.Series) -> Array:
    return ((times - _EPOCH) / pd.Timedelta(days=1)).to_numpy(np.float64, na_value=np.nan)
