"""What the ranking models share: their fit, and the count of who beat whom."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, cast

import numpy as np
import scipy

from labeljury.core.records import record
from labeljury.data.arrays import Array, Floats, Ints
from labeljury.data.counts import sparse_counts, task_of_votes
from labeljury.data.errors import LimitError, count, listing, warn
from labeljury.data.fit import Convergence
from labeljury.data.kinds.ballots import Ballots
from labeljury.models.base import Model
from labeljury.models.problem import Problem

_MOST_PAIRS = 200_000_000


@record("Standings")
@dataclass(frozen=True, eq=False)
class Standings:
    votes: Ballots
    scores: Floats
    errors: Floats
    """Of each score, against its task's mean; NaN if the model has none."""
    of_workers: Mapping[str, Array]
    convergence: Convergence


@dataclass(frozen=True, kw_only=True)
class RankingModel(Model):
    kinds: ClassVar[tuple[str, ...]] = ("ranking", "pairwise")

    @abstractmethod
    def _standings(self, ballots: Ballots) -> Standings: ...

    def _fit(self, problem: Problem) -> Any:
        ballots = cast(Ballots, problem.votes)
        _warn_of_gaps(ballots)
        return self._standings(ballots)


def counted(ballots: Ballots, scores: Floats) -> Standings:
    return Standings(ballots, scores, np.full(len(scores), np.nan), {}, Convergence(True, (0.0,)))


def row_pairs(ballots: Ballots) -> tuple[Ints, Ints]:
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


def wins(ballots: Ballots) -> Any:
    """Sparse [winner, loser]. A tie is half a win for each."""
    one, other = row_pairs(ballots)
    share = np.where(ballots.rank[one] < ballots.rank[other], 1, 0.5)
    both = ballots.unit[np.append(one, other)], ballots.unit[np.append(other, one)]
    table = sparse_counts(*both, (int(ballots.unit_offsets[-1]),) * 2, np.append(share, 1 - share))
    table.eliminate_zeros()
    return table


def _warn_of_gaps(ballots: Ballots) -> None:
    assert ballots.units is not None
    table = wins(ballots)
    n_parts = scipy.sparse.csgraph.connected_components(table, directed=False)[0]
    if n_parts > ballots.n_tasks:
        warn(
            f"The comparisons fall into {n_parts:,} sets of items that were never compared with "
            "one "
            "another, so scores compare only within a set. Add comparisons across them."
        )
    n_strong = scipy.sparse.csgraph.connected_components(table, connection="strong")[0]
    unbeaten = ballots.units["item"].filter((table.sum(axis=0) == 0) & (table.sum(axis=1) > 0))
    if len(unbeaten):
        warn(
            f"Nothing ever beat {count(len(unbeaten), 'item')}, so the votes set no upper limit to "
            f"the score, and it is kept finite: {listing(unbeaten.to_list(), 5)}."
        )
    elif n_strong > n_parts:
        warn("Some items never beat the rest, so the votes do not show how far behind they are.")
