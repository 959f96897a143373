"""A truth part and a worker part, joined into steps for the EM loop."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from labeljury.data.arrays import Array, Floats
from labeljury.data.counts import shares
from labeljury.data.records import record
from labeljury.engine.executors import Locals, Sharded
from labeljury.engine.loop import Point
from labeljury.engine.shards import GOLD, Shard
from labeljury.models.parts.base import Observed, TruthPart, WorkerPart
from labeljury.models.parts.shares import Shares

_LEAST_PRIOR = 1e-300


@record("Parameters")
class Parameters(NamedTuple):
    truth: Any
    workers: Any


@record("Statistics")
class Statistics(NamedTuple):
    log_likelihood: float
    truth: Any
    workers: Any


@record("Composite")
@dataclass(frozen=True)
class Composite:
    truth: TruthPart[Any, Any]
    workers: WorkerPart[Any, Any]
    restart_from_gold: int | None = None
    """The restart that learns its first parameters from the gold tasks alone."""
    warm_start: Parameters | None = None
    """The parameters for the first run to start from, instead of a guess from the votes."""

    @property
    def can_overshoot(self) -> bool:
        return self.truth.can_overshoot or self.workers.can_overshoot

    @property
    def is_closed_form(self) -> bool:
        return isinstance(self.workers, Shares)

    def start(self, data: Sharded, restart: int) -> tuple[Parameters, Locals]:
        first, locals_ = data.sweep(partial(self._first_pass, restart=restart), None, None)
        if self.warm_start is not None and restart == 0:
            return self.warm_start, locals_
        truth = self.truth.update(None, first.truth, 1.0)
        return Parameters(truth, self.workers.update(None, first.workers, 1.0)), locals_

    def expect(self, shard: Shard, local: Any, parameters: Parameters) -> tuple[Statistics, Any]:
        prior, log_factor = self.truth.prior(shard, parameters.truth)
        clamped, log_gold = _clamp(shard, prior)
        seen = self.workers.observe(shard, local, parameters.workers, clamped)
        log_likelihood = seen.log_likelihood + log_factor + log_gold
        of_truth = self.truth.tally(shard, seen.posterior, prior)
        return Statistics(log_likelihood, of_truth, seen.statistics), seen.local

    def objective(self, parameters: Parameters, statistics: Statistics) -> float:
        penalty = self.truth.penalty(parameters.truth) + self.workers.penalty(parameters.workers)
        return float(statistics.log_likelihood + penalty)

    def maximise(self, data: Sharded, point: Point, step: float) -> Parameters:
        old, statistics = point.parameters, point.statistics
        return Parameters(
            self.truth.update(old.truth, statistics.truth, step),
            self.workers.update(old.workers, statistics.workers, step),
        )

    def observe(self, shard: Shard, local: Any, parameters: Parameters) -> Observed:
        return self.workers.observe(
            shard, local, parameters.workers, self._prior(shard, parameters)
        )

    def task_columns(self, shard: Shard, seen: Observed) -> Mapping[str, Array]:
        return {**self.workers.task_columns(seen), **self.truth.task_columns(shard, seen.posterior)}

    def log_gold(self, shard: Shard, prior: Floats) -> float:
        return _clamp(shard, prior)[1]

    def settled_local(self, shard: Shard, local: None, parameters: Parameters) -> Any:
        return self.workers.settled_local(shard, parameters.workers, self._prior(shard, parameters))

    def _prior(self, shard: Shard, parameters: Parameters) -> Floats:
        return _clamp(shard, self.truth.prior(shard, parameters.truth)[0])[0]

    def _first_pass(
        self, shard: Shard, local: None, parameters: None, restart: int
    ) -> tuple[Statistics, Any]:
        classes = guess_classes(shard, gold_alone=restart == self.restart_from_gold)
        guess = self.truth.first_guess(shard, classes, restart)
        of_truth, of_workers = (
            self.truth.tally(shard, guess, guess),
            self.workers.tally(shard, guess),
        )
        return Statistics(0.0, of_truth, of_workers), self.workers.first_local(shard)


def guess_classes(shard: Shard, gold_alone: bool = False) -> Floats:
    """Each task's gold, or else its shares of votes; zeros where there is nothing to go on."""
    guess = shares(shard.vote_counts(), 0.0)
    if GOLD in shard.per_task:
        gold = shard.per_task[GOLD]
        known = np.flatnonzero(gold >= 0)
        guess[slice(None) if gold_alone else known] = 0
        guess[known, gold[known]] = 1
    return guess


def _clamp(shard: Shard, prior: Floats) -> tuple[Floats, float]:
    """Gold rules out a task's other classes, so no kernel needs to know of it.

    Also returns the log of the prior probability of the gold.
    """
    if GOLD not in shard.per_task:
        return prior, 0.0
    gold = shard.per_task[GOLD]
    known = np.flatnonzero(gold >= 0)
    clamped = np.broadcast_to(prior, (shard.n_tasks, prior.shape[1])).copy()
    allowed = np.arange(prior.shape[1]) % shard.n_classes == gold[known, None]
    rows = np.maximum(clamped[known], _LEAST_PRIOR) * allowed
    totals = rows.sum(axis=1, keepdims=True)
    clamped[known] = rows / totals
    return clamped, float(np.log(totals).sum())
