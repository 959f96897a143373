"""Taking a batch of votes into those that a fit already has."""

from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
import polars as pl

from labeljury.core.account import Account
from labeljury.core.change import Change
from labeljury.core.encode import MAX_CLASSES, in_sorted_order
from labeljury.core.gold import find_classes
from labeljury.core.votes import Votes
from labeljury.data.arrays import Ints
from labeljury.data.counts import sparse_counts, task_of_votes
from labeljury.data.errors import LimitError, SettingError, count, listing, warn
from labeljury.data.ids import Ids, alike, as_text

_VOTE = ["task", "worker", "label"]


def with_classes_of(old: Votes, batch: Votes) -> Votes:
    """`old` with any new classes: in their sorted places, or last if the order was given."""
    said = batch.class_ids.values
    new = said.filter(find_classes(old.class_ids, said) < 0)
    if new.is_empty():
        return old
    classes = old.class_ids.extended(new)
    if len(classes) > MAX_CLASSES:
        raise LimitError(
            f"There would be {len(classes):,} classes, and the limit is {MAX_CLASSES:,}."
        )
    warn(f"Took in the new class {listing(new.to_list())}. If it is a misspelling, use --map.")
    classes = classes if old.has_class_order else Ids(in_sorted_order(classes.values))
    label = classes.get_indexer(old.class_ids.values).astype(np.uint16)[old.label]
    account = replace(old.account, classes=tuple(classes.text))
    return replace(old, class_ids=classes, label=label, account=account)


def merge(old: Votes, batch: Votes, also: pl.Series | None, repeats: str | None) -> Change:
    """`old` must have the batch's classes. `also` names further tasks to count as touched."""
    if repeats not in (None, "all", "first", "last"):
        raise SettingError(f"repeats must be 'all', 'first' or 'last', not {repeats!r}.")
    task_ids, task = old.task_ids.grown(batch.task_ids.values)
    worker_ids, worker = old.worker_ids.grown(batch.worker_ids.values)
    tasks = np.unique(task)
    if also is not None:
        task_ids, more = task_ids.grown(also)
        tasks = np.union1d(tasks, more)
    old_tasks = tasks[tasks < old.n_tasks]
    had = _rows(old.subset(old_tasks), old_tasks)
    label = find_classes(old.class_ids, batch.class_ids.values)[batch.label].astype(np.uint16)
    new = _rows(replace(batch, worker=worker[batch.worker].astype(np.uint32), label=label), task)
    is_export = batch.account.question is not None
    rows = _settled(had, new, repeats, is_export).sort("task", maintain_order=True)

    n_left_out = had.height + new.height - rows.height
    frame = replace(
        old,
        task_ids=task_ids,
        worker_ids=worker_ids,
        account=_account(
            old.account, batch.account, n_left_out, _n_repeats(rows) - _n_repeats(had)
        ),
        abstentions=_abstentions(old, batch, task, worker, len(task_ids), worker_ids),
        item_rows=_overwritten(old.item_rows, batch.item_rows),
        found_gold=_overwritten(old.found_gold, batch.found_gold),
    )
    seconds = rows["seconds"].to_numpy()
    after = replace(
        frame,
        task_ids=Ids(task_ids.values.gather(tasks)),
        offsets=np.append(np.searchsorted(rows["task"].to_numpy(), tasks), rows.height),
        worker=rows["worker"].to_numpy(writable=True),
        label=rows["label"].to_numpy(writable=True),
        seconds=None if np.isnan(seconds).all() else seconds,
        abstentions=None if frame.abstentions is None else frame.abstentions[tasks],
    )
    return Change(old, tasks, after, frame)


def _rows(votes: Votes, codes: Ints) -> pl.DataFrame:
    task = codes[task_of_votes(votes.offsets)].astype(np.int64)
    return pl.DataFrame(
        {"task": task, "worker": votes.worker, "label": votes.label, "seconds": votes.times}
    )


