"""Telling labelling rules from people."""

from typing import Any

import numpy as np
import polars as pl

from labeljury.core.parts import total
from labeljury.core.votes import Votes
from labeljury.data.counts import cell_counts


def are_rules(votes: Votes) -> bool:
    """Whether most votes are by workers who give one class on many tasks, and skip the others."""
    used, n_votes = classes_used(votes), votes.votes_per_worker
    is_rule = (used.sum(axis=1) == 1) & (n_votes >= 10) & (n_votes < votes.n_tasks)
    return bool(n_votes[is_rule].sum() > votes.n_votes / 2 and np.count_nonzero(is_rule @ used) > 1)


def classes_used(votes: Votes) -> Any:
    """Shape [worker, class], perhaps sparse: 1 where the worker ever gave the class."""
    shape = (votes.n_workers, votes.n_classes)

    def used(own: Votes) -> Any:
        cells = pl.Series(own.worker.astype(np.int64) << 16 | own.label).unique().to_numpy()
        return cell_counts(cells >> 16, cells & 0xFFFF, shape)

    return 1.0 * (total(used, votes) > 0)
