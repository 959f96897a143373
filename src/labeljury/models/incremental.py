"""EM on the few tasks that an update touches, with the other tasks' statistics held."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from labeljury.data.trees import add_stats
from labeljury.engine.loop import EMState
from labeljury.engine.passes import Latents, Sharded
from labeljury.engine.shards import Shard
from labeljury.models.latent_class import LatentClassModel, ModelParams, SufficientStats
from labeljury.models.parts.base import Incremental


@dataclass(frozen=True, eq=False)
class IncrementalEM:
    """Only the workers move. A few tasks say next to nothing about the truth part."""

    whole: LatentClassModel
    workers: Incremental[Any, Any]
    first: ModelParams
    first_latents: Latents
    held: SufficientStats

    can_overshoot = is_closed_form = False

    def initialize(self, data: Sharded, restart: int) -> tuple[ModelParams, Latents]:
        return self.first, self.first_latents

    def e_step(
        self, shard: Shard, latent: Any, parameters: ModelParams
    ) -> tuple[SufficientStats, Any]:
        own = self.whole.infer(shard, latent, parameters)
        held = self.workers.reuse_stats(self.held.workers, self.first.workers, parameters.workers)
        log_likelihood = self.held.log_likelihood + own.log_likelihood
        return SufficientStats(
            log_likelihood, self.held.truth, add_stats(held, own.statistics)
        ), own.latent

    def objective(self, parameters: ModelParams, statistics: SufficientStats) -> float:
        return self.whole.objective(parameters, statistics)

    def m_step(self, data: Sharded, state: EMState, step: float) -> ModelParams:
        workers = self.workers.m_step(state.parameters.workers, state.statistics.workers)
        return ModelParams(self.first.truth, workers)


def subtract_stats(total: Any, part: Any) -> Any:
    """Take some tasks' statistics out of the total. Theirs may have rows for more workers."""
    if isinstance(total, np.ndarray) and len(part) > len(total):
        total = np.concatenate([total, np.zeros_like(part[len(total) :])])
    return total - part
