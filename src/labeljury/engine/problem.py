"""The checked inputs of a fit."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from labeljury.core.features import TaskFeatures
from labeljury.core.parts import Parts, total
from labeljury.core.votes import Votes
from labeljury.data.arrays import Array, Ints
from labeljury.data.records import record
from labeljury.engine.executors import Executor, Sharded, SplitSharded
from labeljury.engine.shards import GOLD, split

Inputs = Mapping[str, Array] | Callable[["Problem"], Mapping[str, Array]]
"""Arrays with a row for each task, or how to make them for any part of the problem."""
_NONE: Inputs = {}


@record("Problem")
@dataclass(frozen=True, eq=False)
class Problem:
    votes: Votes
    gold: Ints | None
    executor: Executor
    features: TaskFeatures | None = None
    parts: Parts | None = None

    @property
    def n_gold(self) -> int:
        return (
            0
            if self.gold is None
            else total(lambda own: int(np.count_nonzero(own.gold >= 0)), self)
        )

    def per_task(self, inputs: Inputs) -> dict[str, Array]:
        """With the gold among them."""
        own = inputs(self) if callable(inputs) else inputs
        return {**own, **({} if self.gold is None else {GOLD: self.gold})}

    def sharded(self, inputs: Inputs = _NONE) -> Sharded:
        """For passes that need no model."""
        n_workers, n_classes = self.votes.n_workers, self.votes.n_classes
        if self.parts is not None:
            return SplitSharded(
                self.parts.map(lambda own: split(own.votes, own.per_task(inputs), n_classes))
            )
        return Sharded(
            split(self.votes, self.per_task(inputs), n_classes, n_workers * n_classes),
            self.executor,
        )

    def subset(self, tasks: Ints) -> "Problem":
        """Those tasks' votes and gold."""
        gold = None if self.gold is None else self.gold[tasks]
        return Problem(self.votes.subset(tasks), gold, self.executor)

    def with_votes(self, votes: Votes) -> "Problem":
        """Other votes on the same tasks."""
        if self.parts is None or votes.parts is None:
            return replace(self, votes=votes)
        return replace(self, votes=votes, parts=self.parts.view(Problem.with_votes, votes.parts))


@record("Age")
class RefitCounters(NamedTuple):
    """For updates: how much there was at the last fit from scratch, and how much has changed since
    the last pass over every task."""

    n_votes: int
    n_gold: int
    n_stale: int = 0

    @classmethod
    def of(cls, problem: Problem) -> "RefitCounters":
        return cls(problem.votes.n_votes, problem.n_gold)
