"""Votes, encoded once for every model."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import polars as pl

from labeljury.core.account import Account
from labeljury.core.parts import Parts
from labeljury.data.arrays import Array, Ints
from labeljury.data.columns import distinct_names
from labeljury.data.counts import sparse_counts, task_of_votes
from labeljury.data.errors import InputError, SettingError, count, listing
from labeljury.data.frames import Frame, FrameType
from labeljury.data.ids import Ids
from labeljury.data.records import record

CONTEXT = "context"
"""Per vote, a code for something that the worker's errors may depend on."""
Kind = TypeVar("Kind", bound="Votes")


@record("Votes", frame_type="flavour")
@dataclass(frozen=True, eq=False, repr=False)
class Votes:
    """Who gave which label to which task. Made by `labeljury.read`.

    Task `t` has the votes `offsets[t]:offsets[t + 1]` of `worker` and `label`, and may have none.
    Tasks and workers are coded in order of first appearance.
    """

    task_ids: Ids
    worker_ids: Ids
    class_ids: Ids
    offsets: Ints
    worker: Ints
    label: Ints
    account: Account
    frame_type: FrameType
    kind: str = "single"
    abstentions: Any = None
    """A sparse [tasks, workers] count of the rows whose label meant "no answer", if any did."""
    seconds: Array | None = None
    """How long each vote took, or NaN."""
    found_gold: pl.DataFrame | None = None
    item_rows: pl.DataFrame | None = None
    """The input's other columns, with `task`, and perhaps several rows for each."""
    has_class_order: bool = False
    """Whether the user gave the classes their order."""
    is_ordinal: bool = False
    is_in_levels: bool = False
    lone_abstentions: pl.DataFrame | None = None
    """task code and worker id, of abstentions by workers with no vote here. An update may know
    them."""
    per_vote: Mapping[str, Array] = field(default_factory=dict)
    """What else a kind knows of each vote."""
    units: pl.DataFrame | None = None
    """Where a kind splits the user's tasks into parts, the columns that name each part."""

    @property
    def n_votes(self) -> int:
        return len(self.worker)

    @property
    def n_tasks(self) -> int:
        return len(self.task_ids)

    @property
    def n_shared(self) -> int:
        """The tasks with two votes or more."""
        return int(np.count_nonzero(np.diff(self.offsets) > 1))

    @property
    def parts(self) -> Parts | None:
        return None

    @property
    def n_workers(self) -> int:
        return len(self.worker_ids)

    @property
    def n_classes(self) -> int:
        return len(self.class_ids)

    @property
    def classes(self) -> list[Any]:
        return self.class_ids.values.to_list()

    @property
    def answers(self) -> list[Any]:
        """What the workers chose among: the classes, or a kind's options or items."""
        return self.classes

    @property
    def class_numbers(self) -> Array | None:
        numbers = self.class_ids.text.cast(pl.Float64, strict=False).to_numpy()
        return numbers if np.isfinite(numbers).all() else None

    @property
    def class_values(self) -> Array:
        """What ordered classes count as: their numbers, or else 1, 2, 3..."""
        numbers = self.class_numbers
        return 1.0 + np.arange(self.n_classes) if numbers is None else numbers

    def require_order(self) -> None:
        if not self.has_class_order and self.class_numbers is None:
            raise SettingError(
                f"Ordered classes need their order, which {listing(self.classes)} do not show. "
                "List them from lowest to highest with --classes (classes= in Python)."
            )

    def as_kind(self, kind: type[Kind], **changes: Any) -> Kind:
        return kind(**{own.name: getattr(self, own.name) for own in fields(Votes)} | changes)

    def gold_by_task(self, gold: Any) -> Any:
        """Gold in a kind's own columns, as the gold of the tasks that the models see."""
        return gold

    def features_by_task(self, features: Frame) -> Frame:
        return features

    def shaped(self, tables: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        """Consecutive tables of labels, in the columns of this kind."""
        return tables

    def with_units(self, tables: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        """Consecutive tables, with the columns that name each part in place of its id."""
        first = 0
        for table in tables:
            yield (
                table
                if self.units is None
                else self.units.slice(first, table.height).hstack(table.drop("task"))
            )
            first += table.height

    def __len__(self) -> int:
        return self.n_votes

    def __repr__(self) -> str:
        return f"<Votes: {self.describe()}>"

    @property
    def gold(self) -> Frame | None:
        """task and label, if gold came with the votes. Every fit uses it."""
        return None if self.found_gold is None else self.frame_type.export(self.found_gold)

    @property
    def items(self) -> Frame:
        """task, and the input's other columns that have one value for each task."""
        return self.frame_type.export(self.item_table)

    @cached_property
    def item_table(self) -> pl.DataFrame:
        table = self.task_ids.values.to_frame("task")
        if self.item_rows is not None:
            code = pl.Series(self.task_ids.get_indexer(self.item_rows["task"]))
            rows = self.item_rows.with_columns(task=code).filter(code >= 0)
            rows.columns = distinct_names(rows.columns)
            simple = [c.name for c in rows if c.name != "task" and not c.dtype.is_nested()]
            n_values = rows.group_by("task").agg(pl.col(simple).drop_nulls().n_unique())
            own = [name for name in simple if (n_values[name] <= 1).all()]
            firsts = rows.group_by("task").agg(pl.col(own).drop_nulls().first())
            codes = pl.DataFrame({"task": np.arange(self.n_tasks)})
            joined = codes.join(firsts, "task", "left", maintain_order="left")
            table = table.hstack([joined[name] for name in own if joined[name].count()])
        return table

    def beside_items(self, table: pl.DataFrame, tasks: Ints) -> pl.DataFrame:
        """Add those tasks' own columns. One whose name is taken gets the prefix `item_`."""
        if self.item_rows is None:
            return table
        for column in self.item_table.drop("task"):
            name = column.name
            while name in table.columns:
                name = f"item_{name}"
            table = table.with_columns(column.gather(tasks).alias(name))
        return table

    def to_frame(self, *, seconds: bool = False) -> Frame:
        """The votes in the columns of their kind, grouped by task; and how long each took."""
        table = self.vote_rows()
        if seconds and self.kind == "single":
            table = table.with_columns(pl.Series("seconds", self.times, nan_to_null=True))
        return self.frame_type.export(table)

    def vote_rows(self) -> pl.DataFrame:
        tasks = self.task_ids.values.to_frame("task") if self.units is None else self.units
        return tasks[task_of_votes(self.offsets)].with_columns(
            worker=self.worker_ids.values.gather(self.worker),
            label=self.class_ids.values.gather(self.label),
        )

    def describe(self) -> str:
        return (
            f"{count(self.n_votes, 'vote')} by {count(self.n_workers, 'worker')} on "
            f"{count(self.n_tasks, 'task')}, with {count(self.n_classes, 'class')}: "
            f"{listing(self.classes)}"
        )

    @property
    def times(self) -> Array:
        return np.full(self.n_votes, np.nan) if self.seconds is None else self.seconds

    @cached_property
    def votes_per_worker(self) -> Ints:
        return np.bincount(self.worker, minlength=self.n_workers)

    def subset(self, tasks: Ints) -> "Votes":
        """Those tasks, in that order. Workers and classes keep their codes."""
        sizes = self.offsets[tasks + 1] - self.offsets[tasks]
        offsets = np.concatenate([[0], np.cumsum(sizes)])
        rows = np.repeat(self.offsets[tasks] - offsets[:-1], sizes) + np.arange(offsets[-1])
        return replace(
            self,
            task_ids=Ids(self.task_ids.values.gather(tasks)),
            offsets=offsets,
            worker=self.worker[rows],
            label=self.label[rows],
            abstentions=None if self.abstentions is None else self.abstentions[tasks],
            seconds=None if self.seconds is None else self.seconds[rows],
            per_vote={name: values[rows] for name, values in self.per_vote.items()},
        )

    def without_data(self) -> "Votes":
        """The dictionaries of workers and classes, and nothing of any task."""
        account = Account(self.account.format, 0, classes=self.account.classes)
        return replace(
            self.subset(np.arange(0)),
            account=account,
            found_gold=None,
            item_rows=None,
            units=None,
            lone_abstentions=None,
            abstentions=None,
        )

    def only(self, kept: Array) -> "Votes":
        """The votes that a mask keeps. Every task, worker and class keeps its code."""
        return replace(
            self,
            offsets=np.concatenate([[0], np.cumsum(kept)])[self.offsets],
            worker=self.worker[kept],
            label=self.label[kept],
            seconds=None if self.seconds is None else self.seconds[kept],
            per_vote={name: values[kept] for name, values in self.per_vote.items()},
        )

    def recoded_like(self, fitted: "Votes") -> "Votes":
        """These votes in the codes of `fitted`. Every new worker gets the code `n_workers`."""
        if self.kind != fitted.kind:
            raise InputError(
                f"The fit is of kind {fitted.kind}. Read these votes as that kind too."
            )
        if self.per_vote and list(map(str, self.answers)) != list(map(str, fitted.answers)):
            raise InputError(f"Read these votes with the fit's own classes={fitted.answers}.")
        classes = fitted.class_ids.get_indexer(self.class_ids.values)
        unknown = np.unique(self.label[classes[self.label] < 0])
        if len(unknown):
            raise InputError(
                f"The fit has never seen the label {listing([self.classes[k] for k in unknown])}; "
                f"its classes are {listing(fitted.classes)}. Rename the label with --map, or take "
                "it in with update."
            )
        workers = fitted.worker_ids.get_indexer(self.worker_ids.values)
        workers = np.where(workers < 0, fitted.n_workers, workers)
        dtypes = {name: dtype for name, dtype in self.frame_type.dtypes.items() if name != "label"}
        if self.frame_type.library == fitted.frame_type.library:
            dtypes["label"] = fitted.frame_type.dtypes.get("label")
        return replace(
            self,
            worker_ids=Ids(fitted.worker_ids.values.extend_constant(None, 1)),
            class_ids=fitted.class_ids,
            is_ordinal=fitted.is_ordinal,
            worker=workers.astype(np.uint32)[self.worker],
            label=classes.astype(np.uint16)[self.label],
            frame_type=replace(self.frame_type, dtypes=dtypes),
            abstentions=self.abstentions_by(workers, fitted.n_workers + 1),
        )

    def abstentions_by(self, codes: Ints, n_codes: int) -> Any:
        """The abstentions, with each worker's added under a new code."""
        if self.abstentions is None:
            return None
        cells = self.abstentions.tocoo()
        return sparse_counts(cells.row, codes[cells.col], (self.n_tasks, n_codes), cells.data)
