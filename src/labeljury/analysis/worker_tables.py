"""The rows that describe workers and regions."""

import numpy as np
import polars as pl

from labeljury.core.fit import Regions
from labeljury.core.task_table import column_of
from labeljury.core.votes import Votes
from labeljury.data.arrays import Floats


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


def region_worker_rows(votes: Votes, regions: Regions) -> pl.DataFrame:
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


def confusion_rows(votes: Votes, confusion: Floats) -> pl.DataFrame:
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
