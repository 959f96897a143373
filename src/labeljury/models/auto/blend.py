"""The fit that `Auto` returns."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from labeljury.data.arrays import Array, Floats, Ints
from labeljury.data.features import TaskFeatures
from labeljury.data.fit import Convergence, Fit, Regions, TaskBlock
from labeljury.data.votes import Votes
from labeljury.engine.shards import Shard, whole
from labeljury.models.auto.panel import one_voice_each
from labeljury.models.auto.pooling import Calibration, pool, side_by_side
from labeljury.models.fitted import confusion_of, require_room_for_table
from labeljury.models.parts.confusion import tally


@dataclass(frozen=True, eq=False)
class Blend:
    votes: Votes
    group: Ints
    panel: Votes
    """The votes that the members were fitted to, whose workers are the groups."""
    members: Sequence[tuple[str, Fit]]
    """Each with its name. One that is listed twice has twice the weight."""
    calibration: Calibration
    gold: Ints | None
    explanation: str = ""
    details: Mapping[str, Any] = field(default_factory=dict)

    @property
    def convergence(self) -> Convergence:
        """The members' objectives summed, each staying at its last once it has stopped."""
        runs = [member.convergence for member in dict(self.members).values()]
        n_iter = max(len(run.history) for run in runs)
        padded = [np.pad(run.history, (0, n_iter - len(run.history)), "edge") for run in runs]
        history = tuple(np.sum(padded, axis=0).tolist())
        return Convergence(all(run.converged for run in runs), history)

    @property
    def uses_features(self) -> bool:
        return any(member.uses_features for _, member in self.members)

    def blocks(self) -> Iterator[TaskBlock]:
        for shard, posteriors in side_by_side(self.panel, [fit for _, fit in self.members]):
            posterior = pool(posteriors, np.diff(shard.offsets), self.calibration)
            if self.gold is not None:
                gold = self.gold[shard.first : shard.first + shard.n_tasks]
                posterior[gold >= 0] = gold[gold >= 0, None] == np.arange(shard.n_classes)
            yield TaskBlock(shard.first, posterior, {})

    def next_vote(self, tasks: Ints, workers: Ints) -> Floats:
        each = [member.next_vote(tasks, self.group[workers]) for _, member in self.members]
        return np.asarray(np.mean(each, axis=0))

    def worker_columns(self) -> Mapping[str, Array]:
        n_right = np.zeros(self.votes.n_workers)
        for shard, posterior in self._with_votes():
            n_right += shard.by_worker(posterior[shard.task(), shard.label])
        # One pseudo-vote at the crowd's accuracy keeps a worker with few votes off 0 and 1.
        accuracy = (n_right + n_right.sum() / self.votes.n_votes) / (
            self.votes.votes_per_worker + 1
        )
        sizes = np.bincount(self.group)
        return {"accuracy": accuracy, "group": self.group, "group_size": sizes[self.group]}

    def confusion(self) -> Floats:
        require_room_for_table(self.votes)
        return confusion_of(np.asarray(sum(tally(*run) for run in self._with_votes())))

    def regions(self) -> Regions | None:
        for _, member in self.members:
            if (own := member.regions()) is not None:
                return own._replace(confusion=own.confusion[self.group], met=own.met[self.group])
        return None

    def applied_to(self, votes: Votes, features: TaskFeatures | None) -> "Blend":
        # All newcomers share one code, and must not be merged as if they were one worker.
        group = np.append(self.group, self.panel.n_workers)
        panel = one_voice_each(votes, group, apart=votes.n_workers - 1)
        members = [(name, fit.applied_to(panel, features)) for name, fit in self.members]
        return replace(self, votes=votes, group=group, panel=panel, members=members, gold=None)

    def _with_votes(self) -> Iterator[tuple[Shard, Floats]]:
        for first, posterior, _ in self.blocks():
            yield whole(self.votes, {}, first, first + len(posterior)), posterior
