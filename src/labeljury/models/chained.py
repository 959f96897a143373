"""Steps in which a Markov chain links the class, or the region, of neighbouring positions."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from labeljury.data.arrays import Floats
from labeljury.data.records import record
from labeljury.engine.shards import STARTS, Shard
from labeljury.kernels.chains import forward_backward
from labeljury.kinds.sequence import best_path
from labeljury.models.composite import Composite, Parameters, Statistics
from labeljury.models.parts.base import Observed, TruthPart
from labeljury.models.parts.dirichlet import Estimate, estimate
from labeljury.models.parts.regional import margins

_FORBIDDEN = 1e-150
"""Not quite 0, so that gold which breaks the rules still has a likelihood."""


@record("Linked")
class Linked(NamedTuple):
    moves: Any
    within: Any


@record("Chain")
@dataclass(frozen=True, eq=False)
class Chain(TruthPart[Linked, Linked]):
    """`within` gives each position's prior as if it stood alone, and the chain reweights that.

    With several groups the chain is on the group, and otherwise on the class.
    """

    within: TruthPart[Any, Any]
    pseudo_moves: Floats
    """Shape [previous or the start, next]; 0 forbids a move."""

    @property
    def n_groups(self) -> int:
        return self.within.n_groups

    @property
    def can_overshoot(self) -> bool:
        return self.within.can_overshoot

    def prior(self, shard: Shard, parameters: Linked) -> tuple[Floats, float]:
        return self.within.prior(shard, parameters.within)

    def first_guess(self, shard: Shard, classes: Floats, restart: int) -> Floats:
        return self.within.first_guess(shard, classes, restart)

    def tally(self, shard: Shard, posterior: Floats, prior: Floats) -> Linked:
        """For the start, as if neighbours were independent."""
        own, starts = self.linked(shard, posterior), shard.per_task[STARTS]
        n_moves = np.vstack([own[:-1].T @ (own[1:] * ~starts[1:, None]), own[starts].sum(axis=0)])
        return Linked(n_moves, self.within.tally(shard, posterior, prior))

    def update(self, old: Linked | None, statistics: Linked, step: float) -> Linked:
        allowed = self.pseudo_moves > 0
        moves = estimate(statistics.moves * allowed, self.pseudo_moves, "map")
        moves = moves._replace(weight=np.where(allowed, moves.weight, _FORBIDDEN))
        return Linked(moves, self.within.update(old and old.within, statistics.within, step))

    def penalty(self, parameters: Linked) -> float:
        return float(parameters.moves.penalty + self.within.penalty(parameters.within))

    def task_columns(self, shard: Shard, posterior: Floats) -> Any:
        return self.within.task_columns(shard, posterior)

    def linked(self, shard: Shard, states: Floats) -> Floats:
        return states if self.n_groups == 1 else margins(states, shard.n_classes).regions

    def usual(self, parameters: Linked) -> Floats | float:
        """The weights that `within` gave the linked states, which the chain replaces."""
        if self.n_groups == 1:
            return 1 / float(self.pseudo_moves.shape[1])
        return np.asarray(np.exp(parameters.within.regions.coefficients[0]))


@record("Chained")
@dataclass(frozen=True)
class Chained(Composite):
    def expect(self, shard: Shard, local: Any, parameters: Parameters) -> tuple[Statistics, Any]:
        alone = super().observe(shard, local, parameters)
        prior, log_factor = self.truth.prior(shard, parameters.truth)
        posterior, n_moves, log_ratio, _ = self._smoothed(shard, parameters, alone)
        chain: Any = self.truth
        of_truth = Linked(n_moves, chain.within.tally(shard, posterior, prior))
        log_likelihood = alone.log_likelihood + log_factor + log_ratio + self.log_gold(shard, prior)
        return Statistics(log_likelihood, of_truth, self.workers.tally(shard, posterior)), None

    def observe(self, shard: Shard, local: Any, parameters: Parameters) -> Observed:
        """The likeliest path of the linked states comes back as the local."""
        alone = super().observe(shard, local, parameters)
        posterior, _, _, emissions = self._smoothed(shard, parameters, alone)
        moves: Estimate = parameters.truth.moves
        path = best_path(shard.per_task[STARTS], emissions, moves.weight)
        return alone._replace(posterior=posterior, local=path)

    def task_columns(self, shard: Shard, seen: Observed) -> Any:
        return {"label" if self.truth.n_groups == 1 else "region": seen.local}

    def _smoothed(
        self, shard: Shard, parameters: Parameters, alone: Observed
    ) -> tuple[Floats, Floats, float, Floats]:
        chain: Any = self.truth
        own, moves = chain.linked(shard, alone.posterior), parameters.truth.moves.weight
        emissions = own / chain.usual(parameters.truth)
        smoothed, n_moves = np.empty_like(emissions), np.zeros_like(moves)
        log_ratio = forward_backward(shard.per_task[STARTS], emissions, moves, smoothed, n_moves)
        if chain.n_groups > 1:
            smoothed = alone.posterior * np.repeat(
                smoothed / np.maximum(own, 1e-300), shard.n_classes, axis=1
            )
        return np.minimum(smoothed, 1), n_moves, log_ratio, emissions
