"""Finding a table's header among its first rows, and tidying the cells under it."""

from collections.abc import Callable, Sequence

import polars as pl

from labeljury.data.columns import ROW, distinct_names
from labeljury.data.errors import count

HeaderTest = Callable[[Sequence[str]], int]
"""Counts the expected column names in a row."""

N_HEAD_ROWS = 30


def find_header(rows: Sequence[Sequence[str]], is_header: HeaderTest) -> int:
    """Find the first row with the most known names, or else the first that is nearly full."""
    known = [is_header(row) for row in rows]
    if max(known):
        return known.index(max(known))
    # A row that starts like "Project:" is a title. A header may be blank above a row index.
    filled = [0 if row and row[0].endswith(":") else sum(map(bool, row)) for row in rows]
    enough = min(0.75 * max(filled), max(max(filled) - 1, 2))
    return next(i for i, n in enumerate(filled) if n >= enough)


def titles_note(n_titles: int, name: str) -> list[str]:
    return [f"Passed over {count(n_titles, 'row')} above the header of {name}."] if n_titles else []


def tidy(
    table: pl.DataFrame, names: Sequence[str], trim: bool = True, numbers: pl.Series | None = None
) -> pl.DataFrame:
    """Name the columns, trim the cells, and drop empty rows and repeats of the header."""
    if trim:
        text = pl.all().str.strip_chars()
        table = table.select(pl.when(text != "").then(text).name.keep())
    pairs = list(zip(table.columns, names, strict=True))
    is_header = pl.all_horizontal(pl.col(c).eq_missing(name or None) for c, name in pairs)
    is_filler = table.select(is_header | pl.all_horizontal(pl.all().is_null())).to_series()
    table = table.filter(~is_filler) if is_filler.any() else table.clone()
    table.columns = distinct_names(names)
    return table if numbers is None else table.with_columns(numbers.filter(~is_filler).alias(ROW))


def is_unnamed(name: str) -> bool:
    return name.startswith(("unnamed column ", "Unnamed: "))
