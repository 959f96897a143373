"""The GVLC paper's search over settings and iterations, on a development set of gold."""

import itertools
from dataclasses import replace

import numpy as np

from labeljury.core.task_table import is_top
from labeljury.data.errors import SettingError
from labeljury.engine.executors import Threads
from labeljury.engine.loop import EarlyStop, EMOptions, EMState
from labeljury.engine.progress import Progress
from labeljury.models.em_fit import EMFit
from labeljury.models.features.prepared import Build, Choice, Grid, Prepared, classifier_weights
from labeljury.models.latent_class import LatentClassModel
from labeljury.models.parts.regional import margins
from labeljury.models.plan import Plan

_PATIENCE = 8


def choose_by_gold(
    prepared: Prepared, build: Build, grid: Grid, schedule: EMOptions, use_votes: bool
) -> tuple[Choice, EMFit]:
    """The paper's search: fit without the gold tasks, and keep the setting and the iteration
    that label them best."""
    gold = prepared.problem.gold
    if gold is None or not (gold >= 0).any() or not (gold[prepared.train_tasks] < 0).any():
        raise SettingError(
            "Tuning on gold needs some tasks with gold, to score on, and some with votes and "
            "features but no gold, to fit on. Give gold for only some, or use tune='votes'."
        )
    known = np.flatnonzero(gold >= 0)
    training = prepared.subset(np.flatnonzero(gold < 0))
    problem = replace(training.problem, gold=None, executor=Threads(1))
    development = prepared.shard(known)
    if not use_votes:
        development = replace(development, offsets=np.zeros_like(development.offsets))

    def run(steps: LatentClassModel, stop_early: bool = True) -> EMFit:
        stop = EarlyStop(lambda point: accuracy(steps, point), _PATIENCE) if stop_early else None
        return Plan(steps, replace(schedule, early_stop=stop), training.per_task).run(problem, None)

    def accuracy(steps: LatentClassModel, point: EMState | EMFit) -> float:
        posterior = steps.infer(development, None, point.parameters).posterior
        top = is_top(margins(posterior, development.n_classes).classes)
        return float(np.mean(top[np.arange(len(known)), gold[known]] / top.sum(axis=1)))

    # The paper trains the classifier fully in each M-step, so it must not start untrained here.
    weights = {
        r: classifier_weights(run(build(training, Choice(1, grid.shrinkage[0], r), None), False))
        for r in grid.regularisation
    }
    choices = [Choice(*values) for values in itertools.product(*grid)]
    candidates = [build(training, choice, weights[choice.regularisation]) for choice in choices]
    best: tuple[float, Choice, EMFit] | None = None
    with Progress("searching") as progress:
        fits = prepared.problem.executor.map(run, candidates)
        for number, (choice, fitted) in enumerate(zip(choices, fits, strict=True), 1):
            progress.show(f"setting {number} of {len(choices)}")
            score = accuracy(fitted.steps, fitted)
            if best is None or score > best[0]:
                best = score, choice, fitted
    assert best is not None
    return best[1:]
