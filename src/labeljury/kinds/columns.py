"""What the kinds share in reading their own columns."""

from typing import Any

import numpy as np
import polars as pl

from labeljury.data.arrays import Floats
from labeljury.data.columns import find_columns
from labeljury.data.errors import InputError, listing
from labeljury.data.frames import UserTable
from labeljury.data.ids import as_text


def numbers(column: pl.Series, meaning: str) -> Floats:
    """Parse a column of numbers. An empty cell becomes NaN."""
    if column.dtype.is_numeric():
        values = column.cast(pl.Float64)
        is_bad = values.is_infinite().fill_null(False)
    else:
        text = as_text(column).replace("", None)
        values = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
        is_bad = text.is_not_null() & ~values.is_finite().fill_null(False)
    if is_bad.any():
        examples = listing(column.filter(is_bad).head(50).to_list(), 3)
        raise InputError(f"The {column.name} column holds {examples}. It needs {meaning}.")
    return np.asarray(values.to_numpy())


def table_of(frame: Any, what: str, *roles: str) -> pl.DataFrame:
    table = UserTable(frame, what)
    names = find_columns(table.names, dict.fromkeys(roles), f"The {what}", options=False)
    return pl.DataFrame({role: table.column(name) for role, name in names.items()})


def subtask_ids(task: pl.Series, subtask: pl.Series) -> pl.Series:
    """Return ids such as "doc7 [3]". Brackets in `subtask` are doubled, to keep ids unique."""
    inner = as_text(subtask).str.replace_all("[", "[[", literal=True).replace("", None)
    return (as_text(task).replace("", None) + " [" + inner + "]").alias("task")


def refuse_twice(rows: pl.DataFrame, keys: list[str], cure: str) -> None:
    twice = rows.select(keys).filter(rows.select(keys).is_duplicated())
    if twice.height:
        which = ", ".join(f"{key} {value!r}" for key, value in twice.row(0, named=True).items())
        raise InputError(f"There is more than one row for {which}. {cure}")
