"""Reading votes from a data frame that has a row for each."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

import polars as pl

from labeljury.core.account import Account
from labeljury.core.dataset import Dataset
from labeljury.core.options import RowOrigin
from labeljury.data.columns import find_columns
from labeljury.data.errors import InputError
from labeljury.data.frames import Frame, FrameType, UserTable
from labeljury.io.extras import with_extras
from labeljury.io.options import ReadOptions

_MANY_ROWS = 200_000
_TYPED_ROLES = ("task", "worker", "label", "item")


def from_frame(frame: Frame, options: ReadOptions) -> Dataset:
    table = UserTable(frame, "votes")
    names = find_columns(table.names, options.columns_among(table.names), "The table of votes")
    with ThreadPoolExecutor(len(names)) as pool:
        columns = (pool.map if table.height > _MANY_ROWS else map)(table.column, names.values())
        rows = pl.DataFrame(dict(zip(names, columns, strict=True)))
    kept = {role: name for role, name in names.items() if role in _TYPED_ROLES}
    frame_type = FrameType(table.library, {role: table.dtype(name) for role, name in kept.items()})
    class_order = table.categories(names["label"]) if "label" in names else None
    # pandas sorts the categories of an unordered column by itself, which says nothing of order.
    is_ordered = getattr(frame_type.dtypes.get("label"), "ordered", True)
    is_unordered = is_ordered is False and options.classes is None
    class_order = None if is_unordered and options.ordinal else class_order
    origin = RowOrigin(Account("frame", rows.height), frame_type, class_order)
    votes = options.vote_kind.encode(rows, options, origin)
    if is_unordered and not options.levels:
        votes = replace(votes, has_class_order=False)
    keys = [rows[role] for role in ("task", "position") if role in names]
    others = _other_columns(table, {*names.values(), *names})
    items = pl.DataFrame([*keys, *others]) if keys and others else None
    return with_extras(votes, None, items, options)


def _other_columns(table: UserTable, taken: set[str]) -> list[pl.Series]:
    """Return the columns that may describe the items. One of mixed or odd types is left out."""
    columns = []
    for name in (name for name in table.names if name not in taken):
        with suppress(InputError):
            columns.append(table.column(name))
    return [
        column
        for column in columns
        if not column.dtype.is_nested() and not column.dtype.is_object()
    ]
