"""Confusion matrices that depend on something known about each vote, such as its option."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from labeljury.core.partition import CONTEXT
from labeljury.data.arrays import Array, Floats, Ints
from labeljury.data.records import record
from labeljury.engine.shards import Shard
from labeljury.kernels.confusion import FLOOR
from labeljury.models.parts.base import EStep, HasConfusion, TruthPart, WorkerPart, appended
from labeljury.models.parts.confusion import Confusion
from labeljury.models.parts.dirichlet import Estimate, estimate
from labeljury.stats.posteriors import confusion_counts

_WORKER_PSEUDO_VOTES = 10.0


@record("Matrices")
class ContextParams(NamedTuple):
    plain: Estimate
    """Shape [worker, given, true], over all contexts."""
    table: Floats
    """Shape [worker, context, given, true]."""
    crowd: Floats
    """Shape [context, given, true]."""


@record("InContext")
@dataclass(frozen=True, eq=False)
class ContextWorkers(WorkerPart[ContextParams, Floats], HasConfusion):
    """Each matrix starts with `shrinkage` pseudo-votes a row: the worker's plain matrix, bent as
    the crowd's is in that context. As that prior moves, the objective may dip a little."""

    plain: Confusion
    n_contexts: int
    shrinkage: float
    context_shrinkage: float
    """What holds the crowd's matrix in each context toward its plain one."""

    def n_statistics(self, n_workers: int, n_classes: int) -> int:
        return n_workers * self.n_contexts * n_classes**2

    def sufficient_stats(self, shard: Shard, posterior: Floats) -> Floats:
        return self._by_context(confusion_counts(self._split(shard), posterior))

    def e_step(self, shard: Shard, latent: Any, parameters: ContextParams, prior: Floats) -> EStep:
        table = parameters.table.reshape(-1, *parameters.table.shape[2:])
        inferred = self.plain.e_step(self._split(shard), None, Estimate(table, table, 0.0), prior)
        return inferred._replace(statistics=self._by_context(inferred.statistics))

    def m_step(self, old: ContextParams | None, statistics: Floats, step: float) -> ContextParams:
        overall = _rows(statistics.sum(axis=(0, 1)) + self.plain.prior[0])
        plain = _rows(statistics.sum(axis=1) + _WORKER_PSEUDO_VOTES * overall)
        crowd = _rows(statistics.sum(axis=0) + self.context_shrinkage * overall)
        table = _rows(statistics + self.shrinkage * _rows(plain[:, None] * crowd / overall))
        return ContextParams(Estimate(plain, plain, 0.0), table, crowd)

    def predict_vote(
        self, shard: Shard, parameters: ContextParams, inferred: EStep, tasks: Ints, workers: Ints
    ) -> Floats:
        return self.plain.predict_vote(shard, parameters.plain, inferred, tasks, workers)

    def worker_columns(self, parameters: ContextParams, statistics: Floats) -> Mapping[str, Array]:
        return self.plain.worker_columns(parameters.plain, statistics.sum(axis=1))

    def confusion(self, parameters: ContextParams, statistics: Floats) -> Floats:
        return self.plain.confusion(parameters.plain, statistics.sum(axis=1))

    def add_workers(self, parameters: ContextParams, statistics: Floats, n: int) -> ContextParams:
        plain = self.plain.add_workers(parameters.plain, statistics.sum(axis=1), n)
        return ContextParams(
            plain, appended(parameters.table, parameters.crowd, n), parameters.crowd
        )

    def _split(self, shard: Shard) -> Shard:
        """Each worker becomes one for each context."""
        worker = shard.worker * np.uint32(self.n_contexts) + shard.values[CONTEXT]
        return replace(shard, worker=worker, n_workers=shard.n_workers * self.n_contexts)

    def _by_context(self, counts: Floats) -> Floats:
        return counts.reshape(-1, self.n_contexts, *counts.shape[1:])


@record("Ticking")
@dataclass(frozen=True, eq=False)
class MultiSelectWorkers(ContextWorkers):
    """The contexts are the options of a multi-select question."""

    def worker_columns(self, parameters: ContextParams, statistics: Floats) -> Mapping[str, Array]:
        rates = parameters.plain.mean
        own = {"sensitivity": rates[:, 1, 1], "specificity": rates[:, 0, 0]}
        return {**super().worker_columns(parameters, statistics), **own}


@record("Prevalences")
@dataclass(frozen=True, eq=False)
class Prevalences(TruthPart[Estimate, Floats]):
    """How often each option applies. Tasks take the options in turn."""

    n_options: int

    def prior(self, shard: Shard, parameters: Estimate) -> tuple[Floats, float]:
        return parameters.weight[self._options(shard)], 0.0

    def sufficient_stats(self, shard: Shard, posterior: Floats, prior: Floats) -> Floats:
        return np.column_stack(
            [np.bincount(self._options(shard), own, self.n_options) for own in posterior.T]
        )

    def m_step(self, old: Estimate | None, statistics: Floats, step: float) -> Estimate:
        return estimate(statistics, np.ones(2), "map")

    def log_prior(self, parameters: Estimate) -> float:
        return parameters.log_prior

    def _options(self, shard: Shard) -> Ints:
        return np.asarray(shard.values[CONTEXT][shard.offsets[:-1]])


def _rows(counts: Floats) -> Floats:
    """Distributions over the answer given, which is the last axis but one."""
    return np.asarray(np.maximum(counts / counts.sum(axis=-2, keepdims=True), FLOOR))
