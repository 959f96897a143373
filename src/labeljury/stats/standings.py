"""The fit of a ranking model."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from labeljury.core.fit import Convergence
from labeljury.data.arrays import Array, Floats, Ints
from labeljury.data.counts import task_of_votes
from labeljury.data.errors import LimitError
from labeljury.data.records import record
from labeljury.kinds.ranking import RankingVotes

_MOST_PAIRS = 200_000_000


@record("Standings")
@dataclass(frozen=True, eq=False)
class RankingFit:
    votes: RankingVotes
    scores: Floats
    errors: Floats
    """Of each score, against its task's mean; NaN if the model has none."""
    of_workers: Mapping[str, Array]
    convergence: Convergence


def row_pairs(ballots: RankingVotes) -> tuple[Ints, Ints]:
    """Every two rows of one ballot, the earlier first."""
    rows = np.arange(len(ballots.unit))
    n_later = ballots.bounds[1:][task_of_votes(ballots.bounds)] - rows - 1
    if n_later.sum() > _MOST_PAIRS:
        raise LimitError(
            f"The rankings hold {n_later.sum():,} pairs of items, and the limit is "
            f"{_MOST_PAIRS:,}. "
            "Fuse some of the tasks at a time."
        )
    earlier = np.repeat(rows, n_later)
    return earlier, earlier + 1 + np.arange(len(earlier)) - np.repeat(
        np.cumsum(n_later) - n_later, n_later
    )
