"""A fit of the votes alone, told what a classifier makes of each task's features."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from labeljury.core.change import Change
from labeljury.core.features import TaskFeatures
from labeljury.core.fit import Convergence, FitState, Regions, TaskBlock
from labeljury.core.parts import Parts, sum_stats, total
from labeljury.core.votes import Votes
from labeljury.data.arrays import Array, Floats, Ints
from labeljury.data.counts import shares
from labeljury.data.records import record
from labeljury.models.em_fit import EMFit
from labeljury.models.features.fitted import FeatureFit
from labeljury.stats.pooling import aligned_posteriors


@record("Informed")
@dataclass(frozen=True, eq=False)
class WithFeaturePrior:
    """Weighs `fit`'s posterior by the classifier's prior over the average prior."""

    fit: FitState
    classifier: FeatureFit
    average: Floats

    @property
    def parts(self) -> Parts | None:
        if self.fit.parts is None or self.classifier.parts is None:
            return None
        blank, average = self.classifier.without_data(), self.average

        def part(fit: FitState, own: EMFit) -> WithFeaturePrior:
            return WithFeaturePrior(
                fit, replace(blank, votes=own.votes, per_task=own.per_task), average
            )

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
        for shard, (posterior, prior) in aligned_posteriors(self.votes, both):
            weighed = shares(posterior * prior / self.average, prior)
            unvoted = np.diff(shard.offsets) == 0
            weighed[unvoted] = prior[unvoted]
            yield TaskBlock(shard.first, weighed, {})

    def predict_vote(self, tasks: Ints, workers: Ints, true: Ints | None = None) -> Floats:
        return self.fit.predict_vote(tasks, workers, true)

    def worker_columns(self) -> Mapping[str, Array]:
        return self.fit.worker_columns()

    def confusion(self) -> Floats:
        return self.fit.confusion()

    def regions(self) -> Regions | None:
        return self.fit.regions()

    def predict(self, votes: Votes, features: TaskFeatures | None) -> "WithFeaturePrior":
        return WithFeaturePrior(
            self.fit.predict(votes, None),
            self.classifier.predict(votes, features),
            self.average,
        )

    def without_data(self) -> "WithFeaturePrior":
        return WithFeaturePrior(
            self.fit.without_data(), self.classifier.without_data(), self.average
        )

    def partial_fit(self, change: Change) -> "WithFeaturePrior":
        return WithFeaturePrior(
            self.fit.partial_fit(change), partial_fit_once(self.classifier, change), self.average
        )


def with_feature_prior(fits: dict[str, FitState], classifier: FeatureFit) -> dict[str, FitState]:
    sums = total(
        lambda own: sum_stats(b.posterior.sum(axis=0) for b in own.blocks()),
        classifier.without_votes(),
    )
    average = np.asarray(sums / classifier.votes.n_tasks)
    return {name: WithFeaturePrior(fit, classifier, average) for name, fit in fits.items()}


def partial_fit_once(fit: FitState, change: Change) -> Any:
    if id(fit) not in change.done:
        change.done[id(fit)] = fit.partial_fit(change)
    return change.done[id(fit)]
