"""Known true labels, matched to the votes."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from labeljury.core.dataset import Dataset
from labeljury.data.arrays import Array, Ints, unknown_like
from labeljury.data.columns import find_columns
from labeljury.data.errors import InputError, SettingError, count, listing, warn
from labeljury.data.frames import UserTable
from labeljury.data.ids import Ids, as_text, as_truth_values, text_of, without_fraction
from labeljury.data.trees import concat_rows

DECISION = "decision"
"""The review sheet's column of answers. In a table that has it, it is the label."""


def task_values(values: Any, column: str, what: str) -> pl.DataFrame:
    """Read `task` and `column`. Rows with no value are dropped, as in a partly filled sheet."""
    rows = task_rows(values, column, what)
    return rows.filter(as_text(rows[column]).fill_null("") != "").unique(maintain_order=True)


def task_rows(values: Any, column: str, what: str) -> pl.DataFrame:
    """Read `task` and `column` from a frame, a mapping or a pandas Series indexed by task."""
    if hasattr(values, "items") and not hasattr(values, "columns"):
        pairs = list((values.dropna() if hasattr(values, "dropna") else values).items())
        tasks, found = text_of(p[0] for p in pairs), text_of(p[1] for p in pairs)
        if pairs and all(isinstance(value, bool | np.bool_) for _, value in pairs):
            found = found == "true"
    else:
        table = UserTable(values, what)
        asked = DECISION if column == "label" and DECISION in table.names else None
        wanted = {"task": None, column: asked}
        names = find_columns(table.names, wanted, f"The {what}", options=False)
        tasks, found = table.column(names["task"]), table.column(names[column])
    return pl.DataFrame({"task": tasks, column: found})


def find_classes(classes: Ids, labels: pl.Series) -> Ints:
    """Return each label's class code, or -1. Here 4.0 matches 4, and TRUE matches true."""
    exact = classes.get_indexer(labels)
    if exact.min(initial=0) >= 0:
        return exact
    known = as_truth_values(without_fraction(classes.text))
    sought = as_truth_values(without_fraction(as_text(labels)))
    if not known.is_unique().all():
        return exact
    return np.where(exact < 0, Ids(known).get_indexer(sought), exact)


def gold_table(data: Dataset, gold: Any) -> pl.DataFrame:
    if "gold" not in data.kind.supports:
        raise SettingError(f"Gold does not apply to the kind {data.kind_name}. Leave it out.")
    return task_values(data.kind.gold_rows(gold, data), "label", "gold")


def no_gold_has_votes(data: Dataset, rows: pl.DataFrame) -> InputError:
    return InputError(
        f"No task of the gold has votes. The gold has {listing(rows['task'].to_list(), 3)}; "
        f"the votes have {data.examples()}. Use the same ids."
    )


def one_label_each(
    ids: pl.Series, tasks: Ints, labels: Array, what: str = "gold"
) -> tuple[Ints, Array]:
    """Drop repeated rows, and refuse a task with two labels. The tasks come back ascending."""
    distinct, first, inverse = np.unique(tasks, return_index=True, return_inverse=True)
    conflicts = ids.filter(labels != labels[first][inverse]).unique(maintain_order=True)
    if len(conflicts):
        raise InputError(
            f"The {what} gives different labels to the task {listing(conflicts.to_list(), 5)}. "
            "Keep one label for each task."
        )
    return distinct, labels[first]


def match_gold(data: Dataset, tables: Iterable[Any]) -> tuple[Ints, Array]:
    """Return the tasks that the tables name and their encoded gold. A later table wins."""
    found = [_match(data, gold_table(data, table)) for table in tables if table is not None]
    tasks, labels = concat_rows(found[::-1] or [(np.arange(0), np.arange(0))])
    tasks, first = np.unique(tasks, return_index=True)
    return tasks, labels[first]


def with_gold(data: Dataset, tasks: Ints, labels: Array) -> Dataset:
    """Return the dataset with this gold in place of any it had. With no tasks, do nothing."""
    if not len(tasks):
        return data
    gold = data.scatter(tasks, labels, unknown_like(labels, 1))
    return data.with_partitions(data.partitions.view(lambda p, g: replace(p, gold=g), gold))


def _match(data: Dataset, rows: pl.DataFrame) -> tuple[Ints, Array]:
    tasks = data.get_indexer(rows["task"])
    matched = tasks >= 0
    if rows.is_empty():
        warn("The gold holds no labels, so none was used.")
    elif not matched.any():
        raise no_gold_has_votes(data, rows)
    elif not matched.all():
        ids = rows["task"].filter(~matched).to_list()
        warn(f"Ignored the gold of {count(len(ids), 'task')} with no votes: {listing(ids, 5)}.")
    rows = rows.filter(matched)
    return one_label_each(rows["task"], tasks[matched], data.kind.encode_gold(rows["label"], data))
