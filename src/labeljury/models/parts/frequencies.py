"""Truth parts that do not look at features."""

from dataclasses import dataclass

import numpy as np

from labeljury.data.arrays import Floats
from labeljury.data.records import record
from labeljury.engine.shards import Shard
from labeljury.models.parts.base import TruthPart
from labeljury.models.parts.dirichlet import Estimate, Method, estimate

TASK_PRIOR = "task_prior"
"""The per-task input that overrides `FixedPrior`; a row of NaN leaves a task as it is."""


@record("Frequencies")
@dataclass(frozen=True, eq=False)
class Frequencies(TruthPart[Estimate, Floats]):
    """Class frequencies, learned with one pseudo-task in each class (none for "ml")."""

    method: Method

    def prior(self, shard: Shard, parameters: Estimate) -> tuple[Floats, float]:
        return parameters.weight[None, :], 0.0

    def sufficient_stats(self, shard: Shard, posterior: Floats, prior: Floats) -> Floats:
        return state_totals(posterior)

    def m_step(self, old: Estimate | None, statistics: Floats, step: float) -> Estimate:
        return estimate(statistics, np.full_like(statistics, self.method != "ml"), self.method)

    def log_prior(self, parameters: Estimate) -> float:
        return parameters.log_prior


@record("FixedPrior")
@dataclass(frozen=True, eq=False)
class FixedPrior(TruthPart[None, None]):
    """Class probabilities that the user gives, for all tasks or task by task."""

    probabilities: Floats

    def prior(self, shard: Shard, parameters: None) -> tuple[Floats, float]:
        own = shard.per_task.get(TASK_PRIOR)
        if own is None:
            return self.probabilities[None, :], 0.0
        return np.where(np.isnan(own), self.probabilities, own), 0.0

    def sufficient_stats(self, shard: Shard, posterior: Floats, prior: Floats) -> None:
        return None

    def m_step(self, old: None, statistics: None, step: float) -> None:
        return None


def state_totals(posterior: Floats) -> Floats:
    totals: Floats = np.einsum("ts->s", posterior)  # far quicker than sum when states are few
    return totals


def uniform(n_classes: int) -> FixedPrior:
    return FixedPrior(np.full(n_classes, 1 / n_classes))
