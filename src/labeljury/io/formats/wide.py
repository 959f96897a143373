"""Tables with a row for each task and a column for each worker."""

import re
from collections import defaultdict
from collections.abc import Sequence

import polars as pl

from labeljury.data.columns import find_columns, matching_columns
from labeljury.data.errors import InputError, count, listing
from labeljury.data.ids import as_text, text_of, without_fraction
from labeljury.data.votes import Account
from labeljury.io.document import Document
from labeljury.io.headers import is_unnamed
from labeljury.io.request import Request, Rows

_MISSING = ("NA", "NaN", "#N/A")
_GOLD = {"gold", "truth", "groundtruth", "golden"}
_DERIVED = _GOLD | {"maj", "majority", "consensus", "final", "agree", "agreement", "count", "mean"}
_NUMBERED = re.compile(r"(\D*[^\W\d_])[ _.-]?\d+")
_MOST_LABELS = 30


def recognises(document: Document, request: Request) -> bool:
    """Whether a table that lacks a long table's columns can be taken as wide without doubt."""
    if request.worker or request.label or request.worker_from_file:
        return False
    table = _text(document)
    raters = _raters(table, _task_column(table, request), _missing(request))
    if len(raters) < 2 or matching_columns(table.columns, "worker", None):
        return False
    if all(map(_NUMBERED.fullmatch, raters)):
        return True
    # A long table under unknown names has a label column, or an id that repeats.
    first = table[next(name for name in table.columns if not is_unnamed(name))]
    repeats = first.name not in raters and first.n_unique() < 0.6 * len(first)
    is_long = repeats and len(raters) == 2 and _task_column(table, request) is None
    return not is_long and not matching_columns(raters, "label", None)


def read(document: Document, request: Request) -> Rows:
    table, missing = _text(document), _missing(request)
    task = _task_column(table, request)
    if request.raters is None:
        raters = _raters(table, task, missing, request.gold_column)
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

    golds = [name for name in table.columns if _words(name) & _GOLD and name not in raters]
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
    if len(golds) > 1:
        notes.append(
            f"Any of {listing(golds)} may be gold; none was used. Name one with --gold-column."
        )
    if n_unrated := tasks.n_unique() - votes.filter(~is_marker)["task"].n_unique():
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
    )


def _text(document: Document) -> pl.DataFrame:
    simple = [c for c in document.table() if not (c.dtype.is_nested() or c.dtype.is_object())]
    return pl.DataFrame([as_text(column) for column in simple])


def _missing(request: Request) -> list[str]:
    given = request.missing
    if given is None:
        return list(_MISSING)
    return text_of(given if isinstance(given, list | tuple) else [given]).drop_nulls().to_list()


def _words(name: str) -> set[str]:
    return set(re.findall(r"[a-z]+", re.sub(r"([a-z])([A-Z])", r"\1 \2", name).lower()))


def _is_id(name: str) -> bool:
    return bool(re.fullmatch(r"(id|task|item|.*[_ ]id)", name.strip().lower()))


def _task_column(table: pl.DataFrame, request: Request) -> str | None:
    if request.task is not None:
        return find_columns(table.columns, {"task": request.task}, "The table")["task"]
    ids = (table[name] for name in table.columns if _is_id(name))
    return next((c.name for c in ids if not c.null_count() and c.is_unique().all()), None)


def _raters(
    table: pl.DataFrame, task: str | None, missing: Sequence[str], gold: str | None = None
) -> list[str]:
    """Numbered columns with one stem, or else the largest group that shares a few values."""
    values = {
        column.name: set(without_fraction(column.drop_nulls().unique()).str.to_lowercase())
        - {m.lower() for m in missing}
        for column in table
        if column.name not in (task, gold)
        and not is_unnamed(column.name)
        and not _is_id(column.name)
        and not _words(column.name) & _DERIVED
    }
    stems: defaultdict[str, list[str]] = defaultdict(list)
    for name in values:
        if match := _NUMBERED.fullmatch(name):
            stems[match[1].lower()].append(name)
    numbered = [
        names for names in stems.values() if len(names) > 1 and _alike([values[n] for n in names])
    ]
    if numbered:
        return min(
            numbered,
            key=lambda names: (-len(names), len(set().union(*map(values.__getitem__, names)))),
        )
    few = {name: own for name, own in values.items() if 0 < len(own) <= _MOST_LABELS}
    groups = [
        [name for name, own in few.items() if _alike([own, seed])]
        for seed in list(few.values())[:200]
    ]
    return max(groups, key=len, default=[])


def _alike(columns: Sequence[set[str]]) -> bool:
    """Whether they share a scale of digits, or half of the smallest's values are in the others."""
    used = sorted(filter(None, columns), key=len)
    if len(used) < 2:
        return False
    rest = set().union(*used[1:])
    is_same_scale = all(value.isdigit() and len(value) == 1 for value in rest | used[0])
    return is_same_scale or len(used[0] & rest) >= len(used[0]) / 2
