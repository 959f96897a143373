"""GLAD's worker part: a vote is right with chance sigmoid(ability x ease)."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import scipy

from labeljury.core.dataset import Dataset
from labeljury.data.arrays import Array, Floats, Ints
from labeljury.data.records import record
from labeljury.engine.shards import Shard
from labeljury.kernels.scores import MAX_LOG_EASE, RUN, glad_pass
from labeljury.models.parts.base import (
    EStep,
    Incremental,
    PerTask,
    WorkerPart,
    appended,
    spread_errors,
)

EASE_PRIOR = "ease_prior"
"""The per-task input with a mean and a standard deviation for each log ease."""
FIRST_EASE = "first_ease"
"""The per-task input with a log ease to start from, instead of the prior's mean."""

_SETTLING_STEPS = 60
_CAUTIOUS_STEP = 0.7
"""Short of a full step, where no objective is watched."""
_ROUNDING = 1e-9


@record("Abilities")
class GladParams(NamedTuple):
    ability: Floats
    ease_stride: float = 0.0
    """The part of its pending step that each log ease takes at the start of the pass."""
    ease_shift: float = 0.0
    """What is then added to every log ease."""


@record("Eases")
class GladLatent(NamedTuple):
    log_ease: Floats
    pending_step: Floats


@record("Sums")
class GladStats(NamedTuple):
    gradient: Floats
    curvature: Floats
    n_right: Floats
    ease_excess: float
    """The sum of (log ease after its step - prior mean) x prior precision."""
    ease_precision: float


