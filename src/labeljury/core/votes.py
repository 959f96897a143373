"""The public face of a dataset."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from labeljury.core.account import Account
from labeljury.core.dataset import Dataset
from labeljury.core.partition import SECONDS
from labeljury.core.task_table import column_of
from labeljury.data.frames import Frame


@dataclass(frozen=True, eq=False, repr=False)
class Votes:
    """Who gave which label to which task, encoded once for every model. Made by `read`."""

    _data: Dataset
    _partitioner: Any = None
    """Set by the reader of large files, to split a file of features in the same way."""

    @property
    def n_votes(self) -> int:
        return self._data.n_votes

    @property
    def n_tasks(self) -> int:
        return self._data.n_tasks

    @property
    def n_workers(self) -> int:
        return self._data.n_workers

    @property
    def n_classes(self) -> int:
        return self._data.n_classes

    @property
    def classes(self) -> list[Any]:
        return self._data.classes

    @property
    def kind(self) -> str:
        return self._data.kind_name

    @property
    def account(self) -> Account:
        """What became of every row of the input."""
        return self._data.account

    @property
    def gold(self) -> Frame | None:
        """task and label, if gold came with the votes. Every fit uses it."""
        found = self._data.found_gold
        return None if found is None else self._data.frame_type.export(found)

    @property
    def items(self) -> Frame:
        """task, and the input's other columns that have one value for each task."""
        return self._data.frame_type.export(self._data.item_table)

    def to_frame(self, *, seconds: bool = False) -> Frame:
        """Return the votes in the columns of their kind, and if asked how long each took."""
        votes = self._data.collect()
        table = self._data.kind.vote_rows(votes)
        if seconds and self.kind == "single":
            times = votes.attributes.get(SECONDS, np.full(votes.n_votes, np.nan))
            table = table.with_columns(column_of(SECONDS, times))
        return votes.frame_type.export(table)

    def __len__(self) -> int:
        return self.n_votes

    def __repr__(self) -> str:
        return f"<Votes: {self._data.describe()}>"
