"""Which models take part in the blend."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from labeljury.core.fit import FitState
from labeljury.core.parts import total
from labeljury.core.task_table import argmax_with_ties
from labeljury.core.votes import Votes
from labeljury.data.arrays import Floats
from labeljury.engine.problem import Problem
from labeljury.models.base import IterativeModel
from labeljury.models.dawid_skene import DawidSkene
from labeljury.models.ebcc import EBCC
from labeljury.models.em_fit import EMFit
from labeljury.models.gvlc import GVLC
from labeljury.models.mace import MACE
from labeljury.models.majority import count_votes
from labeljury.models.one_coin import OneCoin
from labeljury.models.ordinal import Ordinal
from labeljury.models.parts.vote_shares import VoteShares
from labeljury.models.yan import Yan
from labeljury.stats.pooling import aligned_posteriors
from labeljury.stats.rules import classes_used

_MOST_REJECTED_ALONE, _MOST_REJECTED = 0.05, 1 / 3
_CLEAR_MAJORITY = 0.8
_LEAST_SHARED_TASKS = 10
_PSEUDO_VOTES = 0.5
_SLOW_MODEL_TOL = 10
"""How much looser the tolerance is for the models whose iterations cost most."""
# EBCC's budgets: for its matrices' entries, and for votes x states in a pass.
_MOST_PARAMETERS, _MOST_WORK = 1_000_000, 10_000_000
_MOST_GUESSES = 20_000_000


def has_little_overlap(votes: Votes) -> bool:
    """Whether too few tasks have a second opinion for anything to be learned about the workers."""
    return votes.n_classes < 2 or votes.n_shared < _LEAST_SHARED_TASKS


def fit_majority(problem: Problem) -> EMFit:
    """With a little smoothing, so that one vote is not certainty."""
    return count_votes(problem, VoteShares(np.ones(problem.votes.n_workers), _PSEUDO_VOTES))


def fit_rules(problem: Problem) -> EMFit:
    """A rule's vote weighs as much as it is a surprise, given how often that rule is silent.

    A worker who gives several classes counts as one rule for each.
    """
    votes = problem.votes
    n_classes_used = classes_used(votes).sum(axis=1)
    coverage = votes.votes_per_worker / (votes.n_tasks + 1)
    surprise = -np.log(np.minimum(coverage / n_classes_used, 0.99))
    surprise /= np.average(surprise, weights=votes.votes_per_worker)
    return count_votes(problem, VoteShares(surprise, _PSEUDO_VOTES))


def fit_models(problem: Problem, asked: IterativeModel) -> dict[str, EMFit]:
    """Three models with different blind spots, as far as the size of the data allows."""
    votes, n_classes = problem.votes, problem.votes.n_classes
    quick, slow = _settings(asked)
    models: list[OneCoin | MACE | EBCC | DawidSkene | Ordinal] = [OneCoin(**quick)]
    if votes.n_workers * n_classes <= _MOST_GUESSES:
        models.append(MACE(n_restarts=1, **quick))
    room = _MOST_PARAMETERS // (votes.n_workers * n_classes**2)
    if room and votes.is_ordinal:
        models.append(Ordinal(**quick))
    if room and votes.abstentions is not None:
        models.append(DawidSkene(**slow))
    # The typical vote's worker must have enough votes to begin to fill a matrix.
    n_votes = votes.votes_per_worker
    if room and np.average(n_votes, weights=n_votes) >= n_classes**2 / 4:
        time = _MOST_WORK // (votes.n_votes * n_classes)
        ebcc = EBCC(prior_wrong=min(1, 4 / (n_classes - 1)), **slow)
        n_subtypes = int(np.clip(min(room, time), 1, 10))
        n_restarts = int(np.clip(time // 20, 1, 4)) if room >= 40 else 1
        models.append(replace(ebcc, n_subtypes=n_subtypes, n_restarts=n_restarts))
    return {model.name: model._fit(problem) for model in models}


def trusted(problem: Problem, fits: Mapping[str, FitState]) -> list[str]:
    """The fits that keep to the clear majorities on tasks without gold.

    A model that often rejects them has mistaken what the classes are. But spammers and adversaries
    do make wrong majorities, so a fit may reject more of them where another fit agrees with it.
    """
    n_clear, n_rejected, n_alone = total(_rejections, problem, *fits.values())
    n_clear = max(n_clear, 40)  # so that one task in a small set does not decide
    is_sound = (n_alone <= _MOST_REJECTED_ALONE * n_clear) & (
        n_rejected <= _MOST_REJECTED * n_clear
    )
    return [name for name, sound in zip(fits, is_sound, strict=True) if sound]


def _rejections(problem: Problem, *fits: FitState) -> tuple[int, Floats, Floats]:
    """The clear majorities; how many each fit rejects; and how many it alone does."""
    n_clear, n_rejected, n_alone = 0, np.zeros(len(fits)), np.zeros(len(fits))
    for shard, posteriors in aligned_posteriors(problem.votes, fits):
        counts, n_votes = shard.vote_counts(), np.diff(shard.offsets)
        majority = counts.argmax(axis=1)
        clear = counts[np.arange(shard.n_tasks), majority] >= _CLEAR_MAJORITY * n_votes - 1e-9
        clear &= n_votes > 1
        if problem.gold is not None:
            clear &= problem.gold[shard.first : shard.first + shard.n_tasks] < 0
        labels = np.array([argmax_with_ties(posterior)[0][clear] for posterior in posteriors])
        rejects = labels != majority[clear]
        n_clear += int(clear.sum())
        n_rejected += rejects.sum(axis=1)
        n_alone += (rejects & ((labels[:, None] == labels).sum(axis=1) == 1)).sum(axis=1)
    return n_clear, n_rejected, n_alone


def feature_model(
    votes: Votes, are_rules: bool, asked: IterativeModel, chosen_before: Mapping[str, Any]
) -> GVLC | Yan:
    """GVLC, unless its matrices are too many to hold or there is nothing to learn them from."""
    too_many = votes.n_workers * votes.n_classes**2 > _MOST_PARAMETERS
    quick, slow = _settings(asked)
    model: GVLC | Yan = GVLC(**quick)
    if too_many or are_rules or has_little_overlap(votes):
        model = Yan(shrinkage=1e6, n_components=1, **slow)
    return replace(model, **{k: v for k, v in chosen_before.items() if hasattr(model, k)})


def _settings(asked: IterativeModel) -> tuple[dict[str, Any], dict[str, Any]]:
    """What the quick and the slow models take over from `Auto`."""
    quick = {"seed": asked.seed, "max_iter": asked.max_iter, "tol": asked.tol}
    return quick, quick | {"tol": _SLOW_MODEL_TOL * asked.tol}
