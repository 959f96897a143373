"""The two voting rules that serve as baselines."""

from dataclasses import dataclass
from itertools import pairwise
from typing import ClassVar

import numpy as np

from labeljury.core.registry import register
from labeljury.data.errors import LimitError
from labeljury.kinds.ranking import RankingVotes
from labeljury.models.ranking.base import RankingModel, counted, wins
from labeljury.models.ranking.fit import RankingFit

_MOST_ITEMS = 2000


@register
@dataclass(frozen=True, kw_only=True)
class Borda(RankingModel):
    """The share of its comparisons that an item won. On full lists, this is Borda's count."""

    name: ClassVar[str] = "borda"

    def _rank(self, ballots: RankingVotes) -> RankingFit:
        table = wins(ballots)
        won, met = table.sum(axis=1), table.sum(axis=0) + table.sum(axis=1)
        return counted(ballots, np.where(met > 0, won / np.maximum(met, 1), 0.5))


@register
@dataclass(frozen=True, kw_only=True)
class Schulze(RankingModel):
    """The number of items that an item beats by the strongest path of winning margins."""

    name: ClassVar[str] = "schulze"

    def _rank(self, ballots: RankingVotes) -> RankingFit:
        if np.diff(ballots.unit_offsets).max() > _MOST_ITEMS:
            raise LimitError(
                f"schulze takes {_MOST_ITEMS:,} items a task at most. Use plackett-luce."
            )
        table, scores = wins(ballots), []
        for first, last in pairwise(ballots.unit_offsets):
            own = table[first:last, first:last].toarray()
            paths = np.maximum(own - own.T, 0)
            for via in range(last - first):
                np.maximum(paths, np.minimum(paths[:, via, None], paths[via]), out=paths)
            scores.append(1.0 * np.sum(paths > paths.T, axis=1))
        return counted(ballots, np.concatenate(scores))
