"""A fitted latent class model."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from labeljury.core.change import Change
from labeljury.core.dataset import Dataset, Selection
from labeljury.core.fit import ClassPosterior, Convergence, PartitionFit
from labeljury.core.kind import TaskBlock
from labeljury.core.partition import Partition
from labeljury.core.store import InMemory, Store
from labeljury.core.threads import Threads
from labeljury.data.arrays import Array, Floats, Ints
from labeljury.data.counts import shares
from labeljury.data.records import record
from labeljury.data.trees import concat_rows, map_leaves, rows_of
from labeljury.engine.loop import EMOptions, run_em
from labeljury.engine.passes import Sharded, TaskInputs, no_inputs, splitter
from labeljury.engine.shards import Shard
from labeljury.models.incremental import IncrementalEM, subtract_stats
from labeljury.models.latent_class import LatentClassModel, ModelParams, SufficientStats
from labeljury.models.parts.base import HasConfusion, Incremental
from labeljury.models.parts.regional import margins

_INCREMENTAL_PASSES = 4
SAVED_NAMES = {"data": "votes", "model": "steps", "options": "schedule", "latent": "local"}


@record("Fitted", **SAVED_NAMES)
@dataclass(frozen=True, eq=False)
class EMFit(ClassPosterior):
    """Stores no posterior, which would take tasks x classes. One E-step gives it back."""

    data: Dataset
    model: LatentClassModel
    per_task: TaskInputs
    options: EMOptions
    parameters: ModelParams
    latent: Store[Any]
    statistics: SufficientStats
    convergence: Convergence
    explanation: str = ""
    details: Mapping[str, Any] = field(default_factory=dict)

    def by_partition(self) -> Store[PartitionFit]:
        model, parameters = self.model, self.parameters
        executor = self.data.partitions.shard_executor

        def block(shard: Shard, latent: Any) -> TaskBlock:
            inferred = model.infer(shard, rows_of(latent, shard.tasks), parameters)
            columns = model.task_columns(shard, inferred)
            return TaskBlock(shard.first, _by_class(inferred.posterior, shard.n_classes), columns)

        def of_partition(votes: Partition, shards: list[Shard], latent: Any) -> PartitionFit:
            return PartitionFit(votes, lambda: executor.map(partial(block, latent=latent), shards))

        return self.data.partitions.view(of_partition, self._shards, self.latent)

    def predict_vote(self, tasks: Ints, workers: Ints, true: Ints | None = None) -> Floats:
        model, parameters, n_classes = self.model, self.parameters, self.data.n_classes

        def of_partition(selected: Selection, shards: list[Shard], latent: Any) -> Floats:
            chances = np.empty((len(selected.rows), n_classes))
            for shard in shards:
                at = selected.tasks - shard.first
                inside = (at >= 0) & (at < shard.n_tasks)
                at, pairs = at[inside], selected.rows[inside]
                inferred = model.infer(shard, rows_of(latent, shard.tasks), parameters)
                if true is not None:
                    posterior = inferred.posterior
                    allowed = np.arange(posterior.shape[1]) % n_classes == true[pairs, None]
                    posterior[at] = shares((posterior[at] + 1e-200) * allowed, 0)
                chances[inside] = model.workers.predict_vote(
                    shard, parameters.workers, inferred, at, workers[pairs]
                )
            return chances

        return self.data.gather(tasks, of_partition, self._shards, self.latent)

    def worker_columns(self) -> Mapping[str, Array]:
        return self.model.workers.worker_columns(self.parameters.workers, self.statistics.workers)

    def confusion(self) -> Floats | None:
        if not isinstance(self.model.workers, HasConfusion):
            return None
        return self.model.workers.confusion(self.parameters.workers, self.statistics.workers)

    def predict(self, data: Dataset) -> Self:
        parameters = self._with_workers_of(data, self.parameters.workers)
        per_task = data.partitions.map(self._task_inputs())
        sharded = Sharded.of(data, per_task, *self.model.sizes(data))
        latent = sharded.sweep(self.model.infer_latent, None, parameters)[1].view(concat_rows)
        return replace(self, data=data, per_task=per_task, parameters=parameters, latent=latent)

    def without_data(self) -> Self:
        data = self.data.without_data()
        return replace(
            self, data=data, per_task=no_inputs(data), latent=data.partitions.place([None])
        )

    def partial_fit(self, change: Change) -> Self:
        model = LatentClassModel(self.model.truth, self.model.workers.resized(change.new))
        incremental = model.workers.incremental
        settle = partial(
            (incremental or Incremental(model.workers)).apply_pending_step, self.parameters.workers
        )
        parameters = self._with_workers_of(
            change.new, settle(self.data.rows(np.arange(0), self.latent))[0]
        )
        latent = self.latent.view(lambda pending: settle(pending)[1])

        inputs = self._task_inputs()(change.after)
        kept = self.per_task.view(lambda old: {name: old[name] for name in inputs})
        touched, old_latent = (
            Shard.of(change.after, inputs),
            self.data.rows(change.old_tasks, latent),
        )
        new_latent = rows_of(
            model.per_task.initial_latent(touched), slice(len(change.old_tasks), None)
        )
        first = concat_rows([old_latent, new_latent])
        fit = replace(self, data=change.new, model=model, per_task=change.applied(kept, inputs))
        if change.is_thorough or incremental is None:
            return replace(
                fit, parameters=parameters, latent=change.applied(latent, first)
            )._resumed()

        before = Shard.of(change.before, self.data.rows(change.old_tasks, self.per_task))
        gone = model.infer(before, old_latent, parameters)
        held = self.statistics._replace(
            log_likelihood=self.statistics.log_likelihood - gone.log_likelihood,
            workers=map_leaves(subtract_stats, self.statistics.workers, gone.statistics),
        )
        shards = InMemory([[touched]], Threads(1))
        end, run = run_em(
            IncrementalEM(model, incremental, parameters, shards.place([[first]]), held),
            Sharded(shards, shards.executor),
            EMOptions(_INCREMENTAL_PASSES, 0),
            None,
        )
        return replace(
            fit,
            parameters=end.parameters,
            latent=change.applied(latent, end.latents.first(concat_rows)),
            statistics=end.statistics,
            convergence=replace(self.convergence, history=run.history),
        )

    @cached_property
    def _shards(self) -> Store[list[Shard]]:
        cut = splitter(self.data, *self.model.sizes(self.data))
        return self.data.partitions.view(cut, self.per_task)

    def _resumed(self) -> Self:
        """Run EM over every task, from where this fit stands."""
        sharded = Sharded.of(self.data, self.per_task, *self.model.sizes(self.data))
        latents = sharded.shards.view(
            lambda shards, latent: [rows_of(latent, shard.tasks) for shard in shards], self.latent
        )
        end, run = run_em(self.model, sharded, self.options, None, (self.parameters, latents))
        latent = end.latents.view(concat_rows)
        return replace(
            self,
            parameters=end.parameters,
            latent=latent,
            statistics=end.statistics,
            convergence=run,
        )

    def _with_workers_of(self, data: Dataset, workers: Any) -> ModelParams:
        if n_new := data.n_workers - self.data.n_workers:
            workers = self.model.workers.add_workers(workers, self.statistics.workers, n_new)
        return ModelParams(self.parameters.truth, workers)

    def _task_inputs(self) -> Callable[[Partition], Mapping[str, Array]]:
        """Return how to make the per-task inputs of tasks that the fit has not seen."""
        return lambda votes: {}


def _by_class(posterior: Floats, n_classes: int) -> Floats:
    if posterior.shape[1] == n_classes:
        return posterior
    return np.asarray(np.minimum(margins(posterior, n_classes).classes, 1))
