"""Known true labels, matched to the votes."""

from typing import Any

import numpy as np
import polars as pl

from labeljury.core.votes import Votes
from labeljury.data.arrays import Ints
from labeljury.data.columns import find_columns
from labeljury.data.errors import InputError, count, listing, warn
from labeljury.data.frames import UserTable
from labeljury.data.ids import Ids, as_text, as_truth_values, text_of, without_fraction

UNKNOWN = -1
DECISION = "decision"
"""The review sheet's column. Where a table has it, no other column is taken for the label."""


def task_values(values: Any, column: str, what: str) -> pl.DataFrame:
    """The columns task and `column`, from a frame, a mapping or a pandas Series indexed by task.

    Rows with no value are dropped, so that a partly filled sheet can be given as it is.
    """
    if hasattr(values, "items") and not hasattr(values, "columns"):
        pairs = list((values.dropna() if hasattr(values, "dropna") else values).items())
        tasks, found = text_of(p[0] for p in pairs), text_of(p[1] for p in pairs)
        if pairs and all(isinstance(value, bool | np.bool_) for _, value in pairs):
            found = found == "true"
    else:
        table = UserTable(values, what)
        asked = DECISION if column == "label" and DECISION in table.names else None
        names = find_columns(
            table.names, {"task": None, column: asked}, f"The {what}", options=False
        )
        tasks, found = table.column(names["task"]), table.column(names[column])
    rows = pl.DataFrame({"task": tasks, column: found})
    return rows.filter(as_text(found).fill_null("") != "").unique(maintain_order=True)


def find_classes(classes: Ids, labels: pl.Series) -> Ints:
    """As `Ids.get_indexer`, but 4.0 and 4 find each other, as do TRUE and true."""
    exact = classes.get_indexer(labels)
    if exact.min(initial=0) >= 0:
        return exact
    known, sought = (
        as_truth_values(without_fraction(as_text(own))) for own in (classes.values, labels)
    )
    return (
        np.where(exact < 0, Ids(known).get_indexer(sought), exact)
        if known.is_unique().all()
        else exact
    )


def overlaid(known: Ints | None, gold: Any, votes: Votes) -> Ints | None:
    """`known` with more gold, which has the last word. A list holds several tables."""
    for labels in gold if isinstance(gold, list | tuple) else [gold]:
        if labels is not None:
            codes = gold_codes(votes.gold_by_task(labels), votes)
            known = codes if known is None else np.where(codes < 0, known, codes)
    return known


def gold_codes(gold: Any, votes: Votes) -> Ints:
    """Each task's gold class, or `UNKNOWN`."""
    rows = task_values(gold, "label", "gold")
    task, label = (
        votes.task_ids.get_indexer(rows["task"]),
        find_classes(votes.class_ids, rows["label"]),
    )
    matched = task >= 0
    if rows.is_empty():
        warn("The gold holds no labels, so none was used.")
    elif not matched.any():
        raise InputError(
            f"No task of the gold has votes. The gold has {listing(rows['task'].to_list(), 3)}; "
            f"the votes have {listing(votes.task_ids.values.to_list(), 3)}. Use the same ids."
        )
    elif not matched.all():
        warn(
            f"Ignored the gold of {count(int((~matched).sum()), 'task')} with no votes: "
            f"{listing(rows['task'].filter(~matched).to_list(), 5)}."
        )
    rows, task, label = rows.filter(matched), task[matched], label[matched]
    if (label < 0).any():
        unknown = rows["label"].filter(label < 0).unique(maintain_order=True)
        raise InputError(
            f"The gold has the label {listing(unknown.to_list())}, which no worker gave; the "
            f"classes are {listing(votes.classes)}. Spell it as the votes do, or, if it is a "
            "real class, list every class with --classes (classes= in Python)."
        )
    codes = np.full(votes.n_tasks, UNKNOWN, np.int32)
    codes[task] = label
    conflicts = rows["task"].filter(codes[task] != label).unique(maintain_order=True)
    if len(conflicts):
        raise InputError(
            f"The gold gives different labels to the task {listing(conflicts.to_list(), 5)}. "
            "Keep one label for each task."
        )
    return codes
