"""The two parts that make a latent class model.

A truth part gives each task's prior over its hidden states. A worker part gives the likelihood of
the votes in each state. State `g * n_classes + k` is class k in group g, where a group is a region
or a subtype; most models have one group. Parts hold only settings, and never change: they take
parameters and return new ones.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, Self, TypeVar

import numpy as np

from labeljury.core.dataset import Dataset
from labeljury.data.arrays import Array, Floats, Ints
from labeljury.engine.shards import Shard

Params = TypeVar("Params")
Stats = TypeVar("Stats")


class EStep(NamedTuple):
    """The outcome of an E-step on one shard. `posterior` has shape [tasks, states]."""

    posterior: Floats
    log_likelihood: float
    statistics: Any
    latent: Any = None


class Part(ABC, Generic[Params, Stats]):
    @property
    def can_overshoot(self) -> bool:
        """Whether the M-step is a gradient step, which may need shortening to gain anything."""
        return False

    @abstractmethod
    def m_step(self, old: Params | None, statistics: Stats, step: float) -> Params:
        """Return new parameters. `old` is None at first, and `step` scales a gradient step."""

    def log_prior(self, parameters: Params) -> float:
        """Return the log prior of the parameters or, if variational, minus the KL divergence."""
        return 0.0


class TruthPart(Part[Params, Stats]):
    @property
    def n_groups(self) -> int:
        return 1

    @abstractmethod
    def prior(self, shard: Shard, parameters: Params) -> tuple[Floats, float]:
        """Return the states' prior, [tasks or 1, states], and the log of any factor taken out."""

    @abstractmethod
    def sufficient_stats(self, shard: Shard, posterior: Floats, prior: Floats) -> Stats: ...

    def initial_posterior(self, shard: Shard, classes: Floats, restart: int) -> Floats:
        """Turn a first guess at the classes into one at the states."""
        return classes

    def task_columns(self, shard: Shard, posterior: Floats) -> Mapping[str, Array]:
        return {}


class WorkerPart(Part[Params, Stats]):
    @abstractmethod
    def n_statistics(self, n_workers: int, n_classes: int) -> int:
        """Return how many numbers the statistics hold, which limits the number of shards."""

    @abstractmethod
    def sufficient_stats(self, shard: Shard, posterior: Floats) -> Stats:
        """Return the statistics of a given posterior, from which EM starts."""

    @abstractmethod
    def e_step(self, shard: Shard, latent: Any, parameters: Params, prior: Floats) -> EStep: ...

    @abstractmethod
    def predict_vote(
        self, shard: Shard, parameters: Params, inferred: EStep, tasks: Ints, workers: Ints
    ) -> Floats:
        """Return the distribution of each worker's next vote on a task of the shard."""

    @abstractmethod
    def worker_columns(self, parameters: Params, statistics: Stats) -> Mapping[str, Array]:
        """Return `accuracy`, and any other columns for the table of workers."""

    @abstractmethod
    def add_workers(self, parameters: Params, statistics: Stats, n: int) -> Params:
        """Return the parameters with `n` more workers, each like the crowd's average."""

    def resized(self, data: Dataset) -> Self:
        """Return this part with its per-worker settings extended to any new workers."""
        return self

    @property
    def incremental(self) -> "Incremental[Params, Stats] | None":
        """How to update the fit from a few changed tasks. None means revisiting every task."""
        return Incremental(self)


@dataclass(frozen=True)
class Incremental(Generic[Params, Stats]):
    """Incremental EM (Neal and Hinton, 1998) for a part whose statistics are counts."""

    part: WorkerPart[Params, Stats]

    def apply_pending_step(self, parameters: Params, latent: Any) -> tuple[Params, Any]:
        """Apply any pending step to the latent variables, so an M-step cannot invalidate them."""
        return parameters, latent

    def reuse_stats(self, held: Any, then: Params, now: Params) -> Any:
        """Approximate unchanged tasks' statistics at new parameters: the counts, clipped at 0."""
        if isinstance(held, np.ndarray):
            return np.maximum(held, 0)
        return held._make(np.maximum(counts, 0) for counts in held)

    def m_step(self, old: Params, statistics: Stats) -> Params:
        """Take an M-step that is safe without a line search."""
        return self.part.m_step(old, statistics, 1.0)


class PerTask:
    """Mix into a worker part that has latent variables or output columns for each task."""

    def initial_latent(self, shard: Shard) -> Any:
        """Return None, or a named tuple of arrays with a row for each task."""

    def infer_latent(self, shard: Shard, parameters: Any, prior: Floats) -> Any:
        """Estimate the latent variables of new tasks, with the parameters frozen."""

    def task_columns(self, inferred: EStep) -> Mapping[str, Array]:
        return {}


class HasConfusion(ABC):
    """Mix into a worker part that estimates confusion matrices. For others they are counted."""

    @abstractmethod
    def confusion(self, parameters: Any, statistics: Any) -> Floats:
        """Return the matrices, with shape [worker, true, given]."""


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
