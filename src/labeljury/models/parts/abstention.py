"""Confusion matrices for workers whose not answering is itself evidence."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from labeljury.core.dataset import Dataset
from labeljury.data.arrays import Array, Floats, Ints
from labeljury.data.records import record
from labeljury.engine.shards import Shard
from labeljury.kernels.confusion import FLOOR
from labeljury.kernels.rows import softmax_rows
from labeljury.models.parts.base import EStep, HasConfusion, WorkerPart, appended
from labeljury.models.parts.confusion import Confusion
from labeljury.models.parts.dirichlet import Estimate, estimate
from labeljury.models.parts.frequencies import state_totals

_PSEUDO_TASKS = 3.0


@record("Manners", saw_every_task="heard_all")
class AbstentionParams(NamedTuple):
    answers: Estimate
    speaking: Estimate
    """Shape [worker, (answers, holds back), class]."""
    saw_every_task: Array
    """Which workers saw every task, so that each missing vote is a silence."""


@record("Tallies")
class AbstentionStats(NamedTuple):
    answers: Floats
    speaking: Floats
    """Shape [worker, (answers, holds back), class]."""


@record("Reticence", saw_every_task="heard_all")
@dataclass(frozen=True, eq=False)
class AbstentionWorkers(WorkerPart[AbstentionParams, AbstentionStats], HasConfusion):
    """A worker who is asked answers with a chance that depends on the true class."""

    answers: Confusion
    saw_every_task: Array
    prior: Floats
    """Pseudo-counts [worker, (answers, holds back), 1]."""

    @classmethod
    def around(
        cls, answers: Confusion, data: Dataset, saw_every_task: Array
    ) -> "AbstentionWorkers":
        """Each class starts with a few pseudo-tasks at the worker's overall rate of answering."""
        n_votes = data.votes_per_worker
        n_abstentions = data.partitions.sum(
            lambda p: 0 if p.abstentions is None else p.abstentions.sum(axis=0)
        )
        n_held_back = np.where(saw_every_task, np.maximum(data.n_tasks - n_votes, 0), n_abstentions)
        counts = np.column_stack([n_votes, n_held_back])[:, :, None] + 1e-6
        return cls(
            answers, saw_every_task, _PSEUDO_TASKS * counts / counts.sum(axis=1, keepdims=True)
        )

    def n_statistics(self, n_workers: int, n_classes: int) -> int:
        return self.answers.n_statistics(n_workers, n_classes)

    def sufficient_stats(self, shard: Shard, posterior: Floats) -> AbstentionStats:
        answers = self.answers.sufficient_stats(shard, posterior)
        return self._stats(shard, posterior, answers, self.saw_every_task)

    def e_step(
        self, shard: Shard, latent: Any, parameters: AbstentionParams, prior: Floats
    ) -> EStep:
        """Count everyone as silent, and let each vote cancel its worker's silence."""
        log_speaks, log_holds = np.log(parameters.speaking.weight).transpose(1, 0, 2)
        log_silent = log_holds * parameters.saw_every_task[:, None]
        with np.errstate(divide="ignore"):
            adjusted = np.log(prior) + log_silent.sum(axis=0) + np.zeros((shard.n_tasks, 1))
        adjusted += shard.voters @ (log_speaks - log_silent)
        if shard.abstentions is not None:
            adjusted += shard.abstentions @ (log_holds - log_silent)
        log_factor = softmax_rows(adjusted)
        inferred = self.answers.e_step(shard, latent, parameters.answers, adjusted * (prior > 0))
        tallies = self._stats(
            shard, inferred.posterior, inferred.statistics, parameters.saw_every_task
        )
        return EStep(inferred.posterior, inferred.log_likelihood + log_factor, tallies)

    def m_step(
        self, old: AbstentionParams | None, statistics: AbstentionStats, step: float
    ) -> AbstentionParams:
        speaking = estimate(statistics.speaking, self.prior, "map", axis=1)
        return AbstentionParams(
            self.answers.m_step(None, statistics.answers, step),
            speaking._replace(weight=np.maximum(speaking.weight, FLOOR)),
            self.saw_every_task,
        )

    def log_prior(self, parameters: AbstentionParams) -> float:
        return parameters.answers.log_prior + parameters.speaking.log_prior

    def predict_vote(
        self,
        shard: Shard,
        parameters: AbstentionParams,
        inferred: EStep,
        tasks: Ints,
        workers: Ints,
    ) -> Floats:
        return self.answers.predict_vote(shard, parameters.answers, inferred, tasks, workers)

    def worker_columns(
        self, parameters: AbstentionParams, statistics: AbstentionStats
    ) -> Mapping[str, Array]:
        return self.answers.worker_columns(parameters.answers, statistics.answers)

    def confusion(self, parameters: AbstentionParams, statistics: AbstentionStats) -> Floats:
        return self.answers.confusion(parameters.answers, statistics.answers)

    def add_workers(
        self, parameters: AbstentionParams, statistics: AbstentionStats, n: int
    ) -> AbstentionParams:
        weight = parameters.speaking.weight
        return AbstentionParams(
            self.answers.add_workers(parameters.answers, statistics.answers, n),
            parameters.speaking._replace(weight=appended(weight, 1.0, n)),
            appended(parameters.saw_every_task, False, n),
        )

    def resized(self, data: Dataset) -> "AbstentionWorkers":
        saw_every_task = np.full(data.n_workers, self.saw_every_task.any())
        return self.around(self.answers.resized(data), data, saw_every_task)

    @property
    def incremental(self) -> None:
        return None

    def _stats(
        self, shard: Shard, posterior: Floats, answers: Floats, saw_every_task: Array
    ) -> AbstentionStats:
        spoke = shard.voters.T @ posterior
        silent = np.maximum(state_totals(posterior) - spoke, 0)
        abstained = shard.abstentions.T @ posterior if shard.abstentions is not None else 0.0
        held_back = np.where(saw_every_task[:, None], silent, abstained)
        return AbstentionStats(answers, np.stack([spoke, held_back], axis=1))
