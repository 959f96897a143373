"""Plain tables with a row for each vote."""

import polars as pl

from labeljury.core.account import Account
from labeljury.data.columns import find_columns, matching_columns
from labeljury.data.errors import InputError, listing
from labeljury.data.frames import UserTable
from labeljury.io.document import Document
from labeljury.io.formats.raters import is_id
from labeljury.io.options import ReadOptions, Rows
from labeljury.io.reader import READERS, Reader


def has_columns(document: Document, options: ReadOptions) -> bool:
    wanted = _wanted_columns(document, options)
    return all(matching_columns(document.keys, role, name) for role, name in wanted.items())


def _wanted_columns(document: Document, options: ReadOptions) -> dict[str, str | None]:
    wanted = options.columns_among(document.keys)
    return {r: name for r, name in wanted.items() if r != "worker" or not options.worker_from_file}


def read(document: Document, options: ReadOptions) -> Rows:
    table = document.table()
    columns = UserTable(table, "votes")
    wanted = _wanted_columns(document, options)
    if options.gold_column:
        wanted["gold"] = options.gold_column
    names = find_columns(table.columns, wanted, document.name)
    ids = [name for name in table.columns if is_id(name) and name not in names.values()]
    if not options.task and names.get("task", "").lower() == "id" and ids:
        raise InputError(
            f"In {document.name}, either '{names['task']}' or {listing(ids)} could name the task. "
            "Say which with --task."
        )
    votes = pl.DataFrame({role: columns.column(name) for role, name in names.items()})
    if options.worker_from_file:
        votes = votes.with_columns(worker=pl.lit(document.stem))
    taken = {*names.values(), "task"}
    others = [c for c in table if c.name not in taken and not c.dtype.is_object()]
    keys = [votes[role] for role in ("task", "position") if role in names]
    guessed = [role for role, name in names.items() if not wanted[role] and name.lower() != role]
    renamed = [f"'{names[role]}' as the {role}" for role in guessed]
    notes = (f"Took {', '.join(renamed)}.",) if renamed else ()
    return Rows(
        votes.select(list(options.columns_among(table.columns))),
        Account(document.container, votes.height, notes=notes),
        document.is_text,
        gold=votes.select("task", label="gold") if options.gold_column else None,
        items=pl.DataFrame([*keys, *others]) if others and keys else None,
        dtypes={role: columns.dtype(name) for role, name in names.items()},
        class_order=columns.categories(names["label"]) if "label" in names else None,
    )


READERS["long"] = Reader("long", 0, lambda table, _: table.has("task", "worker", "label"), read)
