"""Steps in which a Markov chain links the class, or the region, of neighbouring positions."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from labeljury.data.arrays import Floats
from labeljury.data.records import record
from labeljury.engine.shards import Shard
from labeljury.kernels.chains import forward_backward
from labeljury.kinds.sequence import STARTS, best_path
from labeljury.models.latent_class import LatentClassModel, ModelParams, SufficientStats
from labeljury.models.parts.base import EStep, TruthPart
from labeljury.models.parts.dirichlet import Estimate, estimate
from labeljury.models.parts.regional import margins

_FORBIDDEN = 1e-150
"""Not quite 0, so that gold which breaks the rules still has a likelihood."""


@record("Linked", transitions="moves")
class ChainParams(NamedTuple):
    transitions: Any
    within: Any


@record("Chain", transition_prior="pseudo_moves")
@dataclass(frozen=True, eq=False)
class Chain(TruthPart[ChainParams, ChainParams]):
    """`within` gives each position's prior as if it stood alone, and the chain reweights that.

    With several groups the chain is on the group, and otherwise on the class.
    """

    within: TruthPart[Any, Any]
    transition_prior: Floats
    """Shape [previous or the start, next]; 0 forbids a move."""

    @property
    def n_groups(self) -> int:
        return self.within.n_groups

    @property
    def can_overshoot(self) -> bool:
        return self.within.can_overshoot

    def prior(self, shard: Shard, parameters: ChainParams) -> tuple[Floats, float]:
        return self.within.prior(shard, parameters.within)

    def initial_posterior(self, shard: Shard, classes: Floats, restart: int) -> Floats:
        return self.within.initial_posterior(shard, classes, restart)

    def sufficient_stats(self, shard: Shard, posterior: Floats, prior: Floats) -> ChainParams:
        """For the start, as if neighbours were independent."""
        own, starts = self.linked(shard, posterior), shard.per_task[STARTS]
        n_transitions = np.vstack(
            [own[:-1].T @ (own[1:] * ~starts[1:, None]), own[starts].sum(axis=0)]
        )
        return ChainParams(n_transitions, self.within.sufficient_stats(shard, posterior, prior))

    def m_step(self, old: ChainParams | None, statistics: ChainParams, step: float) -> ChainParams:
        allowed = self.transition_prior > 0
        transitions = estimate(statistics.transitions * allowed, self.transition_prior, "map")
        transitions = transitions._replace(weight=np.where(allowed, transitions.weight, _FORBIDDEN))
        return ChainParams(
            transitions, self.within.m_step(old and old.within, statistics.within, step)
        )

    def log_prior(self, parameters: ChainParams) -> float:
        return float(parameters.transitions.log_prior + self.within.log_prior(parameters.within))

    def task_columns(self, shard: Shard, posterior: Floats) -> Any:
        return self.within.task_columns(shard, posterior)

    def linked(self, shard: Shard, states: Floats) -> Floats:
        return states if self.n_groups == 1 else margins(states, shard.n_classes).regions

    def usual(self, parameters: ChainParams) -> Floats | float:
        """The weights that `within` gave the linked states, which the chain replaces."""
        if self.n_groups == 1:
            return 1 / float(self.transition_prior.shape[1])
        return np.asarray(np.exp(parameters.within.regions.coefficients[0]))


@record("Chained")
@dataclass(frozen=True)
class ChainModel(LatentClassModel):
    def e_step(
        self, shard: Shard, latent: Any, parameters: ModelParams
    ) -> tuple[SufficientStats, Any]:
        alone = super().infer(shard, latent, parameters)
        prior, log_factor = self.truth.prior(shard, parameters.truth)
        posterior, n_transitions, log_ratio, _ = self._smoothed(shard, parameters, alone)
        chain: Any = self.truth
        of_truth = ChainParams(
            n_transitions, chain.within.sufficient_stats(shard, posterior, prior)
        )
        log_likelihood = alone.log_likelihood + log_factor + log_ratio + self.log_gold(shard, prior)
        return SufficientStats(
            log_likelihood, of_truth, self.workers.sufficient_stats(shard, posterior)
        ), None

    def infer(self, shard: Shard, latent: Any, parameters: ModelParams) -> EStep:
        """The likeliest path of the linked states comes back as the local."""
        alone = super().infer(shard, latent, parameters)
        posterior, _, _, emissions = self._smoothed(shard, parameters, alone)
        transitions: Estimate = parameters.truth.transitions
        path = best_path(shard.per_task[STARTS], emissions, transitions.weight)
        return alone._replace(posterior=posterior, latent=path)

    def task_columns(self, shard: Shard, inferred: EStep) -> Any:
        return {"label" if self.truth.n_groups == 1 else "region": inferred.latent}

    def _smoothed(
        self, shard: Shard, parameters: ModelParams, alone: EStep
    ) -> tuple[Floats, Floats, float, Floats]:
        chain: Any = self.truth
        own, transitions = chain.linked(shard, alone.posterior), parameters.truth.transitions.weight
        emissions = own / chain.usual(parameters.truth)
        smoothed, n_transitions = np.empty_like(emissions), np.zeros_like(transitions)
        log_ratio = forward_backward(
            shard.per_task[STARTS], emissions, transitions, smoothed, n_transitions
        )
        if chain.n_groups > 1:
            smoothed = alone.posterior * np.repeat(
                smoothed / np.maximum(own, 1e-300), shard.n_classes, axis=1
            )
        return np.minimum(smoothed, 1), n_transitions, log_ratio, emissions
