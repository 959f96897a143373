"""An update to some of a dataset's tasks."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from labeljury.core.dataset import Dataset, Selection
from labeljury.core.partition import Partition
from labeljury.core.store import Store
from labeljury.core.threads import Out
from labeljury.data.arrays import Ints
from labeljury.data.trees import replace_rows, rows_of


@dataclass(frozen=True, eq=False)
class Change:
    old: Dataset
    new: Dataset
    tasks: Ints
    """The tasks that changed, in ascending order. New tasks come last."""
    after: Partition
    """Those tasks with all their votes, gold and features, after the change."""
    is_thorough: bool = False
    """Whether the fit should revisit every task, and not only these."""
    has_only_labels: bool = False
    """Whether the votes and features are as they were, and only known labels changed."""
    done: dict[int, Any] = field(default_factory=dict)
    """The fits already updated, by `id`, since the members of a blend may share one."""

    @classmethod
    def of(cls, old: Dataset, tasks: Ints, after: Partition) -> "Change":
        def splice(votes: Partition, selected: Selection) -> Partition:
            return votes.spliced(selected.tasks, after[selected.rows])

        new = old.with_partitions(old.partitions.map(splice, old.locate(tasks)))
        return cls(old, new, tasks, after)

    @property
    def old_tasks(self) -> Ints:
        return self.tasks[self.tasks < self.old.n_tasks]

    @cached_property
    def before(self) -> Partition:
        return self.old.take(self.old_tasks).widened(self.after)

    def applied(self, store: Store[Out], rows: Out) -> Store[Out]:
        """Return a store of per-task rows, with the rows of the changed tasks set to `rows`."""

        def splice(item: Out, selected: Selection, n_old: int) -> Out:
            return replace_rows(item, selected.tasks, rows_of(rows, selected.rows), n_old)

        sizes = store.place(np.diff(self.old.bounds).tolist())
        return store.map(splice, self.old.locate(self.tasks), sizes)
