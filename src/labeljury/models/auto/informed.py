"""A fit of the votes alone, told what a classifier makes of each task's features."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from labeljury.data.arrays import Floats
from labeljury.data.features import TaskFeatures
from labeljury.data.fit import Fit, TaskBlock
from labeljury.data.votes import Votes
from labeljury.models.auto.pooling import side_by_side
from labeljury.models.parts.shares import shares


@dataclass(frozen=True, eq=False)
class Informed:
    """Weighs `fit`'s posterior by the classifier's prior over the average prior."""

    fit: Fit
    priors: Fit
    """The feature model, applied to the tasks without their votes."""
    average: Floats

    uses_features = True

    def blocks(self) -> Iterator[TaskBlock]:
        for shard, (posterior, prior) in side_by_side(self.fit.votes, [self.fit, self.priors]):
            weighed = shares(posterior * prior / self.average, prior)
            unvoted = np.diff(shard.offsets) == 0
            weighed[unvoted] = prior[unvoted]
            yield TaskBlock(shard.first, weighed, {})

    def applied_to(self, votes: Votes, features: TaskFeatures | None) -> "Informed":
        priors = self.priors.applied_to(without_votes(votes), features)
        return replace(self, fit=self.fit.applied_to(votes, None), priors=priors)

    def __getattr__(self, name: str) -> Any:
        if name == "fit" or name.startswith("__"):  # pickle asks before there is a fit
            raise AttributeError(name)
        return getattr(self.fit, name)


def inform(fits: dict[str, Fit], with_features: Fit, features: TaskFeatures) -> dict[str, Fit]:
    votes = with_features.votes
    priors = with_features.applied_to(without_votes(votes.recoded_like(votes)), features)
    average = sum(block.posterior.sum(axis=0) for block in priors.blocks()) / votes.n_tasks
    return {name: Informed(fit, priors, np.asarray(average)) for name, fit in fits.items()}


def without_votes(votes: Votes) -> Votes:
    offsets, worker, label = np.zeros_like(votes.offsets), votes.worker[:0], votes.label[:0]
    return replace(votes, offsets=offsets, worker=worker, label=label, abstentions=None)
