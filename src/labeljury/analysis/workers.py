"""The table of workers."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from labeljury.analysis import worker_counts
from labeljury.analysis.flags import flags, originals
from labeljury.analysis.uncertainty import Uncertainty
from labeljury.core.dataset import Dataset
from labeljury.core.fit import FitState
from labeljury.core.task_table import column_of
from labeljury.data.arrays import Array


def plain_worker_rows(fit: FitState) -> pl.DataFrame:
    """Return the table for a kind with no classes, which has only the model's own columns."""
    return _table(fit.data, fit.worker_columns())


def worker_rows(fit: FitState, uncertainty: Uncertainty, trusts_model: bool) -> pl.DataFrame:
    data, model_columns = fit.data, dict(fit.worker_columns())
    by_model = model_columns.pop("accuracy")
    accuracy = by_model if trusts_model else uncertainty.accuracy.mean
    low, high = uncertainty.accuracy.interval()
    counts = worker_counts.WorkerCounts.of(data, uncertainty.frequencies.mean)
    n_gold, gold_accuracy = worker_counts.gold_record(data)
    unchecked = (counts.n_shared == 0) & (n_gold == 0)
    columns = {
        "accuracy": accuracy,
        # Where the model and the sampler disagree, either may be right, so the interval spans both.
        "accuracy_low": np.where(unchecked, 0, np.minimum(low, accuracy)),
        "accuracy_high": np.where(unchecked, 1, np.maximum(high, accuracy)),
        **model_columns,
        "agreement": counts.agreement,
        "n_gold": n_gold,
        "gold_accuracy": gold_accuracy,
    }
    found: list[dict[str, str]] = [{} for _ in range(data.n_workers)]
    for worker, flag, evidence in flags(data, uncertainty, counts, n_gold):
        found[worker][flag] = evidence
    original = pl.Series(originals(data, uncertainty)).replace(-1, None)
    table = _table(data, columns).hstack(worker_counts.worst_confusions(data, uncertainty.labels))
    return table.with_columns(
        median_seconds=worker_counts.median_seconds(data),
        copy_of=data.worker_ids.values.gather(original),
        flags=pl.Series(["; ".join(flag) or None for flag in found], dtype=pl.String),
        evidence=pl.Series(["; ".join(flag.values()) or None for flag in found], dtype=pl.String),
    )


def _table(data: Dataset, columns: Mapping[str, Array]) -> pl.DataFrame:
    table = data.worker_ids.values.to_frame("worker").with_columns(n_votes=data.votes_per_worker)
    return table.with_columns(column_of(name, values) for name, values in columns.items())
