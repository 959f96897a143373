"""Votes that put items in order: rankings, and pairs."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from labeljury.core.encode import Options, RowOrigin, encode
from labeljury.core.votes import Votes
from labeljury.data.arrays import Floats, Ints
from labeljury.data.counts import task_of_votes
from labeljury.data.errors import InputError, SettingError, count, listing, warn
from labeljury.data.ids import as_text, factorise
from labeljury.data.records import record
from labeljury.kinds.columns import numbers, refuse_twice

_LEADS = {
    **dict.fromkeys(["left", "model_a"], 1),
    **dict.fromkeys(["right", "model_b"], -1),
    **dict.fromkeys(["tie", "draw", "equal", "both", "neither", "tie (bothbad)"], 0),
}
"""The words that a label may be, in place of the winner's id."""


@record("Ballots", frame_type="flavour")
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RankingVotes(Votes):
    """A vote is one worker's ballot, whose rows are `bounds[vote]:bounds[vote + 1]`, best first.

    `units` has task and item, grouped by task. Pairs are ballots of two, all on one task.
    """

    bounds: Ints
    unit: Ints
    rank: Floats
    """Equal in a tie, and infinite for an item that was shown but not ranked."""
    unit_offsets: Ints

    @property
    def answers(self) -> list[object]:
        assert self.units is not None
        return self.units["item"].unique(maintain_order=True).to_list()

    def gold_by_task(self, gold: Any) -> Any:
        raise SettingError(f"Gold does not apply to the kind {self.kind}. Leave it out.")

    def describe(self) -> str:
        what, tasks = (
            ("ranking", f" on {count(self.n_tasks, 'task')}")
            if self.kind == "ranking"
            else ("comparison", "")
        )
        return (
            f"{count(self.n_votes, what)} by {count(self.n_workers, 'worker')}{tasks}, with "
            f"{count(len(self.answers), 'item')}"
        )

    def vote_rows(self) -> pl.DataFrame:
        assert self.units is not None
        if self.kind == "ranking":
            worker = self.worker_ids.values.gather(self.worker[task_of_votes(self.bounds)])
            rank = pl.Series(np.where(np.isinf(self.rank), np.nan, self.rank), nan_to_null=True)
            return self.units[self.unit].select("task", worker=worker, item="item", rank=rank)
        items = as_text(self.units["item"]).gather(self.unit)
        label = items[::2].set(pl.Series(self.rank[::2] == self.rank[1::2]), "tie")
        worker = self.worker_ids.values.gather(self.worker)
        return pl.DataFrame(
            {"worker": worker, "left": items[::2], "right": items[1::2], "label": label}
        )


def encode_ranking(rows: pl.DataFrame, options: Options, origin: RowOrigin) -> RankingVotes:
    rank = numbers(rows["rank"], "numbers, lowest for the best")
    rows = rows.with_columns(rank=np.nan_to_num(rank, nan=np.inf))
    refuse_twice(
        rows.drop_nulls(),
        ["task", "worker", "item"],
        "Keep one, or give each list its own worker name.",
    )
    return _encode(rows.with_columns(ballot=0), options, origin)


def encode_pairwise(rows: pl.DataFrame, options: Options, origin: RowOrigin) -> RankingVotes:
    text = rows.select(as_text(column).replace("", None) for column in rows)
    left, right, label = pl.col("left"), pl.col("right"), pl.col("label")
    is_complete = text.select(
        pl.all_horizontal(pl.all().is_not_null()) & (left != right)
    ).to_series()
    if n_left_out := int((~is_complete).sum()):
        warn(
            f"Left out {count(n_left_out, 'row')} with an empty cell, or the same item on both "
            "sides."
        )
        skipped = {**origin.account.skipped, "not being a whole comparison": n_left_out}
        origin = origin._replace(account=replace(origin.account, skipped=skipped))
    rows, text, word = rows.filter(is_complete), text.filter(is_complete), label.str.to_lowercase()
    lead = text.select(
        pl.when(label == left)
        .then(1)
        .when(label == right)
        .then(-1)
        .otherwise(word.replace_strict(_LEADS, default=None))
    ).to_series()
    if lead.null_count():
        strange = text["label"].filter(lead.is_null()).unique(maintain_order=True).to_list()
        raise InputError(
            f"The label {listing(strange, 3)} names neither item of its row. Give the winner's id, "
            "or left, right or tie."
        )
    items = rows if rows["left"].dtype == rows["right"].dtype else text
    sides = [
        rows.select(
            "worker",
            task=pl.lit("all"),
            item=items[side],
            rank=sign * lead.cast(float),
            ballot=pl.int_range(pl.len()),
        )
        for side, sign in (("left", -1), ("right", 1))
    ]
    return _encode(pl.concat(sides).sort("ballot", maintain_order=True), options, origin)


def _encode(rows: pl.DataFrame, options: Options, origin: RowOrigin) -> RankingVotes:
    if options.classes is not None or options.map or options.repeats or options.abstain is not None:
        raise SettingError(
            f"The kind {options.kind} has items, not classes, and takes no classes, map, repeats "
            "or abstain."
        )
    has_item = as_text(rows["item"]).fill_null("") != ""
    coded = rows.select(
        "task",
        "worker",
        "rank",
        "ballot",
        label=pl.when(has_item).then(0),
        row=pl.int_range(pl.len()),
    )
    each = encode(coded, options, origin)
    task, own = task_of_votes(each.offsets), each.per_vote
    items = rows["item"].gather(own["row"])
    ((item, _),) = factorise(items.to_frame())
    _, first, unit = np.unique(task << 32 | item, return_index=True, return_inverse=True)
    order = np.lexsort((own["rank"], own["ballot"], each.worker, task))
    keys = np.stack([task, each.worker, own["ballot"]])[:, order]
    starts = np.flatnonzero(np.diff(keys, prepend=-1).any(axis=0))
    every_task = np.arange(each.n_tasks + 1)
    return each.as_kind(
        RankingVotes,
        offsets=np.searchsorted(keys[0, starts], every_task),
        worker=each.worker[order][starts],
        label=each.label[: len(starts)],
        per_vote={},
        account=replace(each.account, n_repeats=0, classes=()),
        units=pl.DataFrame(
            {"task": each.task_ids.values.gather(task[first]), "item": items.gather(first)}
        ),
        bounds=np.append(starts, len(order)),
        unit=unit[order],
        rank=own["rank"][order].astype(np.float64),
        unit_offsets=np.searchsorted(task[first], every_task),
    )
