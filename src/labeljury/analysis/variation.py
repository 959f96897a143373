"""How much each worker's reliability varies from region to region (GVLC, Eqs. 36 and 37)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy.special import rel_entr

from labeljury.core.fit import ClassPosterior
from labeljury.core.gold import match_gold, task_values
from labeljury.core.partition import Partition
from labeljury.data.arrays import Floats, Ints
from labeljury.data.counts import task_of_votes
from labeljury.data.errors import InputError, SettingError
from labeljury.data.frames import Frame
from labeljury.data.ids import factorise
from labeljury.data.memory import require_memory


@dataclass(frozen=True)
class ReliabilityVariation:
    workers: Frame
    """worker, n_votes (those counted), variation (null for a worker with none)."""
    overall: float
    """The mean over the workers."""


def reliability_variation(
    result: Any, *, gold: Any = None, regions: Any = None
) -> ReliabilityVariation:
    """Measure how much each worker's reliability varies between regions, from 0 to 1.

    It is the expected Jensen-Shannon distance between their confusion rows in a region and overall.

    Args:
        result: a `Result`.
        gold: count only these tasks, against their known labels. By default every task counts,
            against the result's probabilities.
        regions: any grouping of the tasks, as a mapping or a frame with task and region. By
            default the result's own regions.
    """
    fit: ClassPosterior = result._class_fit
    votes, blocks = (
        fit.data.collect(),
        list(fit.by_partition().stream(lambda fitted: fitted.blocks())),
    )
    truth = np.concatenate([block.posterior for block in blocks])
    if regions is not None:
        region = _given_regions(votes, regions)
    elif "region" in blocks[0].columns:
        region = np.concatenate([block.columns["region"] for block in blocks])
    else:
        raise SettingError(
            f"A fit of {result.model.name} has no regions. Use gvlc, or give regions= a grouping "
            "of the tasks."
        )
    if gold is not None:
        truth = np.zeros_like(truth)
        truth[match_gold(fit.data, [gold])] = 1
    task = task_of_votes(votes.offsets)
    counted = (region[task] >= 0) & (truth.sum(axis=1)[task] > 0)
    task, worker, label = task[counted], votes.worker[counted], votes.label[counted]
    if not len(task):
        raise InputError("No task has votes, a region and gold. Check that they use the same ids.")

    shape = (votes.n_workers, int(region.max()) + 1, votes.n_classes, votes.n_classes)
    require_memory(6 * int(np.prod(shape)), "A matrix for each worker and region", "Use fewer.")
    counts = np.zeros(shape)
    np.add.at(counts.swapaxes(2, 3), (worker, region[task], label), truth[task])
    met, n_votes = counts.sum(axis=3), np.bincount(worker, minlength=votes.n_workers)
    distance = _distance(_rows(counts), _rows(counts.sum(axis=1, keepdims=True)))
    variation = (distance * met).sum(axis=(1, 2)) / np.where(n_votes > 0, n_votes, np.nan)
    table = votes.worker_ids.values.to_frame("worker")
    table = table.with_columns(n_votes=n_votes, variation=pl.Series(variation, nan_to_null=True))
    return ReliabilityVariation(votes.frame_type.export(table), float(np.nanmean(variation)))


def _given_regions(votes: Partition, regions: Any) -> Ints:
    rows = task_values(regions, "region", "regions")
    tasks = votes.task_ids.get_indexer(rows["task"])
    if rows["task"].is_duplicated().any():
        raise InputError("regions puts a task in more than one region. Keep one for each.")
    region = np.full(votes.n_tasks, -1)
    region[tasks[tasks >= 0]] = factorise(rows.select("region"))[0][0][tasks >= 0]
    return region


def _rows(counts: Floats) -> Floats:
    return np.asarray(counts / np.maximum(counts.sum(axis=-1, keepdims=True), 1e-300))


def _distance(p: Floats, q: Floats) -> Floats:
    middle = np.maximum((p + q) / 2, 1e-300)
    bits = (rel_entr(p, middle) + rel_entr(q, middle)).sum(axis=-1) / (2 * np.log(2))
    return np.asarray(np.sqrt(np.maximum(bits, 0)))
