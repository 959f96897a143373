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
    def _rank(self, votes: RankingVotes) -> RankingFit: ...

    def _fit(self, data: Dataset) -> RankingFit:
        votes = cast(RankingVotes, data.collect())
        _warn_of_gaps(votes)
        return replace(self._rank(votes), data=data)


def fit_of_scores(votes: RankingVotes, scores: Floats) -> RankingFit:
    no_errors = np.full(len(scores), np.nan)
    return RankingFit(Dataset.of(votes), scores, no_errors, {}, Convergence(True, (0.0,)))


def wins(votes: RankingVotes) -> Any:
    """Count the wins in a sparse matrix [winner, loser]. A tie is half a win for each."""
    one, other = row_pairs(votes)
    share = np.where(votes.rank[one] < votes.rank[other], 1, 0.5)
    cells = votes.unit[np.append(one, other)], votes.unit[np.append(other, one)]
    table = sparse_counts(*cells, (int(votes.unit_offsets[-1]),) * 2, np.append(share, 1 - share))
    table.eliminate_zeros()
    return table


def _warn_of_gaps(votes: RankingVotes) -> None:
    table = wins(votes)
    n_sets = scipy.sparse.csgraph.connected_components(table, directed=False)[0]
    if n_sets > votes.n_tasks:
        warn(
            f"The comparisons fall into {n_sets:,} sets of items that were never compared with "
            "one another, so scores compare only within a set. Add comparisons across them."
        )
    n_strong = scipy.sparse.csgraph.connected_components(table, connection="strong")[0]
    unbeaten = votes.items["item"].filter((table.sum(axis=0) == 0) & (table.sum(axis=1) > 0))
    if len(unbeaten):
        warn(
            f"Nothing ever beat {count(len(unbeaten), 'item')}, so the votes set no upper limit to "
            f"the score, and it is kept finite: {listing(unbeaten.to_list(), 5)}."
        )
    elif n_strong > n_sets:
        warn("Some items never beat the rest, so the votes do not show how far behind they are.")
