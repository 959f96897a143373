"""What can be counted about each worker, given a label for each task."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from labeljury.core.votes import Votes
from labeljury.data.arrays import Array, Floats, Ints
from labeljury.data.counts import sparse_counts, task_of_votes


@dataclass(frozen=True, eq=False)
class WorkerCounts:
    """Each array has a value for each worker; NaN is unknown."""

    n_shared: Array
    """Their votes on tasks that another worker also labelled."""
    agreement: Floats
    chance: Floats
    """The accuracy that their mix of answers would have, if given blindly."""
    favourite: Ints
    favourite_share: Floats
    others_share: Floats
    """How often the others gave that answer on the same tasks."""

    @classmethod
    def of(cls, votes: Votes, frequencies: Floats) -> "WorkerCounts":
        task, worker = task_of_votes(votes.offsets), votes.worker
        n_votes, shape = np.maximum(votes.votes_per_worker, 1), (votes.n_workers, votes.n_classes)
        said = sparse_counts(worker, votes.label, shape)
        favourite = np.asarray(said.argmax(axis=1)).ravel()
        on_task = sparse_counts(task, votes.label, (votes.n_tasks, votes.n_classes))
        n_others = np.diff(votes.offsets)[task] - _n_own(votes, task, np.ones(votes.n_votes))
        n_shared = np.bincount(worker, n_others > 0, votes.n_workers)

        def share_of_others(n_in_all: Any, n_own: Floats | float) -> Floats:
            total = np.bincount(worker, (n_in_all - n_own) / np.maximum(n_others, 1), len(n_votes))
            return total / np.where(n_shared > 0, n_shared, np.nan)

        is_favourite = votes.label == favourite[worker]
        same_answers = _n_own(votes, task * votes.n_classes + votes.label, np.ones(votes.n_votes))
        return cls(
            n_shared,
            share_of_others(on_task[task, votes.label], same_answers),
            said @ frequencies / n_votes,
            favourite,
            np.bincount(worker, is_favourite, votes.n_workers) / n_votes,
            share_of_others(
                on_task[task, favourite[worker]], _n_own(votes, task, 1.0 * is_favourite)
            ),
        )


def _n_own(votes: Votes, key: Ints, values: Floats) -> Floats:
    """For each vote, the sum of `values` over its worker's votes with the same key."""
    if not votes.account.n_repeats:
        return values
    rows = pl.DataFrame({"key": key, "worker": votes.worker, "value": values})
    return rows.select(pl.col("value").sum().over("key", "worker")).to_series().to_numpy()


def worst_confusions(votes: Votes, labels: Ints) -> pl.DataFrame:
    """Each worker's commonest departure from the labels, and its share of that class's votes."""
    true = np.repeat(labels.astype(np.uint16), np.diff(votes.offsets))
    rows = pl.DataFrame({"worker": votes.worker, "true": true, "given": votes.label})
    cells = rows.group_by(rows.columns).len()
    worst = (
        cells.with_columns(rate=pl.col("len") / pl.col("len").sum().over("worker", "true"))
        .filter(pl.col("true") != pl.col("given"))
        .sort("len", "rate", "true", "given", descending=[True, True, False, False])
        .unique("worker", keep="first")
    )
    worst = _for_every_worker(votes, worst)
    classes = votes.class_ids.values
    return pl.DataFrame(
        {
            "worst_true": classes.gather(worst["true"]),
            "worst_given": classes.gather(worst["given"]),
            "worst_rate": worst["rate"],
        }
    )


def gold_record(votes: Votes, gold: Ints | None) -> tuple[Ints, Floats]:
    """The number of votes on gold, and the share of them that is right."""
    if gold is None:
        return np.zeros(votes.n_workers, np.int64), np.full(votes.n_workers, np.nan)
    true = np.repeat(gold, np.diff(votes.offsets))
    n_gold = np.bincount(votes.worker[true >= 0], minlength=votes.n_workers)
    n_right = np.bincount(votes.worker[true == votes.label], minlength=votes.n_workers)
    return n_gold, n_right / np.where(n_gold > 0, n_gold, np.nan)


def median_seconds(votes: Votes) -> pl.Series:
    if votes.seconds is None:
        return pl.repeat(None, votes.n_workers, dtype=pl.Float64, eager=True)
    rows = pl.DataFrame({"worker": votes.worker, "seconds": votes.seconds}, nan_to_null=True)
    return _for_every_worker(votes, rows.group_by("worker").median())["seconds"]


def _for_every_worker(votes: Votes, rows: pl.DataFrame) -> pl.DataFrame:
    codes = pl.DataFrame({"worker": np.arange(votes.n_workers, dtype=np.uint32)})
    return codes.join(rows, "worker", "left", maintain_order="left")
