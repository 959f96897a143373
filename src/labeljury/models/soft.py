"""The model of soft votes and of ranked classes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import ClassVar, cast

import numpy as np

from labeljury.core.fit import FitState
from labeljury.core.registry import register
from labeljury.data.arrays import Array, Floats
from labeljury.data.records import record
from labeljury.engine.problem import Problem
from labeljury.engine.shards import Shard, whole
from labeljury.models.auto.blend import Blend
from labeljury.models.base import IterativeModel
from labeljury.models.em_fit import EMFit
from labeljury.models.features.fitted import FeatureFit
from labeljury.models.gvlc import GVLC
from labeljury.models.latent_class import LatentClassModel
from labeljury.models.parts.confusion import Confusion, pseudo_votes, require_room_for_matrices
from labeljury.models.parts.frequencies import FixedPrior, Frequencies
from labeljury.models.parts.frozen import Frozen
from labeljury.models.parts.recalibration import Recalibration
from labeljury.models.plan import Plan
from labeljury.stats.pooling import HIDDEN_CORRELATION, Calibration, stated_chances, with_votes

_PILOT_ITERATIONS = 15
_INDEPENDENT, _MOST_CORRELATION = 0.25, 0.7
"""These two are set from real data."""


@record("SoftFit")
@dataclass(frozen=True, eq=False)
class SoftFit(Blend):
    """A blend of one, for its calibration."""

    def worker_columns(self) -> Mapping[str, Array]:
        own = self.members[Soft.name].worker_columns()["sharpness"]
        return {
            "accuracy": super().worker_columns()["accuracy"],
            "sharpness": own,
        }


@register
@dataclass(frozen=True, kw_only=True)
class Soft(IterativeModel):
    """Each worker's probabilities are recalibrated, without gold, and then multiplied.

    With features, GVLC finds a classifier and regions, and the recalibration differs by region.
    """

    name: ClassVar[str] = "soft"
    citation: ClassVar[str] = "a product of the workers' recalibrated probabilities"
    kinds: ClassVar[tuple[str, ...]] = ("soft", "ranked-classes")
    uses_features: ClassVar[bool] = True

    tol: float = 1e-6

    def _fit(self, problem: Problem) -> SoftFit:
        votes, hard = problem.votes, None
        if problem.features is not None:
            hard = GVLC(seed=self.seed, max_iter=self.max_iter, tol=self.tol)._fit(problem)
        pilot = replace(self, max_iter=_PILOT_ITERATIONS)._recalibrated(problem, None, 0.0)
        seen = max(_residual_correlation(pilot, own) for own in (stated_chances, _confidence))
        correlation = min(HIDDEN_CORRELATION * seen, _MOST_CORRELATION)
        reason = "The workers share errors, so recalibrated each against the others"
        if correlation <= _INDEPENDENT:
            correlation = 0.0
            reason = "The workers err independently, so multiplied their recalibrated votes"
        fit = self._recalibrated(problem, hard, correlation)
        members, calibration = {self.name: fit}, Calibration(correlation)
        return SoftFit(
            votes,
            np.arange(votes.n_workers),
            votes,
            members,
            [self.name],
            calibration,
            problem.gold,
            reason,
        )

    def _recalibrated(self, problem: Problem, hard: FeatureFit | None, correlation: float) -> EMFit:
        """`hard` is GVLC's fit of the top classes, whose classifier and regions are kept on."""
        votes, schedule = problem.votes, self._schedule(problem.votes)
        if hard is not None:
            workers = Recalibration(cast(Confusion, hard.steps.workers), correlation)
            plan = Plan(
                LatentClassModel(Frozen(hard.steps.truth, hard.parameters.truth), workers),
                schedule,
                hard.per_task,
            )
            return hard.with_run(plan.run(problem, self.name))
        require_room_for_matrices(votes)
        prior = pseudo_votes(votes.n_classes, 2, 1 / max(votes.n_classes - 1, 1))
        workers = Recalibration(Confusion(prior, "map", votes.n_votes), correlation)
        totals = stated_chances(whole(votes, {})).sum(axis=0) + 1
        truth = FixedPrior(totals / totals.sum()) if correlation else Frequencies("map")
        return Plan(LatentClassModel(truth, workers), schedule).run(problem, self.name)


def _confidence(shard: Shard) -> Floats:
    """Workers who are sure on the same tasks see the same evidence, whatever a fit makes of it."""
    return np.asarray(stated_chances(shard).max(axis=1, keepdims=True))


def _residual_correlation(fit: FitState, signal: Callable[[Shard], Floats]) -> float:
    """Between two workers' signals, given the true class."""
    sums = np.zeros((2, fit.votes.n_workers, fit.votes.n_classes))
    for shard, posterior in with_votes(fit):
        truth = posterior[shard.task()]
        np.add.at(sums[0], shard.worker, truth * signal(shard))
        np.add.at(sums[1], shard.worker, truth)
    usual, shared, possible = sums[0] / np.maximum(sums[1], 1e-12), 0.0, 0.0
    for shard, posterior in with_votes(fit):
        residuals = signal(shard) - usual[shard.worker]
        total, squares = np.zeros((2, *posterior.shape))
        np.add.at(total, shard.task(), residuals)
        np.add.at(squares, shard.task(), residuals**2)
        shared += float(np.sum(posterior * (total**2 - squares)))
        possible += float(
            np.sum(posterior * squares, axis=1) @ np.maximum(np.diff(shard.offsets) - 1, 0)
        )
    return max(shared / possible, 0.0) if possible > 1e-9 else 0.0
