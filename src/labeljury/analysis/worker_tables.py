"""The rows that describe workers and regions."""

import numpy as np
import polars as pl

from labeljury.core.fit import ClassPosterior, Regions
from labeljury.core.partition import Schema
from labeljury.core.task_table import column_of
from labeljury.data.arrays import Floats
from labeljury.data.memory import require_memory
from labeljury.stats.posteriors import confusion_counts, sum_with_posteriors


def region_rows(regions: Regions) -> pl.DataFrame:
    columns = {"region": range(len(regions.marks)), "n_tasks": regions.n_tasks}
    return pl.DataFrame({**columns, "marks": regions.marks})


def accuracy_by_region(regions: Regions) -> Floats:
    """Return each worker's accuracy in each region, [worker, region]."""
    # Where a worker has no votes, the region's own mix of classes stands in for theirs.
    overall = regions.met.sum(axis=0) + 1e-12
    mix = regions.met + 1e-9 * overall / overall.sum(axis=1, keepdims=True)
    return np.asarray(np.einsum("wmkk,wmk->wm", regions.confusion, mix) / mix.sum(axis=2))


def region_worker_rows(schema: Schema, regions: Regions) -> pl.DataFrame:
    accuracy, n_votes = accuracy_by_region(regions), regions.met.sum(axis=2)
    worker, region = np.indices(accuracy.shape).reshape(2, -1)
    table = schema.worker_ids.values.gather(worker).to_frame("worker")
    return table.with_columns(region=region, n_votes=n_votes.ravel(), accuracy=accuracy.ravel())


def confusion_matrices(fit: ClassPosterior) -> Floats:
    """Return the model's own matrices, or else the votes counted against the posterior.

    The shape is [worker, true, given]. A class that a worker never met has NaN.
    """
    cure = "The table of workers gives each one's accuracy."
    n_cells = fit.data.n_workers * fit.data.n_classes**2
    require_memory(12 * n_cells, "The table of confusion matrices", cure)
    if (matrices := fit.confusion()) is not None:
        return matrices
    counts = sum_with_posteriors(confusion_counts, fit)
    met = counts.sum(axis=1, keepdims=True)
    return (counts / np.where(met > 0, met, np.nan)).transpose(0, 2, 1)


def confusion_rows(schema: Schema, confusion: Floats) -> pl.DataFrame:
    """Return a row for each cell of [worker, true, given] or [worker, region, true, given]."""
    worker, *region, true, given = np.indices(confusion.shape).reshape(confusion.ndim, -1)
    columns = {
        "worker": schema.worker_ids.values.gather(worker),
        **({"region": region[0]} if region else {}),
        "true": schema.class_ids.values.gather(true),
        "given": schema.class_ids.values.gather(given),
        "probability": column_of("probability", confusion.ravel()),
    }
    return pl.DataFrame(columns)
