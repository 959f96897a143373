"""Whether the workers err independently, as every model assumes."""

from typing import NamedTuple

import numpy as np

from labeljury.core.partition import Partition
from labeljury.data.arrays import Floats, Ints
from labeljury.data.counts import cell_counts, dense, is_among_busiest
from labeljury.engine.shards import Shard
from labeljury.stats.policy import POLICY
from labeljury.stats.posteriors import confusion_counts
from labeljury.stats.sample import Sample

_MOST_WORKERS, _MOST_CLASSES = 400, 30
_PSEUDO_VOTES = 10
_LEAST_GAP = 0.02
"""Pairs whose agreement is off by less than this are no sign of camps, however many they are."""


def error_correlation(sample: Sample, posterior: Floats) -> tuple[float, float]:
    """Estimate the correlation of two votes being right, given the class, and its standard error.

    It is about 0 for independent workers. Hard tasks and shared mistakes both raise it.
    """
    shard = Shard.of(sample.votes)
    task, n_others = shard.task(), np.diff(shard.offsets) - 1
    seen = cell_counts(shard.worker, task, (shard.n_workers, shard.n_tasks))
    n_met, n_right = seen @ posterior, shard.by_answer(posterior[task, shard.label])
    # A worker's accuracy in a class is shrunk toward their own overall, shifted as the crowd's is.
    overall = n_right.sum() / max(n_met.sum(), 1)
    by_worker = (n_right.sum(axis=1) + overall) / (n_met.sum(axis=1) + 1)
    by_class = (n_right.sum(axis=0) + overall) / (n_met.sum(axis=0) + 1)
    prior = np.clip(by_worker[:, None] + by_class - overall, 0, 1)
    accuracy = (n_right + _PSEUDO_VOTES * prior) / (n_met + _PSEUDO_VOTES)
    # For each task and class: the sum of the votes' residuals, and of their squares.
    residual = shard.vote_counts() - seen.T @ accuracy
    squares = seen.T @ accuracy**2
    np.add.at(squares, (task, shard.label), 1 - 2 * accuracy[shard.worker, shard.label])
    products = np.sum(posterior * (residual**2 - squares), axis=1)
    possible = np.sum(posterior * squares, axis=1) @ n_others
    if possible < 1e-9:
        return 0.0, 0.0
    return float(products.sum() / possible), float(products.std() * len(products) ** 0.5 / possible)


class _Pairs(NamedTuple):
    """Each array but `workers` is [worker, worker], and counts tasks."""

    workers: Ints
    n_shared: Floats
    n_agreed: Floats
    n_expected: Floats
    """How often they would agree if they erred independently."""


def find_camps(sample: Sample, posterior: Floats) -> tuple[Ints, ...]:
    """Return the workers of two camps that each share their mistakes, if there are such camps.

    If workers err independently, how often two agree follows from their confusion matrices. With
    camps it does not, and the votes look the same whichever camp is right.
    """
    if sample.votes.n_workers < 4 or sample.votes.n_classes > _MOST_CLASSES:
        return ()
    pairs = _compare(sample.votes, posterior)
    if _unexplained_share(pairs) <= POLICY.most_unexplained:
        return ()
    # Take out how much each worker agrees in general. The leading pattern left is the two sides.
    weight = pairs.n_shared / (pairs.n_shared + _PSEUDO_VOTES)
    np.fill_diagonal(weight, 0)
    rate = pairs.n_agreed / np.maximum(pairs.n_shared, 1)
    by_worker = np.sum(weight * rate, axis=1) / np.maximum(weight.sum(axis=1), 1e-9)
    excess = rate - by_worker[:, None] - by_worker + np.average(rate, weights=weight)
    side = np.linalg.eigh(weight * excess)[1][:, -1] * np.sqrt(len(rate))
    one, other = (
        sample.workers[pairs.workers[side > 0.5]],
        sample.workers[pairs.workers[side < -0.5]],
    )
    return (one, other) if len(one) >= len(other) else (other, one)


def _compare(votes: Partition, posterior: Floats) -> _Pairs:
    n_classes, is_busy = votes.n_classes, is_among_busiest(votes.votes_per_worker, _MOST_WORKERS)
    shard = Shard.of(votes.only(is_busy[votes.worker]))
    kept, worker = np.unique(shard.worker, return_inverse=True)
    task = shard.task()
    # A worker's repeats on a task share one vote.
    _, pair, n_repeats = np.unique(task * len(kept) + worker, False, True, True)
    weight, answer = 1 / n_repeats[pair], task * n_classes + shard.label
    seen = cell_counts(task, worker, (shard.n_tasks, len(kept)), weight)
    said = cell_counts(answer, worker, (shard.n_tasks * n_classes, len(kept)), weight)
    matrices = confusion_counts(shard, posterior)[kept] + 1e-9
    matrices /= matrices.sum(axis=1, keepdims=True)
    n_expected = sum(
        dense(seen.T @ (seen * posterior[:, [k]])) * (matrices[..., k] @ matrices[..., k].T)
        for k in range(n_classes)
    )
    return _Pairs(kept, dense(seen.T @ seen).round(), dense(said.T @ said), np.asarray(n_expected))


def _unexplained_share(pairs: _Pairs) -> float:
    """Return a lower bound on the share of the variation in agreement that skills leave over."""
    compared = np.triu(pairs.n_shared > 1, 1)
    n, n_agreed, n_expected = (counts[compared] for counts in pairs[1:])
    if len(n) < 6 or not n_agreed.any():
        return 0.0

    def excess_variance(rate: Floats | float) -> float:
        """Estimate the mean squared gap between the pairs' true agreement and `rate`."""
        squares = n_agreed * (n_agreed - 1) / n - 2 * (n - 1) * n_agreed * rate / n
        return float(np.sum(squares + (n - 1) * rate**2) / np.sum(n - 1))

    mean = n_agreed.sum() / n.sum()
    error = mean * (1 - mean) * np.sqrt(2 * np.sum((n - 1) / n)) / np.sum(n - 1)
    # Hard tasks change the agreement of all pairs alike, which is no sign of camps.
    unexplained = excess_variance(n_expected / n * n_agreed.sum() / n_expected.sum())
    total = max(excess_variance(mean), unexplained)
    return float((unexplained - 2 * error) / total) if unexplained > _LEAST_GAP**2 else 0.0
