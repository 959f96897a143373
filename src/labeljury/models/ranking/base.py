"""What the ranking models share: their fit, and the count of who beat whom."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar, cast

import numpy as np
import scipy

from labeljury.core.dataset import Dataset
from labeljury.core.fit import Convergence
from labeljury.data.arrays import Floats
from labeljury.data.counts import sparse_counts
from labeljury.data.errors import count, listing, warn
from labeljury.kinds.ranking import RankingVotes
from labeljury.models.base import Model
from labeljury.models.ranking.fit import RankingFit, row_pairs


@dataclass(frozen=True, kw_only=True)
class RankingModel(Model):
    kinds: ClassVar[tuple[str, ...]] = ("ranking", "pairwise")

    @abstractmethod
    def _rank(self, ballots: RankingVotes) -> RankingFit: ...

    def _fit(self, data: Dataset) -> RankingFit:
        ballots = cast(RankingVotes, data.collect())
        _warn_of_gaps(ballots)
        return replace(self._rank(ballots), data=data)


def counted(ballots: RankingVotes, scores: Floats) -> RankingFit:
    return RankingFit(
        Dataset.of(ballots), scores, np.full(len(scores), np.nan), {}, Convergence(True, (0.0,))
    )


def wins(ballots: RankingVotes) -> Any:
    """Sparse [winner, loser]. A tie is half a win for each."""
    one, other = row_pairs(ballots)
    share = np.where(ballots.rank[one] < ballots.rank[other], 1, 0.5)
    both = ballots.unit[np.append(one, other)], ballots.unit[np.append(other, one)]
    table = sparse_counts(*both, (int(ballots.unit_offsets[-1]),) * 2, np.append(share, 1 - share))
    table.eliminate_zeros()
    return table


def _warn_of_gaps(ballots: RankingVotes) -> None:
    table = wins(ballots)
    n_parts = scipy.sparse.csgraph.connected_components(table, directed=False)[0]
    if n_parts > ballots.n_tasks:
        warn(
            f"The comparisons fall into {n_parts:,} sets of items that were never compared with "
            "one "
            "another, so scores compare only within a set. Add comparisons across them."
        )
    n_strong = scipy.sparse.csgraph.connected_components(table, connection="strong")[0]
    unbeaten = ballots.items["item"].filter((table.sum(axis=0) == 0) & (table.sum(axis=1) > 0))
    if len(unbeaten):
        warn(
            f"Nothing ever beat {count(len(unbeaten), 'item')}, so the votes set no upper limit to "
            f"the score, and it is kept finite: {listing(unbeaten.to_list(), 5)}."
        )
    elif n_strong > n_parts:
        warn("Some items never beat the rest, so the votes do not show how far behind they are.")
