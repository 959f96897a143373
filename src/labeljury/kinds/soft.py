"""Votes that spread over the classes: probabilities, "A or B", or a ranked list."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from labeljury.core.encoding import ROLES, encode
from labeljury.core.kind import register_kind
from labeljury.core.options import Options, RowOrigin
from labeljury.core.partition import LABEL, Partition
from labeljury.core.task_table import argmax_with_ties
from labeljury.data.arrays import Array, Floats, Ints
from labeljury.data.counts import task_of_votes
from labeljury.data.errors import InputError, LimitError, SettingError
from labeljury.data.ids import as_text, text_of
from labeljury.kinds.columns import numbers
from labeljury.kinds.single import ClassKind

CHANCES = "chances"
"""Per vote, [votes, classes]. A hard vote's row is NaN."""
_MOST_CELLS = 500_000_000
_ROUNDING = 0.03


@register_kind
class SoftVotes(ClassKind):
    """The value `label` is each vote's likeliest class, which is all that other models see."""

    name = "soft"
    columns = (*ROLES, "probability")
    optional_columns = ("probability",)
    default_model = "soft"

    def encode(self, rows: pl.DataFrame, options: Options, origin: RowOrigin) -> Partition:
        return _encode(rows, options, origin)

    def vote_rows(self, votes: Partition) -> pl.DataFrame:
        chances, hard = votes.values[CHANCES], super().vote_rows(votes)
        is_hard = np.isnan(chances[:, 0])
        vote, label = np.nonzero(
            np.where(is_hard[:, None], votes.label[:, None] == np.arange(votes.n_classes), True)
        )
        rows = hard[vote].with_columns(label=votes.class_ids.values.gather(label))
        values = pl.Series(chances[vote, label], nan_to_null=True)
        if self.name == "soft":
            return rows.with_columns(probability=values)
        rank = values.rank("min", descending=True)
        return rows.with_columns(rank=rank).with_columns(
            pl.col("rank").rank("min").over("task", "worker")
        )


@register_kind
class RankedClasses(SoftVotes):
    name = "ranked-classes"
    columns = (*ROLES, "rank")


def _encode(rows: pl.DataFrame, options: Options, origin: RowOrigin) -> Partition:
    if options.repeats in ("first", "last"):
        raise SettingError(
            f"In the kind {options.kind} a vote is several rows, so repeats does not apply."
        )
    is_ranked = options.kind == "ranked-classes"
    name, meaning = (
        ("rank", "numbers, 1 for the best") if is_ranked else ("probability", "numbers from 0 to 1")
    )
    rows = rows.select(
        *ROLES, value=numbers(rows[name], meaning) if name in rows.columns else np.nan
    )
    if not is_ranked:
        rows, origin = _with_alternatives(rows, options, origin)
    each = encode(rows, replace(options, repeats="all"), origin)
    value, task, n_classes = each.values["value"], task_of_votes(each.offsets), each.n_classes
    _, first, vote = np.unique(task << 32 | each.worker, return_index=True, return_inverse=True)
    if len(first) * n_classes > _MOST_CELLS:
        raise LimitError(
            f"Soft votes x classes may number {_MOST_CELLS:,}. Give each vote's top class alone."
        )

    def refuse(is_bad: Array, problem: str) -> None:
        if is_bad.any():
            row = first[is_bad.argmax()]
            names = each.worker_ids.text[int(each.worker[row])], each.task_ids.text[int(task[row])]
            raise InputError(f"In the vote of worker '{names[0]}' on task '{names[1]}', {problem}")

    listed = np.bincount(vote * n_classes + each.label, minlength=len(first) * n_classes).reshape(
        -1, n_classes
    )
    refuse(
        (listed.max(axis=1) > 1) & (is_ranked or not options.map),
        "a class has several rows. Keep one, or give each run its own worker name.",
    )
    values = np.full(listed.shape, np.nan)
    values[vote, each.label] = 0
    np.add.at(values, (vote, each.label), value)  # classes that map has merged add up
    listed = np.sign(listed)
    if is_ranked:
        chances = _of_ranks(values)
        refuse(np.isnan(values).all(axis=1), "no class has a rank. Give the best the rank 1.")
    else:
        n_stated, total = np.sum(~np.isnan(values), axis=1), np.nansum(values, axis=1)
        refuse(
            (n_stated > 0) & (n_stated < listed.sum(axis=1)),
            "only some rows have a probability. Give all one, or none.",
        )
        refuse(
            (np.nan_to_num(values).min(axis=1) < 0) | (total > 1 + _ROUNDING),
            "the probabilities are negative or add up to more than 1. Scale them to add up to 1.",
        )
        refuse(
            (n_stated == n_classes) & (total == 0), "every probability is 0. Leave the vote out."
        )
        chances = _completed(values, listed, n_stated, total)
    is_hard = np.isnan(chances[:, 0])
    label = np.where(
        is_hard, each.label[first], argmax_with_ties(np.nan_to_num(chances))[0]
    ).astype(np.uint16)
    return replace(
        each,
        offsets=np.searchsorted(task[first], np.arange(each.n_tasks + 1)),
        worker=each.worker[first],
        values={LABEL: label, CHANCES: chances},
        account=replace(each.account, n_repeats=0),
    )


def _completed(values: Floats, listed: Ints, n_stated: Ints, total: Floats) -> Floats:
    """What is left over goes evenly to the classes not listed. Without numbers, the listed
    share."""
    rest = np.maximum(1 - total, 0) / np.maximum(values.shape[1] - n_stated, 1)
    chances = np.where(n_stated[:, None] > 0, np.where(listed, values, rest[:, None]), listed)
    chances /= chances.sum(axis=1, keepdims=True)
    chances[(n_stated == 0) & (listed.sum(axis=1) == 1)] = np.nan
    return chances


def _of_ranks(ranks: Floats) -> Floats:
    """The chance falls as the square of the place. Classes not ranked tie for last."""
    from scipy.stats import rankdata

    weights = rankdata(np.nan_to_num(ranks, nan=np.inf), axis=1) ** -2.0
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def _with_alternatives(
    rows: pl.DataFrame, options: Options, origin: RowOrigin
) -> tuple[pl.DataFrame, RowOrigin]:
    """An answer "A or B" becomes a row for each, if both are classes in their own right."""
    if rows["label"].dtype != pl.String:
        return rows, origin
    labels = as_text(rows["label"]).drop_nulls().unique().to_list()
    given: list[Any] = text_of(options.classes).to_list() if options.classes is not None else []
    classes = set(given or labels)
    either = [
        label
        for label in labels
        if " or " in label and label not in given and set(label.split(" or ")) <= classes
    ]
    if not either:
        return rows, origin
    parts = (
        pl.when(pl.col("label").is_in(either))
        .then(pl.col("label").str.split(" or "))
        .otherwise(pl.concat_list("label"))
    )
    split = rows.with_columns(label=parts).with_columns(
        pl.col("value") / pl.col("label").list.len()
    )
    note = f"Read answers such as '{min(either)}' as a vote shared between those classes."
    account = replace(origin.account, notes=(*origin.account.notes, note))
    return split.explode("label"), origin._replace(account=account)
