"""What all models share: checking the inputs, and running parts on the engine."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from labeljury.data.arrays import Array, Ints
from labeljury.data.errors import SettingError, collecting, count, listing, warn
from labeljury.data.features import Features, TaskFeatures
from labeljury.data.fit import Fit
from labeljury.data.frames import Frame
from labeljury.data.gold import overlaid
from labeljury.data.kinds.ballots import Ballots
from labeljury.data.kinds.dispatch import as_votes
from labeljury.data.votes import Votes
from labeljury.engine.executors import Executor, Sharded, Threads
from labeljury.engine.loop import Schedule, optimise
from labeljury.engine.shards import joined, split
from labeljury.models.composite import GOLD, Composite
from labeljury.models.fitted import Fitted, shard_for
from labeljury.models.settings import check_number, check_whole, describe

if TYPE_CHECKING:
    from labeljury.result import Result


@dataclass(frozen=True, eq=False)
class Problem:
    """The checked inputs of a fit."""

    votes: Votes
    gold: Ints | None
    executor: Executor
    features: TaskFeatures | None = None

    @property
    def n_gold(self) -> int:
        return 0 if self.gold is None else int(np.count_nonzero(self.gold >= 0))

    def sharded(self, per_task: Mapping[str, Array] | None = None) -> Sharded:
        """For passes that need no model, with the gold among the per-task inputs."""
        inputs = {**(per_task or {}), **({} if self.gold is None else {GOLD: self.gold})}
        n_workers, n_classes = self.votes.n_workers, self.votes.n_classes
        return Sharded(split(self.votes, inputs, n_classes, n_workers * n_classes), self.executor)

    def subset(self, tasks: Ints) -> "Problem":
        """Those tasks' votes and gold."""
        gold = None if self.gold is None else self.gold[tasks]
        return Problem(self.votes.subset(tasks), gold, self.executor)


class Age(NamedTuple):
    """For updates: how much there was at the last fit from scratch, and how much has changed since
    the last pass over every task."""

    n_votes: int
    n_gold: int
    n_stale: int = 0

    @classmethod
    def of(cls, problem: Problem) -> "Age":
        return cls(problem.votes.n_votes, problem.n_gold)


@dataclass(frozen=True, eq=False)
class Plan:
    """How a model goes about a problem."""

    steps: Composite
    schedule: Schedule
    per_task: Mapping[str, Array] = field(default_factory=dict)

    def run(self, problem: Problem, title: str | None) -> Fitted:
        steps, schedule, per_task = self.steps, self.schedule, dict(self.per_task)
        if problem.gold is not None:
            per_task[GOLD] = problem.gold
            if schedule.min_gain and _crowd_contradicts(problem.votes, problem.gold):
                steps = replace(steps, restart_from_gold=schedule.n_restarts)
                schedule = replace(schedule, n_restarts=schedule.n_restarts + 1)
        data = shard_for(steps, problem.votes, per_task, problem.executor)
        end, convergence = optimise(steps, data, schedule, title)
        return Fitted(
            problem.votes,
            steps,
            per_task,
            problem.executor,
            Schedule(schedule.max_iter, schedule.min_gain),
            end.parameters,
            joined(end.locals),
            end.statistics,
            convergence,
        )


