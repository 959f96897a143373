"""Tables with a row for each task and a column for each worker."""

import polars as pl

from labeljury.core.account import Account
from labeljury.data.columns import find_columns, matching_columns
from labeljury.data.errors import InputError, count, listing
from labeljury.data.ids import as_text, text_of
from labeljury.io.document import Document
from labeljury.io.formats.raters import are_numbered_raters, find_raters, is_gold, is_id
from labeljury.io.headers import is_unnamed
from labeljury.io.options import ReadOptions, Rows

_MISSING = ("NA", "NaN", "#N/A")


def recognises(document: Document, request: ReadOptions, surely: bool = False) -> bool:
    """Whether the table can be taken as wide; `surely`, even if it might also be read as long."""
    if request.worker or request.label or request.worker_from_file:
        return False
    if surely and sum(name[-1:].isdigit() for name in document.keys) < 2:
        return False
    if matching_columns(document.keys, "worker", None, loosely=False):
        return False
    table = _text(document)
    task = _task_column(table, request)
    raters = find_raters(table, _missing(request), [task, request.gold_column])
    if surely or not raters or are_numbered_raters(raters):
        return are_numbered_raters(raters)
    # In a long table the first column repeats, and a second tells its rows apart.
    first, *others = (name for name in table.columns if not is_unnamed(name))
    repeats = task is None and first not in raters and table[first].n_unique() < 0.6 * table.height
    return not repeats or not any(
        table[name].n_unique() < table.height == table.n_unique([first, name])
        for name in others[:20]
    )


def read(document: Document, request: ReadOptions) -> Rows:
    table, missing = _text(document), _missing(request)
    task = _task_column(table, request)
    if request.raters is None:
        raters = find_raters(table, missing, [task, request.gold_column])
    else:
        raters = [
            find_columns(table.columns, {"raters": n}, document.name)["raters"]
            for n in request.raters
        ]
    if not raters or len(set(raters)) < len(raters):
        raise InputError(
            f"Cannot tell which columns of {document.name} are the raters; it has "
            f"{listing(table.columns, 20)}. List each once with --raters."
        )
    tasks = table[task] if task else pl.int_range(1, table.height + 1, eager=True).cast(pl.String)
    cells = [pl.DataFrame({"task": tasks, "label": table[name]}) for name in raters]
    votes = pl.concat(
        c.with_row_index().with_columns(worker=pl.lit(n.strip()))
        for c, n in zip(cells, raters, strict=True)
    )
    votes = votes.drop_nulls("label").sort("index", maintain_order=True)
    is_marker = votes["label"].is_in(missing)

    golds = [name for name in table.columns if is_gold(name) and name not in raters]
    if request.gold_column is not None:
        golds = [
            find_columns(table.columns, {"gold-column": request.gold_column}, document.name)[
                "gold-column"
            ]
        ]
    gold = None
    if len(golds) == 1:
        gold = pl.DataFrame({"task": tasks, "label": table[golds[0]]}).filter(
            ~pl.col("label").is_in(missing)
        )
    notes = [
        f"Took {listing(raters, 12)} as the raters and {repr(task) if task else 'the row number'} "
        "as the task; --raters and --task name others."
    ]
    if len(golds) == 1 and request.export_gold == "use":
        notes.append(f"Took '{golds[0]}' as gold.")
    if len(golds) > 1:
        notes.append(
            f"Any of {listing(golds)} may be gold; none was used. Name one with --gold-column."
        )
    if (
        n_unrated := tasks.drop_nulls().n_unique()
        - votes.filter(~is_marker)["task"].drop_nulls().n_unique()
    ):
        notes.append(f"Left out {count(n_unrated, 'row')} that nobody rated.")
    skipped = (
        {f"being {'/'.join(missing)} (see --missing)": int(is_marker.sum())}
        if is_marker.any()
        else {}
    )
    others = [
        table[n]
        for n in table.columns
        if n not in (*raters, *golds, task, "task") and not is_unnamed(n)
    ]
    return Rows(
        votes.filter(~is_marker).select("task", "worker", "label"),
        Account(f"wide {document.container}", votes.height, skipped, notes=tuple(notes)),
        gold=gold,
        items=pl.DataFrame([tasks.alias("task"), *others]),
        has_row_ids=not task,
    )


def _text(document: Document) -> pl.DataFrame:
    simple = [c for c in document.table() if not (c.dtype.is_nested() or c.dtype.is_object())]
    return pl.DataFrame([as_text(column) for column in simple])


def _missing(request: ReadOptions) -> list[str]:
    given = request.missing
    if given is None:
        return list(_MISSING)
    return text_of(given if isinstance(given, list | tuple) else [given]).drop_nulls().to_list()


def _task_column(table: pl.DataFrame, request: ReadOptions) -> str | None:
    if request.task is not None:
        return find_columns(table.columns, {"task": request.task}, "The table")["task"]
    # A footnote or a row of units has no id, and must not cost the other rows theirs.
    ids = (table[name].drop_nulls() for name in table.columns if is_id(name))
    return next((c.name for c in ids if 2 * len(c) > table.height and c.is_unique().all()), None)
