"""Tables with a row for each task and a column for each worker."""

import re

import polars as pl

from labeljury.core.account import Account
from labeljury.data.columns import find_columns, matching_columns
from labeljury.data.errors import InputError, count, listing
from labeljury.data.ids import as_text, text_of
from labeljury.io.document import Document
from labeljury.io.formats import long
from labeljury.io.formats.raters import (
    are_numbered_raters,
    find_raters,
    is_gold,
    is_id,
    warn_of_lost_raters,
)
from labeljury.io.headers import is_unnamed
from labeljury.io.options import ReadOptions, Rows
from labeljury.io.reader import READERS, Reader

_MISSING = ("NA", "NaN", "#N/A")
_TOTAL = r"(?i)^((grand )?totals?|sum|mean|average|median|count):?$"


def recognises(document: Document, options: ReadOptions) -> bool:
    # A table that could also be read as long is wide only if its raters are numbered.
    may_be_long = long.has_columns(document, options)
    if options.worker or options.label or options.worker_from_file:
        return False
    if may_be_long and sum(name[-1:].isdigit() for name in document.keys) < 2:
        return False
    if matching_columns(document.keys, "worker", None, loosely=False):
        return False
    table = _without_totals(_text(document))[0]
    task = _task_column(table, options)
    raters = find_raters(_mapped(table, options), _missing(options), [task, options.gold_column])
    if may_be_long or not raters or are_numbered_raters(raters):
        return are_numbered_raters(raters)
    # In a long table the first column repeats, and a second tells its rows apart.
    first, *others = (name for name in table.columns if not is_unnamed(name))
    repeats = task is None and first not in raters and table[first].n_unique() < 0.6 * table.height
    return not repeats or not any(
        table[name].n_unique() < table.height == table.n_unique([first, name])
        for name in others[:20]
    )


def read(document: Document, options: ReadOptions) -> Rows:
    (table, totals), missing = _without_totals(_text(document)), _missing(options)
    task = _task_column(table, options)
    if options.raters is None:
        mapped, others = _mapped(table, options), [task, options.gold_column]
        raters = find_raters(mapped, missing, others)
        warn_of_lost_raters(mapped, raters, others)
    else:
        raters = [_find(table, "raters", name, document.name) for name in options.raters]
    if not raters or len(set(raters)) < len(raters):
        raise InputError(
            f"Cannot tell which columns of {document.name} are the raters; it has "
            f"{listing(table.columns, 20)}. List each once with --raters."
        )
    tasks = table[task] if task else pl.int_range(1, table.height + 1, eager=True).cast(pl.String)
    votes = pl.concat(
        pl.select(task=tasks, worker=pl.lit(name.strip()), label=table[name]).with_row_index()
        for name in raters
    )
    votes = votes.drop_nulls("label").sort("index", maintain_order=True)
    is_marker = votes["label"].is_in(missing)

    golds = [name for name in table.columns if is_gold(name) and name not in raters]
    if options.gold_column is not None:
        golds = [_find(table, "gold-column", options.gold_column, document.name)]
    gold = None
    if len(golds) == 1:
        gold = pl.DataFrame({"task": tasks, "label": table[golds[0]]})
        gold = gold.filter(~pl.col("label").is_in(missing))
    notes = [
        f"Took {listing(raters, 12)} as the raters and {repr(task) if task else 'the row number'} "
        "as the task; --raters and --task name others."
    ]
    if len(golds) == 1 and options.export_gold == "use":
        notes.append(f"Took '{golds[0]}' as gold.")
    if len(golds) > 1:
        cure = "Name one with --gold-column."
        notes.append(f"Any of {listing(golds)} may be gold; none was used. {cure}")
    kept = votes.filter(~is_marker)
    if n_unrated := tasks.drop_nulls().n_unique() - kept["task"].drop_nulls().n_unique():
        notes.append(f"Left out {count(n_unrated, 'row')} that nobody rated.")
    n_markers = votes.height - kept.height
    skipped = {f"being {'/'.join(missing)} (see --missing)": n_markers} if n_markers else {}
    if totals:
        notes.append(f"Left out the last row{'s' * (len(totals) > 1)}, {listing(totals)}.")
    taken = {*raters, *golds, task, "task"}
    described = [c for c in table if c.name not in taken and not is_unnamed(c.name)]
    return Rows(
        kept.select("task", "worker", "label"),
        Account(f"wide {document.container}", votes.height, skipped, notes=tuple(notes)),
        gold=gold,
        items=pl.DataFrame([tasks.alias("task"), *described]),
        has_row_ids=not task,
    )


READERS["wide"] = Reader("wide", 1000, recognises, read, needs="wide")


def _find(table: pl.DataFrame, option: str, name: str, source: str) -> str:
    return find_columns(table.columns, {option: name}, source)[option]


def _text(document: Document) -> pl.DataFrame:
    simple = [c for c in document.table() if not (c.dtype.is_nested() or c.dtype.is_object())]
    return pl.DataFrame([as_text(column) for column in simple])


def _without_totals(table: pl.DataFrame) -> tuple[pl.DataFrame, list[str]]:
    """Drop rows at the foot, such as Total, that sum up the others. Also return their names."""
    names: list[str] = []
    while table.height > 2 and table.width:
        name, *cells = [cell for cell in table.row(-1) if cell is not None] or [""]
        # An item may be the word "mean". Then its cells are labels, like those above it.
        is_new = any(
            not column[-1:].is_in(column[:-1].implode()).all()
            for column in table
            if column[-1] not in (name, None)
        )
        are_numbers = all(re.fullmatch(r"[-+\d.,%]+", cell) for cell in cells)
        if not (re.match(_TOTAL, name) and are_numbers and is_new):
            break
        table, names = table[:-1], [name, *names]
    return table, names


def _mapped(table: pl.DataFrame, options: ReadOptions) -> pl.DataFrame:
    """Apply --map, so that a rater who spells the classes differently is found with the others."""
    if not options.map:
        return table
    return table.select(pl.all().replace(text_of(options.map), text_of(options.map.values())))


def _missing(options: ReadOptions) -> list[str]:
    return list(_MISSING) if options.missing is None else options.markers


def _task_column(table: pl.DataFrame, options: ReadOptions) -> str | None:
    if options.task is not None:
        return _find(table, "task", options.task, "The table")
    # Allow some blank ids, since a footnote or a row of units has none.
    ids = (table[name].drop_nulls() for name in table.columns if is_id(name))
    return next((c.name for c in ids if 2 * len(c) > table.height and c.is_unique().all()), None)
