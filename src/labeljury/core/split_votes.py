"""Votes in parts. Only their dictionaries and counts are in this process."""

from dataclasses import dataclass, fields, replace
from typing import Any, NoReturn

import numpy as np
import polars as pl

from labeljury.core.parts import Parts
from labeljury.core.votes import Votes
from labeljury.data.arrays import Ints
from labeljury.data.errors import LimitError
from labeljury.data.ids import Ids


class _Elsewhere:
    """Stands for an array of all the votes, so that any use of one is a clear error."""

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise LimitError(
            "That needs all the votes in memory, and these are on disk or on a cluster. There, a "
            "fit gives labels, probabilities, workers, frequencies and a summary, and can be saved "
            "without its votes. For the rest, fuse a sample of the tasks."
        )

    __getattr__ = __getitem__ = __len__ = __array__ = __eq__ = _refuse


ELSEWHERE: Any = _Elsewhere()


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SplitVotes(Votes):
    held: Parts
    blank: Votes
    """The same dictionaries, with no tasks."""
    counts: tuple[int, int, Ints]
    """Tasks, tasks with two votes or more, and each worker's votes."""
    place: Any = None
    """How to put another table into the same parts."""

    @classmethod
    def of(cls, parts: Parts, blank: Votes, place: Any = None) -> "SplitVotes":
        counts = parts.total(lambda own: (own.n_tasks, own.n_shared, own.votes_per_worker))
        absent = dict.fromkeys(("task_ids", "offsets", "worker", "label"), ELSEWHERE)
        own = {field.name: getattr(blank, field.name) for field in fields(Votes)}
        return cls(**own | absent, held=parts, blank=blank, counts=counts, place=place)

    @property
    def parts(self) -> Parts:
        return self.held

    @property
    def n_votes(self) -> int:
        return int(self.counts[2].sum())

    @property
    def n_tasks(self) -> int:
        return self.counts[0]

    @property
    def n_shared(self) -> int:
        return self.counts[1]

    @property
    def votes_per_worker(self) -> Ints:
        return self.counts[2]

    def without_data(self) -> Votes:
        return self.blank.without_data()


def stacked(votes: list[Votes]) -> Votes:
    """Votes on different tasks, with the same dictionaries."""
    ends = np.cumsum([0, *(own.n_votes for own in votes)])
    return replace(
        votes[0],
        task_ids=Ids(pl.concat([own.task_ids.values for own in votes], how="vertical")),
        offsets=np.concatenate(
            [[0], *(own.offsets[1:] + end for own, end in zip(votes, ends, strict=False))]
        ),
        worker=np.concatenate([own.worker for own in votes]),
        label=np.concatenate([own.label for own in votes]),
    )
