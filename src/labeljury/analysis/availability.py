"""The pairs of a task and a worker from which the next votes are chosen."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from labeljury.core.dataset import Dataset
from labeljury.data.arrays import Array, Floats, Ints
from labeljury.data.columns import find_columns, matching_columns
from labeljury.data.counts import pair_codes, task_of_votes
from labeljury.data.errors import InputError, SettingError, count, listing, warn
from labeljury.data.frames import UserTable
from labeljury.data.ids import Ids, as_text, text_of

_MOST_PAIRS = 200_000
_FEWEST_WORKERS = 20


class Availability(NamedTuple):
    """Who may be asked. Workers whom the fit has not seen have the last codes."""

    worker_ids: Ids
    workers: Ints
    pairs: tuple[Ints, Ints] | None

    @classmethod
    def of(cls, data: Dataset, available: Any) -> "Availability":
        if available is None:
            return cls(data.worker_ids, np.arange(data.n_workers), None)
        if isinstance(available, str):
            raise SettingError(f"workers must be a list, such as {available.split(',')}.")
        tasks = None
        if hasattr(available, "columns"):
            table = UserTable(available, "available workers")
            wanted: dict[str, Any] = {"worker": None}
            if matching_columns(table.names, "task", None, loosely=False):
                wanted["task"] = None
            found = find_columns(table.names, wanted, "The table of workers", options=False)
            names = table.column(found["worker"])
            tasks = data.get_indexer(table.column(found["task"])) if "task" in found else None
        else:
            names = text_of(available)
        if names.is_empty() or (as_text(names).fill_null("") == "").any():
            raise InputError("The available workers are none, or one has no name. Name each.")
        ids = data.worker_ids.extended(names)
        if len(ids) > data.n_workers:
            unseen = ids.values[data.n_workers :].to_list()
            warn(f"Took {listing(unseen, 5)}, whom the fit has not seen, to be like the crowd.")
        workers = ids.get_indexer(names)
        if tasks is None:
            return cls(ids, np.unique(workers), None)
        if n_unknown := int(np.sum(tasks < 0)):
            warn(f"Ignored {count(n_unknown, 'available pair')} whose task the fit does not have.")
        return cls(ids, np.unique(workers), (tasks[tasks >= 0], workers[tasks >= 0]))


def open_pairs(
    data: Dataset, availability: Availability, doubt: Floats, promise: Floats, budget: int
) -> tuple[Ints, Ints]:
    """Return pairs of a task (ascending) and a worker who has not seen it.

    Of very many, keep the tasks with most `doubt` and the workers with most `promise`, and a few
    settled tasks on which to test little-known workers.
    """
    if availability.pairs is not None:
        tasks, workers = np.divmod(np.unique(pair_codes(*availability.pairs)), 1 << 32)
        is_open = ~has_seen(data, tasks, workers)
        return tasks[is_open], workers[is_open]
    n_wanted = 3 * budget + 100
    n_workers = max(_MOST_PAIRS // min(n_wanted, data.n_tasks), _FEWEST_WORKERS)
    ranking = np.argsort(-promise[availability.workers], kind="stable")
    best = availability.workers[ranking[:n_workers]]
    is_asked = np.bincount(best, minlength=len(availability.worker_ids)) > 0
    n_seen = data.partitions.concat(
        lambda p: np.bincount(task_of_votes(p.offsets), is_asked[p.worker], p.n_tasks)
    )
    # With repeats the count can be too high, so tasks that seem full go last rather than out.
    order = np.lexsort((-doubt, n_seen >= len(best)))
    n_open = max(int(np.sum(n_seen < len(best))), 1)
    chosen = np.union1d(order[:n_wanted], order[max(n_open - 20, 0) : n_open])
    tasks, workers = np.repeat(chosen, len(best)), np.tile(best, len(chosen))
    is_open = ~has_seen(data, tasks, workers)
    return tasks[is_open], workers[is_open]


def has_seen(data: Dataset, tasks: Ints, workers: Ints, group: Ints | None = None) -> Array:
    """Test whether each worker (or, with `group`, a copy) voted or abstained on the task."""
    distinct = np.unique(tasks)
    votes = data.take(distinct)
    task, worker = task_of_votes(votes.offsets), votes.worker
    if votes.abstentions is not None:
        cells = votes.abstentions.tocoo()
        task, worker = np.append(task, cells.row), np.append(worker, cells.col)
    if group is not None:
        worker, workers = group[worker], group[workers]
    voted = pl.Series(pair_codes(distinct[task], worker))
    return pl.Series(pair_codes(tasks, workers)).is_in(voted.implode()).to_numpy()
