"""The review queue: gold that the workers contradict, and then the least settled tasks."""

import numpy as np
import polars as pl

from labeljury.analysis.labels import decided_blocks, labels_of
from labeljury.core.fit import FitState
from labeljury.core.gold import DECISION
from labeljury.core.settings import check_whole
from labeljury.core.task_table import argmax_with_ties
from labeljury.core.votes import Votes
from labeljury.data.arrays import Floats, Ints
from labeljury.data.counts import task_of_votes
from labeljury.engine.problem import Problem

CONTRADICTED = "the workers contradict the gold"
SETTLED = 0.9
_CONTRADICTING_ODDS = 4


def review_rows(fit: FitState, problem: Problem, n: int | None) -> pl.DataFrame:
    if n is not None:
        check_whole("The number of tasks to review", n, 0)
    votes = problem.votes
    rows = _two_best(fit).with_columns(
        reason=pl.when(pl.Series(np.diff(votes.offsets) == 0))
        .then(pl.lit("no votes"))
        .when(pl.col("tied"))
        .then(pl.lit("tie"))
    )
    if problem.gold is not None:
        rows = rows.filter(problem.gold < 0)
    rows = pl.concat([contradicted_gold(fit, problem), rows.sort("confidence", "code")])[:n]
    tasks, classes = rows["code"].to_numpy(), votes.class_ids.values
    listed, n_answers = _votes_in_words(votes.subset(tasks))
    is_weak = rows["confidence"].to_numpy() < SETTLED
    otherwise = np.select(
        [n_answers > 1, is_weak], ["the votes differ", "little evidence"], "settled"
    )
    table = pl.DataFrame(
        {
            "task": votes.task_ids.values.gather(tasks),
            DECISION: pl.repeat(None, rows.height, dtype=pl.String, eager=True),
            "suggested": classes.gather(rows["best"]),
            "confidence": rows["confidence"],
            "runner_up": classes.gather(rows["second"]),
            "reason": rows["reason"].fill_null(pl.Series(otherwise, dtype=pl.String)),
            "votes": listed,
        }
    )
    return votes.beside_items(table, tasks)


def contradicted_gold(fit: FitState, problem: Problem) -> pl.DataFrame:
    """Gold tasks on which, had the gold been hidden, two or more votes would clearly have won."""
    gold = np.zeros(0, np.int64) if problem.gold is None else problem.gold
    tasks = np.flatnonzero(gold >= 0)
    tasks = tasks[np.diff(problem.votes.offsets)[tasks] > 1]
    posterior = np.zeros((0, problem.votes.n_classes))
    if problem.votes.kind == "sequence":  # a position cannot be labelled apart from its neighbours
        tasks = tasks[:0]
    if len(tasks):
        some = problem.votes.subset(tasks).recoded_like(problem.votes)
        posterior = np.concatenate([b.posterior for b in fit.predict(some, None).blocks()])
    rows = _ranked(tasks, posterior, argmax_with_ties(posterior)[0])
    of_gold = posterior[np.arange(len(tasks)), gold[tasks]]
    said = problem.votes.class_ids.text.gather(gold[tasks])
    return (
        rows.with_columns(reason=f"{CONTRADICTED} '" + said + "'")
        .filter(rows["confidence"].to_numpy() >= _CONTRADICTING_ODDS * of_gold)
        .sort("confidence", descending=True, maintain_order=True)
    )


def _two_best(fit: FitState) -> pl.DataFrame:
    return pl.concat(
        _ranked(b.first + np.arange(len(b.posterior)), b.posterior, labels_of(b))
        for b in decided_blocks(fit)
    )


def _ranked(tasks: Ints, posterior: Floats, best: Ints) -> pl.DataFrame:
    rows, tied = np.arange(len(tasks)), argmax_with_ties(posterior)[1]
    rest = posterior.copy()
    rest[rows, best] = 0
    second = pl.Series(argmax_with_ties(rest)[0]).set(pl.Series(rest.sum(axis=1) == 0), None)
    columns = {"best": best, "confidence": posterior[rows, best], "second": second, "tied": tied}
    return pl.DataFrame({"code": tasks, **columns})


def _votes_in_words(votes: Votes) -> tuple[pl.Series, Ints]:
    """Such as "cat (2): ann, bob; dog (1): cy", and the number of different answers."""
    rows = pl.DataFrame(
        {
            "task": task_of_votes(votes.offsets),
            "label": votes.class_ids.text.gather(votes.label),
            "worker": votes.worker_ids.text.gather(votes.worker),
        }
    )
    answers = (
        rows.group_by("task", "label")
        .agg(pl.len(), pl.col("worker").str.join(", "))
        .sort("task", "len", "label", descending=[False, True, False])
        .select("task", words=pl.format("{} ({}): {}", "label", "len", "worker"))
        .group_by("task")
        .agg(pl.len(), pl.col("words").str.join("; "))
    )
    every = pl.DataFrame({"task": np.arange(votes.n_tasks)})
    answers = every.join(answers, "task", "left", maintain_order="left")
    return answers["words"], answers["len"].fill_null(0).to_numpy()
