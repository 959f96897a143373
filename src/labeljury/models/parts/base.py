"""The two kinds of part.

A truth part says how likely each hidden state is before any vote is seen. A worker part says how
likely the votes are in each state. State `g * n_classes + k` is class k in group g; most models
have one group. Parts hold settings only: parameters go in and new ones come out.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, Generic, NamedTuple, Self, TypeVar, cast

import numpy as np

from labeljury.core.votes import Votes
from labeljury.data.arrays import Array, Floats, Ints
from labeljury.engine.shards import Shard

Params = TypeVar("Params")
Stats = TypeVar("Stats")


class EStep(NamedTuple):
    """What a shard's votes say."""

    posterior: Floats
    """Shape [tasks, states]."""
    log_likelihood: float
    statistics: Any
    latent: Any = None


class Part(ABC, Generic[Params, Stats]):
    @property
    def can_overshoot(self) -> bool:
        """Whether `update` may lower the objective, and so heeds its `step`."""
        return False

    @abstractmethod
    def m_step(self, old: Params | None, statistics: Stats, step: float) -> Params:
        """The M-step. `old` is None at the start."""

    def log_prior(self, parameters: Params) -> float:
        """The parameters' term in the objective: a log prior, or minus a divergence."""
        return 0.0


class TruthPart(Part[Params, Stats]):
    @property
    def n_groups(self) -> int:
        return 1

    @abstractmethod
    def prior(self, shard: Shard, parameters: Params) -> tuple[Floats, float]:
        """Weights for the states, [tasks or 1, states], and the log of any factor taken out."""

    @abstractmethod
    def sufficient_stats(self, shard: Shard, posterior: Floats, prior: Floats) -> Stats: ...

    def initial_posterior(self, shard: Shard, classes: Floats, restart: int) -> Floats:
        """A posterior over the states to start from, given one over the classes."""
        return classes

    def task_columns(self, shard: Shard, posterior: Floats) -> Mapping[str, Array]:
        return {}


class WorkerPart(Part[Params, Stats]):
    @abstractmethod
    def n_statistics(self, n_workers: int, n_classes: int) -> int:
        """How many numbers a pass sums."""

    @abstractmethod
    def sufficient_stats(self, shard: Shard, posterior: Floats) -> Stats:
        """The statistics of a first guess at the posterior."""

    @abstractmethod
    def e_step(self, shard: Shard, latent: Any, parameters: Params, prior: Floats) -> EStep:
        """The E-step."""

    @abstractmethod
    def predict_vote(
        self, shard: Shard, parameters: Params, observed: EStep, tasks: Ints, workers: Ints
    ) -> Floats:
        """Shape [pairs, classes]; the tasks are counted from the shard's first."""

    @abstractmethod
    def worker_columns(self, parameters: Params, statistics: Stats) -> Mapping[str, Array]:
        """`accuracy`, then any others."""

    @abstractmethod
    def add_workers(self, parameters: Params, statistics: Stats, n: int) -> Params:
        """The parameters with `n` more workers, who are like the crowd."""

    def matrices(self, parameters: Params, statistics: Stats) -> tuple[Any, Floats]:
        """Of a part that has confusion matrices by state: their estimate, and their counts."""
        return parameters, cast(Floats, statistics)

    def grown(self, votes: Votes) -> Self:
        """This part for votes that may have gained workers."""
        return self

    @property
    def is_local(self) -> bool:
        """Whether an update may leave the statistics of untouched tasks as they are."""
        return True

    def apply_pending_step(self, parameters: Params, latent: Any) -> tuple[Params, Any]:
        """Apply any pending step to the per-task latent variables."""
        return parameters, latent

    def reuse_stats(self, held: Stats, then: Params, now: Params) -> Stats:
        """Untouched tasks' statistics at new parameters. Counts stay, but never below 0."""
        if isinstance(held, np.ndarray):
            return cast(Stats, np.maximum(held, 0))
        counts: Any = held
        return cast(Stats, counts._make(np.maximum(own, 0) for own in counts))

    def incremental_m_step(self, old: Params, statistics: Stats) -> Params:
        """An M-step that is safe with no objective to check it."""
        return self.m_step(old, statistics, 1.0)

    def initial_latent(self, shard: Shard) -> Any:
        return None

    def infer_latent(self, shard: Shard, parameters: Params, prior: Floats) -> Any:
        """The local state of new tasks, with the parameters frozen."""
        return None

    def task_columns(self, observed: EStep) -> Mapping[str, Array]:
        return {}

    def confusion(self, parameters: Params, statistics: Stats) -> Floats | None:
        """Shape [worker, true, given], if the part has such a thing."""
        return None


def appended(rows: Array, newcomer: Any, n: int) -> Array:
    return np.concatenate([rows, np.broadcast_to(newcomer, (n, *rows.shape[1:]))])


def spread_errors(posterior: Floats, accuracy: Floats) -> Floats:
    """The distribution of votes that are right with the given chances, or else any other class."""
    n_others = posterior.shape[1] - 1
    if not n_others:
        return np.ones_like(posterior)
    right = accuracy[:, None]
    chances: Floats = posterior * right + (1 - posterior) * (1 - right) / n_others
    return chances
