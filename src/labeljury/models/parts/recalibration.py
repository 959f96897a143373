"""The worker part for soft votes: each worker has a sharpness and a bias, in each group of states.

A vote p becomes c, in proportion to base x (p / base) ^ sharpness x exp(bias): the chance of each
class given that vote alone. Its likelihood is c / base. The base rates are the crowd's mean vote on
the worker's tasks, and the bias keeps the mean of c there. Were either to follow the posterior,
they would push it on, and end with one class for all. Hard votes use a confusion matrix.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from labeljury.data.arrays import Array, Floats, Ints
from labeljury.data.counts import shares, sparse_counts
from labeljury.data.records import record
from labeljury.engine.shards import Shard
from labeljury.kernels.rows import softmax_rows
from labeljury.kinds.soft import CHANCES
from labeljury.models.parts.base import EStep, WorkerPart, appended
from labeljury.models.parts.confusion import Confusion
from labeljury.models.parts.dirichlet import Estimate
from labeljury.stats.posteriors import stated_chances

_LEAST_RATIO = 0.05
"""Added to every p / base, so that a flat 0 is strong evidence but no proof."""
_PRECISION = 4.0
"""Of the normal priors that hold a sharpness toward 1 and a bias toward 0."""
_BASE_PSEUDO_TASKS = 20.0


@record("Dials")
class RecalibrationParams(NamedTuple):
    answers: Estimate
    sharpness: Floats
    """Shape [worker, group, 1]."""
    bias: Floats
    log_base: Floats
    """Both [worker, group, class]."""


@record("Pulls")
class RecalibrationStats(NamedTuple):
    answers: Floats
    gradient: Floats
    curvature: Floats
    """Both [worker, group, (sharpness, then each bias)]."""
    met: Floats


@record("Recalibration")
@dataclass(frozen=True, eq=False)
class Recalibration(WorkerPart[RecalibrationParams, RecalibrationStats]):
    answers: Confusion
    correlation: float = 0.0
    """Above 0 for workers who share errors, whose product would be far too sure to learn from. Each
    then learns a sharpness alone, toward even odds, against the mean of the others' votes, and a
    hard vote is a
    probability of 1. The prior is sharpened by as much as the pooling will flatten it."""

    def n_statistics(self, n_workers: int, n_classes: int) -> int:
        return 2 * self.answers.n_statistics(n_workers, n_classes)

    def sufficient_stats(self, shard: Shard, posterior: Floats) -> RecalibrationStats:
        groups = posterior.reshape(shard.n_tasks, -1, shard.n_classes).sum(axis=2, keepdims=True)
        mean = shares(_summed(shard.task(), shard.n_tasks, stated_chances(shard)), 0.0)
        met = _summed(shard.worker, shard.n_workers, (groups * mean[:, None])[shard.task()])
        return RecalibrationStats(
            self.answers.sufficient_stats(shard, posterior), np.zeros(0), np.zeros(0), met
        )

    def e_step(
        self, shard: Shard, latent: Any, parameters: RecalibrationParams, prior: Floats
    ) -> EStep:
        stated, by_peers = stated_chances(shard), self.correlation > 0
        soft = np.flatnonzero(by_peers | ~np.isnan(shard.values[CHANCES][:, 0]))
        who, task, n_classes = shard.worker[soft], shard.task(), shard.n_classes
        base = np.exp(parameters.log_base)[who]
        toward = np.full_like(base, 1 / n_classes) if by_peers else base
        said = np.log(stated[soft, None] / toward + _LEAST_RATIO)
        calibrated = parameters.sharpness[who] * said + parameters.bias[who] + np.log(toward)
        softmax_rows(calibrated.reshape(-1, n_classes))
        evidence = np.log(parameters.answers.weight)[shard.worker, shard.label]
        evidence[soft] = (np.log(calibrated) - parameters.log_base[who]).reshape(
            -1, evidence.shape[1]
        )
        design_effect = 1 + np.maximum(np.diff(shard.offsets) - 1, 0)[:, None] * self.correlation
        posterior = _summed(task, shard.n_tasks, evidence) + design_effect * np.log(
            np.maximum(prior, 1e-300)
        )
        posterior = np.where(prior > 0, posterior, -np.inf)
        log_likelihood = softmax_rows(posterior)

        truth = posterior[task[soft]].reshape(calibrated.shape)
        n_others = np.diff(shard.offsets)[task[soft], None] - 1
        truth *= (n_others > 0)[..., None]  # a lone vote is no check on itself
        in_group = truth.sum(axis=2, keepdims=True)
        if by_peers:
            others = _summed(task, shard.n_tasks, stated)[task] - stated
            truth = in_group * (others / np.maximum(n_others, 1))[:, None]
            log_likelihood = float(np.sum(truth * np.log(calibrated)))
        expected = calibrated * in_group
        spread = said - np.sum(calibrated * said, axis=2, keepdims=True)
        gradient, curvature = (
            _summed(
                who,
                shard.n_workers,
                np.concatenate([of_sharpness.sum(axis=2, keepdims=True), of_bias], axis=2),
            )
            for of_sharpness, of_bias in (
                ((truth - expected) * said, base * in_group - expected),
                (expected * spread**2, expected * (1 - calibrated)),
            )
        )
        counts = self.answers.sufficient_stats(shard, posterior)
        met = counts.sum(axis=1).reshape(parameters.bias.shape)
        return EStep(
            posterior, log_likelihood, RecalibrationStats(counts, gradient, curvature, met)
        )

    def m_step(
        self, old: RecalibrationParams | None, statistics: RecalibrationStats, step: float
    ) -> RecalibrationParams:
        answers, met = self.answers.m_step(None, statistics.answers, step), statistics.met
        if old is None:
            crowd = met.sum(axis=0) + 1
            base = met + _BASE_PSEUDO_TASKS * crowd / crowd.sum(axis=1, keepdims=True)
            log_base = np.log(base / base.sum(axis=2, keepdims=True))
            return RecalibrationParams(
                answers, np.full((*met.shape[:2], 1), 0.7), np.zeros(met.shape), log_base
            )
        values = np.concatenate([old.sharpness - 1, old.bias], axis=2)
        # Half a Newton step for each dial alone, since they all correct the same residuals.
        newton = (statistics.gradient - _PRECISION * values) / (statistics.curvature + _PRECISION)
        newton[..., 1:] *= self.correlation == 0
        values += np.clip(newton / 2, -0.25, 0.25)
        return RecalibrationParams(answers, values[..., :1] + 1, values[..., 1:], old.log_base)

    def log_prior(self, parameters: RecalibrationParams) -> float:
        squares = np.sum((parameters.sharpness - 1) ** 2) + np.sum(parameters.bias**2)
        return -_PRECISION * float(squares) / 2

    def predict_vote(
        self,
        shard: Shard,
        parameters: RecalibrationParams,
        inferred: EStep,
        tasks: Ints,
        workers: Ints,
    ) -> Floats:
        return self.answers.predict_vote(shard, parameters.answers, inferred, tasks, workers)

    def worker_columns(
        self, parameters: RecalibrationParams, statistics: RecalibrationStats
    ) -> Mapping[str, Array]:
        weights = statistics.met.sum(axis=2) + 1e-12
        sharpness = np.average(parameters.sharpness[..., 0], axis=1, weights=weights)
        is_soft = statistics.curvature.any(axis=(1, 2))
        own = self.answers.worker_columns(parameters.answers, statistics.answers)
        return {**own, "sharpness": np.where(is_soft, sharpness, np.nan)}

    def add_workers(
        self, parameters: RecalibrationParams, statistics: RecalibrationStats, n: int
    ) -> RecalibrationParams:
        answers = self.answers.add_workers(parameters.answers, statistics.answers, n)
        return RecalibrationParams(
            answers, *(appended(own, own.mean(axis=0), n) for own in parameters[1:])
        )


def _summed(codes: Ints, n_codes: int, values: Floats) -> Floats:
    rows = values.reshape(len(codes), int(np.prod(values.shape[1:])))
    sums = sparse_counts(codes, np.arange(len(codes)), (n_codes, len(codes))) @ rows
    return np.asarray(sums.reshape(n_codes, *values.shape[1:]))
