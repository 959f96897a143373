"""A bounded random sample of the tasks, so that checks of a crowd cost little on large data."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from labeljury.core.dataset import Dataset
from labeljury.core.partition import Partition
from labeljury.data.arrays import Ints
from labeljury.data.ids import Ids
from labeljury.engine.random import sample_tasks

_MOST_VOTES, _MOST_CELLS, _MOST_PAIRS = 100_000, 5e6, 2e7


class Sample(NamedTuple):
    tasks: Ints
    votes: Partition
    """Its workers are coded anew, so that each has a vote."""
    workers: Ints
    """Their codes in the whole data."""
    share: float

    @classmethod
    def of(cls, data: Dataset, seed: int) -> "Sample":
        n_pairs = data.partitions.sum(lambda p: np.sum(np.minimum(p.votes_per_task, 400.0) ** 2))
        most_votes = min(_MOST_VOTES, _MOST_CELLS / data.n_classes)
        share = min(most_votes / data.n_votes, _MOST_PAIRS / n_pairs, 1)
        tasks = np.arange(data.n_tasks)
        if share < 1:
            n_tasks = math.ceil(share * data.n_tasks)
            tasks = np.sort(sample_tasks(data, n_tasks, seed, lambda p: np.ones(p.n_tasks, bool)))
        votes = data.take(tasks)
        # A lone vote can be compared with nothing.
        shared = np.flatnonzero(votes.votes_per_task > 1)
        votes = votes[shared]
        present, worker = np.unique(votes.worker, return_inverse=True)
        ids = Ids(votes.worker_ids.values.gather(present))
        votes = replace(votes, worker=worker.astype(np.uint32), worker_ids=ids, abstentions=None)
        return cls(tasks[shared], votes, present, share)
