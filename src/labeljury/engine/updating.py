"""An update: what goes in, and how much of the fit is done again."""

from dataclasses import replace
from typing import Any

import numpy as np

from labeljury.core.estimator import Estimator
from labeljury.core.features import Features, TaskFeatures
from labeljury.core.fit import FitState
from labeljury.core.gold import UNKNOWN, overlaid
from labeljury.core.merge import merge, new_gold, with_classes_of
from labeljury.core.votes import Votes
from labeljury.data.errors import count, listing, warn
from labeljury.data.frames import Frame
from labeljury.engine.problem import Problem, RefitCounters

_STALE_SHARE = 0.02
_FEW_VOTES = 50_000
"""Below this, revisiting every task takes no time worth saving."""


def update(
    model: Estimator,
    problem: Problem,
    fit: FitState,
    age: RefitCounters,
    *,
    batch: Votes | None,
    gold: Any,
    features: Frame | None,
    repeats: str | None,
) -> tuple[Problem, FitState, RefitCounters]:
    features = model._usable(features)
    table = None if features is None else Features.of(features)
    batch = problem.votes.without_data() if batch is None else batch
    old = with_classes_of(problem.votes, batch)
    change = merge(old, batch, None if table is None else table.task_ids.values, repeats)

    votes, known = change.votes, problem.gold
    if known is not None:
        if old is not problem.votes:
            known = np.append(old.class_ids.get_indexer(problem.votes.class_ids.values), UNKNOWN)[
                known
            ]
        known = np.pad(known, (0, votes.n_tasks - len(known)), constant_values=UNKNOWN)
    all_gold = overlaid(overlaid(known, new_gold(old, batch), votes), gold, votes)
    if all_gold is not known and all_gold is not None:
        regraded = np.flatnonzero(all_gold != (UNKNOWN if known is None else known))
        tasks = np.union1d(change.tasks, regraded)
        change = replace(change, tasks=tasks, after=votes.subset(tasks))
    described = Features.merged(problem.features, table, votes)
    if described is not None:
        _warn_of_unmatched(votes, described, old.n_tasks)
    new = Problem(votes, all_gold, problem.executor, described)

    is_reshaped = (
        old is not problem.votes
        or (described is None) != (problem.features is None)
        or (votes.abstentions is None) != (old.abstentions is None)
    )
    if is_reshaped or model._needs_refit(votes.n_votes / age.n_votes, age.n_gold, new.n_gold):
        return new, model._fit(new), RefitCounters.of(new)
    if not len(change.tasks):
        return problem, fit, age
    n_stale = age.n_stale + max(batch.n_votes, len(change.tasks))
    is_thorough = n_stale >= _STALE_SHARE * votes.n_votes or votes.n_votes < _FEW_VOTES
    own_features = None if described is None else described.subset(change.tasks)
    change = change.completed(votes, all_gold, own_features, is_thorough)
    return new, fit.partial_fit(change), age._replace(n_stale=0 if is_thorough else n_stale)


def _warn_of_unmatched(votes: Votes, features: TaskFeatures, n_old: int) -> None:
    lacking = {"features": ~features.present[n_old:], "votes": np.diff(votes.offsets[n_old:]) == 0}
    for what, lacks in lacking.items():
        if lacks.any():
            tasks = votes.task_ids.values[n_old:].filter(lacks).to_list()
            warn(f"There are no {what} for {count(len(tasks), 'new task')}: {listing(tasks, 5)}.")