@record("Ability")
@dataclass(frozen=True, eq=False)
class GladWorkers(WorkerPart[GladParams, GladStats], PerTask):
    """Takes one Newton step on every ability and every log ease in each pass."""

    ability_prior: Floats
    """Shape [worker, (mean, standard deviation)]."""
    ease_prior: tuple[float, float]
    adversaries: bool
    handicap: float
    votes_per_worker: Ints
    first_ability: Floats
    mirrors: bool
    """Whether negating every ability, and so swapping two classes, fits the votes equally well."""

    @property
    def can_overshoot(self) -> bool:
        return True

    def n_statistics(self, n_workers: int, n_classes: int) -> int:
        return 3 * n_workers

    def sufficient_stats(self, shard: Shard, posterior: Floats) -> GladStats:
        """The start needs only each worker's lead over chance, which stands in `gradient`."""
        lead = posterior - np.einsum("tk->t", posterior)[:, None] / shard.n_classes
        zeros = np.zeros(shard.n_workers)
        return GladStats(shard.by_worker(lead[shard.task(), shard.label]), zeros, zeros, 0.0, 0.0)

    def initial_latent(self, shard: Shard) -> GladLatent:
        first = shard.per_task.get(FIRST_EASE, self._ease_prior(shard)[0])
        return GladLatent(first, np.zeros(shard.n_tasks))

    def infer_latent(self, shard: Shard, parameters: GladParams, prior: Floats) -> GladLatent:
        latent = self.initial_latent(shard)
        for _ in range(_SETTLING_STEPS):
            latent = self.e_step(shard, latent, parameters, prior).latent
        return latent

    def e_step(
        self, shard: Shard, latent: GladLatent, parameters: GladParams, prior: Floats
    ) -> EStep:
        log_ease = _stepped(latent, parameters)
        mean, precision = self._ease_prior(shard)
        posterior = np.zeros((shard.n_tasks, shard.n_classes))
        step, sums = np.empty(shard.n_tasks), np.zeros((shard.n_workers, 3))
        log_likelihood = glad_pass(
            *shard.arrays,
            prior,
            parameters.ability,
            log_ease,
            mean,
            precision,
            self.handicap,
            posterior,
            step,
            sums,
            np.empty((2, shard.most_votes + RUN)),
        )
        excess = log_ease - mean
        log_likelihood -= 0.5 * np.einsum("t,t,t->", excess, excess, precision)
        gradient, curvature, n_right = sums.T
        ease_excess = np.einsum("t,t->", excess + step, precision)
        statistics = GladStats(gradient, curvature, n_right, ease_excess, float(precision.sum()))
        return EStep(posterior, log_likelihood, statistics, GladLatent(log_ease, step))

    def m_step(self, old: GladParams | None, statistics: GladStats, step: float) -> GladParams:
        if old is None:
            # A worker who does worse than chance on the first guess starts as an adversary.
            below_chance = statistics.gradient < -_ROUNDING
            first = np.where(below_chance, -np.abs(self.first_ability), self.first_ability)
            return GladParams(self._allowed(first))
        mean, precision = self.ability_prior[:, 0], self.ability_prior[:, 1] ** -2
        ability = self.newton_step(old.ability, statistics, step)

        # Scaling all abilities up and all eases down leaves the likelihood as it is. Separate
        # steps crawl along that ridge, so move along it directly, as far as the priors ask.
        slope = statistics.ease_excess - np.sum((ability - mean) * ability * precision)
        curvature = statistics.ease_precision + np.sum(
            np.maximum(2 * ability**2 - mean * ability, ability**2) * precision
        )
        log_scale = step * float(np.clip(slope / curvature, -1, 1))
        # No step leads from one mirror image to the other, so jump to the one the prior prefers.
        if self.mirrors and np.sum(ability * mean * precision) < -_ROUNDING:
            ability = -ability
        return GladParams(ability * np.exp(log_scale), step, -log_scale)

    def log_prior(self, parameters: GladParams) -> float:
        mean, deviation = self.ability_prior.T
        return -0.5 * float(np.sum(((parameters.ability - mean) / deviation) ** 2))

    def predict_vote(
        self, shard: Shard, parameters: GladParams, inferred: EStep, tasks: Ints, workers: Ints
    ) -> Floats:
        ease = np.exp(np.minimum(inferred.latent.log_ease[tasks], MAX_LOG_EASE))
        accuracy = scipy.special.expit(parameters.ability[workers] * ease - self.handicap)
        return spread_errors(inferred.posterior[tasks], accuracy)

    def worker_columns(self, parameters: GladParams, statistics: GladStats) -> Mapping[str, Array]:
        return {
            "accuracy": statistics.n_right / self.votes_per_worker,
            "ability": parameters.ability,
        }

    def task_columns(self, inferred: EStep) -> Mapping[str, Array]:
        return {"difficulty": np.exp(np.minimum(-inferred.latent.log_ease, MAX_LOG_EASE))}

    def add_workers(self, parameters: GladParams, statistics: GladStats, n: int) -> GladParams:
        crowd = np.average(parameters.ability, weights=self.votes_per_worker)
        return GladParams(appended(parameters.ability, crowd, n), _CAUTIOUS_STEP)

    def resized(self, data: Dataset) -> Self:
        prior = appended(
            self.ability_prior, self.ability_prior[0], data.n_workers - len(self.ability_prior)
        )
        return replace(
            self, ability_prior=prior, votes_per_worker=data.votes_per_worker, mirrors=False
        )

    @property
    def incremental(self) -> "GladIncremental":
        return GladIncremental(self)

    def newton_step(self, ability: Floats, statistics: GladStats, step: float) -> Floats:
        mean, precision = self.ability_prior[:, 0], self.ability_prior[:, 1] ** -2
        gradient = statistics.gradient - (ability - mean) * precision
        reach = np.maximum(np.abs(ability), 1)
        newton = np.clip(gradient / (statistics.curvature + precision), -reach, reach)
        return self._allowed(ability + step * newton)

    def _allowed(self, ability: Floats) -> Floats:
        return ability if self.adversaries else np.maximum(ability, 0)

    def _ease_prior(self, shard: Shard) -> tuple[Floats, Floats]:
        """Each task's mean and precision."""
        own = shard.per_task.get(EASE_PRIOR)
        if own is not None:
            return own[:, 0].copy(), own[:, 1] ** -2
        mean, deviation = map(float, self.ease_prior)
        return np.full(shard.n_tasks, mean), np.full(shard.n_tasks, deviation**-2)


@dataclass(frozen=True)
class GladIncremental(Incremental[GladParams, GladStats]):
    """GLAD's statistics are gradients, which the curvature carries over to new abilities."""

    part: GladWorkers

    def apply_pending_step(
        self, parameters: GladParams, latent: GladLatent
    ) -> tuple[GladParams, GladLatent]:
        log_ease = _stepped(latent, parameters)
        return GladParams(parameters.ability, _CAUTIOUS_STEP), GladLatent(
            log_ease, np.zeros_like(log_ease)
        )

    def reuse_stats(self, held: GladStats, then: GladParams, now: GladParams) -> GladStats:
        curvature = np.maximum(held.curvature, 0)
        gradient = held.gradient - curvature * (now.ability - then.ability)
        return held._replace(
            gradient=gradient, curvature=curvature, n_right=np.maximum(held.n_right, 0)
        )

    def m_step(self, old: GladParams, statistics: GladStats) -> GladParams:
        return GladParams(
            self.part.newton_step(old.ability, statistics, _CAUTIOUS_STEP), _CAUTIOUS_STEP
        )


def _stepped(latent: GladLatent, parameters: GladParams) -> Floats:
    log_ease = latent.log_ease + parameters.ease_stride * latent.pending_step
    log_ease += parameters.ease_shift
    return log_ease
