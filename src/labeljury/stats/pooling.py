"""From several models' posteriors to one that can be believed."""

import warnings
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import scipy

from labeljury.core.fit import FitState
from labeljury.core.parts import sum_stats, total
from labeljury.core.votes import Votes
from labeljury.data.arrays import Floats, Ints
from labeljury.data.records import record
from labeljury.engine.shards import Shard, whole
from labeljury.kernels.rows import softmax_rows
from labeljury.kinds.soft import CHANCES

HIDDEN_CORRELATION = 4.0
"""How much greater the correlation of errors is than what shows. Errors that most workers share
pass for the truth, so only a part of it can be seen. This constant is fitted to real data."""

_TINY = 1e-300
_MOST_CELLS = 2**17
_MOST_SORTED = 100


@record("Calibration")
class Calibration(NamedTuple):
    correlation: float = 0.0
    """Of two votes' errors: n votes are worth n / (1 + (n - 1) x this) independent ones."""
    sharpness: float = 1.0
    floor: float = 0.0
    """The share of probability that is spread evenly. Only gold sets these last two."""

    def design_effect(self, n_votes: Ints) -> Floats:
        return 1 + np.maximum(n_votes - 1, 0) * self.correlation


def pool(posteriors: Sequence[Floats], n_votes: Ints, calibration: Calibration) -> Floats:
    """The members' mean ranks the classes, so that one overconfident member cannot decide.

    The probabilities given to those ranks are the members' geometric mean, flattened by the
    design effect. Calibration therefore never changes a label.
    """
    power = calibration.sharpness / calibration.design_effect(n_votes) / len(posteriors)
    pooled: Floats = np.sum([np.log(np.maximum(p, _TINY)) for p in posteriors], axis=0)
    pooled *= power[:, None]
    softmax_rows(pooled)
    if len(posteriors) > 1:
        # The small term settles a draw between members that are both certain.
        merit = np.sum(posteriors, axis=0) + 1e-6 * pooled
        if pooled.shape[1] <= _MOST_SORTED:
            np.put_along_axis(pooled, np.argsort(merit, axis=1), np.sort(pooled, axis=1), axis=1)
        else:  # sorting would take most of the fit, so only the winner changes places
            rows, best, top = np.arange(len(pooled)), merit.argmax(axis=1), pooled.argmax(axis=1)
            pooled[rows, best], pooled[rows, top] = pooled[rows, top], pooled[rows, best]
    pooled += calibration.floor * (1 / pooled.shape[1] - pooled)
    return pooled


def aligned_posteriors(
    votes: Votes, fits: Sequence[FitState]
) -> Iterator[tuple[Shard, list[Floats]]]:
    """Runs of tasks with each fit's posterior, whatever the bounds of the fits' own blocks."""
    streams = [fit.blocks() for fit in fits]
    held: list[Floats] = [np.empty((0, votes.n_classes))] * len(fits)
    first = 0
    while first < votes.n_tasks:
        held = [h if len(h) else next(s).posterior for h, s in zip(held, streams, strict=True)]
        n_tasks = min(*map(len, held), max(_MOST_CELLS // votes.n_classes, 1))
        yield whole(votes, {}, first, first + n_tasks), [rows[:n_tasks] for rows in held]
        held, first = [rows[n_tasks:] for rows in held], first + n_tasks


def with_votes(fit: FitState) -> Iterator[tuple[Shard, Floats]]:
    return ((shard, posterior) for shard, (posterior,) in aligned_posteriors(fit.votes, [fit]))


def error_correlation(votes: Votes, fits: Sequence[FitState]) -> float:
    """How far one vote's being right foretells another's on the same task, by the fits' mean.

    It is about 0 where workers err independently.
    """

    def runs(own: Votes, members: Sequence[FitState]) -> Iterator[tuple[Shard, Floats]]:
        return ((shard, np.mean(each, axis=0)) for shard, each in aligned_posteriors(own, members))

    def n_right(own: Votes, *members: FitState) -> Floats:
        return sum_stats(s.by_worker(rows[s.task(), s.label]) for s, rows in runs(own, members))

    accuracy = total(n_right, votes, *fits) / np.maximum(votes.votes_per_worker, 1)

    def products(shard: Shard, posterior: Floats) -> tuple[float, float]:
        task, expected = shard.task(), accuracy[shard.worker]
        squares = posterior[task, shard.label] * (1 - 2 * expected) + expected**2
        alone = np.bincount(task, squares, shard.n_tasks)
        surplus = shard.vote_counts() - np.bincount(task, expected, shard.n_tasks)[:, None]
        possible = np.sum(alone * np.maximum(np.diff(shard.offsets) - 1, 0))
        return float(np.sum(posterior * surplus**2) - alone.sum()), float(possible)

    shared, possible = total(
        lambda own, *members: sum_stats(products(*run) for run in runs(own, members)), votes, *fits
    )
    return max(shared / possible, 0.0) if possible > 1e-9 else 0.0


def calibrated_on_gold(
    posteriors: Sequence[Floats], n_votes: Ints, gold: Ints, calibration: Calibration
) -> Calibration:
    """The sharpness and floor of least log loss, held toward 1 and 0 where the gold is scarce."""
    plain = np.log(np.maximum(pool(posteriors, n_votes, calibration), _TINY))
    tasks, n_classes = np.arange(len(gold)), plain.shape[1]

    def loss(values: Floats) -> float:
        log_sharpness, floor = values
        sharpened = plain * np.exp(log_sharpness)
        softmax_rows(sharpened)
        chances = (1 - floor) * sharpened[tasks, gold] + floor / n_classes
        return float(2 * log_sharpness**2 - 10 * np.log1p(-floor) - np.log(chances).sum())

    with warnings.catch_warnings():  # older SciPy warns whenever it clips a step
        warnings.filterwarnings("ignore", "Values in x were outside bounds")
        found = scipy.optimize.minimize(
            loss, [0, 0.05], method="SLSQP", bounds=[(-3, 2), (1e-4, 0.9)]
        )
    best = found.x.round(4)
    return calibration._replace(sharpness=float(np.exp(best[0])), floor=float(best[1]))


def stated_chances(shard: Shard) -> Floats:
    """Shape [votes, classes], for hard votes too."""
    hard = 1.0 * (shard.label[:, None] == np.arange(shard.n_classes))
    own = shard.per_vote.get(CHANCES, hard)
    return np.where(np.isnan(own), hard, own)
