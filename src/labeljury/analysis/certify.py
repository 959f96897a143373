"""The labels that an audit shows to have few enough errors."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from labeljury.analysis.audit import Audit
from labeljury.analysis.labels import task_tables
from labeljury.core.fit import FitState
from labeljury.core.kind import Decisions
from labeljury.core.partition import Partition
from labeljury.core.settings import check_share
from labeljury.core.task_table import full_rows
from labeljury.data.arrays import Array
from labeljury.data.errors import SettingError, count
from labeljury.stats.certificate import least_confidence, size_needed


class Certificate(NamedTuple):
    max_error: float
    least_confidence: float
    """Labels with this confidence or more are certified, and so are known labels."""
    advice: str = ""
    """What to do, if no other label is certified."""

    @classmethod
    def of(cls, audit: Audit, max_error: float) -> "Certificate":
        check_share("The error allowed", max_error, 0.05)
        if audit.votes.subtask_keys is not None:
            raise SettingError("A task's options err together, so cannot be certified one by one.")
        confidence, is_wrong = audit.confidence, ~audit.is_right
        least = least_confidence(confidence, is_wrong, max_error)
        if math.isfinite(least):
            return cls(max_error, least)
        n, needed = len(confidence), size_needed(confidence, is_wrong, max_error)
        advice = f"No unchecked label can be certified at an error of {100 * max_error:g}%."
        if needed is None or needed >= audit.fit.data.n_tasks:
            cure = "Even the surest err too often for a larger audit to help. Allow more error."
        else:
            n_more = 10 * math.ceil(max(needed - n, n / 10) / 10)
            cure = f"That would take about {n_more:,} more audit labels."
        return cls(max_error, least, f"{advice} {cure}")

    def holds(self, votes: Partition, decided: Decisions) -> Array:
        is_known = False if votes.gold is None else votes.gold[decided.tasks] >= 0
        return np.asarray(is_known | (decided.confidence >= self.least_confidence - 1e-12))

    def marks(self, fit: FitState) -> Array:
        """Return whether each task is certified."""
        return fit.by_partition().concat(
            lambda part: np.concatenate(
                [self.holds(part.votes, block) for block in part.decisions()]
            )
        )

    def tables(self, fit: FitState) -> Iterator[pl.DataFrame]:
        """Yield the table that `fuse` writes, with the column `certified`."""

        def rows(votes: Partition, decided: Decisions) -> pl.DataFrame:
            return full_rows(votes, decided).with_columns(certified=self.holds(votes, decided))

        return task_tables(fit, rows)

    def describe(self, fit: FitState) -> str:
        if self.advice:
            return self.advice
        n_certified, labels = int(self.marks(fit).sum()), count(fit.data.n_tasks, "label")
        return (
            f"Certified {n_certified:,} of {labels}, {fit.data.n_gold:,} of them known: with 90% "
            f"confidence, at most {100 * self.max_error:g}% of the certified are wrong."
        )
