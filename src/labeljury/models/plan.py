"""Running a model's parts on the engine."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from labeljury.core.parts import total
from labeljury.data.arrays import Array
from labeljury.engine.executors import Sharded, SplitSharded
from labeljury.engine.loop import Schedule, optimise
from labeljury.engine.problem import Inputs, Problem
from labeljury.engine.shards import joined, split
from labeljury.models.composite import Composite
from labeljury.models.fitted import Fitted, shard_for
from labeljury.models.parts.subtypes import KEYS


@dataclass(frozen=True, eq=False)
class Plan:
    steps: Composite
    schedule: Schedule
    inputs: Inputs = field(default_factory=dict)

    def run(self, problem: Problem, title: str | None) -> Fitted:
        steps, schedule, inputs = self.steps, self.schedule, self.inputs
        if problem.gold is not None and schedule.min_gain and total(_lead_on_gold, problem) < 0:
            # The votes do worse than chance, so the majority is a bad place to start.
            steps = replace(steps, restart_from_gold=schedule.n_restarts)
            schedule = replace(schedule, n_restarts=schedule.n_restarts + 1)
        data: Sharded
        if problem.parts is None:
            per_task = problem.per_task(inputs)
            data = shard_for(steps, problem.votes, per_task, problem.executor)
        else:
            per_task, n_states = {}, steps.truth.n_groups * problem.votes.n_classes
            inputs_by_part = problem.parts.map(lambda own: own.per_task(inputs))
            votes_by_part: Any = problem.votes.parts
            data = SplitSharded(
                votes_by_part.map(lambda votes, own: split(votes, own, n_states), inputs_by_part)
            )
        end, convergence = optimise(steps, data, schedule, title)
        fitted = Fitted(
            problem.votes,
            steps,
            per_task,
            problem.executor,
            Schedule(schedule.max_iter, schedule.min_gain),
            end.parameters,
            joined(end.locals) if problem.parts is None else None,
            end.statistics,
            convergence,
        )
        if problem.parts is None:
            return fitted
        blank = fitted.emptied()

        def part(votes: Any, per_task: dict[str, Array], locals_: Any) -> Fitted:
            return replace(blank, votes=votes, per_task=per_task, local=joined(locals_))

        return replace(fitted, parts=votes_by_part.view(part, inputs_by_part, end.locals))


def task_keys(problem: Problem) -> dict[str, Array]:
    return {KEYS: problem.votes.task_ids.keys}


def _lead_on_gold(problem: Problem) -> int:
    assert problem.gold is not None
    votes = problem.votes
    truth = np.repeat(problem.gold, np.diff(votes.offsets))
    return int(np.sum(truth == votes.label) * votes.n_classes - np.sum(truth >= 0))
