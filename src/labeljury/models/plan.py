"""Running a model's parts on the engine."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from labeljury.core.parts import total
from labeljury.data.arrays import Array
from labeljury.engine.executors import Sharded, SplitSharded
from labeljury.engine.loop import EMOptions, run_em
from labeljury.engine.problem import Inputs, Problem
from labeljury.engine.shards import joined, split
from labeljury.models.em_fit import EMFit, shard_for
from labeljury.models.latent_class import LatentClassModel
from labeljury.models.parts.subtypes import KEYS


@dataclass(frozen=True, eq=False)
class Plan:
    steps: LatentClassModel
    schedule: EMOptions
    inputs: Inputs = field(default_factory=dict)

    def run(self, problem: Problem, title: str | None) -> EMFit:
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
        end, convergence = run_em(steps, data, schedule, title)
        fitted = EMFit(
            problem.votes,
            steps,
            per_task,
            problem.executor,
            EMOptions(schedule.max_iter, schedule.min_gain),
            end.parameters,
            joined(end.latents) if problem.parts is None else None,
            end.statistics,
            convergence,
        )
        if problem.parts is None:
            return fitted
        blank = fitted.without_data()

        def part(votes: Any, per_task: dict[str, Array], latents: Any) -> EMFit:
            return replace(blank, votes=votes, per_task=per_task, latent=joined(latents))

        return replace(fitted, parts=votes_by_part.view(part, inputs_by_part, end.latents))


def task_keys(problem: Problem) -> dict[str, Array]:
    return {KEYS: problem.votes.task_ids.hashes}


def _lead_on_gold(problem: Problem) -> int:
    assert problem.gold is not None
    votes = problem.votes
    truth = np.repeat(problem.gold, np.diff(votes.offsets))
    return int(np.sum(truth == votes.label) * votes.n_classes - np.sum(truth >= 0))
