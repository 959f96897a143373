"""The worker part for ordered classes: a confusion matrix that depends on the distance alone."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy

from labeljury.data.arrays import Array, Floats, Ints
from labeljury.data.records import record
from labeljury.engine.shards import Shard
from labeljury.kernels.confusion import FLOOR
from labeljury.models.parts.base import EStep, HasConfusion, PerTask, WorkerPart, appended
from labeljury.models.parts.confusion import Confusion
from labeljury.models.parts.dirichlet import Estimate

_MEAN, _PRECISION = np.array([1.0, 0.5, 0.0]), np.array([2.0, 8.0, 4.0])


@record("Habit")
class OrdinalParams(NamedTuple):
    weights: Floats
    """Shape [worker, 3]: of -|d|, -d^2 / 2 and d, where d is the answer less the truth."""
    matrices: Estimate


@record("Distances")
@dataclass(frozen=True, eq=False)
class OrdinalWorkers(WorkerPart[OrdinalParams, Floats], HasConfusion, PerTask):
    """The log chance of an answer is linear in three terms. The first two weights are at least
    0."""

    answers: Confusion
    values: Floats
    """What each class counts as in the expected rating."""

    @property
    def can_overshoot(self) -> bool:
        return True

    def n_statistics(self, n_workers: int, n_classes: int) -> int:
        return self.answers.n_statistics(n_workers, n_classes)

    def sufficient_stats(self, shard: Shard, posterior: Floats) -> Floats:
        return self.answers.sufficient_stats(shard, posterior)

    def e_step(self, shard: Shard, latent: Any, parameters: OrdinalParams, prior: Floats) -> EStep:
        return self.answers.e_step(shard, latent, parameters.matrices, prior)

    def m_step(self, old: OrdinalParams | None, statistics: Floats, step: float) -> OrdinalParams:
        if old is None:
            return self._params(np.tile(_MEAN, (len(statistics), 1)))
        terms, chances = self._terms(), old.matrices.mean
        expected = chances * statistics.sum(axis=1, keepdims=True)
        gradient = (
            np.einsum("wgk,gki->wi", statistics - expected, terms)
            - (old.weights - _MEAN) * _PRECISION
        )
        spread = terms - np.einsum("wgk,gki->wki", chances, terms)[:, None]
        curvature = np.einsum("wgk,wgki,wgkj->wij", expected, spread, spread)
        # A weight that presses against its floor stays out of the step.
        is_free = (old.weights > 0) | (gradient > 0) | (np.arange(3) == 2)
        curvature = curvature * is_free[:, None] * is_free[..., None] + np.diag(_PRECISION)
        newton = np.linalg.solve(curvature, (gradient * is_free)[..., None])[..., 0]
        newton /= np.maximum(np.abs(newton).max(axis=1, keepdims=True), 1)
        return self._params(np.maximum(old.weights + step * newton, [0, 0, -np.inf]))

    def log_prior(self, parameters: OrdinalParams) -> float:
        return -float(np.sum((parameters.weights - _MEAN) ** 2 * _PRECISION)) / 2

    def predict_vote(
        self, shard: Shard, parameters: OrdinalParams, inferred: EStep, tasks: Ints, workers: Ints
    ) -> Floats:
        return self.answers.predict_vote(shard, parameters.matrices, inferred, tasks, workers)

    def worker_columns(self, parameters: OrdinalParams, statistics: Floats) -> Mapping[str, Array]:
        """Leniency is the mean of answer less truth, in classes, over the crowd's mix of tasks."""
        mix = statistics.sum(axis=(0, 1)) / statistics.sum()
        leniency = np.einsum("wgk,gk,k->w", parameters.matrices.mean, self._terms()[..., 2], mix)
        return {
            **self.answers.worker_columns(parameters.matrices, statistics),
            "leniency": leniency,
        }

    def task_columns(self, inferred: EStep) -> Mapping[str, Array]:
        return {"expected": inferred.posterior @ self.values}

    def confusion(self, parameters: OrdinalParams, statistics: Floats) -> Floats:
        return parameters.matrices.mean.transpose(0, 2, 1)

    def add_workers(self, parameters: OrdinalParams, statistics: Floats, n: int) -> OrdinalParams:
        return self._params(appended(parameters.weights, parameters.weights.mean(axis=0), n))

    def _terms(self) -> Floats:
        """Shape [given, true, 3]."""
        distance = 1.0 * np.subtract.outer(*[np.arange(len(self.values))] * 2)
        return np.stack([-np.abs(distance), -(distance**2) / 2, distance], axis=2)

    def _params(self, weights: Floats) -> OrdinalParams:
        chances = np.maximum(
            scipy.special.softmax(np.einsum("gki,wi->wgk", self._terms(), weights), axis=1), FLOOR
        )
        return OrdinalParams(weights, Estimate(np.ascontiguousarray(chances), chances, 0.0))