@dataclass(frozen=True, kw_only=True)
class Model(ABC):
    """A model is its settings. Fitting changes nothing, and returns a `Result`."""

    name: ClassVar[str]
    kinds: ClassVar[tuple[str, ...]] = ("single", "soft", "ranked-classes", "multi", "sequence")
    """The kinds of votes that it takes. A frame is read as the first."""
    uses_features: ClassVar[bool] = False
    estimates_accuracy: ClassVar[bool] = True
    """False if all it knows of a worker is agreement with labels that they helped to choose."""

    seed: int = 0

    def __post_init__(self) -> None:
        check_whole("seed", self.seed, 0)

    def fit(
        self,
        votes: Votes | Frame,
        *,
        gold: Any = None,
        features: Frame | None = None,
        executor: Executor | None = None,
    ) -> "Result":
        """Fuse `votes`, holding the tasks in `gold` to their known labels."""
        if executor is not None and not isinstance(executor, Executor):
            raise SettingError(f"executor must be like labeljury.Threads(2), not {executor!r}.")
        with collecting() as warnings:
            votes = as_votes(votes, self.kinds[0])
            model = self._for(votes)
            votes, aligned = model._with_features(votes, features)
            known = overlaid(overlaid(None, votes.found_gold, votes), gold, votes)
            _warn_if_thin(votes)
            problem = Problem(votes, known, executor or Threads(), aligned)
            fit = model._fit(problem)
            model._warn_if_stopped(fit)
        # The one import that points up: a result is the door to analysis, saving and the report.
        from labeljury.result import Result

        return Result(model, problem, fit, tuple(warnings), Age.of(problem))

    def _for(self, votes: Votes) -> "Model":
        """The model that fits these votes."""
        if votes.kind not in self.kinds:
            raise SettingError(
                f"The model {self.name} takes votes of the kind {listing(self.kinds)}, not "
                f"'{votes.kind}'. Leave the model to auto, or read the votes with another --kind."
            )
        return self

    def _warn_if_stopped(self, fit: Fit) -> None:
        if not fit.convergence.converged:
            warn(
                f"{self.name} stopped at {count(len(fit.convergence.history), 'iteration')} "
                "without converging. The estimate is kept; to go on, raise max_iter or tol."
            )

    def _starts_afresh(self, growth: float, n_gold_then: int, n_gold: int) -> bool:
        """Whether an update fits from scratch, the votes being `growth` times those of the last
        such fit. Settings that name workers or tasks are matched to them only then."""
        by_id = [getattr(self, s.name) for s in fields(self) if s.name != "class_prior"]
        return growth > 2 or any(isinstance(value, Mapping) for value in by_id)

    def _with_features(
        self, votes: Votes, features: Frame | None
    ) -> tuple[Votes, TaskFeatures | None]:
        if features is not None and self.uses_features:
            return Features.of(votes.features_by_task(features)).join(votes)
        if features is not None:
            warn(f"The model {self.name} does not use features, so they were ignored.")
        return votes, None

    def settings(self) -> dict[str, Any]:
        return {setting.name: describe(getattr(self, setting.name)) for setting in fields(self)}

    def describe(self) -> str:
        """The name, and the settings that are not the defaults."""
        defaults = type(self)().settings()
        own = [f"{key}={value}" for key, value in self.settings().items() if value != defaults[key]]
        return f"{self.name} ({', '.join(own)})" if own else self.name

    @abstractmethod
    def _fit(self, problem: Problem) -> Fit: ...

    def _keep(self, **copies: Any) -> None:
        """Replace settings with private copies, so that the caller cannot change them later."""
        for name, copy in copies.items():
            object.__setattr__(self, name, copy)


@dataclass(frozen=True, kw_only=True)
class IterativeModel(Model):
    """A model fitted by the EM loop.

    It has converged when an iteration raises the objective by less than `tol` for each vote.
    `tol=0` runs exactly `max_iter` iterations.
    """

    max_iter: int = 1000
    tol: float = 1e-7

    def __post_init__(self) -> None:
        super().__post_init__()
        check_whole("max_iter", self.max_iter, 1)
        check_number("tol", self.tol)

    def _schedule(self, votes: Votes) -> Schedule:
        return Schedule(self.max_iter, self.tol * votes.n_votes)


def _crowd_contradicts(votes: Votes, gold: Ints) -> bool:
    """Whether votes on gold do worse than chance, so that the majority is a bad place to start."""
    truth = np.repeat(gold, np.diff(votes.offsets))
    return bool(np.sum(truth == votes.label) * votes.n_classes < np.sum(truth >= 0))


def _warn_if_thin(votes: Votes) -> None:
    if isinstance(votes, Ballots):
        return
    if votes.n_classes == 1:
        warn(
            f"Every vote is {listing(votes.classes)}, so every task gets that label. If other "
            "classes were possible, list them with --classes (classes= in Python)."
        )
    if votes.n_workers == 1:
        warn("There is only one worker, so the votes cannot show how reliable the labels are.")
    elif not _workers_overlap(votes):
        warn(
            "No task has votes from two workers, so the votes cannot show who is reliable. "
            "Check that the task column has the same id for the same item."
        )


def _workers_overlap(votes: Votes) -> bool:
    starts_task = np.zeros(votes.n_votes + 1, bool)
    starts_task[votes.offsets] = True
    return bool(np.any((votes.worker[1:] != votes.worker[:-1]) & ~starts_task[1:-1]))
