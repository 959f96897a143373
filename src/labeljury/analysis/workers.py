"""The table of workers."""

import numpy as np
import polars as pl

from labeljury.analysis.flags import flags, originals
from labeljury.analysis.uncertainty import Uncertainty
from labeljury.analysis.worker_counts import (
    WorkerCounts,
    gold_record,
    median_seconds,
    worst_confusions,
)
from labeljury.core.fit import FitState
from labeljury.core.task_table import column_of
from labeljury.engine.problem import Problem


def worker_rows(
    fit: FitState, problem: Problem, uncertainty: Uncertainty, trusts_model: bool
) -> pl.DataFrame:
    votes, own = problem.votes, dict(fit.worker_columns())
    by_model = own.pop("accuracy")
    accuracy = by_model if trusts_model else uncertainty.accuracy.mean
    low, high = uncertainty.accuracy.interval()
    # Where the model and the audit differ, the votes have two readings, and either may be right.
    columns = {
        "n_votes": votes.votes_per_worker,
        "accuracy": accuracy,
        "accuracy_low": np.minimum(low, accuracy),
        "accuracy_high": np.maximum(high, accuracy),
        **own,
    }
    table = votes.worker_ids.values.to_frame("worker")
    table = table.with_columns(column_of(name, values) for name, values in columns.items())
    return table if votes.parts is not None else _with_conduct(table, problem, uncertainty)


def _with_conduct(table: pl.DataFrame, problem: Problem, uncertainty: Uncertainty) -> pl.DataFrame:
    votes = problem.votes
    counts = WorkerCounts.of(votes, uncertainty.frequencies.mean)
    n_gold, gold_accuracy = gold_record(votes, problem.gold)
    unchecked = (counts.n_shared == 0) & (n_gold == 0)
    columns = {
        "accuracy_low": np.where(unchecked, 0, table["accuracy_low"]),
        "accuracy_high": np.where(unchecked, 1, table["accuracy_high"]),
        "agreement": counts.agreement,
        "n_gold": n_gold,
        "gold_accuracy": gold_accuracy,
    }
    found: dict[int, dict[str, str]] = {}
    for worker, flag, evidence in flags(votes, uncertainty, counts, n_gold):
        found.setdefault(int(worker), {})[flag] = evidence
    each = [found.get(worker, {}) for worker in range(votes.n_workers)]
    original = pl.Series(originals(votes, uncertainty)).replace(-1, None)
    return (
        table.with_columns(column_of(name, values) for name, values in columns.items())
        .hstack(worst_confusions(votes, uncertainty.labels))
        .with_columns(
            median_seconds=median_seconds(votes),
            copy_of=votes.worker_ids.values.gather(original),
            flags=pl.Series(["; ".join(own) or None for own in each], dtype=pl.String),
            evidence=pl.Series(["; ".join(own.values()) or None for own in each], dtype=pl.String),
        )
    )
