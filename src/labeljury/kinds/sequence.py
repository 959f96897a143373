"""Votes on the positions of sequences. Each position is a task to the models."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from labeljury.core.encode import Options, RowOrigin, encode
from labeljury.core.votes import CONTEXT, Votes
from labeljury.data.arrays import Array, Floats, Ints
from labeljury.data.counts import task_of_votes
from labeljury.data.errors import count, warn
from labeljury.data.frames import Frame, UserTable
from labeljury.data.ids import Ids, factorise, retype
from labeljury.data.records import record
from labeljury.kinds.columns import numbers, table_of, unit_ids


@record("SequenceVotes", frame_type="flavour")
@dataclass(frozen=True, eq=False, repr=False)
class SequenceVotes(Votes):
    """`units` has task and position. A vote's context is its worker's previous label, if any."""

    @cached_property
    def starts(self) -> Array:
        assert self.units is not None
        task = self.units["task"]
        return (task != task.shift(1)).fill_null(True).to_numpy(writable=True)

    @cached_property
    def allowed(self) -> Array:
        """Shape [previous class or the start, class]. With BIO tags, I-X follows only B-X or
        I-X."""
        names = self.class_ids.text.to_list()
        allowed = np.ones((len(names) + 1, len(names)), bool)
        inside = [
            k
            for k, name in enumerate(names)
            if name[:2] in ("I-", "I_") or (name == "I" and set(names) == set("BIO"))
        ]
        if all(f"B{names[k][1:]}" in names for k in inside):
            for k in inside:
                allowed[:, k] = [*(name in (names[k], f"B{names[k][1:]}") for name in names), False]
        # In IOB1, most spans begin with I-. Such tags are not ours to mend.
        previous, is_inside = self.per_vote[CONTEXT], ~allowed[-1]
        n_broken = np.sum(~allowed[previous, self.label] & (previous < len(names)))
        begins = allowed[:-1, is_inside].any(axis=1) & ~is_inside
        return allowed if n_broken <= np.sum(begins[self.label]) else np.ones_like(allowed)

    def describe(self) -> str:
        sequences = count(int(self.starts.sum()), "sequence")
        return (
            super()
            .describe()
            .replace(
                count(self.n_tasks, "task"), f"{count(self.n_tasks, 'position')} of {sequences}", 1
            )
        )

    def gold_by_task(self, gold: Any) -> Any:
        if hasattr(gold, "columns") and "decision" in gold.columns:
            return gold
        rows = table_of(gold, "gold", "task", "position", "label")
        return rows.select("label", task=unit_ids(rows["task"], _positions(rows["position"])))

    def features_by_task(self, features: Frame) -> Frame:
        rows, table = (
            table_of(features, "features", "task", "position"),
            UserTable(features, "features"),
        )
        ids = unit_ids(rows["task"], _positions(rows["position"]))
        own = [table.column(name) for name in table.names if name.lower() not in rows.columns]
        is_voted = self.task_ids.get_indexer(ids) >= 0
        if not is_voted.all():
            warn(
                f"Ignored the features of {count(int(np.sum(~is_voted)), 'position')} with no "
                "votes."
            )
        return pl.DataFrame([ids, *own]).filter(is_voted)

    def shaped(self, tables: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        return (
            table.select("task", "position", "label", "confidence", pl.col("^region$"))
            for table in self.with_units(tables)
        )


def encode_sequence(rows: pl.DataFrame, options: Options, origin: RowOrigin) -> SequenceVotes:
    rows = rows.with_columns(position=_positions(rows["position"]))
    ((sequence, _),) = factorise(rows.select(pl.col("task").cast(pl.String).fill_null("")))
    rows = rows.sort(pl.Series(sequence), "position", maintain_order=True)
    ids = unit_ids(rows["task"], rows["position"])
    votes = encode(rows.select("worker", "label", task=ids), options, origin)
    firsts = ids.is_first_distinct() & ids.is_not_null()
    units = rows.filter(firsts).select("task", "position")[
        Ids(ids.filter(firsts)).get_indexer(votes.task_ids.values)
    ]
    sequences = votes.as_kind(SequenceVotes, units=units)
    return replace(sequences, per_vote={CONTEXT: _previous_labels(sequences)})


def _positions(column: pl.Series) -> pl.Series:
    if column.dtype.is_integer():
        return column
    values = pl.Series(numbers(column, "numbers that put a sequence in order"), nan_to_null=True)
    whole = retype(values, pl.Int64())
    return values if whole is None else whole


def _previous_labels(votes: SequenceVotes) -> Ints:
    """The number of classes stands for none."""
    task = task_of_votes(votes.offsets)
    order = np.argsort(votes.worker, kind="stable")
    later, earlier = order[1:], order[:-1]
    follows = (votes.worker[later] == votes.worker[earlier]) & (task[later] == task[earlier] + 1)
    follows &= ~votes.starts[task[later]]
    previous = np.full(votes.n_votes, votes.n_classes, np.uint32)
    previous[later[follows]] = votes.label[earlier[follows]]
    return previous


def best_path(starts: Array, emissions: Floats, transitions: Floats) -> Array:
    from labeljury.kernels.chains import viterbi  # reading votes need not import numba

    path = np.empty(len(starts), np.int64)
    with np.errstate(divide="ignore"):
        viterbi(starts, np.log(np.maximum(emissions, 1e-300)), np.log(transitions), path)
    return path
