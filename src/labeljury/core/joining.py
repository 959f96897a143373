"""Joining features to the votes by task id."""

from dataclasses import replace

import numpy as np
import polars as pl

from labeljury.core.dataset import Dataset
from labeljury.core.features import Features
from labeljury.core.partition import Partition
from labeljury.core.store import Store
from labeljury.data.errors import InputError, count, listing, warn


def route_features(data: Dataset, features: Features) -> Store[Features]:
    """Give each partition its tasks' rows. The last one gets those of tasks with no votes."""
    if len(data.partitions) == 1:
        return data.partitions.place([features])
    tasks = data.get_indexer(features.task_ids.values)
    selections = data.locate(np.where(tasks < 0, data.n_tasks, tasks))
    return selections.view(lambda selected: features[selected.rows])


def join_features(votes: Partition, features: Features) -> Partition:
    """Attach the features. Tasks that have features but no votes are added at the end."""
    votes = votes.with_tasks(votes.task_ids.extended(features.task_ids.values))
    return replace(votes, features=features.aligned(votes.task_ids, votes.features))


def with_features(data: Dataset, tables: Store[Features]) -> Dataset:
    def lacking(votes: Partition) -> pl.Series:
        assert votes.features is not None
        return votes.task_ids.values.filter(~votes.features.present)

    joined = data.with_partitions(data.partitions.map(join_features, tables))
    without = joined.partitions.concat(lacking)
    if len(without) == data.n_tasks > 0:
        examples = max(tables.iterate(lambda table: table.task_ids.examples()), key=len)
        raise InputError(
            f"No task of the features has votes. The features have {examples}; the votes have "
            f"{data.examples()}. Use the same ids."
        )
    if len(without):
        tasks, examples = count(len(without), "task"), listing(without.to_list(), 5)
        warn(f"There are no features for {tasks}, fused from votes alone: {examples}.")
    return joined
