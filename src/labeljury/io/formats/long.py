"""Plain tables with a row for each vote."""

import polars as pl

from labeljury.core.account import Account
from labeljury.data.columns import find_columns, matching_columns
from labeljury.data.errors import InputError, listing
from labeljury.data.frames import UserTable
from labeljury.io.document import Document
from labeljury.io.formats.raters import is_id
from labeljury.io.options import ReadOptions, Rows


def wanted_columns(document: Document, request: ReadOptions) -> dict[str, str | None]:
    return {
        r: n
        for r, n in request.columns_among(document.keys).items()
        if r != "worker" or not request.worker_from_file
    }


def recognises(document: Document, request: ReadOptions) -> bool:
    return all(
        matching_columns(document.keys, *want) for want in wanted_columns(document, request).items()
    )


def read(document: Document, request: ReadOptions) -> Rows:
    table = document.table()
    columns = UserTable(table, "votes")
    wanted = wanted_columns(document, request) | (
        {"gold": request.gold_column} if request.gold_column else {}
    )
    names = find_columns(table.columns, wanted, document.name)
    ids = [name for name in table.columns if is_id(name) and name not in names.values()]
    if not request.task and names.get("task", "").lower() == "id" and ids:
        raise InputError(
            f"In {document.name}, either '{names['task']}' or {listing(ids)} could name the task. "
            "Say which with --task."
        )
    votes = pl.DataFrame({role: columns.column(name) for role, name in names.items()})
    if request.worker_from_file:
        votes = votes.with_columns(worker=pl.lit(document.stem))
    others = [
        c for c in table if c.name not in (*names.values(), "task") and not c.dtype.is_object()
    ]
    keys = [votes[role] for role in ("task", "position") if role in names]
    renamed = [
        f"'{name}' as the {role}"
        for role, name in names.items()
        if not wanted[role] and name.lower() != role
    ]
    notes = (f"Took {', '.join(renamed)}.",) if renamed else ()
    return Rows(
        votes.select(list(request.columns_among(table.columns))),
        Account(document.container, votes.height, notes=notes),
        document.is_text,
        gold=votes.select("task", label="gold") if request.gold_column else None,
        items=pl.DataFrame([*keys, *others]) if others and keys else None,
        dtypes={role: columns.dtype(name) for role, name in names.items()},
        class_order=columns.categories(names["label"]) if "label" in names else None,
    )
