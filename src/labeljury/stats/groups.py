"""Finding workers who are near copies of one another.

Agreeing a lot is not enough, since experts do that. If workers err independently, the kappa of two
is the product of their reliabilities, so a group's kappa with pairs of outsiders tells how well
its members should agree. Copies agree far better than that.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from labeljury.core.parts import total
from labeljury.core.split_votes import SplitVotes
from labeljury.core.votes import Votes
from labeljury.data.arrays import Array, Floats, Ints
from labeljury.data.counts import cell_counts, dense, task_of_votes
from labeljury.engine.random import uniforms

LEAST_OVERLAP = 20
_LEAST_WITNESSES = 4
_MOST_WORKERS = 1500
_MOST_PAIRS = 2e7
_LINKS = (0.95, 0.85, 0.75, 0.65, 0.5)
"""The kappas at which workers are linked into candidate groups, tightest first."""


class Pairs(NamedTuple):
    overlap: Floats
    kappa: Floats


def find_groups(votes: Votes, seed: int) -> Ints:
    """Each worker's group, numbered in order of first appearance. Most groups have one member."""
    workers, leader = comparable_workers(votes), np.arange(votes.n_workers)
    if len(workers) >= 4:
        pairs = compare_pairs(affordable_sample(votes, seed), workers)
        for link in _LINKS:
            linked = (pairs.kappa >= link) & (pairs.overlap >= LEAST_OVERLAP)
            cluster = _components(linked)
            strangers = pairs.overlap * (cluster[:, None] != cluster)
            for members in (cluster == c for c in np.flatnonzero(np.bincount(cluster) > 1)):
                if _share_errors(pairs, members, leader[workers[members]], strangers):
                    leader[workers[members]] = workers[members][0]
    return np.unique(leader, return_inverse=True)[1]


def _components(linked: Array) -> Ints:
    """Each worker takes the lowest number among those linked to them, until none changes."""
    (one, other), lowest = np.nonzero(linked), np.arange(len(linked))
    while np.any(lowest[one] != lowest[other]):
        np.minimum.at(lowest, one, lowest[other])
        np.minimum.at(lowest, other, lowest[one])
        lowest = lowest[lowest]
    return lowest


def comparable_workers(votes: Votes) -> Ints:
    busiest = np.sort(votes.votes_per_worker)[::-1]
    too_few = busiest[_MOST_WORKERS] if votes.n_workers > _MOST_WORKERS else 0
    return np.flatnonzero(votes.votes_per_worker > max(too_few, LEAST_OVERLAP - 1))


def affordable_sample(votes: Votes, seed: int) -> Votes:
    cost = total(_cost_of_pairs, votes)
    if cost <= _MOST_PAIRS:
        return votes

    def sample(own: Votes) -> Votes:
        draws = uniforms(own.task_ids.hashes, 1, seed)[:, 0]
        return own.subset(np.flatnonzero(draws < _MOST_PAIRS / cost))

    return (
        replace(votes, held=votes.held.view(sample))
        if isinstance(votes, SplitVotes)
        else sample(votes)
    )


def _cost_of_pairs(votes: Votes) -> float:
    return float(
        np.minimum(np.diff(votes.offsets).astype(np.float64) ** 2, _MOST_WORKERS**2 / 10).sum()
    )


def compare_pairs(votes: Votes, workers: Ints) -> Pairs:
    def counts(own: Votes) -> tuple[Any, Any, Any]:
        task, n_classes = task_of_votes(own.offsets), own.n_classes
        answer = np.unique(task * n_classes + own.label, return_inverse=True)[1]
        saw = cell_counts(task, own.worker, (own.n_tasks, own.n_workers))[:, workers]
        said = cell_counts(answer, own.worker, (int(answer.max(initial=0)) + 1, own.n_workers))[
            :, workers
        ]
        habits = cell_counts(own.label, own.worker, (n_classes, own.n_workers))[:, workers]
        return saw.T @ saw, said.T @ said, habits

    met, agreed, habits = total(counts, votes)
    overlap, n_votes = dense(met), np.maximum(habits.sum(axis=0), 1)
    chance = dense(habits.T @ habits) / np.outer(n_votes, n_votes)
    agreement = dense(agreed) / np.maximum(overlap, 1)
    kappa = np.clip((agreement - chance) / np.maximum(1 - chance, 0.02), -1, 1)
    np.fill_diagonal(overlap, 0)
    return Pairs(overlap, kappa)


def _share_errors(pairs: Pairs, members: Array, leaders: Ints, strangers: Floats) -> bool:
    """Whether over half of the members' noise is common to them, beyond doubt."""
    inside = np.ix_(members, members)
    # Pairs that are already known as copies must not vouch for the rest.
    weights = pairs.overlap[inside] * (leaders[:, None] != leaders)
    met = pairs.overlap[members].mean(axis=0) * ~members
    total = met @ strangers @ met
    if not weights.any() or not total:
        return False
    among_outsiders = met @ (strangers * pairs.kappa) @ met / total
    if among_outsiders <= 0:
        return False
    within = np.average(pairs.kappa[inside], weights=weights)
    agreed = (pairs.overlap[members] * pairs.kappa[members]).mean(axis=0) * ~members
    expected = max(agreed @ strangers @ agreed / total / among_outsiders, 0)
    # Outsiders who share a bias would make experts look like copies. True copies also agree with
    # one another far better than with any outsider.
    known = met * members.sum() >= LEAST_OVERLAP
    kappa, doubt = agreed[known] / met[known], 1 / np.sqrt(met[known])
    expected = max(expected, (kappa - doubt).max(initial=0))
    n_seen = min(weights.sum() / members.sum(), met.sum() / 2)
    error = 1 / np.sqrt(n_seen * among_outsiders)
    # So few outsiders may all be poor in the same way, and can vouch only for very close copies.
    if np.count_nonzero(known) < _LEAST_WITNESSES and within < _LINKS[1]:
        return False
    return bool(within - expected > max((1 - expected) / 2, 2 * error))
