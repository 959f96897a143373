"""`Auto`: what to fit, what to keep, and the account of it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from labeljury.core.fit import FitState, posterior_of
from labeljury.core.registry import register
from labeljury.core.settings import check_choice
from labeljury.core.task_table import argmax_with_ties
from labeljury.core.votes import Votes
from labeljury.data.errors import count, warn
from labeljury.engine.problem import Problem
from labeljury.engine.random import uniforms
from labeljury.models.auto import members
from labeljury.models.auto.blend import Blend
from labeljury.models.auto.feature_prior import with_feature_prior
from labeljury.models.base import IterativeModel, Model
from labeljury.models.gvlc import GVLC
from labeljury.models.multi import MultiSelect
from labeljury.models.ordinal import Ordinal
from labeljury.models.ranking.plackett_luce import BradleyTerry, PlackettLuce
from labeljury.models.sequence import ClassChain
from labeljury.models.soft import Soft
from labeljury.stats.binomial import sign_test
from labeljury.stats.groups import find_groups
from labeljury.stats.merging import merge_copies
from labeljury.stats.pooling import (
    HIDDEN_CORRELATION,
    Calibration,
    calibrated_on_gold,
    error_correlation,
    pool,
)
from labeljury.stats.rules import are_rules

MAJORITY, RULES = "majority", "rules"
LEAST_GOLD = 10
_GOLD_FOLDS = 3
_SIGNIFICANCE = 0.05
_BY_KIND: dict[str, type[IterativeModel]] = {
    kind: model
    for model in (Soft, MultiSelect, ClassChain, PlackettLuce, BradleyTerry)
    for kind in model.kinds
}


@register
@dataclass(frozen=True, kw_only=True)
class Auto(IterativeModel):
    """The default: a blend of models, chosen and calibrated from the data.

    With `group_copies`, workers who share most of their errors count as one.
    """

    name: ClassVar[str] = "auto"
    uses_features: ClassVar[bool] = True

    group_copies: bool = True
    tol: float = 1e-6

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("group_copies", self.group_copies, (True, False))

    def _resolve(self, votes: Votes) -> Model:
        """Each other kind of votes has a model of its own."""
        own = _BY_KIND.get(votes.kind)
        if own is None:
            return self
        tol = {} if self.tol == Auto.tol else {"tol": self.tol}
        return own(seed=self.seed, max_iter=self.max_iter, **tol)

    def _fit(self, problem: Problem) -> Blend:
        votes = problem.votes
        group = find_groups(votes, self.seed) if self.group_copies else np.arange(votes.n_workers)
        panel = problem.with_votes(merge_copies(votes, group))
        fits, chosen, reason = self._choose(panel)
        calibration = self._calibration(panel, fits, chosen)
        n_gold = problem.n_gold
        if n_gold >= LEAST_GOLD and problem.parts is not None:
            warn("On disk or on a cluster, gold is kept to, but does not calibrate the confidence.")
        elif n_gold >= LEAST_GOLD:
            by_gold, calibration = self._check_on_gold(panel, fits, chosen, calibration)
            if by_gold != chosen:
                chosen, reason = by_gold, f"Used {by_gold[0]}, which did clearly best on the gold"
            reason += f"; calibrated on {count(n_gold, 'gold task')}, out of fold"
        kept = {name: fits[name] for name in chosen}
        blend = Blend(votes, group, panel.votes, kept, chosen, calibration, problem.gold, reason)
        return blend.in_parts_of(problem)

    def _needs_refit(self, growth: float, n_gold_then: int, n_gold: int) -> bool:
        """The members, groups and calibration were chosen for the data as it then was."""
        return growth > 1.25 or (n_gold >= LEAST_GOLD and n_gold > 1.25 * n_gold_then)

    def _candidates(
        self, problem: Problem, chosen_before: Mapping[str, Any]
    ) -> dict[str, FitState]:
        """`chosen_before` holds the feature model's settings, where they need no new search."""
        fits: dict[str, FitState] = {MAJORITY: members.fit_majority(problem)}
        if are_rules(problem.votes):
            fits[RULES] = members.fit_rules(problem)
        elif not members.has_little_overlap(problem.votes):
            fits |= members.fit_models(problem, self)
        if problem.features is None:
            return fits
        model = members.feature_model(problem.votes, RULES in fits, self, chosen_before)
        with_features = model._fit(problem)
        return with_feature_prior(fits, with_features) | {model.name: with_features}

    def _choose(self, problem: Problem) -> tuple[dict[str, FitState], list[str], str]:
        fits = self._candidates(problem, {})
        if RULES in fits:
            reason = (
                "The workers are mostly rules that give one class, so each vote was weighted by "
                "how rarely its rule fires"
            )
            return fits, [RULES], reason
        if members.has_little_overlap(problem.votes):
            return fits, [MAJORITY], "The votes are too few to rate the workers, so used majority"
        models = {name: fit for name, fit in fits.items() if name != MAJORITY}
        chosen = members.trusted(problem, models)
        reason = f"{'Blended' if len(chosen) > 1 else 'Used'} {_series(chosen or [MAJORITY])}"
        if dropped := [name for name in models if name not in chosen]:
            reason += f", leaving out {_series(dropped)} for overturning clear majorities"
        # Only GVLC sees regions, and only Ordinal sees the order of the classes. Each of them
        # weighs as much as all the general models together.
        has_regions = GVLC.name in chosen and fits[GVLC.name].details["n_regions"] > 1
        special = [GVLC.name] * has_regions + [Ordinal.name] * (Ordinal.name in chosen)
        chosen += special * (len(chosen) - len(special) - 1)
        return fits, chosen or [MAJORITY], reason

    def _calibration(
        self, problem: Problem, fits: Mapping[str, FitState], names: list[str]
    ) -> Calibration:
        if names in ([MAJORITY], [RULES]):  # shares of votes do not add up evidence
            return Calibration()
        seen = error_correlation(problem.votes, [fits[name] for name in names])
        return Calibration(min(HIDDEN_CORRELATION * seen, 1.0))

    def _check_on_gold(
        self,
        problem: Problem,
        fits: Mapping[str, FitState],
        chosen: list[str],
        calibration: Calibration,
    ) -> tuple[list[str], Calibration]:
        """Score each gold task by fits that did not have it. One model alone replaces the blend
        only if the exact binomial test says that it is better."""
        assert problem.gold is not None
        tasks = np.flatnonzero(problem.gold >= 0)
        draws = uniforms(problem.votes.task_ids.hashes[tasks], 1, self.seed)[:, 0]
        fold, gold = np.argsort(np.argsort(draws)) % _GOLD_FOLDS, problem.gold[tasks]
        settings = {key: value for fit in fits.values() for key, value in fit.details.items()}
        held_out = {name: np.empty((len(tasks), problem.votes.n_classes)) for name in fits}
        for hidden in (fold == f for f in range(_GOLD_FOLDS)):
            rest = problem.gold.copy()
            rest[tasks[hidden]] = -1
            for name, fit in self._candidates(replace(problem, gold=rest), settings).items():
                held_out[name][hidden] = posterior_of(fit, tasks[hidden])

        n_votes = np.diff(problem.votes.offsets)[tasks]
        blend = (
            argmax_with_ties(pool([held_out[name] for name in chosen], n_votes, calibration))[0]
            == gold
        )
        right = {
            name: argmax_with_ties(posterior)[0] == gold for name, posterior in held_out.items()
        }
        best = max(right, key=lambda name: right[name].sum())
        wins, losses = np.sum(right[best] & ~blend), np.sum(blend & ~right[best])
        if sign_test(wins, losses) <= _SIGNIFICANCE / len(right):
            chosen, calibration = [best], self._calibration(problem, fits, [best])
        posteriors = [held_out[name] for name in chosen]
        return chosen, calibrated_on_gold(posteriors, n_votes, gold, calibration)


def _series(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
