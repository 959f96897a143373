"""What describes each task, joined to the votes by id."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from labeljury.core.votes import Votes
from labeljury.data.arrays import Array, Ints
from labeljury.data.columns import find_columns
from labeljury.data.errors import InputError, count, listing, warn
from labeljury.data.frames import Frame, FrameType, UserTable
from labeljury.data.ids import Ids, as_text
from labeljury.data.records import record


@dataclass(frozen=True, eq=False)
class Features:
    task_ids: Ids
    table: pl.DataFrame
    """A row for each id, without the id's column."""
    categorical: frozenset[str]
    """The columns whose type says that they are categories."""
    frame_type: FrameType

    @classmethod
    def of(cls, frame: Frame) -> "Features":
        user = UserTable(frame, "features")
        key = find_columns(user.names, {"task": None}, "The table of features", options=False)
        ids = user.column(key["task"]).alias("task")
        names = [name for name in user.names if name != key["task"]]
        if not names or ids.is_empty():
            raise InputError(
                "The table of features is empty. It needs a row for each task, and at least one "
                "column besides task."
            )
        n_unnamed = (as_text(ids).fill_null("") == "").sum()
        if n_unnamed:
            raise InputError(
                f"The features have {count(int(n_unnamed), 'row')} with no task. Give each its id."
            )
        if ids.is_duplicated().any():
            repeated = ids.filter(ids.is_duplicated()).unique(maintain_order=True).to_list()
            raise InputError(
                f"The features have more than one row for the task {listing(repeated, 5)}. "
                "Keep one row for each task."
            )
        return cls(
            Ids(ids),
            pl.DataFrame([user.column(name) for name in names]),
            frozenset(filter(user.is_categorical, names)),
            FrameType(user.library, {"task": user.dtype(key["task"])}),
        )

    def join(self, votes: Votes) -> tuple[Votes, "TaskFeatures"]:
        """The votes, with the tasks that have features alone added at the end."""
        rows = self.task_ids.get_indexer(votes.task_ids.values)
        n_without = int(np.sum(rows < 0))
        if n_without and n_without == votes.n_tasks:
            raise InputError(
                "No task of the features has votes. The features have "
                f"{listing(self.task_ids.values.to_list(), 3)}; the votes have "
                f"{listing(votes.task_ids.values.to_list(), 3)}. Use the same ids."
            )
        if n_without:
            warn(
                f"There are no features for {count(n_without, 'task')}, fused from votes alone: "
                f"{listing(votes.task_ids.values.filter(rows < 0).to_list(), 5)}."
            )
        task_ids = votes.task_ids.extended(self.task_ids.values)
        offsets = np.pad(votes.offsets, (0, len(task_ids) - votes.n_tasks), mode="edge")
        rows = self.task_ids.get_indexer(task_ids.values) if len(task_ids) > votes.n_tasks else rows
        aligned = TaskFeatures(self.table[rows[rows >= 0]], rows >= 0, self.categorical)
        abstentions = None if votes.abstentions is None else votes.abstentions.copy()
        if abstentions is not None:
            abstentions.resize(len(task_ids), votes.n_workers)
        return replace(votes, task_ids=task_ids, offsets=offsets, abstentions=abstentions), aligned

    @staticmethod
    def merged(
        old: "TaskFeatures | None", new: "Features | None", votes: Votes
    ) -> "TaskFeatures | None":
        """For votes that may have gained tasks. A task's new row replaces its old one."""
        if new is None:
            return old and replace(
                old, present=np.pad(old.present, (0, votes.n_tasks - len(old.present)))
            )
        tasks, table, categorical = (
            votes.task_ids.get_indexer(new.task_ids.values),
            new.table,
            new.categorical,
        )
        if old is not None:
            if absent := [name for name in old.table.columns if name not in table.columns]:
                raise InputError(f"The features lack {listing(absent)}, which the fit had. Add it.")
            try:
                table = pl.concat(
                    [table.select(old.table.columns), old.table], how="vertical_relaxed"
                )
            except pl.exceptions.PolarsError:
                raise InputError(
                    "The features' types differ from those that the fit had. Give them alike."
                ) from None
            tasks, categorical = (
                np.concatenate([tasks, np.flatnonzero(old.present)]),
                old.categorical,
            )
        tasks, rows = np.unique(tasks, return_index=True)
        return TaskFeatures(
            table[rows], np.bincount(tasks, minlength=votes.n_tasks) > 0, categorical
        )

    def as_unvoted(self, like: Votes) -> Votes:
        """These tasks, with no votes."""
        return replace(
            like.subset(np.arange(0)),
            task_ids=self.task_ids,
            offsets=np.zeros(len(self.task_ids) + 1, np.int64),
            frame_type=self.frame_type,
            abstentions=None,
        )


@record("TaskFeatures")
@dataclass(frozen=True, eq=False)
class TaskFeatures:
    """Features in the order of the votes' tasks."""

    table: pl.DataFrame
    """A row for each task that is `present`."""
    present: Array
    categorical: frozenset[str] = frozenset()

    def subset(self, tasks: Ints) -> "TaskFeatures":
        rows = np.cumsum(self.present)[tasks[self.present[tasks]]] - 1
        return replace(self, table=self.table[rows], present=self.present[tasks])
