"""EM for sequences: a Markov chain links the class, or the region, of neighbouring positions."""

from dataclasses import dataclass
from typing import Any, NamedTuple, cast

import numpy as np

from labeljury.data.arrays import Floats
from labeljury.data.records import record
from labeljury.engine.shards import Shard
from labeljury.kernels.chains import forward_backward
from labeljury.kinds.sequence import STARTS, best_path
from labeljury.models.latent_class import (
    LatentClassModel,
    ModelParams,
    SufficientStats,
    clamp_to_gold,
)
from labeljury.models.parts.base import EStep, TruthPart
from labeljury.models.parts.dirichlet import estimate
from labeljury.models.parts.regional import margins

_FORBIDDEN = 1e-150
"""The weight of a forbidden transition. Above 0, so that gold with one still has a likelihood."""


@record("Linked", transitions="moves")
class ChainParams(NamedTuple):
    transitions: Any
    within: Any


@record("Chain", transition_prior="pseudo_moves")
@dataclass(frozen=True, eq=False)
class Chain(TruthPart[ChainParams, ChainParams]):
    """Reweights, by a Markov chain, the priors that `within` gives to single positions.

    The chain links the regions if there are several, and otherwise the classes.
    """

    within: TruthPart[Any, Any]
    transition_prior: Floats
    """Pseudo-counts [previous state or the start, next state]; 0 forbids a transition."""

    @property
    def n_groups(self) -> int:
        return self.within.n_groups

    @property
    def can_overshoot(self) -> bool:
        return self.within.can_overshoot

    def prior(self, shard: Shard, params: ChainParams) -> tuple[Floats, float]:
        return self.within.prior(shard, params.within)

    def initial_posterior(self, shard: Shard, classes: Floats, restart: int) -> Floats:
        return self.within.initial_posterior(shard, classes, restart)

    def sufficient_stats(self, shard: Shard, posterior: Floats, prior: Floats) -> ChainParams:
        """Count transitions as if neighbours were independent. Only initialisation uses this."""
        linked, starts = self.linked(shard, posterior), shard.per_task[STARTS]
        n_pairs = linked[:-1].T @ (linked[1:] * ~starts[1:, None])
        n_transitions = np.vstack([n_pairs, linked[starts].sum(axis=0)])
        return ChainParams(n_transitions, self.within.sufficient_stats(shard, posterior, prior))

    def m_step(self, old: ChainParams | None, stats: ChainParams, step: float) -> ChainParams:
        allowed = self.transition_prior > 0
        transitions = estimate(stats.transitions * allowed, self.transition_prior, "map")
        transitions = transitions._replace(weight=np.where(allowed, transitions.weight, _FORBIDDEN))
        within = self.within.m_step(old and old.within, stats.within, step)
        return ChainParams(transitions, within)

    def log_prior(self, params: ChainParams) -> float:
        return float(params.transitions.log_prior + self.within.log_prior(params.within))

    def task_columns(self, shard: Shard, posterior: Floats) -> Any:
        return self.within.task_columns(shard, posterior)

    def linked(self, shard: Shard, states: Floats) -> Floats:
        return states if self.n_groups == 1 else margins(states, shard.n_classes).regions

    def base_rates(self, params: ChainParams) -> Floats | float:
        """Return the prior that `within` gives the linked states, which the chain replaces."""
        if self.n_groups == 1:
            return 1 / float(self.transition_prior.shape[1])
        return np.asarray(np.exp(params.within.regions.coefficients[0]))


@record("Chained")
@dataclass(frozen=True)
class ChainModel(LatentClassModel):
    def e_step(self, shard: Shard, latent: Any, params: ModelParams) -> tuple[SufficientStats, Any]:
        unchained = super().infer(shard, latent, params)
        prior, log_factor = self.truth.prior(shard, params.truth)
        posterior, n_transitions, log_ratio, _ = self._smoothed(shard, params, unchained)
        within = cast(Chain, self.truth).within.sufficient_stats(shard, posterior, prior)
        workers = self.workers.sufficient_stats(shard, posterior)
        log_gold = clamp_to_gold(shard, prior)[1]
        log_likelihood = unchained.log_likelihood + log_factor + log_ratio + log_gold
        return SufficientStats(log_likelihood, ChainParams(n_transitions, within), workers), None

    def infer(self, shard: Shard, latent: Any, params: ModelParams) -> EStep:
        """Return the smoothed posterior, with the Viterbi path as the latent variable."""
        unchained = super().infer(shard, latent, params)
        posterior, _, _, emissions = self._smoothed(shard, params, unchained)
        path = best_path(shard.per_task[STARTS], emissions, params.truth.transitions.weight)
        return unchained._replace(posterior=posterior, latent=path)

    def task_columns(self, shard: Shard, inferred: EStep) -> Any:
        return {"label" if self.truth.n_groups == 1 else "region": inferred.latent}

    def _smoothed(
        self, shard: Shard, params: ModelParams, unchained: EStep
    ) -> tuple[Floats, Floats, float, Floats]:
        chain, starts = cast(Chain, self.truth), shard.per_task[STARTS]
        transitions = params.truth.transitions.weight
        linked = chain.linked(shard, unchained.posterior)
        emissions = linked / chain.base_rates(params.truth)
        smoothed, n_transitions = np.empty_like(emissions), np.zeros_like(transitions)
        log_ratio = forward_backward(starts, emissions, transitions, smoothed, n_transitions)
        if chain.n_groups > 1:
            ratio = smoothed / np.maximum(linked, 1e-300)
            smoothed = unchained.posterior * np.repeat(ratio, shard.n_classes, axis=1)
        return np.minimum(smoothed, 1), n_transitions, log_ratio, emissions
