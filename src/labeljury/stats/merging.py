"""Merging each group of near copies into one worker."""

from dataclasses import replace

import numpy as np
import polars as pl

from labeljury.core.dataset import Dataset
from labeljury.core.partition import LABEL, Partition
from labeljury.data.arrays import Ints
from labeljury.data.counts import task_of_votes
from labeljury.data.ids import Ids


def merge_copies(data: Dataset, group: Ints, apart: int | None = None) -> Dataset:
    """Make each group one worker, who gives its commonest label on a task, or all that tie.

    A lone worker's repeats are merged in the same way. The votes of the worker `apart` are not.
    """
    if group.max() + 1 == data.n_workers and not data.account.n_repeats:
        return data
    return data.with_partitions(data.partitions.map(lambda votes: _merged(votes, group, apart)))


def _merged(votes: Partition, group: Ints, apart: int | None) -> Partition:
    n_groups = int(group.max()) + 1
    task = task_of_votes(votes.offsets)
    rows = pl.DataFrame({"task": task, "group": group[votes.worker], "label": votes.label})
    is_apart = votes.worker == apart
    kept = rows.filter(~is_apart).group_by(rows.columns).len()
    kept = kept.filter(pl.col("len") == pl.col("len").max().over("task", "group")).drop("len")
    kept = pl.concat([kept, rows.filter(is_apart)]).sort(rows.columns)
    return replace(
        votes,
        worker_ids=Ids(pl.int_range(n_groups, eager=True)),
        offsets=np.searchsorted(kept["task"].to_numpy(), np.arange(votes.n_tasks + 1)),
        worker=kept["group"].to_numpy().astype(np.uint32),
        values={LABEL: kept["label"].to_numpy(writable=True)},
        attributes={},
        abstentions=votes.abstentions_by(group, n_groups),
    )
