"""A fitted composite model, read out through the same pass that fitted it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from labeljury.core.change import Change
from labeljury.core.features import TaskFeatures
from labeljury.core.fit import Convergence, FitState, Regions, TaskBlock
from labeljury.core.parts import Parts, sum_stats, total
from labeljury.core.votes import Votes
from labeljury.data.arrays import Array, Floats, Ints
from labeljury.data.counts import shares
from labeljury.data.memory import require_memory
from labeljury.data.records import record
from labeljury.engine.executors import Executor, Latents, Sharded, Threads
from labeljury.engine.loop import EMOptions, run_em
from labeljury.engine.shards import GOLD, STARTS, Shard, joined, rows_of, split, whole
from labeljury.kinds.sequence import SequenceVotes
from labeljury.models.chained import Chain
from labeljury.models.incremental import IncrementalEM, without
from labeljury.models.latent_class import LatentClassModel, ModelParams, SufficientStats
from labeljury.models.parts.abstention import ABSTAINED
from labeljury.models.parts.base import EStep, HasConfusion, Incremental
from labeljury.models.parts.confusion import confusion_counts
from labeljury.models.parts.regional import margins

_INCREMENTAL_PASSES = 4


@record("Fitted", latent="local")
@dataclass(frozen=True, eq=False)
class EMFit:
    """Keeps no posterior: one pass gives it back, a shard at a time."""

    votes: Votes
    steps: LatentClassModel
    per_task: Mapping[str, Array]
    executor: Executor
    schedule: EMOptions
    parameters: ModelParams
    latent: Any
    """The locals of all the shards, joined."""
    statistics: SufficientStats
    convergence: Convergence
    explanation: str = ""
    details: Mapping[str, Any] = field(default_factory=dict)
    parts: Parts | None = None

    @cached_property
    def data(self) -> Sharded:
        return shard_for(self.steps, self.votes, self.per_task, self.executor)

    @cached_property
    def latents(self) -> Latents:
        return [rows_of(self.latent, slice(s.first, s.first + s.n_tasks)) for s in self.data.shards]

    @property
    def uses_features(self) -> bool:
        return False

    def blocks(self) -> Iterator[TaskBlock]:
        def block(shard: Shard, latent: Any, parameters: ModelParams) -> TaskBlock:
            seen = self.steps.infer(shard, latent, parameters)
            return TaskBlock(
                shard.first, _by_class(shard, seen), self.steps.task_columns(shard, seen)
            )

        return self.data.each(block, self.latents, self.parameters)

    def predict_vote(self, tasks: Ints, workers: Ints, true: Ints | None = None) -> Floats:
        def chances(shard: Shard, latent: Any, parameters: ModelParams) -> tuple[Ints, Floats]:
            pairs = np.flatnonzero((tasks >= shard.first) & (tasks < shard.first + shard.n_tasks))
            seen = self.steps.infer(shard, latent, parameters)
            if true is not None:
                state = np.arange(seen.posterior.shape[1]) % shard.n_classes
                allowed = state == true[shard.first : shard.first + shard.n_tasks, None]
                seen = seen._replace(posterior=shares((seen.posterior + 1e-200) * allowed, 0))
            return pairs, self.steps.workers.predict_vote(
                shard, parameters.workers, seen, tasks[pairs] - shard.first, workers[pairs]
            )

        distributions = np.empty((len(tasks), self.votes.n_classes))
        for pairs, of_pairs in self.data.each(chances, self.latents, self.parameters):
            distributions[pairs] = of_pairs
        return distributions

    def worker_columns(self) -> Mapping[str, Array]:
        return self.steps.workers.worker_columns(self.parameters.workers, self.statistics.workers)

    def confusion(self) -> Floats:
        require_room_for_table(self.votes)
        if isinstance(self.steps.workers, HasConfusion):
            return self.steps.workers.confusion(self.parameters.workers, self.statistics.workers)
        return confusion_of(total(expected_confusion_counts, self))

    def regions(self) -> Regions | None:
        return None

    def predict(self, votes: Votes, features: TaskFeatures | None) -> Self:
        parameters, inputs = self._add_workers(votes), self._inputs(votes, features)
        data = shard_for(self.steps, votes, inputs, self.executor)
        latent = joined(list(data.each(self.steps.infer_latent, None, parameters)))
        return replace(
            self, votes=votes, per_task=inputs, parameters=parameters, latent=latent, parts=None
        )

    def without_data(self) -> Self:
        return replace(self, votes=self.votes.without_data(), per_task={}, latent=None, parts=None)

    def partial_fit(self, change: Change) -> Self:
        votes, inputs = change.votes, self._inputs(change.after, change.features, change.own_gold)
        per_task = {
            name: change.rows_replaced(self.per_task[name], inputs[name]) for name in inputs
        }
        if change.gold is not None:
            per_task[GOLD] = change.gold
        incremental = self.steps.workers.incremental
        workers, latent = (incremental or Incremental(self.steps.workers)).apply_pending_step(
            self.parameters.workers, self.latent
        )
        parameters = self._add_workers(votes, workers)
        steps = LatentClassModel(self.steps.truth, self.steps.workers.resized(votes))
        touched = whole(change.after, {name: own[change.tasks] for name, own in per_task.items()})
        of_new = rows_of(steps.per_task.initial_latent(touched), slice(len(change.old_tasks), None))
        touched_latent = joined([rows_of(latent, change.old_tasks), of_new])
        new = replace(self, votes=votes, steps=steps, per_task=per_task, parameters=parameters)
        if change.is_thorough or (incremental := steps.workers.incremental) is None:
            return replace(new, latent=_replaced(change, latent, touched_latent))._continued()

        old_inputs = {name: own[change.old_tasks] for name, own in self.per_task.items()}
        before = whole(change.before, old_inputs)
        gone = steps.infer(before, rows_of(latent, change.old_tasks), parameters)
        held = self.statistics._replace(
            log_likelihood=self.statistics.log_likelihood - gone.log_likelihood,
            workers=without(self.statistics.workers, gone.statistics),
        )
        end, run = run_em(
            IncrementalEM(steps, incremental, parameters, [touched_latent], held),
            Sharded([touched], Threads(1)),
            EMOptions(_INCREMENTAL_PASSES, 0),
            None,
        )
        return replace(
            new,
            parameters=end.parameters,
            latent=_replaced(change, latent, end.latents[0]),
            statistics=end.statistics,
            convergence=replace(self.convergence, history=run.history),
        )

    def _continued(self) -> Self:
        """EM over every task, from where this fit stands."""
        first = self.parameters, self.latents
        end, run = run_em(self.steps, self.data, self.schedule, None, first)
        return replace(
            self,
            parameters=end.parameters,
            latent=joined(end.latents),
            statistics=end.statistics,
            convergence=run,
        )

    def _add_workers(self, votes: Votes, workers: Any = None) -> ModelParams:
        workers = self.parameters.workers if workers is None else workers
        if n_new := votes.n_workers - self.votes.n_workers:
            workers = self.steps.workers.add_workers(workers, self.statistics.workers, n_new)
        return ModelParams(self.parameters.truth, workers)

    def _inputs(
        self, votes: Votes, features: TaskFeatures | None, gold: Ints | None = None
    ) -> dict[str, Array]:
        """The per-task inputs of new tasks."""
        return {}


def shard_for(
    steps: LatentClassModel, votes: Votes, per_task: Mapping[str, Array], executor: Executor
) -> Sharded:
    n_states = steps.truth.n_groups * votes.n_classes
    n_statistics = steps.workers.n_statistics(votes.n_workers, votes.n_classes)
    if votes.abstentions is not None:
        per_task = {**per_task, ABSTAINED: votes.abstentions}
    if isinstance(votes, SequenceVotes) and isinstance(steps.truth, Chain):
        per_task = {**per_task, STARTS: votes.starts}
    return Sharded(split(votes, per_task, n_states, n_statistics), executor)


def require_room_for_table(votes: Votes) -> None:
    require_memory(
        12 * votes.n_workers * votes.n_classes**2,
        "The table of confusion matrices",
        "The table of workers gives each one's accuracy.",
    )


def expected_confusion_counts(fit: FitState) -> Floats:
    """Shape [worker, given, true]: the votes against the posterior."""
    return sum_stats(
        confusion_counts(whole(fit.votes, {}, at, at + len(rows)), rows)
        for at, rows, _ in fit.blocks()
    )


def confusion_of(counts: Floats) -> Floats:
    """[worker, true, given] from counts [worker, given, true]; NaN for a class never met."""
    met = counts.sum(axis=1, keepdims=True)
    return (counts / np.where(met > 0, met, np.nan)).transpose(0, 2, 1)


def _replaced(change: Change, latent: Any, own: Any) -> Any:
    return None if latent is None else latent._make(map(change.rows_replaced, latent, own))


def _by_class(shard: Shard, seen: EStep) -> Floats:
    if seen.posterior.shape[1] == shard.n_classes:
        return seen.posterior
    posterior: Floats = margins(seen.posterior, shard.n_classes).classes
    return np.minimum(posterior, 1)
