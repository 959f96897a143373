"""The fit of a ranking model."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import cast

import numpy as np
import scipy

from labeljury.core.dataset import Dataset
from labeljury.core.fit import Convergence, FitState, PartitionFit
from labeljury.core.kind import TaskBlock
from labeljury.core.store import Store
from labeljury.data.arrays import Array, Floats, Ints
from labeljury.data.counts import task_of_votes
from labeljury.data.errors import LimitError
from labeljury.data.records import record
from labeljury.kinds.ranking import RankingVotes
from labeljury.stats.binomial import LEVEL

_MOST_PAIRS = 200_000_000


@record("Standings", data="votes")
@dataclass(frozen=True, eq=False)
class RankingFit(FitState):
    data: Dataset
    scores: Floats
    errors: Floats
    """The standard error of each score, against its task's mean. NaN if the model has none."""
    of_workers: Mapping[str, Array]
    convergence: Convergence

    def by_partition(self) -> Store[PartitionFit]:
        half = scipy.special.ndtri((1 + LEVEL) / 2) * self.errors  # half the interval's width
        block = TaskBlock(0, self.scores, {"low": self.scores - half, "high": self.scores + half})
        return self.data.partitions.view(lambda votes: PartitionFit(votes, lambda: iter([block])))

    def worker_columns(self) -> Mapping[str, Array]:
        """`accuracy` is the share of a worker's ordered pairs that the fused order agrees with."""
        votes = cast(RankingVotes, self.data.collect())
        one, other = row_pairs(votes)
        is_ordered = votes.rank[one] < votes.rank[other]
        one, other, scores = one[is_ordered], other[is_ordered], self.scores.round(7)[votes.unit]
        worker = votes.worker[task_of_votes(votes.bounds)][one]
        agrees = (1 + np.sign(scores[one] - scores[other])) / 2
        n_pairs, n_right = (np.bincount(worker, w, votes.n_workers) for w in (None, agrees))
        return {"accuracy": n_right / np.where(n_pairs > 0, n_pairs, np.nan), **self.of_workers}


def row_pairs(votes: RankingVotes) -> tuple[Ints, Ints]:
    """Return every pair of rows within a ballot, the earlier row first."""
    rows = np.arange(len(votes.unit))
    n_later = votes.bounds[1:][task_of_votes(votes.bounds)] - rows - 1
    if n_later.sum() > _MOST_PAIRS:
        raise LimitError(
            f"The rankings hold {n_later.sum():,} pairs of items, and the limit is "
            f"{_MOST_PAIRS:,}. Fuse some of the tasks at a time."
        )
    earlier = np.repeat(rows, n_later)
    first_pair = np.repeat(np.cumsum(n_later) - n_later, n_later)
    return earlier, earlier + 1 + np.arange(len(earlier)) - first_pair
