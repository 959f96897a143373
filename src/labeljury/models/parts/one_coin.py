"""The worker part with one accuracy for each worker."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from labeljury.data.arrays import Array, Floats, Ints
from labeljury.data.records import record
from labeljury.engine.shards import Shard
from labeljury.kernels.scores import coin_pass
from labeljury.models.parts.base import EStep, WorkerPart, appended, spread_errors
from labeljury.models.parts.dirichlet import Estimate, Method, estimate


@record("Agreement")
class Agreement(NamedTuple):
    """For each worker, the expected number of right votes, and the number of votes."""

    n_right: Floats
    n_votes: Floats

    @classmethod
    def of(cls, shard: Shard, posterior: Floats) -> "Agreement":
        """A task whose row is all zeros does not count."""
        task = shard.task()
        counted = np.einsum("tk->t", posterior)[task]
        return cls(shard.by_worker(posterior[task, shard.label]), shard.by_worker(counted))


@record("Coin")
@dataclass(frozen=True, eq=False)
class OneCoinWorkers(WorkerPart[Estimate, Agreement]):
    """The parameters are [worker, (right, wrong)]. Errors spread evenly over the other classes."""

    prior_right: float
    prior_wrong: float
    method: Method

    def n_statistics(self, n_workers: int, n_classes: int) -> int:
        return 2 * n_workers

    def sufficient_stats(self, shard: Shard, posterior: Floats) -> Agreement:
        return Agreement.of(shard, posterior)

    def e_step(self, shard: Shard, latent: Any, parameters: Estimate, prior: Floats) -> EStep:
        log_right = np.log(parameters.weight[:, :1])
        log_wrong = np.log(parameters.weight[:, 1:] / max(shard.n_classes - 1, 1))
        posterior, n_right = np.zeros((shard.n_tasks, shard.n_classes)), np.zeros_like(log_right)
        log_likelihood = coin_pass(*shard.arrays, prior, log_right, log_wrong, posterior, n_right)
        return EStep(posterior, log_likelihood, Agreement(n_right[:, 0], shard.by_worker()))

    def m_step(self, old: Estimate | None, statistics: Agreement, step: float) -> Estimate:
        n_wrong = np.maximum(statistics.n_votes - statistics.n_right, 0)
        counts = np.column_stack([statistics.n_right, n_wrong])
        return estimate(counts, np.array([self.prior_right, self.prior_wrong], float), self.method)

    def log_prior(self, parameters: Estimate) -> float:
        return parameters.log_prior

    def predict_vote(
        self, shard: Shard, parameters: Estimate, inferred: EStep, tasks: Ints, workers: Ints
    ) -> Floats:
        return spread_errors(inferred.posterior[tasks], parameters.mean[workers, 0])

    def worker_columns(self, parameters: Estimate, statistics: Agreement) -> Mapping[str, Array]:
        return {"accuracy": parameters.mean[:, 0]}

    def add_workers(self, parameters: Estimate, statistics: Agreement, n: int) -> Estimate:
        crowd = np.average(parameters.mean, axis=0, weights=statistics.n_votes)
        return parameters._replace(
            weight=appended(parameters.weight, crowd, n), mean=appended(parameters.mean, crowd, n)
        )
