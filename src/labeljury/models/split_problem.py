"""Gold and features for votes in parts. Each part gets its own."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from labeljury.core.features import Features, TaskFeatures
from labeljury.core.gold import UNKNOWN, gold_codes, task_values
from labeljury.core.split_votes import ELSEWHERE, SplitVotes, stacked
from labeljury.core.votes import Votes
from labeljury.data.arrays import Ints
from labeljury.data.errors import InputError, count, quietly, warn
from labeljury.data.ids import Ids, as_text
from labeljury.engine.executors import Threads
from labeljury.engine.problem import Problem
from labeljury.engine.random import uniforms


def split_problem(votes: SplitVotes, gold: Any, features: Any) -> Problem:
    tables = [
        task_values(own, "label", "gold")
        for own in (gold if isinstance(gold, list | tuple) else [gold])
        if own is not None
    ]
    has_features = features is not None

    def problem(own: Votes, rows: pl.DataFrame | None = None) -> Problem:
        with quietly():
            own, described = (own, None) if rows is None else _joined(own, rows)
            return Problem(own, _own_gold(own, tables) if tables else None, Threads(1), described)

    parts = votes.parts.view(problem, *([votes.place(features)] if has_features else []))
    if has_features:
        votes = SplitVotes.of(parts.view(lambda part: part.votes), votes.blank)
        n_present = parts.total(
            lambda part: int(np.sum(part.features.present & (np.diff(part.votes.offsets) > 0)))
        )
        if not n_present:
            raise InputError("No task of the features has votes. Use the same ids.")
    whole = Problem(
        votes, ELSEWHERE if tables else None, Threads(1), ELSEWHERE if has_features else None, parts
    )
    n_named = pl.concat([as_text(rows["task"]) for rows in tables]).n_unique() if tables else 0
    if n_named and not whole.n_gold:
        raise InputError("No task of the gold has votes. Use the same ids.")
    if n_named > whole.n_gold:
        warn(f"Ignored the gold of {count(n_named - whole.n_gold, 'task')} with no votes.")
    return whole


def first_drawn(problem: Problem, n_tasks: int, seed: int) -> Problem:
    """In memory: the `n_tasks` tasks with features whose draws are lowest, and as many of those
    that also have votes. That is all that preprocessing and the search ever look at."""
    assert problem.parts is not None

    def lowest(part: Problem) -> Problem:
        assert part.features is not None
        draws = uniforms(part.votes.task_ids.hashes, 1, seed)[:, 0]
        order = np.argsort(draws, kind="stable")
        order = order[part.features.present[order]]
        voted = order[np.diff(part.votes.offsets)[order] > 0]
        tasks = np.union1d(order[:n_tasks], voted[:n_tasks])
        return replace(part.subset(tasks), features=part.features.subset(tasks))

    so_far = None
    for more in problem.parts.each(lowest):
        so_far = more if so_far is None else lowest(_stacked(so_far, more))
    assert so_far is not None
    return replace(so_far, executor=Threads())


def _stacked(one: Problem, other: Problem) -> Problem:
    assert one.features is not None and other.features is not None
    votes = stacked([one.votes, other.votes])
    table = pl.concat([one.features.table, other.features.table], how="vertical_relaxed")
    gold = None if one.gold is None or other.gold is None else np.append(one.gold, other.gold)
    return Problem(
        votes,
        gold,
        one.executor,
        TaskFeatures(table, np.ones(votes.n_tasks, bool), one.features.categorical),
    )


def _joined(votes: Votes, rows: pl.DataFrame) -> tuple[Votes, TaskFeatures]:
    if rows.is_empty() or (votes.task_ids.get_indexer(rows["task"]) < 0).all():
        return votes, TaskFeatures(rows.drop("task").clear(), np.zeros(votes.n_tasks, bool))
    return Features.of(rows).join(replace(votes, task_ids=Ids(votes.task_ids.values)))


def _own_gold(votes: Votes, tables: list[pl.DataFrame]) -> Ints:
    known: Ints = np.full(votes.n_tasks, UNKNOWN, np.int32)
    for rows in tables:
        codes = gold_codes(rows.filter(votes.task_ids.get_indexer(rows["task"]) >= 0), votes)
        known = np.where(codes < 0, known, codes)
    return known
