"""One opinion from each group of workers on each task."""

from dataclasses import replace

import numpy as np
import polars as pl

from labeljury.core.dataset import Dataset
from labeljury.core.partition import LABEL, Partition
from labeljury.data.arrays import Ints
from labeljury.data.counts import task_of_votes
from labeljury.data.ids import Ids


def merge_copies(data: Dataset, group: Ints, apart: int | None = None) -> Dataset:
    """The groups as workers, each giving its commonest label, or each of those that tie.

    A lone worker's repeats are merged in the same way. The votes of the worker `apart` are not.
    """
    if group.max() + 1 == data.n_workers and not data.account.n_repeats:
        return data
    return data.with_partitions(data.partitions.map(lambda votes: _merged(votes, group, apart)))


def _merged(votes: Partition, group: Ints, apart: int | None) -> Partition:
    n_groups = int(group.max()) + 1
    rows = pl.DataFrame(
        {"task": task_of_votes(votes.offsets), "group": group[votes.worker], "label": votes.label}
    )
    is_apart = votes.worker == apart
    said = rows.filter(~is_apart).group_by(rows.columns).len()
    said = said.filter(pl.col("len") == pl.col("len").max().over("task", "group")).drop("len")
    said = pl.concat([said, rows.filter(is_apart)]).sort(rows.columns)
    return replace(
        votes,
        worker_ids=Ids(pl.int_range(n_groups, eager=True)),
        offsets=np.searchsorted(said["task"].to_numpy(), np.arange(votes.n_tasks + 1)),
        worker=said["group"].to_numpy().astype(np.uint32),
        values={LABEL: said["label"].to_numpy(writable=True)},
        attributes={},
        abstentions=votes.abstentions_by(group, n_groups),
    )
