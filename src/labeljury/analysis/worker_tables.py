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
    return pl.DataFrame(
        {"region": range(len(regions.marks)), "n_tasks": regions.n_tasks, "marks": regions.marks}
    )


def accuracy_by_region(regions: Regions) -> Floats:
    """Shape [worker, region]."""
    # Where a worker has no votes, the region's own mix of classes stands in for theirs.
    crowd = regions.met.sum(axis=0) + 1e-12
    mix = regions.met + 1e-9 * crowd / crowd.sum(axis=1, keepdims=True)
    accuracy: Floats = np.einsum("wmkk,wmk->wm", regions.confusion, mix) / mix.sum(axis=2)
    return accuracy


def region_worker_rows(votes: Schema, regions: Regions) -> pl.DataFrame:
    accuracy = accuracy_by_region(regions)
    worker, region = np.indices(accuracy.shape).reshape(2, -1)
    return pl.DataFrame(
        {
            "worker": votes.worker_ids.values.gather(worker),
            "region": region,
            "n_votes": regions.met.sum(axis=2).ravel(),
            "accuracy": accuracy.ravel(),
        }
    )


def confusion_matrices(fit: ClassPosterior) -> Floats:
    """Return the model's own matrices, or else the votes counted against the posterior.

    The shape is [worker, true, given]. A class that a worker never met has NaN.
    """
    require_memory(
        12 * fit.data.n_workers * fit.data.n_classes**2,
        "The table of confusion matrices",
        "The table of workers gives each one's accuracy.",
    )
    if (matrices := fit.confusion()) is not None:
        return matrices
    counts = sum_with_posteriors(confusion_counts, fit)
    met = counts.sum(axis=1, keepdims=True)
    return (counts / np.where(met > 0, met, np.nan)).transpose(0, 2, 1)


def confusion_rows(votes: Schema, confusion: Floats) -> pl.DataFrame:
    """From [worker, true, given], or [worker, region, true, given]."""
    worker, *region, true, given = np.indices(confusion.shape).reshape(confusion.ndim, -1)
    return pl.DataFrame(
        {
            "worker": votes.worker_ids.values.gather(worker),
            **({"region": region[0]} if region else {}),
            "true": votes.class_ids.values.gather(true),
            "given": votes.class_ids.values.gather(given),
            "probability": column_of("probability", confusion.ravel()),
        }
    )
