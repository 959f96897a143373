"""A change to the votes that is confined to some tasks."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from labeljury.core.features import TaskFeatures
from labeljury.core.votes import Votes
from labeljury.data.arrays import Array, Ints


@dataclass(frozen=True, eq=False)
class Change:
    old: Votes
    tasks: Ints
    """Ascending. Codes past the old ones are new tasks, and all of those are here."""
    after: Votes
    """All that those tasks now have, with the grown dictionary of workers."""
    frame: Votes
    """The new whole, but for its arrays of votes."""
    gold: Ints | None = None
    """Of all tasks."""
    features: TaskFeatures | None = None
    """Of `tasks`."""
    is_thorough: bool = False
    """Whether the fit is to revisit every task."""
    done: dict[int, Any] = field(default_factory=dict)
    """The fits already updated, since several members of a blend may share one."""

    @cached_property
    def old_tasks(self) -> Ints:
        return self.tasks[self.tasks < self.old.n_tasks]

    @cached_property
    def before(self) -> Votes:
        return replace(self.old.subset(self.old_tasks), worker_ids=self.after.worker_ids)

    @cached_property
    def votes(self) -> Votes:
        """The new whole. Untouched runs of votes are copied as they are."""
        old, after, n_tasks = self.old, self.after, self.frame.n_tasks
        padded = np.pad(old.offsets, (0, n_tasks - old.n_tasks), "edge")
        growth = np.diff(after.offsets) - (padded[self.tasks + 1] - padded[self.tasks])
        runs = np.diff(np.concatenate([[0], self.tasks + 1, [n_tasks + 1]]))
        starts, stops = [0, *padded[self.tasks + 1].tolist()], padded[self.tasks].tolist()
        bounds = after.offsets.tolist()

        def spliced(kept: Array, new: Array) -> Array:
            pieces: list[Array] = []
            for start, stop, first, last in zip(starts, stops, bounds, bounds[1:], strict=False):
                pieces += kept[start:stop], new[first:last]
            return np.concatenate([*pieces, kept[starts[-1] :]])

        is_timed = old.seconds is not None or after.seconds is not None
        votes = replace(
            self.frame,
            offsets=padded + np.repeat(np.concatenate([[0], np.cumsum(growth)]), runs),
            worker=spliced(old.worker, after.worker),
            label=spliced(old.label, after.label),
            seconds=spliced(old.times, after.times) if is_timed else None,
        )
        n_before = np.pad(old.votes_per_worker, (0, votes.n_workers - old.n_workers))
        # Fills the cache, which spares a count of all the votes.
        vars(votes)["votes_per_worker"] = (
            n_before + after.votes_per_worker - self.before.votes_per_worker
        )
        return votes

    @property
    def own_gold(self) -> Ints | None:
        return None if self.gold is None else self.gold[self.tasks]

    def completed(
        self, votes: Votes, gold: Ints | None, features: TaskFeatures | None, is_thorough: bool
    ) -> "Change":
        """`votes` is the new whole, which need not be built again."""
        change = replace(self, gold=gold, features=features, is_thorough=is_thorough)
        vars(change)["votes"] = votes
        return change

    def rows_replaced(self, old: Array, new: Array) -> Array:
        """A per-task array, with new rows for `tasks`."""
        whole = np.concatenate([old, new[len(self.old_tasks) :]])
        whole[self.tasks] = new
        return whole
