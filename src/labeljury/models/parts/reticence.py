"""Confusion matrices for workers whose not answering is itself evidence."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from labeljury.core.votes import Votes
from labeljury.data.arrays import Array, Floats, Ints
from labeljury.data.records import record
from labeljury.engine.shards import Shard
from labeljury.kernels.confusion import FLOOR
from labeljury.kernels.rows import softmax_rows
from labeljury.models.parts.base import Observed, WorkerPart, appended
from labeljury.models.parts.confusion import Confusion
from labeljury.models.parts.dirichlet import Estimate, estimate
from labeljury.models.parts.frequencies import state_totals

ABSTAINED = "abstained"
"""The per-task input: a sparse [tasks, workers] count of explicit abstentions."""

_PSEUDO_TASKS = 3.0


@record("Manners")
class Manners(NamedTuple):
    answers: Estimate
    speaking: Estimate
    """Shape [worker, (answers, holds back), class]."""
    heard_all: Array
    """Which workers saw every task, so that each missing vote is a silence."""


@record("Tallies")
class Tallies(NamedTuple):
    answers: Floats
    speaking: Floats
    """Shape [worker, (answers, holds back), class]."""


@record("Reticence")
@dataclass(frozen=True, eq=False)
class Reticence(WorkerPart[Manners, Tallies]):
    """A worker who is asked answers with a chance that depends on the true class."""

    answers: Confusion
    heard_all: Array
    prior: Floats
    """Pseudo-counts [worker, (answers, holds back), 1]."""

    @classmethod
    def around(cls, answers: Confusion, votes: Votes, heard_all: Array) -> "Reticence":
        """Each class starts with a few pseudo-tasks at the worker's overall rate of answering."""
        n_votes = votes.votes_per_worker
        n_abstentions = 0 if votes.abstentions is None else votes.abstentions.sum(axis=0)
        n_held_back = np.where(heard_all, np.maximum(votes.n_tasks - n_votes, 0), n_abstentions)
        counts = np.column_stack([n_votes, n_held_back])[:, :, None] + 1e-6
        return cls(answers, heard_all, _PSEUDO_TASKS * counts / counts.sum(axis=1, keepdims=True))

    def n_statistics(self, n_workers: int, n_classes: int) -> int:
        return self.answers.n_statistics(n_workers, n_classes)

    def tally(self, shard: Shard, posterior: Floats) -> Tallies:
        answers = self.answers.tally(shard, posterior)
        return self._tallies(shard, posterior, answers, self.heard_all)

    def observe(self, shard: Shard, local: Any, parameters: Manners, prior: Floats) -> Observed:
        """Count everyone as silent, and let each vote cancel its worker's silence."""
        log_speaks, log_holds = np.log(parameters.speaking.weight).transpose(1, 0, 2)
        log_silent = log_holds * parameters.heard_all[:, None]
        with np.errstate(divide="ignore"):
            adjusted = np.log(prior) + log_silent.sum(axis=0) + np.zeros((shard.n_tasks, 1))
        adjusted += shard.voters @ (log_speaks - log_silent)
        if ABSTAINED in shard.per_task:
            adjusted += shard.per_task[ABSTAINED] @ (log_holds - log_silent)
        log_factor = softmax_rows(adjusted)
        seen = self.answers.observe(shard, local, parameters.answers, adjusted * (prior > 0))
        tallies = self._tallies(shard, seen.posterior, seen.statistics, parameters.heard_all)
        return Observed(seen.posterior, seen.log_likelihood + log_factor, tallies)

    def update(self, old: Manners | None, statistics: Tallies, step: float) -> Manners:
        speaking = estimate(statistics.speaking, self.prior, "map", axis=1)
        return Manners(
            self.answers.update(None, statistics.answers, step),
            speaking._replace(weight=np.maximum(speaking.weight, FLOOR)),
            self.heard_all,
        )

    def penalty(self, parameters: Manners) -> float:
        return parameters.answers.penalty + parameters.speaking.penalty

    def next_vote(
        self, shard: Shard, parameters: Manners, observed: Observed, tasks: Ints, workers: Ints
    ) -> Floats:
        return self.answers.next_vote(shard, parameters.answers, observed, tasks, workers)

    def worker_columns(self, parameters: Manners, statistics: Tallies) -> Mapping[str, Array]:
        return self.answers.worker_columns(parameters.answers, statistics.answers)

    def confusion(self, parameters: Manners, statistics: Tallies) -> Floats:
        return self.answers.confusion(parameters.answers, statistics.answers)

    def with_newcomers(self, parameters: Manners, statistics: Tallies, n: int) -> Manners:
        weight = parameters.speaking.weight
        return Manners(
            self.answers.with_newcomers(parameters.answers, statistics.answers, n),
            parameters.speaking._replace(weight=appended(weight, 1.0, n)),
            appended(parameters.heard_all, False, n),
        )

    def grown(self, votes: Votes) -> "Reticence":
        heard_all = np.full(votes.n_workers, self.heard_all.any())
        return self.around(self.answers.grown(votes), votes, heard_all)

    @property
    def is_local(self) -> bool:
        return False

    def _tallies(
        self, shard: Shard, posterior: Floats, answers: Floats, heard_all: Array
    ) -> Tallies:
        spoke = shard.voters.T @ posterior
        silent = np.maximum(state_totals(posterior) - spoke, 0)
        abstained = shard.per_task[ABSTAINED].T @ posterior if ABSTAINED in shard.per_task else 0.0
        held_back = np.where(heard_all[:, None], silent, abstained)
        return Tallies(answers, np.stack([spoke, held_back], axis=1))
