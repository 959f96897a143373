"""A fitted composite model, read out through the same pass that fitted it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from labeljury.data.arrays import Array, Floats, Ints
from labeljury.data.features import TaskFeatures
from labeljury.data.fit import Convergence, Regions, TaskBlock
from labeljury.data.votes import Votes
from labeljury.engine.executors import Executor, Locals, Sharded
from labeljury.engine.memory import require_memory
from labeljury.engine.shards import Shard, split
from labeljury.models.composite import Composite, Parameters, Statistics
from labeljury.models.parts.base import Observed
from labeljury.models.parts.confusion import tally
from labeljury.models.parts.regional import margins
from labeljury.models.parts.reticence import ABSTAINED


@dataclass(frozen=True, eq=False)
class Fitted:
    """Keeps no posterior: one pass gives it back, a shard at a time."""

    votes: Votes
    steps: Composite
    data: Sharded
    parameters: Parameters
    locals: Locals
    statistics: Statistics
    convergence: Convergence
    explanation: str = ""
    details: Mapping[str, Any] = field(default_factory=dict)

    @property
    def uses_features(self) -> bool:
        return False

    def blocks(self) -> Iterator[TaskBlock]:
        def block(shard: Shard, local: Any, parameters: Parameters) -> TaskBlock:
            seen = self.steps.observe(shard, local, parameters)
            columns = {
                **self.steps.workers.task_columns(seen),
                **self.steps.truth.task_columns(shard, seen.posterior),
            }
            return TaskBlock(shard.first, _by_class(shard, seen), columns)

        return self.data.each(block, self.locals, self.parameters)

    def next_vote(self, tasks: Ints, workers: Ints) -> Floats:
        def chances(shard: Shard, local: Any, parameters: Parameters) -> tuple[Ints, Floats]:
            pairs = np.flatnonzero((tasks >= shard.first) & (tasks < shard.first + shard.n_tasks))
            seen = self.steps.observe(shard, local, parameters)
            return pairs, self.steps.workers.next_vote(
                shard, parameters.workers, seen, tasks[pairs] - shard.first, workers[pairs]
            )

        distributions = np.empty((len(tasks), self.votes.n_classes))
        for pairs, of_pairs in self.data.each(chances, self.locals, self.parameters):
            distributions[pairs] = of_pairs
        return distributions

    def worker_columns(self) -> Mapping[str, Array]:
        return self.steps.workers.worker_columns(self.parameters.workers, self.statistics.workers)

    def confusion(self) -> Floats:
        require_room_for_table(self.votes)
        own = self.steps.workers.confusion(self.parameters.workers, self.statistics.workers)
        if own is not None:
            return own

        def counts(shard: Shard, local: Any, parameters: Parameters) -> Floats:
            return tally(shard, _by_class(shard, self.steps.observe(shard, local, parameters)))

        return confusion_of(self.data.total(counts, self.locals, self.parameters))

    def regions(self) -> Regions | None:
        return None

    def applied_to(self, votes: Votes, features: TaskFeatures | None) -> "Fitted":
        workers = self.steps.workers.with_newcomer(self.parameters.workers, self.statistics.workers)
        parameters = self.parameters._replace(workers=workers)
        inputs = self._inputs(votes, features)
        data = shard_for(self.steps, votes, inputs, self.data.executor)
        locals_ = list(data.each(self.steps.settled_local, None, parameters))
        return replace(self, votes=votes, data=data, parameters=parameters, locals=locals_)

    def _inputs(self, votes: Votes, features: TaskFeatures | None) -> dict[str, Array]:
        """The per-task inputs of new tasks."""
        return {}


def shard_for(
    steps: Composite, votes: Votes, per_task: Mapping[str, Array], executor: Executor
) -> Sharded:
    if votes.abstentions is not None:
        per_task = {**per_task, ABSTAINED: votes.abstentions}
    n_states = steps.truth.n_groups * votes.n_classes
    n_statistics = steps.workers.n_statistics(votes.n_workers, votes.n_classes)
    return Sharded(split(votes, per_task, n_states, n_statistics), executor)


def require_room_for_table(votes: Votes) -> None:
    require_memory(
        12 * votes.n_workers * votes.n_classes**2,
        "The table of confusion matrices",
        "The table of workers gives each one's accuracy.",
    )


def confusion_of(counts: Floats) -> Floats:
    """[worker, true, given] from counts [worker, given, true]; NaN for a class never met."""
    met = counts.sum(axis=1, keepdims=True)
    return (counts / np.where(met > 0, met, np.nan)).transpose(0, 2, 1)


def _by_class(shard: Shard, seen: Observed) -> Floats:
    if seen.posterior.shape[1] == shard.n_classes:
        return seen.posterior
    posterior: Floats = margins(seen.posterior, shard.n_classes).classes
    return np.minimum(posterior, 1)