def _settled(
    had: pl.DataFrame, new: pl.DataFrame, repeats: str | None, is_export: bool
) -> pl.DataFrame:
    """The votes that stand, where a worker already had one on the task."""
    if not np.isin(_pairs(new), _pairs(had)).any():
        return pl.concat([had, new])
    nth = pl.int_range(pl.len()).over(_VOTE).alias("nth")
    unseen = (
        new.with_columns(nth)
        .join(had.with_columns(nth), [*_VOTE, "nth"], "anti", maintain_order="left")
        .drop("nth")
    )
    n_known, n_other = new.height - unseen.height, int(np.isin(_pairs(unseen), _pairs(had)).sum())
    if n_known and repeats == "all":
        warn(
            f"Counted again {count(n_known, 'vote')} that the fit already had, as repeats='all' "
            "asks."
        )
    elif n_known:
        warn(
            f"Skipped {count(n_known, 'vote')} that the fit already has. If they are new "
            "observations, give --repeats all."
        )
    keep = repeats or ("last" if is_export else "both")
    if n_other:
        outcome = {"first": "Kept the earlier", "last": "Kept the later"}.get(keep, "Counted both")
        warn(
            f"In {count(n_other, 'vote')}, a worker answered a task again. {outcome}; --repeats "
            "first, last or all chooses."
        )
    if keep == "first":
        return pl.concat([had, new.filter(~np.isin(_pairs(new), _pairs(had)))])
    if keep == "last":
        return pl.concat([had.filter(~np.isin(_pairs(had), _pairs(new))), new])
    return pl.concat([had, new if keep == "all" else unseen])


def _pairs(rows: pl.DataFrame) -> Ints:
    return np.asarray(rows["task"].to_numpy() << 32 | rows["worker"].to_numpy())


def _n_repeats(rows: pl.DataFrame) -> int:
    return rows.height - len(np.unique(_pairs(rows)))


def _account(old: Account, batch: Account, n_left_out: int, n_repeats: int) -> Account:
    skipped = dict(old.skipped)
    for reason, n in (*batch.skipped.items(), ("a repeat", n_left_out)):
        if n:
            skipped[reason] = skipped.get(reason, 0) + n
    return replace(
        old,
        n_rows=old.n_rows + batch.n_rows,
        skipped=skipped,
        n_repeats=old.n_repeats + n_repeats + n_left_out + batch.skipped.get("a repeat", 0),
        warnings=batch.warnings,
    )


def _abstentions(
    old: Votes, batch: Votes, task: Ints, worker: Ints, n_tasks: int, worker_ids: Ids
) -> Any:
    """The greater of two counts stands, so that a batch given twice adds nothing."""
    both, shape = [], (n_tasks, len(worker_ids))
    for votes, tasks, workers in (
        (old, np.arange(old.n_tasks), np.arange(old.n_workers)),
        (batch, task, worker),
    ):
        if votes.abstentions is not None:
            cells = votes.abstentions.tocoo()
            both.append(sparse_counts(tasks[cells.row], workers[cells.col], shape, cells.data))
    if (lone := batch.lone_abstentions) is not None:
        who = worker_ids.get_indexer(lone["worker"])
        both.append(sparse_counts(task[lone["task"].to_numpy()][who >= 0], who[who >= 0], shape))
    return reduce(lambda one, other: one.maximum(other), both) if both else None


def new_gold(old: Votes, batch: Votes) -> pl.DataFrame | None:
    """Of the gold that came with a batch, what earlier ones did not bring. It must not undo a
    review."""
    if old.found_gold is None or batch.found_gold is None:
        return batch.found_gold
    had, new = (
        pl.DataFrame([as_text(column) for column in own.found_gold])
        for own in (old, batch)
        if own.found_gold is not None
    )
    rows = new.join(had, had.columns, "anti", maintain_order="left")
    return rows if rows.height else None


def _overwritten(old: pl.DataFrame | None, new: pl.DataFrame | None) -> pl.DataFrame | None:
    """Tables by task. A task's new rows replace its old ones, if they have all the columns."""
    if old is None or new is None:
        return new if old is None else old
    old, new = alike([old, new])
    if set(old.columns) <= set(new.columns):
        old = old.filter(~pl.col("task").is_in(new["task"].implode()))
    return pl.concat([old, new], how="diagonal", rechunk=False)
