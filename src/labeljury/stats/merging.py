"""Counting copies and repeats for as many independent votes as they are worth."""

from dataclasses import replace

import numpy as np
import polars as pl

from labeljury.core.dataset import Dataset
from labeljury.core.partition import LABEL, Partition
from labeljury.data.arrays import Floats, Ints
from labeljury.data.counts import task_of_votes
from labeljury.data.ids import Ids


def repeat_correlation(data: Dataset) -> float:
    """Estimate how much of a worker's noise stays the same when they answer a task again.

    Independent repeats agree with each other as often as with other workers' votes, and give 0.
    Identical ones give 1. With no other worker to compare with, they count as independent.
    """
    if not data.account.n_repeats:
        return 1.0
    same_agreed, same_pairs, all_agreed, all_pairs = data.partitions.sum(_count_pairs)
    if not same_pairs:
        return 1.0
    if all_pairs == same_pairs:
        return 0.0
    between = (all_agreed - same_agreed) / (all_pairs - same_pairs)
    within = same_agreed / same_pairs
    return float(np.clip((within - between) / max(1 - between, 1e-9), 0, 1))


def _count_pairs(votes: Partition) -> tuple[int, ...]:
    """Count pairs of votes on a task, agreeing and in all: by one worker, then by any two."""
    task = task_of_votes(votes.offsets)
    rows = pl.DataFrame({"task": task, "worker": votes.worker, "label": votes.label})
    keys = ["task", "worker", "label"], ["task", "worker"], ["task", "label"], ["task"]
    sizes = (rows.group_by(key).len()["len"].cast(pl.Int64) for key in keys)
    return tuple(int((size * (size - 1)).sum()) for size in sizes)


def merge_copies(
    data: Dataset, group: Ints, correlation: float, apart: int | None = None
) -> Dataset:
    """Make each group one worker, who gives its commonest label, or each of those that tie.

    A lone worker's r repeats, whose noise has this `correlation`, are thinned to about
    r / (1 + (r - 1) x correlation) votes in the same proportions. Those of `apart` are all kept.
    """
    if group.max() + 1 == data.n_workers and not data.account.n_repeats:
        return data
    by_group = np.where(np.bincount(group) > 1, 1.0, correlation)
    if apart is not None:
        by_group[group[apart]] = 0
    return data.with_partitions(data.partitions.map(lambda votes: _merged(votes, group, by_group)))


def _merged(votes: Partition, group: Ints, correlation: Floats) -> Partition:
    task, n_groups = task_of_votes(votes.offsets), len(correlation)
    rows = pl.DataFrame({"task": task, "group": group[votes.worker], "label": votes.label})
    answers = rows.group_by(rows.columns).len("n").sort(rows.columns)
    n = pl.col("n").cast(pl.Int64)
    n_given, n_repeats, is_top = (
        answers.select(
            n, n_repeats=n.sum().over("task", "group"), is_top=n == n.max().over("task", "group")
        )
        .to_numpy()
        .T
    )
    design_effect = 1 + (n_repeats - 1) * correlation[answers["group"].to_numpy()]
    # Where the repeats are worth about one vote, rounding must not add a second label.
    n_kept = np.rint(n_given / design_effect) * (n_repeats >= 1.5 * design_effect)
    kept = answers[np.repeat(np.arange(answers.height), np.maximum(n_kept, is_top).astype(int))]
    return replace(
        votes,
        worker_ids=Ids(pl.int_range(n_groups, eager=True)),
        offsets=np.searchsorted(kept["task"].to_numpy(), np.arange(votes.n_tasks + 1)),
        worker=kept["group"].to_numpy().astype(np.uint32),
        values={LABEL: kept["label"].to_numpy(writable=True)},
        attributes={},
        abstentions=votes.abstentions_by(group, n_groups),
    )
