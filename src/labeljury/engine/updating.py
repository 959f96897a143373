"""Adding votes, gold or features to a fit, and deciding how much of it to refit."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from labeljury.core.change import Change
from labeljury.core.dataset import Dataset
from labeljury.core.estimator import Estimator, RefitCounters
from labeljury.core.features import Features
from labeljury.core.fit import FitState
from labeljury.core.gold import match_gold
from labeljury.core.merge import append, new_gold
from labeljury.core.partition import Partition
from labeljury.core.recoding import with_classes_of
from labeljury.data.arrays import unknown_like
from labeljury.data.errors import count, listing, warn

_OPTIONAL: tuple[Literal["features", "abstentions"], ...] = ("features", "abstentions")
_STALE_SHARE = 0.02
"""EM revisits every task once this share of the votes has arrived since it last did."""
_FEW_VOTES = 50_000
"""Below this, revisiting every task takes no time worth saving."""


def update(
    model: Estimator,
    fit: FitState,
    counters: RefitCounters,
    *,
    batch: Dataset | None,
    gold: Sequence[Any],
    features: Features | None,
    repeats: str | None,
) -> tuple[FitState, RefitCounters]:
    batch = batch or fit.data.without_data()
    old = with_classes_of(fit.data, batch)
    change = _with_gold(append(old, batch, features, repeats), [new_gold(old, batch), *gold])
    new = change.new
    _warn_of_unmatched(change.after[np.arange(len(change.old_tasks), len(change.tasks))])
    is_reshaped = old is not fit.data or any(new.has(n) != old.has(n) for n in _OPTIONAL)
    growth = new.n_votes / counters.n_votes
    if is_reshaped or model._needs_refit(growth, counters.n_gold, new.n_gold):
        return model._fit(new), RefitCounters(new.n_votes, new.n_gold)
    if not len(change.tasks):
        return fit, counters
    n_stale = counters.n_stale + max(batch.n_votes, len(change.tasks))
    is_thorough = n_stale >= _STALE_SHARE * new.n_votes or new.n_votes < _FEW_VOTES
    fit = fit.partial_fit(replace(change, is_thorough=is_thorough))
    return fit, counters._replace(n_stale=0 if is_thorough else n_stale)


def _with_gold(change: Change, tables: Sequence[Any]) -> Change:
    """Extend a change with the tasks whose gold is new or different."""
    new = change.new
    tasks, labels = match_gold(new, tables)
    if not len(tasks):
        return change
    old = new.take(tasks).gold
    differs = np.ones(len(tasks), bool) if old is None else old != labels
    touched = np.union1d(change.tasks, tasks[differs])
    after = new.take(touched)
    gold = unknown_like(labels, len(touched)) if after.gold is None else after.gold
    gold[np.searchsorted(touched, tasks[differs])] = labels[differs]
    return Change.of(change.old, touched, replace(after, gold=gold))


def _warn_of_unmatched(new: Partition) -> None:
    if new.features is None:
        return
    for what, lacks in (("features", ~new.features.present), ("votes", new.votes_per_task == 0)):
        if tasks := new.task_ids.values.filter(lacks).to_list():
            warn(f"There are no {what} for {count(len(tasks), 'new task')}: {listing(tasks, 5)}.")
