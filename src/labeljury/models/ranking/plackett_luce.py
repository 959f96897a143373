"""Plackett-Luce, and its case of two items, Bradley-Terry, with a reliability for each worker."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import scipy
from threadpoolctl import threadpool_limits

from labeljury.core.dataset import Dataset
from labeljury.core.fit import Convergence
from labeljury.core.registry import register
from labeljury.core.settings import check_number
from labeljury.data.arrays import Floats
from labeljury.data.counts import sparse_counts, task_of_votes
from labeljury.kernels.choices import choice_pass
from labeljury.kinds.ranking import RankingVotes
from labeljury.models.base import IterativeModel
from labeljury.models.ranking.base import RankingModel
from labeljury.models.ranking.fit import RankingFit, row_pairs

_MOST_INVERTED = 3000
_SPREAD_ROUNDS = 3
_AT_LIMIT, _LINE_SEARCH_FAILED = 1, 2  # statuses of SciPy's L-BFGS-B
_FLAT = 1e-3


@register
@dataclass(frozen=True, kw_only=True)
class PlackettLuce(RankingModel, IterativeModel):
    """Assumes that a worker picks items in turn, with chances in ratio to exp(reliability x score).

    Scores have a normal prior about 0, with standard deviation `score_spread` (estimated by
    default). Reliabilities have one about 1, with `reliability_spread`; 0 makes all workers alike.
    A careless worker's reliability is near 0.
    """

    name = "plackett-luce"

    score_spread: float | None = None
    reliability_spread: float = 1.0
    tol: float = 1e-11

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.score_spread is not None:
            check_number("score_spread", self.score_spread, above=True)
        check_number("reliability_spread", self.reliability_spread)

    def _rank(self, votes: RankingVotes) -> RankingFit:
        spread = self.score_spread or 1.0
        for _ in range(0 if self.score_spread else _SPREAD_ROUNDS):
            rough = self._with_spread(votes, spread, max(self.tol, 1e-6))
            n_free = max(len(rough.scores) - votes.n_tasks, 1)
            variance = np.sum(rough.scores**2 + rough.errors**2) / n_free
            spread = float(np.clip(np.sqrt(variance), 0.5, 4))
        return self._with_spread(votes, spread, self.tol)

    def _with_spread(self, votes: RankingVotes, spread: float, tol: float) -> RankingFit:
        posterior, history = Posterior(votes, spread, self.reliability_spread), []

        def record(intermediate_result: Any) -> None:
            history.append(-float(intermediate_result.fun))

        start = np.zeros(posterior.n_units + votes.n_workers)
        options = {"maxiter": self.max_iter, "ftol": tol, "gtol": 1e-7}
        with threadpool_limits(1):
            best = scipy.optimize.minimize(
                posterior.loss, start, jac=True, method="L-BFGS-B", callback=record, options=options
            )
            scores, reliability = posterior.unpack(best.x)
            errors = posterior.errors(scores, reliability)
        # Rounding can make the line search fail at the optimum, where the gradient is flat.
        is_stuck = bool(best.status == _LINE_SEARCH_FAILED and np.abs(best.jac).max() > _FLAT)
        converged = best.status != _AT_LIMIT and not is_stuck
        convergence = Convergence(converged, tuple(history or [-float(best.fun)]), is_stuck)
        columns = {"reliability": reliability}
        return RankingFit(Dataset.of(votes), scores, errors, columns, convergence)


@register
@dataclass(frozen=True, kw_only=True)
class BradleyTerry(PlackettLuce):
    """`PlackettLuce` for pairwise comparisons, with the same settings."""

    name = "bradley-terry"
    kinds = ("pairwise",)


class Posterior:
    """The objective. Variables are scaled by rough standard errors, to even out the curvature.

    The mean reliability is fixed at 1. Otherwise it would grow, so that the scores could shrink.
    """

    def __init__(self, votes: RankingVotes, score_spread: float, reliability_spread: float) -> None:
        self.votes, self.n_units = votes, int(votes.unit_offsets[-1])
        self.precision, self.reliability_spread = score_spread**-2.0, reliability_spread
        self.worker = votes.worker[task_of_votes(votes.bounds)]
        self.score_scale = (np.bincount(votes.unit) / 4 + self.precision) ** -0.5
        self.worker_scale = (np.bincount(self.worker) * reliability_spread**2 / 8 + 1) ** -0.5

    def unpack(self, variables: Floats) -> tuple[Floats, Floats]:
        offsets = variables[self.n_units :] * self.worker_scale
        reliability = 1 + self.reliability_spread * (offsets - offsets.mean())
        return variables[: self.n_units] * self.score_scale, reliability

    def loss(self, variables: Floats) -> tuple[float, Floats]:
        (scores, reliability), unit = self.unpack(variables), self.votes.unit
        offsets = variables[self.n_units :] * self.worker_scale
        log_likelihood, gradient, _, _ = self._pass(scores, reliability)
        by_score = np.bincount(unit, gradient * reliability[self.worker]) - self.precision * scores
        by_worker = self.reliability_spread * np.bincount(self.worker, gradient * scores[unit])
        by_worker = by_worker - by_worker.mean() - offsets
        loss = (self.precision * scores @ scores + offsets @ offsets) / 2 - log_likelihood
        return float(loss), -np.append(by_score * self.score_scale, by_worker * self.worker_scale)

    def errors(self, scores: Floats, reliability: Floats) -> Floats:
        """Return standard errors by Laplace's approximation, taking the reliabilities as known."""
        votes = self.votes
        _, _, strength, reach = self._pass(scores, reliability)
        one, other = row_pairs(votes)
        weights = strength[one] * strength[other] * reach[one] * reliability[self.worker[one]] ** 2
        links = sparse_counts(votes.unit[one], votes.unit[other], (self.n_units,) * 2, weights)
        links = links + links.T
        diagonal = links.sum(axis=1) + self.precision
        variances = 1 / diagonal
        for first, last in pairwise(votes.unit_offsets):
            if last - first <= _MOST_INVERTED:
                hessian = np.diag(diagonal[first:last]) - links[first:last, first:last].toarray()
                variance_of_mean = 1 / (self.precision * (last - first))
                variances[first:last] = np.diag(np.linalg.inv(hessian)) - variance_of_mean
        return np.asarray(np.sqrt(np.maximum(variances, 0)))

    def _pass(self, scores: Floats, reliability: Floats) -> tuple[float, Floats, Floats, Floats]:
        bounds, rank, unit = self.votes.bounds, self.votes.rank, self.votes.unit
        gradient, strength, reach = np.empty((3, len(unit)))
        utility = scores[unit] * reliability[self.worker]
        log_likelihood = choice_pass(bounds, rank, utility, gradient, strength, reach)
        return log_likelihood, gradient, strength, reach
