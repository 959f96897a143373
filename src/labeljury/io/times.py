"""Timestamps as the tools write them."""

import re
from datetime import UTC, datetime
from typing import Any

import polars as pl

_MTURK = re.compile(r"\w{3} (\w{3}) +(\d+) (\d+:\d+:\d+) (PST|PDT|UTC|GMT) (\d{4})")
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_OFFSETS = {"PST": "-08:00", "PDT": "-07:00"}
_MONTH_FIRST = ("%m/%d/%Y %H:%M:%S", "%m/%d/%Y %H:%M", "%m/%d/%y %H:%M:%S", "%m/%d/%y %H:%M")
_DOTTED = tuple(layout.replace("%m/%d/", "%d.%m.") for layout in _MONTH_FIRST)
"""Wherever dates are written with dots, the day comes first."""


def moment(value: Any) -> float | None:
    """Return Unix seconds, or None if it is not a time. With no zone, take it as UTC."""
    text = str(value).removesuffix(" UTC")
    if re.fullmatch(r"\d{1,15}(\.\d+)?", text):
        return float(text)
    if (mturk := _MTURK.fullmatch(text)) and mturk[1] in _MONTHS:
        month, day, clock, zone, year = mturk.groups()
        text = f"{year}-{_MONTHS.index(month) + 1:02}-{int(day):02}T{clock}{_OFFSETS.get(zone, '')}"
    layouts = _DOTTED if re.match(r"\d\d?\.\d\d?\.", text) else (None,)
    for layout in _MONTH_FIRST if "/" in text else layouts:
        try:
            time = datetime.strptime(text, layout) if layout else datetime.fromisoformat(text)
        except ValueError:
            continue
        return (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp()
    return None


def moments(times: pl.Series) -> pl.Series:
    """Apply `moment` to a column. polars reads Appen's layout, which is slow in Python."""
    seconds = times.str.to_datetime(_MONTH_FIRST[0], strict=False).dt.epoch("s").cast(pl.Float64)
    is_read = (seconds > 0).fill_null(False)  # polars takes the year 24 literally
    others = times.filter(~is_read).drop_nulls().unique()
    parsed = pl.Series([moment(time) for time in others], dtype=pl.Float64)
    other_seconds = times.replace_strict(others, parsed, default=None, return_dtype=pl.Float64)
    return seconds.zip_with(is_read, other_seconds)


def seconds_between(start: Any, end: Any) -> float | None:
    began, ended = moment(start), moment(end)
    return None if began is None or ended is None else ended - began
