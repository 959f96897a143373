"""A fit of the votes alone, told what a classifier makes of each task's features."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from labeljury.core.change import Change
from labeljury.core.features import TaskFeatures
from labeljury.core.fit import Convergence, Fit, Regions, TaskBlock
from labeljury.core.parts import Parts, summed, total
from labeljury.core.votes import Votes
from labeljury.data.arrays import Array, Floats, Ints
from labeljury.data.counts import shares
from labeljury.data.records import record
from labeljury.models.features.fitted import FeatureFit
from labeljury.models.fitted import Fitted
from labeljury.stats.pooling import side_by_side


@record("Informed")
@dataclass(frozen=True, eq=False)
class Informed:
    """Weighs `fit`'s posterior by the classifier's prior over the average prior."""

    fit: Fit
    classifier: FeatureFit
    average: Floats

    @property
    def parts(self) -> Parts | None:
        if self.fit.parts is None or self.classifier.parts is None:
            return None
        blank, average = self.classifier.emptied(), self.average

        def part(fit: Fit, own: Fitted) -> Informed:
            return Informed(fit, replace(blank, votes=own.votes, per_task=own.per_task), average)

        return self.fit.parts.view(part, self.classifier.parts)

    @property
    def uses_features(self) -> bool:
        return True

    @property
    def votes(self) -> Votes:
        return self.fit.votes

    @property
    def convergence(self) -> Convergence:
        return self.fit.convergence

    @property
    def explanation(self) -> str:
        return self.fit.explanation

    @property
    def details(self) -> Mapping[str, Any]:
        return self.fit.details

    def blocks(self) -> Iterator[TaskBlock]:
        both = [self.fit, self.classifier.without_votes()]
        for shard, (posterior, prior) in side_by_side(self.votes, both):
            weighed = shares(posterior * prior / self.average, prior)
            unvoted = np.diff(shard.offsets) == 0
            weighed[unvoted] = prior[unvoted]
            yield TaskBlock(shard.first, weighed, {})

    def next_vote(self, tasks: Ints, workers: Ints, true: Ints | None = None) -> Floats:
        return self.fit.next_vote(tasks, workers, true)

    def worker_columns(self) -> Mapping[str, Array]:
        return self.fit.worker_columns()

    def confusion(self) -> Floats:
        return self.fit.confusion()

    def regions(self) -> Regions | None:
        return self.fit.regions()

    def applied_to(self, votes: Votes, features: TaskFeatures | None) -> "Informed":
        return Informed(
            self.fit.applied_to(votes, None),
            self.classifier.applied_to(votes, features),
            self.average,
        )

    def emptied(self) -> "Informed":
        return Informed(self.fit.emptied(), self.classifier.emptied(), self.average)

    def updated(self, change: Change) -> "Informed":
        return Informed(
            self.fit.updated(change), updated_once(self.classifier, change), self.average
        )


def inform(fits: dict[str, Fit], classifier: FeatureFit) -> dict[str, Fit]:
    sums = total(
        lambda own: summed(b.posterior.sum(axis=0) for b in own.blocks()),
        classifier.without_votes(),
    )
    average = np.asarray(sums / classifier.votes.n_tasks)
    return {name: Informed(fit, classifier, average) for name, fit in fits.items()}


def updated_once(fit: Fit, change: Change) -> Any:
    if id(fit) not in change.done:
        change.done[id(fit)] = fit.updated(change)
    return change.done[id(fit)]
